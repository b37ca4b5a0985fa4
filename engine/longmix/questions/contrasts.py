"""Linear combinations of the fixed effects, each alone and all together."""

from collections.abc import Mapping, Sequence

import numpy as np

from longmix.arrays import Floats
from longmix.errors import InputError
from longmix.fitted.record import Fitted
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
from longmix.schemas.inference import Combination, Contrasts, ContrastsRequest


def _weights(given: Mapping[str, float], names: Sequence[str], field: str) -> Floats:
    weights = named_values(dict.fromkeys(names, 0.0) | dict(given), names, field)
    if not 1 / LARGEST_WEIGHT < abs(weights).max(initial=0) < LARGEST_WEIGHT:
        problem = f"{field} needs a largest weight between {1 / LARGEST_WEIGHT:g} and {LARGEST_WEIGHT:g} in size"
        raise InputError("invalid_request", f"{problem}. Give at least one term a weight, such as 1.")
    return weights


def contrasts(fitted: Fitted, request: ContrastsRequest) -> Contrasts:
    state, level = fitted.state, request.level
    encoding, names = state.encoding, state.coefficients.names
    weights = np.array([_weights(given, names, f"weights[{at}]") for at, given in enumerate(request.weights)])
    scale = difference_scale(encoding, request.scale)
    of_differences = slice(encoding.has_intercept, len(encoding.fixed_names))
    if scale != difference_scale(encoding, "model") and np.delete(weights, of_differences, axis=1).any():
        problem = (
            "Only a difference between means has a `response` scale, and the intercept or a curve is no part of one"
        )
        raise InputError("not_applicable", f"{problem}. Ask for marginal means or predictions, or the `model` scale.")
    estimates = estimates_of(state, weights)
    fields = difference_fields(estimates, band_of(estimates, level), scale, level)
    testable = not is_declared(state) and not np.isnan(estimates.estimate).any()
    joint = joint_test(state.coefficients, weights, state.summary.df_method) if testable else None
    return Contrasts(
        meaning=f"{scale.meaning}.",
        level=level,
        contrasts=[Combination(**own) for own in fields],
        joint=joint,
        warnings=warnings_about(state, estimates) + [TOO_FEW_CLUSTERS] * bool(joint and joint.statistic is None),
    )
