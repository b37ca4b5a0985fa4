"""The working model of each kind of fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from longmix.arrays import Floats
from longmix.curves.noise import CensoredNoise
from longmix.design.record import Design
from longmix.diagnostics.residuals import RowResiduals
from longmix.diagnostics.working import WorkingModel
from longmix.fitted.state import FittedState
from longmix.gee.moments import pearson_rows
from longmix.linear.reweighting import at_fitted
from longmix.linear.state import LinearState

if TYPE_CHECKING:
    from longmix.curves.random_state import RandomCurveState
    from longmix.fixed_effects.state import FixedEffectsState
    from longmix.gee.state import GeeState
    from longmix.generalized.state import GeneralizedState

# A random intercept of this many residual standard deviations is a fixed one to twelve digits.
FIXED_INTERCEPT = 1e6
# A row far beyond its limit has no information at all. This share of the average keeps it from dividing by zero.
LEAST_INFORMATION = 1e-10


@dataclass(frozen=True)
class Linearisation:
    mean: WorkingModel
    """For tests of the mean, and for influence."""
    effects: dict[str, Floats] = field(default_factory=dict)
    """Each of the subject's random effects, in terms of the standard normal ones."""
    errors: WorkingModel | None = None
    """Of the quantile residuals, where those of `mean` are not normal even if the model is right."""
    drawn_effects: Floats | None = None
    """(q, N) one draw from each subject's posterior, where the predicted effects are not normal either."""
    trusts_covariance: bool = True
    """False for a method that assumes only the mean."""


def _named_effects(names: Sequence[str], factor: Floats, design: Design) -> dict[str, Floats]:
    """An intercept may lie far from the data, so the level in their middle is looked at too."""
    named = dict(zip(names, factor, strict=True))
    return named | {"average level": design.random.mean(axis=0) @ factor} if len(named) > 1 else named


def _kept_columns(state: FittedState[Any], gradient: Floats) -> Floats:
    return gradient.T[state.coefficients.kept]


def _linear(state: LinearState, found: RowResiduals) -> Linearisation:
    design, factor = at_fitted(state.encoding.spec, found.design, found.latent), state.random_factor
    whiten, scales = partial(state.residual.whiten, design), np.sqrt(state.residual.variances(design))
    whitened = whiten(np.vstack([found.conditional, factor.T @ design.random.T]))
    model = WorkingModel(design, whitened[0], whitened[1:], _kept_columns(state, state.mean(design)[1]), whiten, scales)
    return Linearisation(model, _named_effects(state.effect_names, factor, design))


def _generalized(state: "GeneralizedState", found: RowResiduals) -> Linearisation:
    """A row's score, averaged over the effects' posterior, has mean zero exactly, and so stands in for c."""
    design, factor, posterior = found.design, state.random_factor, state.condition(found.design)
    score, information = posterior.row_slopes()
    root = _information_root(information)
    loadings, gradient = factor.T @ design.random.T * root, _kept_columns(state, design.fixed)
    mean = WorkingModel(design, score / root, loadings, gradient, partial(np.multiply, root), 1 / root)
    effects = _named_effects(state.effect_names, factor, design)
    return Linearisation(mean, effects, _independent(found), posterior.drawn_effects)


def _random_curve(state: "RandomCurveState", found: RowResiduals) -> Linearisation:
    """Scores at a subject's most likely effects are biased, so they are averaged over the posterior.

    They keep a mean of zero only along directions that do not depend on the data: those of the typical subject.
    """
    known = state.condition(found.design)
    design, scales = known.design, np.sqrt(state.residual.variances(known.design))
    typical, (nodes, weights) = known.paths.tangent(np.zeros_like(known.effects)), known.nodes
    noise, gradient = known.noise, _kept_columns(state, typical.gradient)

    def expected(of_trajectory: Callable[[Floats], Floats]) -> Floats:
        """A node at a time, so that memory is not nodes × rows."""
        paths = (known.paths.at(known.completed(nodes[:, [at]]))[0] for at in range(len(weights)))
        pairs = zip(paths, weights, strict=True)
        return np.asarray(sum(of_trajectory(path) * weight.repeat(design.sizes) for path, weight in pairs))

    if isinstance(noise, CensoredNoise):
        root = _information_root(-noise.kernel(known.latent).second())
        whiten, score = partial(np.multiply, root / scales), expected(lambda path: noise.kernel(path).first)
        mean = WorkingModel(design, score / root, whiten(typical.loadings), gradient, whiten, scales / root)
        return Linearisation(mean, errors=_independent(found))
    whitened = state.residual.whiten(design, np.vstack([found.observed - expected(np.copy), typical.loadings]))
    mean = WorkingModel(design, whitened[0], whitened[1:], gradient, partial(state.residual.whiten, design), scales)
    # Predictions of the curve's own effects are not normal even if those effects are.
    return Linearisation(mean, dict(zip(state.encoding.random_names, state.effect_factor, strict=False)))


def _information_root(information: Floats) -> Floats:
    return np.asarray(np.sqrt(np.maximum(information, LEAST_INFORMATION * information.mean())))


def _independent(found: RowResiduals) -> WorkingModel:
    ones = np.ones((1, found.design.n_rows))
    centred = found.normalised - found.normalised.mean()
    return WorkingModel(found.design, centred, ones[:0], ones, np.copy, ones[0])


def _gee(state: "GeeState", found: RowResiduals) -> Linearisation:
    design = found.design
    slope, _ = pearson_rows(state.family, found.observed, state.family.link.forward(found.population))

    def whiten(rows: Floats) -> Floats:
        return state.working.whiten(design, rows * slope)

    gradient, scales = _kept_columns(state, design.fixed), np.sqrt(state.working.variances(design)) / slope
    model = WorkingModel(design, found.normalised, gradient[:0], gradient, whiten, scales)
    return Linearisation(model, trusts_covariance=False)


def _fixed_effects(state: "FixedEffectsState", found: RowResiduals) -> Linearisation:
    design, scales = found.design, np.full(found.design.n_rows, np.sqrt(state.variance))
    gradient, loadings = _kept_columns(state, design.fixed), np.full((1, design.n_rows), FIXED_INTERCEPT)
    # The overall intercept is only the mean of the subjects' own.
    gradient[: state.encoding.has_intercept] = 0
    model = WorkingModel(
        design, found.conditional / scales, loadings, gradient, partial(np.multiply, 1 / scales), scales
    )
    return Linearisation(model, trusts_covariance=state.summary.spec.vcov == "model")


LINEARISERS: dict[str, Callable[[Any, RowResiduals], Linearisation]] = {
    "linear": _linear,
    "curve": _linear,
    "random_curve": _random_curve,
    "generalized": _generalized,
    "gee": _gee,
    "fixed_effects": _fixed_effects,
}


def linearise(state: FittedState[Any], found: RowResiduals) -> Linearisation:
    return LINEARISERS[state.kind](state, found)
