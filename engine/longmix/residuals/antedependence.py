"""First-order antedependence: each pair of adjacent visits has a correlation, and those of others are products."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from longmix.arrays import Floats
from longmix.design.record import Design
from longmix.intervals import wald_limits
from longmix.residuals.by_visit import ByVisit, every_visit, residual_grid
from longmix.residuals.correlation import declared_correlations
from longmix.schemas.declaration import DeclaredResidual
from longmix.schemas.summary import ResidualParameter

# Sample correlations are shrunk a little, as two subjects alone would give ±1.
START_SHRINKAGE = 0.98
PLAIN_START = 0.2


def _products(links: Floats) -> Floats:
    """(T, T): on and above the diagonal, the product of the links between two visits."""
    return np.triu(np.where(np.tri(len(links) + 1, dtype=bool), 1.0, np.append(1.0, links)).cumprod(axis=1))


class Antedependence(ByVisit):
    """`theta` is Fisher's z of the correlation of each attended visit with the next."""

    name: Literal["antedependence"] = "antedependence"
    words = "correlated through a chain of adjacent visits (first-order antedependence)"

    @classmethod
    def learn(cls, design: Design, visits: Sequence[str], residuals: Floats) -> tuple[Self, list[Floats]]:
        attended, grid, seen = residual_grid(design, residuals)
        earlier, later = grid[:, :-1] * seen[:, 1:], grid[:, 1:] * seen[:, :-1]
        scale = np.sqrt((earlier**2).sum(axis=0) * (later**2).sum(axis=0))
        plain = np.full(len(scale), PLAIN_START)
        sample = np.divide((earlier * later).sum(axis=0), scale, out=plain.copy(), where=scale > 0)
        return cls(visits=tuple(visits), attended=attended), [np.arctanh(START_SHRINKAGE * sample), plain]

    @classmethod
    def declare(cls, given: DeclaredResidual, visits: Sequence[str]) -> tuple[Self, Floats]:
        layout = cls(visits=tuple(visits), attended=every_visit(visits))
        return layout, np.arctanh(declared_correlations(given, len(visits) - 1))

    def over_visits(self, theta: Floats) -> Floats:
        upper = _products(np.tanh(theta))
        return upper + np.triu(upper, 1).T

    def slopes(self, theta: Floats) -> Floats:
        links = np.tanh(theta)
        upper = _products(links)
        half = (1 - links**2)[:, None, None] * upper.T[:-1, :, None] * upper[1:, None, :]
        return np.asarray(half + half.mT)

    def bend(self, theta: Floats, weights: Floats) -> Floats:
        links = np.tanh(theta)
        upper, slope = _products(links), 1 - links**2
        # Entry (a, b): the weighted paths that reach link a and leave from link b.
        through = 2 * (upper.T @ weights @ upper.T)[:-1, 1:]
        two_links = through * upper[1:, :-1] * np.outer(slope, slope)
        return np.asarray(two_links + two_links.T - np.diag(2 * links * slope * through.diagonal()))

    def report(self, theta: Floats, deviations: Floats, level: float) -> list[ResidualParameter]:
        names = [f"phi[{earlier}, {later}]" for earlier, later in pairwise(self.labels)]
        return wald_limits(theta, deviations, level, np.tanh).named(names)
