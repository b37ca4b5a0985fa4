"""Population, latent and observed predictions."""

from typing import Any

import numpy as np
from pydantic_core import to_json

from longmix.collector import collector_paused
from longmix.errors import InputError, listing
from longmix.fitted.state import FittedState, Occasions
from longmix.fitted.terms import named_values
from longmix.questions.asked import Asked, RequestReader
from longmix.questions.evidence import Evidence
from longmix.schemas.base import Notice
from longmix.schemas.prediction import Conditioning, PredictionRequest, Predictions

BANDS = ("population", "population_average", "latent", "observed")
_NO_BANDS = dict.fromkeys(BANDS)


@collector_paused
def predict(reader: RequestReader, request: PredictionRequest) -> Predictions:
    return Predictions.model_validate(_fields(reader, request))


@collector_paused
def predict_json(reader: RequestReader, request: PredictionRequest) -> bytes:
    return to_json(_fields(reader, request))


def _fields(reader: RequestReader, request: PredictionRequest) -> dict[str, Any]:
    """Every field of `Predictions`, in its order."""
    state, given = reader.state, None
    if not state.follows_subjects:
        _refuse_own_trajectory(state, request)
    asked = reader.read(request)
    design, evidence, subjects, extrapolated, _ = asked
    if request.random_effects is not None:
        if not state.effect_names:
            raise InputError("not_applicable", "This model has no random effects, so `random_effects` has no meaning.")
        given = named_values(request.random_effects, state.effect_names, "random_effects")
    order = design.rows.tolist()
    position = np.array([evidence.position.get(subjects[row], -1) for row in order])
    posterior = evidence.posterior if given is None else None
    occasions = Occasions(design, posterior, position, given, request.level, request.scale)
    trajectories = (evidence.state or state).trajectories(occasions)

    times = request.times
    predictions: list[dict[str, Any]] = [
        {
            "subject": subject or None,
            "time": times[row % len(times)] if times else None,
            "conditioned_on": _conditioning(state, evidence, subject) if given is None else "given_effects",
            "extrapolated": extrapolated[row],
            **_NO_BANDS,
        }
        for row, subject in enumerate(subjects)
    ]
    inestimable = (~state.estimable_rows(design)).nonzero()[0].tolist() if state.coefficients.aliased else []
    for name in BANDS:
        if band := getattr(trajectories, name):
            intervals = band.fields()
            for at in inestimable:
                intervals[at] = dict.fromkeys(band._fields)
            for row, interval in zip(order, intervals, strict=True):
                predictions[row][name] = interval
    return {
        "scale": request.scale,
        "meaning": trajectories.meaning,
        "level": request.level,
        "predictions": predictions,
        "warnings": [
            *_warnings(state, extrapolated, inestimable),
            *(_strangers(state, asked) if given is None else ()),
            *trajectories.notices,
            *evidence.notices,
            *design.notices,
        ],
    }


def _refuse_own_trajectory(state: FittedState[Any], request: PredictionRequest) -> None:
    """A history may still supply the means and earlier values that within(), between() and lag() need."""
    if request.random_effects is not None or (request.history and not state.encoding.formula.subject_calls):
        raise state.unanswerable("latent trajectory, so it cannot use `history` or `random_effects`")


def _conditioning(state: FittedState[Any], evidence: Evidence, subject: str) -> Conditioning:
    return evidence.source(subject) if state.follows_subjects else "prior"


def _warnings(state: FittedState[Any], extrapolated: list[list[str]], inestimable: list[int]) -> list[Notice]:
    warnings = [warning for warning in state.summary.warnings if warning.code == "not_converged"]
    if outside := dict.fromkeys(name for names in extrapolated for name in names):
        message = f"Some rows lie outside the range of the fitted data in {listing(outside)}."
        warnings.append(Notice(code="extrapolation", message=message))
        warnings += [warning for warning in state.summary.warnings if warning.code == "no_plateau"]
    if inestimable:
        message = f"Some rows depend on {listing(state.summary.aliased)}, which has no estimate, so they are null."
        warnings.append(Notice(code="not_estimable", message=message))
    return warnings


def _strangers(state: FittedState[Any], asked: Asked) -> list[Notice]:
    """A mistyped id gets the prior, which looks like a trajectory and is not one."""
    column, evidence, names = state.encoding.spec.subject, asked.evidence, asked.columns
    if column is None or not state.follows_subjects or state.summary.n_subjects is None:
        return []
    if unknown := [
        own
        for own in asked.design.subjects
        if own and own not in evidence.position and own not in evidence.from_history
    ]:
        message = f"The fit has no rows of {listing(unknown)}, so the prior is used. Ids are text: 007 is not 7."
    elif column not in names and (alike := [name for name in names if name.casefold() == column.casefold()]):
        message = f"The rows have '{alike[0]}' but not '{column}', so they name no subject and the prior is used."
    else:
        return []
    return [Notice(code="unknown_subject", message=message)]
