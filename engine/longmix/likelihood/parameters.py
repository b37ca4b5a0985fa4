"""Covariance parameters, and the local coordinates in which the optimiser moves them.

D = U diag(s)² U' is held by its eigenvectors U and root eigenvalues s, largest first within each block of correlated
effects. A step is a lower-triangular X, giving the new factor U (diag(s) + X). This is a Cholesky parameterisation,
so the boundary is an ordinary point; but it is re-pivoted at every step, so it has no false optimum at a zero
diagonal: there, the Hessian in X is the gradient in D itself, and shows any way down as negative curvature.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from longmix.arrays import Floats, Integers

# A step of 1 changes a standard deviation by its own size or, near zero, by the root of this share of σ².
SMALLEST_UNIT = 0.1


@dataclass(frozen=True, eq=False)
class Pattern:
    """The free entries of a block-diagonal D. Entry k is the direction E_k = e_row e_column' + e_column e_row'."""

    size: int
    blocks: tuple[Integers, ...]
    row: Integers
    column: Integers
    directions: Floats
    """(k, size, size) E_k."""
    linked: Floats
    """(k, k, k): entry [c, a, b] is the weight of E_c in the second derivative of D in steps a and b."""

    @staticmethod
    def of(blocks: Sequence[Sequence[int]]) -> "Pattern":
        return _pattern(tuple(tuple(block) for block in blocks))


@cache
def _pattern(blocks: tuple[tuple[int, ...], ...]) -> Pattern:
    size = sum(map(len, blocks))
    pairs = [(row, column) for block in blocks for at, column in enumerate(block) for row in block[at:]]
    row, column = np.array(pairs, dtype=int).reshape(-1, 2).T
    half = np.eye(size)[row, :, None] * np.eye(size)[column, None, :]
    directions = half + half.mT
    linked = (directions[:, row[:, None], row] > 0) * (column[:, None] == column).astype(float)
    return Pattern(size, tuple(np.array(block) for block in blocks), row, column, directions, linked)


@dataclass(frozen=True)
class Point:
    rotation: Floats
    """(B, q, q) U."""
    scales: Floats
    """(B, q) s."""
    residual: Floats
    """(B, parameters of R)."""

    @staticmethod
    def of(pattern: Pattern, factor: Floats, residual: Floats) -> "Point":
        """The point with D = factor × factor'."""
        rotation, scales = np.zeros(factor.shape), np.zeros(factor.shape[:2])
        for block in pattern.blocks:
            rotation[:, block[:, None], block], scales[:, block], _ = np.linalg.svd(factor[:, block[:, None], block])
        return Point(rotation, scales, residual)

    @staticmethod
    def stack(points: Sequence["Point"]) -> "Point":
        return Point(
            *map(np.concatenate, zip(*((own.rotation, own.scales, own.residual) for own in points), strict=True))
        )

    @property
    def factor(self) -> Floats:
        return self.rotation * self.scales[:, None, :]

    def part(self, effects: slice) -> "Point":
        """The point of some whole blocks of D."""
        return Point(self.rotation[:, effects, effects], self.scales[:, effects], self.residual)

    def units(self, pattern: Pattern) -> Floats:
        """(B, entries) the change in each entry of X that counts as a step of 1."""
        return np.asarray(np.sqrt(self.scales[:, pattern.row] ** 2 + SMALLEST_UNIT))

    def jacobian(self, pattern: Pattern) -> Floats:
        """(B, k) how far a unit step goes along E_k, or in a parameter of R."""
        entries = self.units(pattern) * self.scales[:, pattern.column]
        return np.concatenate([entries, np.ones(self.residual.shape)], axis=1)

    def moved(self, pattern: Pattern, step: Floats) -> "Point":
        entries = len(pattern.row)
        triangle = self.scales[:, :, None] * np.eye(pattern.size)
        triangle[:, pattern.row, pattern.column] += step[:, :entries] * self.units(pattern)
        return Point.of(pattern, self.rotation @ triangle, self.residual + step[:, entries:])
