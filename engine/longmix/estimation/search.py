"""The search for each problem's best optimum: where to start, and when one start is not enough."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.estimation.moments import moment_start
from longmix.estimation.newton import Objective, Optimum, minimise, take
from longmix.estimation.problem import Problem
from longmix.likelihood.deviance import Deviance, deviance, deviance_value
from longmix.likelihood.layout import DENSE
from longmix.likelihood.parameters import Pattern, Point
from longmix.likelihood.random_terms import RandomTerms
from longmix.likelihood.reduction import Reduction
from longmix.likelihood.row_terms import Rows

# Second optima arise where the data say little about some parameter: here, where a step of 1 in it changes the
# deviance by less than this, which is a standard error of about a quarter of its size.
WEAK_CURVATURE = 30.0
# Further starts multiply the factor of D by these.
RESTART_SCALES = (0.15, 4.0)
# A later optimum must be better by more than rounding, so that ties are settled the same way every time.
REAL_IMPROVEMENT = 1e-7
# The SD of a site or plate effect starts at this share of σ.
GROUP_START = 0.7


@dataclass(frozen=True)
class _Search:
    objective: Objective
    pattern: Pattern
    n_rows: Floats

    def run(self, starts: Sequence[Point]) -> list[Optimum]:
        """`starts` holds every member's first start, then its second, and so on."""
        best = minimise(self.objective, self.pattern, starts[0], np.arange(len(self.n_rows)), self.n_rows)
        again = np.array([at for at, optimum in enumerate(best) if _doubtful(optimum)], dtype=int)
        for start in starts[1:] if len(again) else []:
            found = minimise(self.objective, self.pattern, take(start, again), again, self.n_rows[again])
            for at, optimum in zip(again, found, strict=True):
                if _better(optimum, best[at]):
                    best[at] = optimum
        return best


def _doubtful(optimum: Optimum) -> bool:
    return not optimum.converged or optimum.smallest_curvature < WEAK_CURVATURE


def _better(new: Optimum, old: Optimum) -> bool:
    if abs(new.value - old.value) > REAL_IMPROVEMENT:
        return new.value < old.value
    return new.converged and not old.converged


def _rescaled(start: Point) -> list[Point]:
    scales = RESTART_SCALES if start.scales.size else ()
    return [Point(start.rotation, start.scales * scale, start.residual) for scale in scales]


def _batch_optima(problems: Sequence[Problem]) -> list[Optimum]:
    pattern, reduction = problems[0].pattern, Reduction.stack([problem.reduction for problem in problems])
    weights = np.array([problem.weights for problem in problems])
    n_rows = np.array([problem.design.n_rows for problem in problems])

    def objective(point: Point, members: Integers) -> Deviance:
        return deviance(RandomTerms(reduction.take(members), pattern, point), weights[members], pattern, point)

    start = moment_start(reduction, pattern, n_rows, np.zeros((len(problems), 0)))
    return _Search(objective, pattern, n_rows).run([start, *_rescaled(start)])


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
    starts = [start for *_, start in sorted(ranked)]
    return starts + _rescaled(starts[0])


def _batchable(problem: Problem) -> bool:
    return problem.reduces_once and not problem.design.groups


def find_optimum(problem: Problem, start: Point | None = None) -> Optimum:
    """Given a `start`, such as the optimum of a nearly equal problem, no other is tried."""
    if start is None and _batchable(problem):
        return _batch_optima([problem])[0]
    pattern, weights = problem.pattern, problem.weights[None]

    def objective(point: Point, _members: Integers) -> Deviance:
        try:
            return deviance(problem.terms(point), weights, pattern, point)
        except np.linalg.LinAlgError:
            return Deviance.invalid(len(pattern.row) + point.residual.shape[1], weights.shape[1])

    search = _Search(objective, pattern, np.array([problem.design.n_rows]))
    return search.run(_starts(problem) if start is None else [start])[0]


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
