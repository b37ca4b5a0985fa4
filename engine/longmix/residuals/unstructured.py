"""Unstructured: a free variance for every visit and a free correlation for every pair.

The parameters are those of regressing each visit on the earlier ones (Pourahmadi 1999): C = G Λ G' with
G = (I − Φ)⁻¹. Any values give a valid matrix, and under dropout the likelihood nearly splits into those regressions,
which is why Newton's method converges even when correlations are close to 1.
"""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from longmix.arrays import Floats, Integers, Mask
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.intervals import covariance_limits
from longmix.records import StoredArray
from longmix.residuals.by_visit import ByVisit, every_visit, residual_grid
from longmix.schemas.declaration import DeclaredResidual
from longmix.schemas.summary import ResidualParameter

# The start is shrunk to independence by this many subjects' worth of data, which keeps it valid when a visit is sparse.
START_RIDGE = 0.01


def _sequential_regressions(grid: Floats, seen: Mask) -> Floats:
    """A covariance of standardised residuals that allows for dropout: missed visits are predicted from earlier ones."""
    filled, size = grid.copy(), grid.shape[1]
    coefficients, innovations = np.zeros((size, size)), np.ones(size)
    for visit in range(1, size):
        present = seen[:, visit]
        past, values = filled[present, :visit], filled[present, visit]
        if len(values) > visit + 1:
            slope = np.linalg.solve(past.T @ past + START_RIDGE * np.eye(visit), past.T @ values)
            coefficients[visit, :visit] = slope
            innovations[visit] = (((values - past @ slope) ** 2).sum() + START_RIDGE) / len(values)
            filled[~present, visit] = filled[~present, :visit] @ slope
    chain = np.linalg.inv(np.eye(size) - coefficients)
    return np.asarray((chain * innovations) @ chain.T)


class Unstructured(ByVisit):
    """`theta` is log Λ after its first entry, which is 1, and then Φ below the diagonal."""

    name: Literal["unstructured"] = "unstructured"
    words = "given a free variance at each visit and a free correlation for each pair of visits (unstructured)"
    declared_by = "covariance"
    scales: StoredArray
    """(T,) rough standard deviations relative to the first visit, which keep Φ free of units."""

    @classmethod
    def learn(cls, design: Design, visits: Sequence[str], residuals: Floats) -> tuple[Self, list[Floats]]:
        attended, grid, seen = residual_grid(design, residuals)
        together = seen.T @ seen
        if not together.all():
            first, second = (visits[attended[index]] for index in np.argwhere(~together)[0])
            raise InputError(
                "not_identifiable",
                f"No subject attended both '{first}' and '{second}', so their covariance is unknown. "
                "Leave one out with `where`, or use 'antedependence' or 'ar1'.",
            )
        sd = np.sqrt(((grid**2).sum(axis=0) + START_RIDGE * np.median(residuals**2)) / seen.sum(axis=0))
        sd = np.where(sd > 0, sd, sd.max())
        layout = cls(visits=tuple(visits), attended=attended, scales=sd / sd[0])
        starts = _sequential_regressions(grid / sd, seen), np.eye(len(sd))
        return layout, [layout.theta_of(start * np.outer(sd, sd)) for start in starts]

    @classmethod
    def declare(cls, given: DeclaredResidual, visits: Sequence[str]) -> tuple[Self, Floats]:
        layout = cls(visits=tuple(visits), attended=every_visit(visits), scales=np.ones(len(visits)))
        rows = given.covariance or []
        if [len(row) for row in rows] == [len(visits)] * len(visits):
            matrix = np.array(rows)
            if np.allclose(matrix, matrix.T, atol=0) and np.linalg.eigvalsh(matrix)[0] > 0:
                return layout, layout.theta_of(matrix)
        raise InputError(
            "invalid_parameters",
            f"residual.covariance must be a symmetric positive definite matrix over the {len(visits)} visits.",
        )

    def _below(self) -> tuple[Integers, ...]:
        return np.nonzero(np.tri(len(self.attended), k=-1))

    def theta_of(self, covariance: Floats) -> Floats:
        """The parameters of a matrix, up to its scale."""
        factor = np.linalg.cholesky(covariance / np.outer(self.scales, self.scales))
        sd = factor.diagonal()
        return np.concatenate([2 * np.log(sd[1:] / sd[0]), -np.linalg.inv(factor / sd)[self._below()]])

    def _parts(self, theta: Floats) -> tuple[Floats, Floats]:
        """G and the diagonal of Λ."""
        size = len(self.attended)
        regression = np.eye(size)
        regression[self._below()] = -theta[size - 1 :]
        return np.linalg.inv(regression), np.exp(np.append(0, theta[: size - 1]))

    def over_visits(self, theta: Floats) -> Floats:
        chain, innovations = self._parts(theta)
        root = self.scales[:, None] * chain * np.sqrt(innovations)
        return np.asarray(root @ root.T)

    def slopes(self, theta: Floats) -> Floats:
        (chain, innovations), (later, earlier) = self._parts(theta), self._below()
        left = np.concatenate([chain.T[1:] * innovations[1:, None] / 2, chain.T[later]]) * self.scales
        right = np.concatenate([chain.T[1:], ((chain * innovations) @ chain.T)[earlier]]) * self.scales
        half = left[:, :, None] * right[:, None, :]
        return np.asarray(half + half.mT)

    def bend(self, theta: Floats, weights: Floats) -> Floats:
        (chain, innovations), (later, earlier) = self._parts(theta), self._below()
        matrix, weighted = (chain * innovations) @ chain.T, (weights * np.outer(self.scales, self.scales)) @ chain
        inner = chain.T @ weighted
        chained = (matrix @ weighted)[np.ix_(earlier, later)] * chain[np.ix_(earlier, later)].T
        coefficients = 2 * (inner[np.ix_(later, later)] * matrix[np.ix_(earlier, earlier)] + chained + chained.T)
        cross = 2 * (innovations * chain[earlier] * inner[later])[:, 1:]
        return np.block([[np.diag(innovations * inner.diagonal())[1:, 1:], cross.T], [cross, coefficients]])

    def report(self, theta: Floats, deviations: Floats, level: float) -> list[ResidualParameter]:
        changes = np.tensordot(deviations, self.slopes(theta), 1)
        covariances, correlations = covariance_limits(self.over_visits(theta), changes, level)
        labels, others, (later, earlier) = self.labels, np.arange(1, len(self.attended)), self._below()
        ratios = covariances.at((others, others)).named([f"variance_ratio[{label}]" for label in labels[1:]])
        names = [f"phi[{labels[a]}, {labels[b]}]" for a, b in zip(earlier, later, strict=True)]
        return ratios + correlations.at((later, earlier)).named(names)
