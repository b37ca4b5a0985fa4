"""Patterns in the mean that the model misses, found by score tests for natural splines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, fdtrc

from longmix.arrays import Floats
from longmix.design.bases import LEARNERS
from longmix.diagnostics.axes import Axis
from longmix.diagnostics.evidence import Departure, ranked
from longmix.diagnostics.working import WorkingModel, inverse_root, lengths
from longmix.errors import InputError
from longmix.formula.model import parse_formula
from longmix.formula.syntax import Call

# The missed pattern's root mean square, in residual standard deviations. This much adds 1% to the residual variance.
NOTABLE_BEND = 0.1
# A few df see a broad bend best; it takes more to see an early jump or a wave.
BROAD_DF, FINE_DF = 3, 8
# With fewer subjects, a sandwich in several dimensions is too noisy to overrule the model's own variance.
FEWEST_FOR_SANDWICH = 20
MOST_BENDS = 3


@dataclass(frozen=True)
class Spline:
    """A basis in one variable, as a formula would build it."""

    axis: Axis
    df: int

    @cached_property
    def _arguments(self) -> tuple[str, int]:
        """A polynomial through every value, if the variable has too few for a spline."""
        saturated = self.axis.n_distinct - 1
        return ("poly", saturated) if saturated <= self.df else ("ns", self.df)

    @property
    def text(self) -> str:
        return "{0}({2}, {1})".format(*self._arguments, self.axis.text)

    def columns(self) -> Floats:
        """(k, n), zero in a row without a value. There are none if ties make the knots coincide."""
        call = parse_formula("y ~ {}(x, {})".format(*self._arguments)).variables[0]
        assert isinstance(call, Call)
        learner, (distinct, positions) = LEARNERS[call.function], self.axis.distinct
        known = distinct[~np.isnan(distinct)]
        try:
            at_known = learner.apply(call, learner.learn(call, lambda: self.axis.known), known)
        except InputError:
            return np.zeros((0, len(positions)))
        return np.pad(at_known, ((0, 0), (0, len(distinct) - len(known)))).take(positions, axis=1)


@dataclass(frozen=True)
class Bends:
    tests: list[Departure[Axis]]
    """Of the model as it was fitted, the worst first."""
    cures: list[Spline]
    """The smallest splines that leave no concern."""
    straightened: WorkingModel
    """Refitted with them, so that other checks do not mistake the bend for their own fault."""


def find_bends(model: WorkingModel, axes: Sequence[Axis], trusts_covariance: bool) -> Bends:
    def tested(model: WorkingModel, axes: Sequence[Axis]) -> list[Departure[Axis]]:
        return ranked([test for axis in axes for test in _tests(model, axis, len(axes), trusts_covariance)])

    remaining = tests = tested(model, axes)
    cures: list[Spline] = []
    while remaining and remaining[0].is_concern and len(cures) < MOST_BENDS:
        axis = remaining[0].topic
        for df in _sizes(axis):
            spline = Spline(axis, df)
            wider = model.extended(spline.columns())
            if not any(test.is_concern for test in tested(wider, [replace(axis, width=df)])):
                break
        cures.append(spline)
        model, axes = wider, [other for other in axes if other is not axis]
        remaining = tested(model, axes)
    return Bends(tests, cures, model)


def _sizes(axis: Axis) -> tuple[int, ...]:
    """Each is at least two df richer than the last, beginning with what the formula has."""
    broad = max(BROAD_DF, axis.width + 2)
    return broad, broad + 2, max(FINE_DF, broad + 4)


def _tests(model: WorkingModel, axis: Axis, n_axes: int, trusts_covariance: bool) -> Iterator[Departure[Axis]]:
    """Time and exposure each have as much of the significance level as all the covariates together."""
    broad, _, fine = _sizes(axis)
    weights = {broad: 1 / n_axes} if axis.role == "covariate" else {broad: 0.7, fine: 0.3}
    for df, weight in weights.items():
        if axis.n_distinct > (1 if df == broad else broad + 1):
            found = score_test(model, Spline(axis, df).columns(), trusts_covariance)
            if found is not None:
                yield Departure(axis, *found, matters=found[-1] > NOTABLE_BEND, weight=weight)


def score_test(model: WorkingModel, columns: Floats, trusts_covariance: bool) -> tuple[float, float, float] | None:
    """Chi-square, p-value and effect size for adding the (k, n) columns; None if the mean already holds them.

    The p-value is the larger of the model's and a sandwich's, so that a wrong covariance is not read as a bend.
    """
    whitened = model.whiten(columns)
    norms = lengths(whitened)
    information, coordinates = model.information(whitened)
    root = inverse_root(information / norms / norms.T) / norms
    k, n_subjects = root.shape[1], model.design.n_subjects
    if not k or (not trusts_covariance and n_subjects <= k + 1):
        return None
    directions = root.T @ whitened - (root.T @ coordinates) @ model.basis.rows
    score = directions @ model.conditional
    statistic, step = score @ score, root @ score
    bend = step @ columns - (model.basis.to_coefficients @ (step @ coordinates)) @ model.gradient
    p_value = chdtrc(k, statistic) if trusts_covariance else 0.0
    if not trusts_covariance or n_subjects >= max(FEWEST_FOR_SANDWICH, 2 * k):
        # Taking the bend out first has more power but is liberal, so it needs the model's p-value as a floor.
        left = model.conditional - (model.solve((score @ directions)[None])[0] if trusts_covariance else 0)
        own = model.products(left[None], directions)[0]
        own -= own.mean(axis=1, keepdims=True)
        robust = np.square(score @ inverse_root(own @ own.T)).sum()
        p_value = max(p_value, fdtrc(k, n_subjects - k, robust * (n_subjects - k) / (n_subjects * k)))
    return float(statistic), p_value, np.sqrt(np.mean(np.square(bend / model.scales)))
