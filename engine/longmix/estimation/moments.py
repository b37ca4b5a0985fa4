"""A quick estimate of D to start from: one scoring step on the least-squares residuals, with σ² from within."""

import numpy as np

from longmix.arrays import Floats
from longmix.likelihood.parameters import Pattern, Point
from longmix.likelihood.random_terms import RandomTerms, entry_curvature
from longmix.likelihood.reduction import Reduction

# A start on the boundary would spend steps leaving it.
SMALLEST_START = 0.01
# Keeps the equations solvable where D is not identified; the fit then finds that out and says so.
RIDGE = 1e-8
SMALLEST_VARIANCE = 1e-14


def _within_variance(reduction: Reduction, n_rows: Floats) -> Floats:
    """(B,) the variance that X and each subject's own Z leave, or half of the total if they leave no rows."""
    within = reduction.within
    fixed = within[:, :-1, :-1] + (RIDGE * n_rows)[:, None, None] * np.eye(within.shape[1] - 1)
    squares = within[:, -1, -1] - (within[:, -1:, :-1] @ np.linalg.solve(fixed, within[:, :-1, -1:]))[:, 0, 0]
    spare_rows = n_rows - (reduction.triangle.diagonal(axis1=1, axis2=2) > 0).sum(axis=(1, 2))
    return np.where(spare_rows > 0, np.maximum(squares / np.maximum(spare_rows, 1), SMALLEST_VARIANCE), 0.5)


def moment_start(reduction: Reduction, pattern: Pattern, n_rows: Floats, residual: Floats) -> Point:
    q, batch, entries = pattern.size, len(n_rows), len(pattern.row)
    variance = _within_variance(reduction, n_rows)
    of_response = Reduction(reduction.triangle, reduction.between[:, :, -1:], reduction.within[:, -1:, -1:])
    # The working response has variance 1, and what σ² leaves of it is first shared equally among the effects.
    shared = np.sqrt(np.maximum((1 / variance - 1) / max(q, 1), SMALLEST_START))
    guess = Point(np.eye(q)[None].repeat(batch, axis=0), shared[:, None].repeat(q, axis=1), residual)

    terms = RandomTerms(of_response, pattern, guess)
    scores = terms.scores[:, :, 0]
    excess = scores @ scores.mT / variance[:, None, None] - terms.information.sum(axis=3)
    equations = entry_curvature(pattern, terms.information, terms.information)
    equations += RIDGE * equations.max(axis=(1, 2), keepdims=True, initial=0) * np.eye(entries)
    change = np.linalg.solve(equations, 2 * excess[:, pattern.row, pattern.column, None]).mT
    covariance = (change @ pattern.directions.reshape(entries, q * q)).reshape(batch, q, q)
    covariance += shared[:, None, None] ** 2 * np.eye(q)

    rotation, variances = np.zeros((batch, q, q)), np.zeros((batch, q))
    for block in pattern.blocks:
        own, largest_first = covariance[:, block[:, None], block], block[::-1]
        variances[:, largest_first], rotation[:, block[:, None], largest_first] = np.linalg.eigh(own)
    return Point(rotation, np.sqrt(np.maximum(variances, SMALLEST_START)), residual)
