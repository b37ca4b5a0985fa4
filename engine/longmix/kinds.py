"""The kinds of model, and which one a spec asks for. A kind is imported when it is first used."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from longmix.design.learn import Prepared
from longmix.errors import InputError
from longmix.fitted.state import FittedState, Header, Progress
from longmix.threads import one_thread


class Kind(NamedTuple):
    fit: str
    state: str


KINDS = {
    "linear": Kind("longmix.linear.fit:fit", "longmix.linear.state:LinearState"),
    "curve": Kind("longmix.curves.fit:fit", "longmix.curves.state:CurveState"),
    "random_curve": Kind("longmix.curves.random_fit:fit", "longmix.curves.random_state:RandomCurveState"),
    "generalized": Kind("longmix.generalized.fit:fit", "longmix.generalized.state:GeneralizedState"),
    "gee": Kind("longmix.gee.fit:fit", "longmix.gee.state:GeeState"),
    "fixed_effects": Kind("longmix.fixed_effects.fit:fit", "longmix.fixed_effects.state:FixedEffectsState"),
}


def kind_of(prepared: Prepared) -> str:
    """Each kind refuses the parts of a spec that it cannot honour."""
    spec, censored = prepared.encoding.spec, prepared.design.censoring is not None
    if spec.method in ("gee", "fixed_effects"):
        return spec.method
    if spec.exposure_response is not None:
        return "random_curve" if spec.exposure_response.random or censored else "curve"
    return "generalized" if spec.family != "gaussian" or censored else "linear"


def ignore_progress(_share: float) -> None:
    return None


def fit_prepared(prepared: Prepared, progress: Progress = ignore_progress) -> FittedState[Any]:
    fit: Callable[[Prepared, Progress], FittedState[Any]] = resolve_name(KINDS[kind_of(prepared)].fit)
    try:
        with one_thread():
            return fit(prepared, progress)
    except np.linalg.LinAlgError as error:
        detail = "The fit met a singular matrix. The data are too few or too regular for this model: simplify it."
        raise InputError("numerical_failure", detail) from error


def read_state(content: bytes) -> FittedState[Any]:
    state: type[FittedState[Any]] = resolve_name(KINDS[Header.model_validate_json(content).kind].state)
    return state.model_validate_json(content)
