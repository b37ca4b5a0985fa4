"""The search for each problem's best optimum: where to start, and when one start is not enough."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

import numpy as np

from longmix.arrays import Integers
from longmix.estimation.moments import moment_start
from longmix.estimation.newton import Optimum, minimise, take
from longmix.estimation.problem import Problem
from longmix.likelihood.deviance import Deviance, deviance, deviance_value
from longmix.likelihood.layout import DENSE
from longmix.likelihood.parameters import Pattern, Point
from longmix.likelihood.random_terms import RandomTerms
from longmix.likelihood.reduction import Reduction
from longmix.likelihood.row_terms import Rows

# Second optima arise where the data say little about some parameter: here, where a step of 1 in it changes the
# deviance by less than this, which is a standard error of about a third of its size.
WEAK_CURVATURE = 15.0
# With this many rows a second optimum, if there is one, differs by nothing that matters, and restarts are dear.
MANY_ROWS = 50_000
# With this few, the likelihood often has optima far apart, and restarts are cheap.
FEW_ROWS = 300
# Further starts multiply the factor of D by these.
RESTART_SCALES = (0.15, 4.0)
WIDER_SCALES = (0.1, 1.0, 15.0)
# A later optimum must be better by more than rounding, so that ties are settled the same way every time.
REAL_IMPROVEMENT = 1e-7
# The SD of a site or plate effect starts at this share of σ.
GROUP_START = 0.7


def _doubtful(optimum: Optimum, n_rows: int) -> bool:
    return not optimum.converged or (optimum.smallest_curvature < WEAK_CURVATURE and n_rows < MANY_ROWS)


def _better(old: Optimum, new: Optimum) -> Optimum:
    if abs(new.value - old.value) > REAL_IMPROVEMENT:
        return new if new.value < old.value else old
    return new if new.converged and not old.converged else old


def _further_starts(start: Point, pattern: Pattern, n_rows: int) -> list[Point]:
    """Other values of D for one problem."""
    if not pattern.size:
        return []
    scales = [start.scales * scale for scale in RESTART_SCALES]
    if n_rows < FEW_ROWS:
        # Each effect in turn carries all of the variation.
        alone = np.maximum(np.eye(pattern.size), 0.02)[:, None] * start.scales.max()
        scales += [own * scale for own in alone for scale in WIDER_SCALES]
    return [Point.of(pattern, start.rotation * own[:, None], start.residual) for own in scales]


def _batch_optima(problems: Sequence[Problem]) -> list[Optimum]:
    pattern, reduction = problems[0].pattern, Reduction.stack([problem.reduction for problem in problems])
    weights = np.array([problem.weights for problem in problems])
    n_rows = np.array([problem.design.n_rows for problem in problems])

    def objective(point: Point, members: Integers) -> Deviance:
        return deviance(RandomTerms(reduction.take(members), pattern, point), weights[members], pattern, point)

    first = moment_start(reduction, pattern, n_rows, np.zeros((len(problems), 0)))
    best = minimise(objective, pattern, first, np.arange(len(problems)), n_rows)
    again = [
        (at, start)
        for at, optimum in enumerate(best)
        if _doubtful(optimum, n_rows[at])
        for start in _further_starts(take(first, slice(at, at + 1)), pattern, n_rows[at])
    ]
    if again:
        members = np.array([at for at, _ in again])
        found = minimise(objective, pattern, Point.stack([start for _, start in again]), members, n_rows[members])
        for at, optimum in zip(members, found, strict=True):
            best[at] = _better(best[at], optimum)
    return best


def _starts(problem: Problem) -> list[Point]:
    """One start for each candidate R, the most likely first. Further groups are left out of that comparison."""
    pattern, own, n_rows = problem.subject_pattern, problem.effect_sets[-1].rows, np.array([problem.design.n_rows])
    rows = Rows(problem.random, problem.columns, problem.design.starts, DENSE)
    ranked: list[tuple[int, int, Point]] = []
    for residual in problem.residual_starts:
        precision = residual.precision(problem.design)
        reduction, factor = rows.reduce(precision), GROUP_START * np.eye(problem.pattern.size)[None]
        factor[:, own, own] = moment_start(reduction, pattern, n_rows, residual.parameters[None]).factor
        start = Point.of(problem.pattern, factor, residual.parameters[None])
        value = deviance_value(RandomTerms(reduction, pattern, start.part(own)), problem.weights[None])[0]
        ranked.append((round((value + precision.log_determinant) / REAL_IMPROVEMENT), len(ranked), start))
    return [start for *_, start in sorted(ranked)]


def _batchable(problem: Problem) -> bool:
    return problem.reduces_once and not problem.design.groups


def find_optimum(problem: Problem, start: Point | None = None) -> Optimum:
    """Given a `start`, such as the optimum of a nearly equal problem, no other is tried."""
    if start is None and _batchable(problem):
        return _batch_optima([problem])[0]
    pattern, weights, n_rows = problem.pattern, problem.weights[None], problem.design.n_rows

    def objective(point: Point, _members: Integers) -> Deviance:
        try:
            return deviance(problem.terms(point), weights, pattern, point)
        except np.linalg.LinAlgError:
            return Deviance.invalid(len(pattern.row) + point.residual.shape[1], weights.shape[1])

    def optimum_from(point: Point) -> Optimum:
        return minimise(objective, pattern, point, np.zeros(1, int), np.array([n_rows]))[0]

    if start is not None:
        return optimum_from(start)
    first, *others = _starts(problem)
    best = optimum_from(first)
    if not _doubtful(best, n_rows):
        return best
    of_effects = best.deviance.hessian[0, : len(pattern.row), : len(pattern.row)]
    if not best.converged or np.linalg.eigvalsh(of_effects).min(initial=np.inf) < WEAK_CURVATURE:
        others += _further_starts(first, pattern, n_rows)
    return reduce(_better, map(optimum_from, others), best)


def find_optima(problems: Sequence[Problem]) -> list[Optimum]:
    """Problems of the same shape whose rows reduce once are solved together."""
    optima: dict[int, Optimum] = {}
    batches = defaultdict(list)
    for at, problem in enumerate(problems):
        if _batchable(problem):
            # Subjects are padded to the most in a batch, so keep their numbers within a factor of two.
            batches[problem.pattern, len(problem.columns), problem.design.n_subjects.bit_length()].append(at)
        else:
            optima[at] = find_optimum(problem)
    for members in batches.values():
        optima.update(zip(members, _batch_optima([problems[at] for at in members]), strict=True))
    return [optima[at] for at in range(len(problems))]
