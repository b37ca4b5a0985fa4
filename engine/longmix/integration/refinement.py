"""The default number of points: for each subject, the fewest that agree with the next larger rule.

Most subjects need few. One whose values are all censored, or all zero, has a lopsided density and needs many.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.integration.density import Density
from longmix.integration.modes import Modes
from longmix.integration.rules import MAX_NODES, pieces

LADDER = (1, 3, 5, 7, 11, 15, 21, 31, 45, 67, 101, 151, 201, 401, 801, 1601, 3201)
# With several effects a point too many is dear, and so is a large rule that only confirms a small one.
CLOSE_LADDER = tuple(sorted({*LADDER, 9, 13}))
# The error allowed in the log-likelihood, shared equally between subjects.
TOTAL_ERROR = 5e-4
# Even if all errors of this size had one sign, a million subjects' estimates would move by 1e-3 standard errors.
SMALLEST_ERROR = 1e-7
# A small study is cheap, and each of its subjects moves the estimates more.
LARGEST_ERROR = 1e-6
# Enough to come within a small part of a standard error of the optimum, at a small part of the cost.
COARSE_ERROR = 1e-3
# With more effects than this, one digit is given up for about a sixth of the nodes.
MAX_EXACT_EFFECTS = 3
# Rows × nodes in one evaluation of the likelihood: a few seconds.
MAX_CELLS = 300_000_000


@dataclass(frozen=True)
class Refinement:
    points: Integers
    """(N,)."""
    change: float
    """In the log-likelihood, from the points that were given to these."""
    error: float
    """The sum of the last changes of the subjects that reached the limit of points or of work without settling."""


def _log_mass(density: Density, parameters: Floats, modes: Modes, subjects: Integers, points: int) -> Floats:
    """What the rule adds to Laplace's approximation, for these subjects."""
    if points == 1:
        return np.zeros(len(subjects))
    mass = np.zeros(len(density.sizes))
    with np.errstate(all="ignore"):
        for piece in pieces(density, subjects, points):
            for block in piece.blocks(parameters, modes):
                mass[block.subjects] += block.weights.sum(axis=0)
        return np.asarray(np.log(mass[subjects]))


def _rungs(n_effects: int) -> Iterator[tuple[int, int]]:
    return pairwise(CLOSE_LADDER if n_effects > 1 else LADDER)


def _tolerance(n_subjects: int, n_effects: int) -> float:
    share = min(max(TOTAL_ERROR / n_subjects, SMALLEST_ERROR), LARGEST_ERROR)
    return share if n_effects <= MAX_EXACT_EFFECTS else 10 * share


def refine(
    density: Density, parameters: Floats, modes: Modes, least: Integers | int = 1, coarse: bool = False
) -> Refinement:
    """`least` is where on the ladder each subject starts."""
    q, sizes = density.n_effects, density.sizes
    tolerance = COARSE_ERROR if coarse else _tolerance(len(sizes), q)
    points, value = np.full(len(sizes), least), np.zeros(len(sizes))
    for count in np.unique(points).tolist():
        value[points == count] = _log_mass(density, parameters, modes, np.flatnonzero(points == count), count)
    given, error = value.sum(), np.full(len(sizes), np.nan)
    for count, more in _rungs(q):
        subjects = np.flatnonzero((points == count) & (error != 0))
        if not len(subjects):
            continue
        cells = sizes @ points.astype(float) ** q + sizes[subjects].sum() * (float(more) ** q - count**q)
        if more**q > MAX_NODES or cells > MAX_CELLS:
            break
        better = _log_mass(density, parameters, modes, subjects, more)
        change = abs(better - value[subjects])
        moves = change > tolerance
        error[subjects] = np.where(moves, change, 0)
        points[subjects[moves]], value[subjects[moves]] = more, better[moves]
    if len(unchecked := np.flatnonzero(np.isnan(error))):
        error[unchecked] = _last_change(density, parameters, modes, unchecked, points, value)
    return Refinement(points, float(value.sum() - given), float(error.sum()))


def _last_change(
    density: Density, parameters: Floats, modes: Modes, subjects: Integers, points: Integers, value: Floats
) -> Floats:
    """From the rung below, for subjects that started at the limit. Laplace's approximation has none: it is infinite."""
    change = np.full(len(subjects), np.inf)
    for fewer, count in _rungs(density.n_effects):
        own = points[subjects] == count
        change[own] = abs(value[subjects[own]] - _log_mass(density, parameters, modes, subjects[own], fewer))
    return change
