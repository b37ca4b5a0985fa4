"""log |V| and S, and their derivatives in D, from reduced rows. The effects are rotated so that D is diagonal."""

from typing import Protocol

import numpy as np

from longmix.arrays import Floats
from longmix.likelihood.batched import eliminate
from longmix.likelihood.parameters import Pattern, Point
from longmix.likelihood.reduction import Reduction


class Terms(Protocol):
    """The two ways in which V enters the likelihood, with derivatives along each of k parameters."""

    log_determinant: Floats
    """(B,) log |V|."""
    gram: Floats
    """(B, m, m) S."""

    def slopes(self) -> tuple[Floats, Floats]:
        """Derivatives of log |V|, (B, k), and of S, (B, k, m, m)."""

    def curvature(self, mixture: Floats) -> Floats:
        """(B, k, k) Hessian of log |V| + tr(M'S M), for a fixed (B, m, c) M."""


class RandomTerms:
    def __init__(self, reduction: Reduction, pattern: Pattern, point: Point) -> None:
        q = pattern.size
        triangle = point.rotation.mT[:, None] @ reduction.triangle
        loadings = triangle * point.scales[:, None, :, None]
        covariance = np.einsum("bikn,bjkn->bijn", loadings, loadings) + np.eye(q)[:, :, None]
        whitened = np.concatenate([covariance, triangle, reduction.between], axis=2)
        eliminate(whitened)
        random, columns = whitened[:, :, q : 2 * q], whitened[:, :, 2 * q :]

        self.pattern, self.layout = pattern, reduction.layout
        self.log_determinant: Floats = 2 * np.log(np.einsum("biin->bin", whitened[:, :, :q])).sum(axis=(1, 2))
        self.gram: Floats = reduction.within + self.layout.total(columns, columns).sum(axis=1)
        self.information: Floats = np.einsum("bkin,bkjn->bijn", random, random)
        """(B, q, q, N) Z'W Z."""
        self.scores: Floats = np.einsum("bkin,bkjn->bijn", random, columns)
        """(B, q, m, N) Z'W A."""

    def slopes(self) -> tuple[Floats, Floats]:
        row, column = self.pattern.row, self.pattern.column
        half = self.layout.total(self.scores[:, :, None], self.scores[:, None])[:, row, column]
        return 2 * self.information.sum(axis=3)[:, row, column], -half - half.mT

    def curvature(self, mixture: Floats) -> Floats:
        return self.mixed_curvature(self.layout.mixer(mixture).subjects(self.scores))

    def mixed_curvature(self, mixed: Floats) -> Floats:
        return entry_curvature(self.pattern, self.information, np.einsum("bicn,bjcn->bijn", mixed, mixed))


def entry_curvature(pattern: Pattern, information: Floats, scatter: Floats) -> Floats:
    """Σ over subjects of tr(E_a I E_b (2 × scatter − I)), where I is their `information`."""
    batch, q, _, n_subjects = information.shape
    flat = (batch, q * q, n_subjects)
    pairs = information.reshape(flat) @ (2 * scatter - information).reshape(flat).mT
    directions = pattern.directions.reshape(len(pattern.row), q * q)
    return np.asarray(
        directions @ pairs.reshape(batch, q, q, q, q).swapaxes(2, 3).reshape(batch, q * q, q * q) @ directions.T
    )
