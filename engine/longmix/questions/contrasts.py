"""Linear combinations of the fixed effects, each alone and all together."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from longmix.arrays import Floats, Mask
from longmix.design.encoding import Encoding
from longmix.errors import InputError
from longmix.fitted.coefficients import Estimates
from longmix.fitted.record import Fitted
from longmix.fitted.state import FittedState
from longmix.fitted.terms import named_values
from longmix.hypotheses.combinations import (
    LARGEST_WEIGHT,
    band_of,
    difference_fields,
    estimates_of,
    is_declared,
    warnings_about,
)
from longmix.hypotheses.joint import TOO_FEW_CLUSTERS, joint_test
from longmix.hypotheses.scale import difference_scale
from longmix.schemas.base import Notice
from longmix.schemas.inference import Combination, Contrasts, ContrastsRequest

# Weights that sum to this share of their size are meant to cancel, as thirds typed to six digits are.
CANCELLED = 1e-5
NO_WALD_TEST = Notice(
    code="no_wald_test",
    message="A contrast has only its estimate, because a curve parameter in it must be positive or is poorly "
    "determined, and a symmetric interval would mislead. Use that parameter's interval in the model document, or "
    "compare with a model that has it in `hold`.",
)


def _weights(given: Mapping[str, float], names: Sequence[str], field: str) -> Floats:
    weights = named_values(dict.fromkeys(names, 0.0) | dict(given), names, field)
    if not 1 / LARGEST_WEIGHT < abs(weights).max(initial=0) < LARGEST_WEIGHT:
        problem = f"{field} needs a largest weight between {1 / LARGEST_WEIGHT:g} and {LARGEST_WEIGHT:g} in size"
        raise InputError("invalid_request", f"{problem}. Give at least one term a weight, such as 1.")
    return weights


def _constant_columns(encoding: Encoding) -> Sequence[int]:
    """Those that add up to 1 in every row: the intercept, or else a term with a column for each cell of its factors."""
    if encoding.has_intercept:
        return [0]
    for term in encoding.terms:
        if len(term.positions) == math.prod(len(encoding.levels.get(name, ())) for name in term.variables):
            return term.positions
    return []


def _are_differences(encoding: Encoding, weights: Floats) -> bool:
    constant = weights[:, list(_constant_columns(encoding))]
    cancels = abs(constant.sum(axis=1)) <= CANCELLED * abs(constant).sum(axis=1)
    return bool(cancels.all()) and not weights[:, len(encoding.fixed_names) :].any()


def _untested(state: FittedState[Any], weights: Floats) -> Mask:
    """(c,) the contrasts with a curve parameter that the model document, which knows its range, gives no Wald test."""
    names, of_curve = state.coefficients.names, state.coefficients.names[len(state.encoding.fixed_names) :]
    effects = [own for own in state.summary.fixed_effects if own.term in of_curve and own.p_value is None]
    return np.asarray(weights[:, [names.index(own.term) for own in effects]].any(axis=1))


def contrasts(fitted: Fitted, request: ContrastsRequest) -> Contrasts:
    state, level = fitted.state, request.level
    encoding, names = state.encoding, state.coefficients.names
    weights = np.array([_weights(given, names, f"weights[{at}]") for at, given in enumerate(request.weights)])
    scale, are_differences = difference_scale(encoding, request.scale), _are_differences(encoding, weights)
    if scale != difference_scale(encoding, "model") and not are_differences:
        problem = "Only a difference between means has a `response` scale, and a mean or a curve's parameter is none"
        raise InputError("not_applicable", f"{problem}. Ask for marginal means or predictions, or the `model` scale.")
    estimates, untested = estimates_of(state, weights), _untested(state, weights)
    estimates = Estimates(estimates.estimate, *np.where(untested, np.nan, [estimates.std_error, estimates.df]))
    fields = difference_fields(estimates, band_of(estimates, level), scale, level)
    testable = not (is_declared(state) or np.isnan(estimates.estimate).any() or untested.any())
    joint = joint_test(state.coefficients, weights, state.summary.df_method) if testable else None
    warnings = warnings_about(state, estimates) + [TOO_FEW_CLUSTERS] * bool(joint and joint.statistic is None)
    return Contrasts(
        meaning=f"{scale.meaning}." if are_differences else "Weighted sums of the fixed effects.",
        level=level,
        contrasts=[Combination(**own) for own in fields],
        joint=joint,
        warnings=warnings + [NO_WALD_TEST] * bool(untested.any()),
    )
