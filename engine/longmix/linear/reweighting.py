"""A variance that depends on the fitted value, by refitting until the fitted values settle, as nlme does."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from longmix.arrays import Floats
from longmix.design.encoding import Encoding
from longmix.design.record import Design
from longmix.estimation.estimate import Estimate, estimate
from longmix.estimation.problem import Problem
from longmix.fitted.state import Progress
from longmix.linear.groups import GroupEffects
from longmix.linear.posterior import Posterior
from longmix.schemas.spec import FITTED, ResidualSpec, Spec

# The fitted values have settled when none moves by this share of its residual SD. Each refit is itself only
# accurate to about 2e-5 of a standard error.
SETTLED_SHARE = 1e-4
MAX_REWEIGHTINGS = 200
# Plain reweighting can swing between two fits for ever.
DAMPING = 0.7


class Weighted(Protocol):
    @property
    def latent(self) -> Floats:
        """(n,) the subject-level fit."""

    @property
    def scales(self) -> Floats:
        """(n,) the residual standard deviations."""


Solution = TypeVar("Solution", bound=Weighted)


def depends_on_fitted(spec: Spec) -> bool:
    return spec.residual.variance is not None and spec.residual.variance.of == FITTED


def at_fitted(spec: Spec, design: Design, fitted: Floats) -> Design:
    """The design with these fitted values as its variance covariate, if the variance depends on them."""
    return replace(design, variance_covariate=fitted) if depends_on_fitted(spec) else design


def settle_weights(
    design: Design, fitted: Floats, solve: Callable[[Design], Solution], progress: Progress | None = None
) -> tuple[Solution, bool]:
    """The solution whose own fit gives its weights, and whether that was reached."""
    damping, last_move = 1.0, np.inf
    for turn in range(MAX_REWEIGHTINGS):
        solution = solve(replace(design, variance_covariate=fitted))
        change = solution.latent - fitted
        move = abs(change / solution.scales).max()
        if move < SETTLED_SHARE:
            return solution, True
        damping *= DAMPING if move > last_move else 1
        fitted, last_move = fitted + damping * change, move
        if progress:
            progress(turn / MAX_REWEIGHTINGS)
    return solution, False


class _Refit(NamedTuple):
    found: Estimate
    latent: Floats
    scales: Floats


def subject_level_fit(found: Estimate) -> Floats:
    """(n,) Xβ + Zb at the problem's rows, offset included."""
    design, subject = found.problem.design, found.problem.effect_sets[-1].rows
    assert design.response is not None
    mean = design.predictor(found.coefficients)
    if design.groups:
        groups = GroupEffects.of(found)
        mean += groups.at_rows(design, groups.estimate)
    loadings = found.random_factor[subject, subject].T @ design.random.T
    return np.asarray(mean + Posterior.of(design, found.residual, loadings, (design.response - mean)[None]).shift)


def with_residual(encoding: Encoding, residual: ResidualSpec) -> Encoding:
    return encoding.model_copy(update={"spec": encoding.spec.model_copy(update={"residual": residual})})


def reweighted(design: Design, encoding: Encoding, reml: bool, progress: Progress | None = None) -> Estimate:
    unweighted = with_residual(encoding, encoding.spec.residual.model_copy(update={"variance": None}))
    fitted, latest = subject_level_fit(estimate(Problem(design, unweighted, reml))), None

    def refit(weighted: Design) -> _Refit:
        nonlocal latest
        latest = estimate(Problem(weighted, encoding, reml), near=latest)
        return _Refit(latest, subject_level_fit(latest), latest.residual.scales(weighted))

    (found, _, _), settled = settle_weights(design, fitted, refit, progress)
    return found if settled else replace(found, optimum=replace(found.optimum, gain=np.inf))
