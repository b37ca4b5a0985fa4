"""A variance that depends on the fitted value, by refitting until the fitted values settle, as nlme does."""

from dataclasses import replace

import numpy as np

from longmix.arrays import Floats
from longmix.design.encoding import Encoding
from longmix.design.record import Design
from longmix.estimation.estimate import Estimate, estimate
from longmix.estimation.problem import Problem
from longmix.fitted.state import Progress
from longmix.linear.groups import GroupEffects
from longmix.linear.posterior import Posterior
from longmix.schemas.spec import FITTED, Spec

# The fitted values have settled when none moves by this share of its residual SD. Each refit is itself only
# accurate to about 2e-5 of a standard error.
SETTLED_SHARE = 1e-4
MAX_REWEIGHTINGS = 200


def depends_on_fitted(spec: Spec) -> bool:
    return spec.residual.variance is not None and spec.residual.variance.of == FITTED


def subject_level_fit(found: Estimate) -> Floats:
    """(n,) Xβ + Zb at the problem's rows, offset included."""
    design, subject = found.problem.design, found.problem.effect_sets[-1].rows
    assert design.response is not None
    mean = design.fixed @ found.coefficients + (0 if design.offset is None else design.offset)
    if design.groups:
        groups = GroupEffects.of(found)
        mean += groups.at_rows(design, groups.estimate)
    loadings = found.random_factor[subject, subject].T @ design.random.T
    return np.asarray(mean + Posterior.of(design, found.residual, loadings, (design.response - mean)[None]).shift)


def without_variance_function(encoding: Encoding) -> Encoding:
    residual = encoding.spec.residual.model_copy(update={"variance": None})
    return encoding.model_copy(update={"spec": encoding.spec.model_copy(update={"residual": residual})})


def reweighted(design: Design, encoding: Encoding, reml: bool, progress: Progress) -> Estimate:
    fitted = subject_level_fit(estimate(Problem(design, without_variance_function(encoding), reml)))
    found, damping, last_move = None, 1.0, np.inf
    for turn in range(MAX_REWEIGHTINGS):
        weighted = replace(design, variance_covariate=fitted)
        found = estimate(Problem(weighted, encoding, reml), near=found)
        change = subject_level_fit(found) - fitted
        move = abs(change / found.residual.scales(weighted)).max()
        if move < SETTLED_SHARE:
            return found
        # Plain reweighting can swing between two fits for ever.
        damping *= 0.7 if move > last_move else 1
        fitted, last_move = fitted + damping * change, move
        progress(turn / MAX_REWEIGHTINGS)
    assert found is not None
    return replace(found, optimum=replace(found.optimum, gain=np.inf))
