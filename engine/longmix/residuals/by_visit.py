"""Structures given by one matrix over the T attended visits, factorised once per pattern of attendance.

Rows are laid on an (N, T) grid with zeros at missed visits, so that no step loops over subjects or patterns.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from longmix.arrays import Floats, Integers, Mask
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.residuals.correlation import BOUNDARY_DISTANCE, Correlation
from longmix.residuals.precision import Precision

# A pattern of attendance is one 64-bit mask, and the Hessian takes memory as the fourth power of this.
MAX_VISITS = 60


class Attendance:
    """Which subject attended which visit."""

    def __init__(self, design: Design, column: Integers, n_visits: int) -> None:
        self.shape = design.n_subjects, n_visits
        self.cells = design.owner * n_visits + column
        masks = np.add.reduceat(1 << column.astype(np.int64), design.starts[:-1])
        patterns, self.pattern, self.counts = np.unique(masks, return_inverse=True, return_counts=True)
        self.attended: Mask = (patterns[:, None] >> np.arange(n_visits)) & 1 == 1

    def spread(self, rows: Floats) -> Floats:
        """(c, n) rows as an (N, T, c) grid."""
        grid = np.zeros((self.shape[0] * self.shape[1], len(rows)))
        grid[self.cells] = rows.T
        return grid.reshape(*self.shape, len(rows))

    def collect(self, grid: Floats) -> Floats:
        return np.asarray(grid.reshape(self.shape[0] * self.shape[1], grid.shape[2]).take(self.cells, axis=0).T)


class PatternPrecision(Precision):
    """What only a fit needs, the derivatives, is left until it is asked for."""

    def __init__(self, visits: Attendance, structure: "ByVisit", theta: Floats) -> None:
        self.visits, self._structure, self._theta = visits, structure, theta
        self.matrix = matrix = structure.over_visits(theta)
        # Predictions combine visits that no subject attended together, so the whole matrix must be valid.
        np.linalg.cholesky(matrix)
        both = visits.attended[:, :, None] & visits.attended[:, None, :]
        self.factors = np.linalg.cholesky(np.where(both, matrix, np.eye(len(matrix))))
        self.roots = np.linalg.inv(self.factors) * both
        self.inverses = self.roots.mT @ self.roots
        self.log_determinant = 2 * visits.counts @ np.log(self.factors.diagonal(axis1=1, axis2=2)).sum(axis=1)

    @cached_property
    def slopes(self) -> Floats:
        return self._structure.slopes(self._theta)

    @cached_property
    def gradient(self) -> Floats:  # type: ignore[override]
        return np.tensordot(self.slopes, np.tensordot(self.visits.counts, self.inverses, 1))

    @cached_property
    def own_inverse(self) -> Floats:
        """(N, T, T) each subject's K."""
        return self.inverses[self.visits.pattern]

    def solved_grid(self, rows: Floats) -> Floats:
        return self.own_inverse @ self.visits.spread(rows)

    def whiten(self, rows: Floats) -> Floats:
        return self.visits.collect(self.roots[self.visits.pattern] @ self.visits.spread(rows))

    def unwhiten(self, rows: Floats) -> Floats:
        return self.visits.collect(self.factors[self.visits.pattern] @ self.visits.spread(rows))

    def solve(self, rows: Floats) -> Floats:
        return self.visits.collect(self.solved_grid(rows))

    def colour(self, rows: Floats) -> Floats:
        return self.visits.collect(self.factors[self.visits.pattern].mT @ self.visits.spread(rows))

    def derivatives(self, rows: Floats, directions: Floats) -> Floats:
        grid, result = self.visits.spread(rows), np.empty((len(directions), *rows.shape))
        for target, slope in zip(result, np.tensordot(directions, self.slopes, 1), strict=True):
            target[...] = self.visits.collect((-self.inverses @ slope @ self.inverses)[self.visits.pattern] @ grid)
        return result

    def forms(self, rows: Floats) -> Floats:
        solved = self.solved_grid(rows)
        n_subjects, _, width = solved.shape
        half = np.zeros((len(self.slopes), width, width))
        # Sum over subjects first, one triangle of visit pairs, so the work on rows does not grow with k.
        for visit in range(solved.shape[1]):
            products = solved[:, : visit + 1].reshape(n_subjects, -1).T @ solved[:, visit]
            products[-width:] /= 2
            half -= np.tensordot(self.slopes[:, visit, : visit + 1], products.reshape(-1, width, width), 1)
        return half + half.mT

    def curvature(self, rows: Floats) -> Floats:
        visits, size = self.visits, self.slopes.shape[1]
        solved = self.solved_grid(rows)[np.argsort(visits.pattern, kind="stable")]
        scatter = np.add.reduceat(solved @ solved.mT, visits.counts.cumsum() - visits.counts)
        expected = visits.counts[:, None, None] * self.inverses
        pairs = self.inverses.reshape(-1, size**2).T @ (2 * scatter - expected).reshape(-1, size**2)
        pairs = pairs.reshape(size, size, size, size).transpose(0, 2, 1, 3).reshape(size**2, size**2)
        slopes = self.slopes.reshape(-1, size**2)
        return np.asarray(
            slopes @ pairs @ slopes.T + self._structure.bend(self._theta, (expected - scatter).sum(axis=0))
        )


class ByVisit(Correlation):
    visits: tuple[str, ...]
    """Every visit of the model, in order."""
    attended: tuple[int, ...]
    """Positions of the visits that the matrix covers."""

    @abstractmethod
    def over_visits(self, theta: Floats) -> Floats:
        """(T, T) the matrix."""

    @abstractmethod
    def slopes(self, theta: Floats) -> Floats:
        """(k, T, T) its derivatives."""

    @abstractmethod
    def bend(self, theta: Floats, weights: Floats) -> Floats:
        """(k, k) Hessian of tr(weights × matrix), for symmetric weights."""

    @property
    def labels(self) -> list[str]:
        return [self.visits[position] for position in self.attended]

    def columns(self, design: Design) -> Integers:
        assert design.visit is not None
        lookup = np.full(len(self.visits), -1)
        lookup[list(self.attended)] = np.arange(len(self.attended))
        columns: Integers = lookup[design.visit]
        if (columns < 0).any():
            visit = self.visits[design.visit[columns.argmin()]]
            raise InputError("unattended_visit", f"Nobody attended visit '{visit}', so its covariance is unknown.")
        return columns

    def precision(self, theta: Floats, design: Design) -> PatternPrecision:
        return PatternPrecision(Attendance(design, self.columns(design), len(self.attended)), self, theta)

    def matrix(self, theta: Floats, occasions: Design) -> Floats:
        columns = self.columns(occasions)
        return np.asarray(self.over_visits(theta)[np.ix_(columns, columns)])

    def variances(self, theta: Floats, design: Design) -> Floats:
        return self.over_visits(theta).diagonal()[self.columns(design)]

    def interpolate(
        self, theta: Floats, measured: Design, rows: Floats, new: Design, subject: Integers
    ) -> tuple[Floats, Floats]:
        precision, columns = self.precision(theta, measured), self.columns(new)
        matrix, known = precision.matrix, subject >= 0
        explained = ((matrix @ precision.inverses) * matrix).sum(axis=2)[precision.visits.pattern[subject], columns]
        predicted = (matrix @ precision.solved_grid(rows))[subject, columns].T
        return predicted * known, np.maximum(matrix.diagonal()[columns] - explained * known, 0)

    def boundary(self, theta: Floats) -> str | None:
        matrix = self.over_visits(theta)
        sd = np.sqrt(matrix.diagonal())
        if np.linalg.eigvalsh(matrix / sd / sd[:, None])[0] < BOUNDARY_DISTANCE:
            return (
                "The covariance of the visits is singular: some visits determine another. "
                "Use a simpler correlation, or leave out the visits that few subjects attended."
            )
        return None


def residual_grid(design: Design, residuals: Floats) -> tuple[tuple[int, ...], Floats, Mask]:
    """The attended visits, and (N, T) grids of the residuals and of attendance."""
    assert design.visit is not None
    attended, column = np.unique(design.visit, return_inverse=True)
    refuse_many_visits(len(attended))
    grid = Attendance(design, column, len(attended)).spread(np.stack([residuals, np.ones_like(residuals)]))
    return tuple(attended.tolist()), grid[:, :, 0], grid[:, :, 1] > 0


def refuse_many_visits(count: int) -> None:
    if count > MAX_VISITS:
        raise InputError(
            "too_many_visits",
            f"There are {count} visits, and this correlation allows {MAX_VISITS}. Use 'ar1', or 'car1' with a time.",
        )


def every_visit(visits: Sequence[str]) -> tuple[int, ...]:
    refuse_many_visits(len(visits))
    return tuple(range(len(visits)))
