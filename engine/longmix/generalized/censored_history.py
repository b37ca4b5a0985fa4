"""Censored history for a model that was fitted to, or declared for, uncensored values."""

from typing import Any

import numpy as np

from longmix.design.record import Design
from longmix.errors import InputError
from longmix.fitted.state import FittedState
from longmix.generalized.state import GeneralizedState
from longmix.linear.state import LinearState
from longmix.tables.faults import row_name

KINDS_WITH_CENSORING = ("generalized", "random_curve")


def with_censoring(state: FittedState[Any], measured: Design) -> FittedState[Any]:
    """The same model, in a form that conditions on the censored rows of `measured` as limits and not as values."""
    if measured.censoring is None or state.kind in KINDS_WITH_CENSORING:
        return state
    if type(state) is not LinearState or state.groups is not None or len(state.residual.parameters):
        raise InputError(
            "invalid_censoring",
            f"`history` is censored in {row_name(measured.rows[measured.censoring != 0].min())}. That needs a mixed "
            "model with independent residuals of one variance, no curve, and random effects of the subject only.",
        )
    # As in any linear model's predictions, the variances count as known.
    n_deviations, q = state.coefficients.root.shape[1], len(state.random_factor)
    return GeneralizedState(
        encoding=state.encoding,
        coefficients=state.coefficients,
        summary=state.summary,
        random_factor=state.random_factor,
        random_deviations=np.zeros((n_deviations, q, q)),
        dispersion=state.residual.variance,
        dispersion_deviations=np.zeros(n_deviations),
    )
