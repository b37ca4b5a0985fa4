"""A method-of-moments estimate of D, to start from."""

import numpy as np

from longmix.arrays import Floats
from longmix.likelihood.parameters import Pattern
from longmix.likelihood.random_terms import entry_curvature
from longmix.likelihood.reduction import Reduction

# A start on the boundary would spend steps leaving it.
SMALLEST_START = 0.02
# Keeps the equations solvable where D is not identified; the fit then finds that out and says so.
RIDGE = 1e-8
SMALLEST_VARIANCE = 1e-14


def within_variance(reduction: Reduction, n_rows: Floats) -> tuple[Floats, Floats]:
    """(B,) the sum of squares that X and each subject's own Z leave, and (B,) the rows beyond those that Z takes."""
    within = reduction.within
    fixed = within[:, :-1, :-1] + (RIDGE * n_rows)[:, None, None] * np.eye(within.shape[1] - 1)
    explained = within[:, -1:, :-1] @ np.linalg.solve(fixed, within[:, :-1, -1:])
    spare_rows = n_rows - np.count_nonzero(np.einsum("biin->bin", reduction.triangle), axis=(1, 2))
    return within[:, -1, -1] - explained[:, 0, 0], spare_rows


def moment_factor(reduction: Reduction, pattern: Pattern, n_rows: Floats) -> Floats:
    """(B, q, q) a root of D / σ², from E[g g'] = G D G + σ² G for each subject's G = Z'Z and g = Z'r."""
    triangle, q = reduction.triangle, pattern.size
    gram = np.einsum("bkin,bkjn->bijn", triangle, triangle)
    scores = np.einsum("bkin,bkn->bin", triangle, reduction.between[:, :, -1])
    # Equal weights would let one very long subject decide D alone.
    weights = 1 / (1 + np.einsum("biin->bn", gram))
    gram *= weights[:, None, None]
    scores *= weights[:, None]

    squares, spare_rows = within_variance(reduction, n_rows)
    variance = np.where(spare_rows > 0, np.maximum(squares / np.maximum(spare_rows, 1), SMALLEST_VARIANCE), 0.5)
    excess = scores @ scores.mT / variance[:, None, None] - (gram @ weights[:, None, :, None])[..., 0]
    equations = entry_curvature(pattern, gram, gram) + RIDGE * np.eye(len(pattern.row))
    entries = np.linalg.solve(equations, 2 * excess[:, pattern.row, pattern.column, None])
    covariance = (entries.mT @ pattern.directions.reshape(len(pattern.row), q * q)).reshape(len(entries), q, q)

    factor = np.zeros(covariance.shape)
    for block in pattern.blocks:
        values, vectors = np.linalg.eigh(covariance[:, block[:, None], block])
        factor[:, block[:, None], block] = vectors * np.sqrt(np.maximum(values, SMALLEST_START))[:, None]
    return factor
