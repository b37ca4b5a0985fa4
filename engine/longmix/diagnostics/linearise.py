"""The working model of each kind of fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from longmix.arrays import Floats
from longmix.design.record import Design
from longmix.diagnostics.residuals import RowResiduals
from longmix.diagnostics.working import WorkingModel
from longmix.fitted.state import FittedState
from longmix.linear.state import LinearState


@dataclass(frozen=True)
class Linearisation:
    mean: WorkingModel
    """For tests of the mean, and for influence."""
    effects: dict[str, Floats]
    """Each of the subject's random effects, in terms of the standard normal ones."""
    errors: WorkingModel | None = None
    """For tests of the errors, where those of `mean` are not normal even if the model is right."""
    trusts_covariance: bool = True
    """False for a method that assumes only the mean."""


def _effects(state: LinearState, design: Design) -> dict[str, Floats]:
    """An intercept may lie far from the data, so the level in their middle is looked at too."""
    named = dict(zip(state.effect_names, state.random_factor, strict=True))
    return named | {"average level": design.random.mean(axis=0) @ state.random_factor} if len(named) > 1 else named


def _linear(state: LinearState, found: RowResiduals) -> Linearisation:
    design = found.design
    if state.covariance_needs_mean():
        design = replace(design, variance_covariate=found.latent)
    whiten = partial(state.residual.whiten, design)
    whitened = whiten(np.vstack([found.conditional, state.random_factor.T @ design.random.T]))
    gradient = state.mean(design)[1].T[state.coefficients.kept]
    scales = np.sqrt(state.residual.variances(design))
    return Linearisation(
        WorkingModel(design, whitened[0], whitened[1:], gradient, whiten, scales), _effects(state, design)
    )


LINEARISERS: dict[str, Callable[[Any, RowResiduals], Linearisation]] = {
    "linear": _linear,
    "curve": _linear,
}


def linearise(state: FittedState[Any], found: RowResiduals) -> Linearisation:
    return LINEARISERS[state.kind](state, found)
