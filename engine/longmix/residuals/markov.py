"""Correlations under which a residual depends on the past only through the row before it.

With ρ_j the correlation of row j with its predecessor, the innovations x_j − ρ_j x_(j−1) are independent with
variance 1 − ρ_j², so everything takes time and memory in proportion to the rows.
"""

from abc import abstractmethod

import numpy as np
from scipy.linalg.lapack import dtbtrs

from longmix.arrays import Floats, Integers
from longmix.design.record import Design
from longmix.residuals.correlation import Correlation
from longmix.residuals.precision import Precision


def _previous(rows: Floats) -> Floats:
    # The wrapped element, like every other subject's last row, is only ever multiplied by a zero.
    return np.roll(rows, 1, axis=-1)


def _next(rows: Floats) -> Floats:
    return np.roll(rows, -1, axis=-1)


class MarkovPrecision(Precision):
    """`rho`, `slope` and `bend` are (n,): ρ and its first two derivatives, all zero at a subject's first row."""

    def __init__(self, rho: Floats, slope: Floats, bend: Floats) -> None:
        innovation_variance = (1 - rho) * (1 + rho)
        if not (innovation_variance > 0).all():
            raise np.linalg.LinAlgError("a serial correlation is 1")
        self.rho, self.slope, self.bend = rho, slope, bend
        self.weight = 1 / innovation_variance
        self.log_weight_slope = 2 * rho * slope * self.weight
        self.log_determinant = np.log(innovation_variance).sum()
        self.gradient = -self.log_weight_slope.sum(keepdims=True)

    def _innovations(self, rows: Floats) -> Floats:
        return np.asarray(rows - self.rho * _previous(rows))

    def whiten(self, rows: Floats) -> Floats:
        return np.asarray(self._innovations(rows) * np.sqrt(self.weight))

    def solve(self, rows: Floats) -> Floats:
        weighted = self._innovations(rows) * self.weight
        return np.asarray(weighted - _next(self.rho * weighted))

    def _recursion(self, rows: Floats, forwards: bool) -> Floats:
        bands = np.stack([-self.rho, np.ones_like(self.rho)])
        return np.asarray(dtbtrs(bands, rows.T, trans="T" if forwards else "N")[0].T)

    def unwhiten(self, rows: Floats) -> Floats:
        return self._recursion(rows / np.sqrt(self.weight), forwards=True)

    def colour(self, rows: Floats) -> Floats:
        return np.asarray(self._recursion(rows, forwards=False) / np.sqrt(self.weight))

    def derivatives(self, rows: Floats, directions: Floats) -> Floats:
        weighted = self._innovations(rows) * self.weight
        change = self.log_weight_slope * weighted - self.weight * self.slope * _previous(rows)
        return np.asarray(directions[:, :, None] * (change - _next(self.rho * change + self.slope * weighted)))

    def curvature(self, rows: Floats) -> Floats:
        innovations, previous, rate = self._innovations(rows), _previous(rows), self.log_weight_slope
        rate_slope = 2 * (self.slope**2 + self.rho * self.bend) * self.weight + rate**2
        quadratic = (
            (rate_slope + rate**2) * np.einsum("cn,cn->n", innovations, innovations)
            - (4 * rate * self.slope + 2 * self.bend) * np.einsum("cn,cn->n", innovations, previous)
            + 2 * self.slope**2 * np.einsum("cn,cn->n", previous, previous)
        )
        return np.array([[self.weight @ quadratic - rate_slope.sum()]])


class Markov(Correlation):
    @abstractmethod
    def positions(self, design: Design) -> Floats:
        """Where each row lies on the axis along which the correlation decays."""

    @abstractmethod
    def decay(self, theta: Floats, gaps: Floats) -> tuple[Floats, Floats, Floats]:
        """The correlation across each gap, and its first two derivatives."""

    def precision(self, theta: Floats, design: Design) -> Precision:
        positions, follows = self.positions(design), np.ones(design.n_rows, dtype=bool)
        follows[design.starts[:-1]] = False
        gaps = np.where(follows, positions - _previous(positions), 1)
        return MarkovPrecision(*(values * follows for values in self.decay(theta, gaps)))

    def matrix(self, theta: Floats, occasions: Design) -> Floats:
        positions = self.positions(occasions)
        return self.decay(theta, abs(positions[:, None] - positions))[0]

    def interpolate(
        self, theta: Floats, measured: Design, rows: Floats, new: Design, subject: Integers
    ) -> tuple[Floats, Floats]:
        known, wanted = self.positions(measured), self.positions(new)
        # Complex numbers sort by real part and then imaginary: by subject, then position.
        after = np.searchsorted(measured.owner + 1j * known, subject + 1j * wanted, side="right")
        neighbours = np.stack([after - 1, after])
        index = neighbours.clip(0, measured.n_rows - 1)
        same_subject = (index == neighbours) & (measured.owner[index] == subject)
        rho = self.decay(theta, abs(known[index] - wanted))[0] * same_subject
        unexplained = 1 - rho**2
        joint = 1 - rho.prod(axis=0) ** 2
        return (rows[:, index] * (rho * unexplained[::-1] / joint)).sum(axis=1), unexplained.prod(axis=0) / joint
