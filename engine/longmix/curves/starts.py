"""Starts from the data: a grid over the positive parameters, with the baseline and the amplitude found by regression.

Under turnover the regression is only a first-order one, about the drug-free fit. That is enough to rank the grid.
"""

from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats
from longmix.curves.problem import CurveProblem, Gram
from longmix.curves.space import extents

# Candidates are weighed together, in batches of at most this many cells and columns.
BATCH_CELLS = 200_000
BATCH_COLUMNS = 24
# A candidate that the baseline explains to within this share tells nothing.
COLLINEAR = 1e-10
MOST_VALLEYS = 4
# The most by which the drug is taken to have moved the mean response from the baseline.
LEAST_BASELINE_SHARE = 0.05


@dataclass(frozen=True)
class Starts:
    valleys: list[Floats]
    """The grid's local minima, lowest first."""
    others: list[Floats]
    """The best point at each value of each parameter, for when the data say little."""


def _weigh(problem: CurveProblem, gram: Gram, working: Floats) -> tuple[Floats, Floats]:
    """For (free, c) candidates: the (c,) weighted squares that each leaves, and (c, k) its point."""
    curve, rank = problem.curve, len(problem.columns)
    values, baseline = curve.values(working), problem.baseline(problem.least_squares)
    if free_amplitude := curve.amplitude in curve.free:
        values[curve.amplitude] = problem.probe(values)
    effects = np.atleast_2d(curve.mean(problem.system, baseline, values, ()).value - baseline)
    products = gram(np.vstack([problem.columns, effects, problem.response - baseline]))
    explained = np.linalg.solve(products[:rank, :rank], products[:rank, rank:])
    left = products[rank:, rank:] - products[rank:, :rank] @ explained
    own, shared = left.diagonal()[:-1], left[-1, :-1]
    multiple = np.divide(shared, own, out=np.zeros(len(own)), where=own > COLLINEAR * products.diagonal()[rank:-1])
    if not free_amplitude:
        # A held relative effect still scales with the baseline, which is only known roughly.
        multiple = np.maximum(multiple, LEAST_BASELINE_SHARE) if curve.delay.relative else np.ones(len(own))
    coefficients = problem.least_squares + (explained[:, -1:] - explained[:, :-1] * multiple).T
    points = np.hstack([coefficients, working.T])
    if free_amplitude:
        points[:, rank] = multiple * values[curve.amplitude][..., 0]
        if curve.delay.relative and (size := problem.least_squares @ problem.least_squares):
            points[:, rank] /= np.maximum(coefficients @ problem.least_squares / size, LEAST_BASELINE_SHARE)
    return left[-1, -1] - multiple * (2 * shared - multiple * own), points


def _local_minima(squares: Floats) -> list[int]:
    lowest = np.ones(squares.shape, dtype=bool)
    for axis in range(squares.ndim):
        lowest &= (np.diff(squares, axis=axis, prepend=np.inf) < 0) & (np.diff(squares, axis=axis, append=np.inf) >= 0)
    found = np.flatnonzero(lowest)
    return list(found[np.argsort(squares.ravel()[found])][:MOST_VALLEYS])


def find_starts(problem: CurveProblem, gram: Gram) -> Starts:
    # The rate comes last, and here changes slowest, so that a batch shares its steps in time.
    axes = [extent.starts for extent in reversed(extents(problem.curve, problem.system))]
    shape = tuple(map(len, axes))
    grid = np.array(np.meshgrid(*axes, indexing="ij")[::-1]).reshape(len(axes), np.prod(shape, dtype=int))
    size = np.clip(BATCH_CELLS // max(problem.design.n_rows, len(problem.system.exposures)), 1, BATCH_COLUMNS)
    with np.errstate(all="ignore"):
        weighed = [_weigh(problem, gram, grid[:, first : first + size]) for first in range(0, grid.shape[1], size)]
    squares, points = (np.concatenate(parts) for parts in zip(*weighed, strict=True))
    squares = np.nan_to_num(squares, nan=np.finfo(float).max)
    valleys, order = _local_minima(squares.reshape(shape)), np.argsort(squares)
    spread = {int(order[first]) for own in grid[:, order] for first in np.unique(own, return_index=True)[1]}
    others = sorted(spread.difference(valleys), key=squares.__getitem__)
    return Starts(list(points[valleys]), list(points[others]))
