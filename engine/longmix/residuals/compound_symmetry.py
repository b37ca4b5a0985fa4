"""Compound symmetry: one correlation φ, which may be negative, between any two rows of a subject.

For n rows, C has the eigenvalue 1 + (n − 1)φ along the subject's mean and 1 − φ across it, so any function of C
scales those two parts.
"""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from scipy.special import expit

from longmix.arrays import Floats, Integers
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.intervals import wald_limits
from longmix.residuals.correlation import BOUNDARY_DISTANCE, Correlation, declared_correlations, near_perfect
from longmix.residuals.precision import Precision
from longmix.schemas.declaration import DeclaredResidual
from longmix.schemas.summary import ResidualParameter

START_CORRELATIONS = (0.1, 0.5, 0.9)


class ExchangeablePrecision(Precision):
    def __init__(self, design: Design, phi: float, slope: float, bend: float) -> None:
        self.design, self.slope, self.bend = design, slope, bend
        others = design.sizes - 1
        # Each (2, N): across the mean, then along it.
        self.change = np.stack([np.full(design.n_subjects, -1), others])
        self.counts = np.stack([others, np.ones(design.n_subjects)])
        self.eigenvalues = 1 + phi * self.change
        if not (self.eigenvalues > 0).all():
            raise np.linalg.LinAlgError("the correlation is outside its range")
        self.rate = self.change / self.eigenvalues
        self.log_determinant = (self.counts * np.log(self.eigenvalues)).sum()
        self.gradient = np.array([slope * (self.counts * self.rate).sum()])

    def _scale(self, rows: Floats, factors: Floats) -> Floats:
        design = self.design
        means = np.add.reduceat(rows, design.starts[:-1], axis=1) / design.sizes
        across, along = factors
        return np.asarray(rows * across.repeat(design.sizes) + (means * (along - across)).repeat(design.sizes, axis=1))

    def whiten(self, rows: Floats) -> Floats:
        return self._scale(rows, self.eigenvalues**-0.5)

    def solve(self, rows: Floats) -> Floats:
        return self._scale(rows, 1 / self.eigenvalues)

    def colour(self, rows: Floats) -> Floats:
        return self._scale(rows, np.sqrt(self.eigenvalues))

    unwhiten = colour

    def derivatives(self, rows: Floats, directions: Floats) -> Floats:
        return directions[:, :, None] * self._scale(rows, -self.slope * self.rate / self.eigenvalues)

    def curvature(self, rows: Floats) -> Floats:
        first, second = self.slope * self.rate, self.bend * self.rate
        quadratic = np.vdot(rows, self._scale(rows, (2 * first**2 - second) / self.eigenvalues))
        return np.array([[quadratic + (self.counts * (second - first**2)).sum()]])


class CompoundSymmetry(Correlation):
    """`theta` is the logit of φ's place in its range, −1 / (most_rows − 1) to 1."""

    name: Literal["compound_symmetry"] = "compound_symmetry"
    words = "equally correlated within a subject (compound symmetry)"
    most_rows: int

    @classmethod
    def learn(cls, design: Design, visits: Sequence[str], residuals: Floats) -> tuple[Self, list[Floats]]:
        layout = cls(most_rows=int(design.sizes.max()))
        return layout, [layout.theta_of(np.array([phi])) for phi in START_CORRELATIONS]

    @classmethod
    def declare(cls, given: DeclaredResidual, visits: Sequence[str]) -> tuple[Self, Floats]:
        layout = cls(most_rows=2)
        return layout, layout.theta_of(declared_correlations(given, 1))

    @property
    def lowest(self) -> float:
        return -1 / (self.most_rows - 1)

    def theta_of(self, phi: Floats) -> Floats:
        return np.asarray(np.log((phi - self.lowest) / (1 - phi)))

    def phi_of(self, theta: Floats) -> Floats:
        return np.asarray(self.lowest + (1 - self.lowest) * expit(theta))

    def _phi_for(self, theta: Floats, n_rows: int) -> float:
        phi = float(self.phi_of(theta)[0])
        if n_rows > self.most_rows and 1 + (n_rows - 1) * phi <= 0:
            raise InputError(
                "too_many_occasions",
                f"No {n_rows} measurements of a subject can all have the correlation {phi:.3g}. Give fewer rows.",
            )
        return phi

    def precision(self, theta: Floats, design: Design) -> Precision:
        share = expit(theta[0])
        slope = (1 - self.lowest) * share * (1 - share)
        return ExchangeablePrecision(design, self._phi_for(theta, design.sizes.max()), slope, slope * (1 - 2 * share))

    def matrix(self, theta: Floats, occasions: Design) -> Floats:
        return np.where(np.eye(occasions.n_rows, dtype=bool), 1.0, self._phi_for(theta, occasions.n_rows))

    def interpolate(
        self, theta: Floats, measured: Design, rows: Floats, new: Design, subject: Integers
    ) -> tuple[Floats, Floats]:
        sizes = measured.sizes[subject] * (subject >= 0)
        phi = self._phi_for(theta, sizes.max() + 1)
        weight = (subject >= 0) * phi / (1 + (sizes - 1) * phi)
        return np.add.reduceat(rows, measured.starts[:-1], axis=1)[:, subject] * weight, 1 - sizes * phi * weight

    def report(self, theta: Floats, deviations: Floats, level: float) -> list[ResidualParameter]:
        return wald_limits(theta, deviations, level, self.phi_of).named(["phi"])

    def boundary(self, theta: Floats) -> str | None:
        if 1 - self.phi_of(theta)[0] / self.lowest < BOUNDARY_DISTANCE:
            return "The residual correlation is at its lower limit. Check whether the response was centred by subject."
        return near_perfect(self.phi_of(theta))
