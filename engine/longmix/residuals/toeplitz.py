"""Toeplitz: one correlation for each number of positions between two visits."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from longmix.arrays import Floats, Mask
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.intervals import wald_limits
from longmix.residuals.by_visit import ByVisit, every_visit, residual_grid
from longmix.residuals.correlation import declared_correlations
from longmix.schemas.declaration import DeclaredResidual
from longmix.schemas.summary import ResidualParameter

# Pairs of a constant correlation and a decay: each mixture of the two is positive definite.
STARTS = ((0.0, 0.2), (0.0, 0.7), (0.5, 0.3), (0.0, 0.95), (0.9, 0.3))


class Toeplitz(ByVisit):
    """`theta` is Fisher's z of the correlation at each lag that occurs."""

    name: Literal["toeplitz"] = "toeplitz"
    words = "correlated with one value for each number of visits between them (Toeplitz)"

    @classmethod
    def learn(cls, design: Design, visits: Sequence[str], residuals: Floats) -> tuple[Self, list[Floats]]:
        attended, _, seen = residual_grid(design, residuals)
        layout = cls(visits=tuple(visits), attended=attended)
        lags, together = layout.lags(), seen.T @ seen
        for lag, pairs in zip(lags, layout.pairs(), strict=True):
            if not (pairs & together).any():
                raise InputError(
                    "not_identifiable",
                    f"No subject has two visits {lag} apart, so that Toeplitz correlation is unknown. Use 'ar1'.",
                )
        return layout, [np.arctanh(floor + (1 - floor) * decay**lags) for floor, decay in STARTS]

    @classmethod
    def declare(cls, given: DeclaredResidual, visits: Sequence[str]) -> tuple[Self, Floats]:
        layout = cls(visits=tuple(visits), attended=every_visit(visits))
        theta = np.arctanh(declared_correlations(given, len(visits) - 1))
        if np.linalg.eigvalsh(layout.over_visits(theta))[0] <= 0:
            raise InputError("invalid_parameters", "residual.phi does not give a positive definite Toeplitz matrix.")
        return layout, theta

    def distances(self) -> Floats:
        return np.asarray(abs(np.subtract.outer(self.attended, self.attended)))

    def lags(self) -> Floats:
        return np.unique(self.distances())[1:]

    def pairs(self) -> Mask:
        """(k, T, T) the pairs of visits at each lag."""
        return np.asarray(self.distances() == self.lags()[:, None, None])

    def over_visits(self, theta: Floats) -> Floats:
        return np.asarray(np.eye(len(self.attended)) + np.tensordot(np.tanh(theta), self.pairs(), 1))

    def slopes(self, theta: Floats) -> Floats:
        return np.asarray((1 - np.tanh(theta) ** 2)[:, None, None] * self.pairs())

    def bend(self, theta: Floats, weights: Floats) -> Floats:
        return np.diag(-2 * np.tanh(theta) * np.tensordot(self.slopes(theta), weights))

    def report(self, theta: Floats, deviations: Floats, level: float) -> list[ResidualParameter]:
        return wald_limits(theta, deviations, level, np.tanh).named([f"phi[{lag}]" for lag in self.lags()])
