"""Linear combinations of a model's coefficients, as replies report them."""

from dataclasses import replace
from typing import Any

import numpy as np

from longmix.arrays import Floats
from longmix.fitted.coefficients import Estimates
from longmix.fitted.state import Band, FittedState
from longmix.hypotheses.scale import DifferenceScale
from longmix.schemas.base import Notice

# Degrees of freedom take the fourth power of the weights, which must stay within the range of a double.
LARGEST_WEIGHT = 1e50
# The model's warnings that put every test in doubt. A reply travels without the model document.
REPEATED_WARNINGS = (
    "not_converged",
    "few_clusters",
    "errors_understated",
    "single_subject_term",
    "quadrature_inexact",
    "near_separation",
)
NOT_ESTIMABLE = Notice(
    code="not_estimable",
    message="Some results are null, because the data cannot estimate them: a combination of levels has no rows, or "
    "a column was aliased or absorbed. Leave those levels out, or remove the term.",
)


def is_declared(state: FittedState[Any]) -> bool:
    return state.summary.n_observations is None


def over_coefficients(state: FittedState[Any], rows: Floats) -> Floats:
    """Weights on the columns of X, with zeros for any further coefficients, such as those of a curve."""
    return np.pad(rows, ((0, 0), (0, len(state.coefficients.names) - rows.shape[1])))


def estimates_of(state: FittedState[Any], weights: Floats, offset: Floats | float = 0.0) -> Estimates:
    """NaN for what is not estimable. A combination with no error, as in a declared model, has only its estimate."""
    found, estimable = state.coefficients.combine(weights), state.coefficients.estimable(weights)
    uncertain = estimable & (found.std_error > 0)
    std_error, df = np.where(uncertain, [found.std_error, found.df], np.nan)
    return Estimates(np.where(estimable, found.estimate + offset, np.nan), std_error, df)


def band_of(estimates: Estimates, level: float) -> Band:
    return Band.around(estimates.estimate, estimates.std_error, estimates.quantile(level))


def combination_fields(estimates: Estimates, shown: Band, level: float) -> list[dict[str, Any]]:
    """The fields of a `Combination`: the test on the model's scale, and the estimate and interval of `shown`."""
    pairs = zip(estimates.tests(level), shown.fields(), strict=True)
    return [test | interval | {"estimable": test["estimate"] is not None} for test, interval in pairs]


def difference_fields(estimates: Estimates, band: Band, scale: DifferenceScale, level: float) -> list[dict[str, Any]]:
    """The same for differences, whose direction a decreasing transformation reverses."""
    directed = replace(estimates, estimate=estimates.estimate * np.sign(scale.factor))
    return combination_fields(directed, scale.convert(band), level)


def warnings_about(state: FittedState[Any], *estimates: Estimates) -> list[Notice]:
    warnings = [warning for warning in state.summary.warnings if warning.code in REPEATED_WARNINGS]
    return warnings + [NOT_ESTIMABLE] * any(bool(np.isnan(own.estimate).any()) for own in estimates)
