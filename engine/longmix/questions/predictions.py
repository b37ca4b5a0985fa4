"""Population, latent and observed predictions."""

from typing import Any

import numpy as np

from longmix.arrays import Integers
from longmix.collector import collector_paused
from longmix.design.build import extrapolated_columns, frame_design
from longmix.design.grouping import named_subjects
from longmix.design.new_rows import NewFrame
from longmix.errors import InputError, listing
from longmix.fitted.state import FittedState, Occasions, Trajectories
from longmix.fitted.terms import named_values
from longmix.questions.evidence import Evidence, EvidenceFinder
from longmix.questions.time_grid import grid_rows, grid_subjects
from longmix.schemas.base import Notice, defined_list
from longmix.schemas.prediction import MAX_PREDICTION_ROWS, Conditioning, PredictionRequest, Predictions
from longmix.tables.table import Table

BANDS = ("population", "latent", "observed", "population_average")


@collector_paused
def predict(finder: EvidenceFinder, request: PredictionRequest) -> Predictions:
    state = finder.fitted.state
    if not state.follows_subjects:
        _refuse_own_trajectory(state, request)
    frame, evidence = _rows_and_evidence(finder, request)
    table, design = frame.table, frame_design(frame)
    subjects, given = list(design.subjects), None
    if request.random_effects is not None:
        if not state.effect_names:
            raise InputError("not_applicable", "This model has no random effects, so `random_effects` has no meaning.")
        given = named_values(request.random_effects, state.effect_names, "random_effects")
    own = [subjects[code] for code in frame.subjects.codes.tolist()]
    position = np.array([evidence.position.get(subject, -1) for subject in own])[design.rows]
    posterior = evidence.posterior if given is None else None
    occasions = Occasions(design, posterior, position, given, request.level, request.scale)
    trajectories = (evidence.state or state).trajectories(occasions)

    extrapolated = extrapolated_columns(frame)
    inestimable = (~state.estimable_rows(design)).nonzero()[0].tolist() if state.coefficients.aliased else []
    columns: dict[str, list[Any]] = {
        "subject": [subject or None for subject in own],
        "time": [None] * table.n_rows
        if request.times is None
        else request.times * (table.n_rows // len(request.times)),
        "conditioned_on": [
            _conditioning(state, evidence, subject) if given is None else "given_effects" for subject in own
        ],
        "extrapolated": extrapolated,
        **_intervals(trajectories, design.rows, inestimable),
    }
    return Predictions.model_validate(
        {
            "scale": request.scale,
            "meaning": trajectories.meaning,
            "level": request.level,
            "predictions": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
            "warnings": [
                *_warnings(state, extrapolated, inestimable),
                *(_strangers(state, table, subjects, evidence) if given is None else ()),
                *trajectories.notices,
                *evidence.notices,
                *design.notices,
            ],
        }
    )


def _rows_and_evidence(finder: EvidenceFinder, request: PredictionRequest) -> tuple[NewFrame, Evidence]:
    encoding = finder.fitted.state.encoding
    if request.rows and request.times is None and request.subjects is None and not request.at:
        table = Table.from_rows(request.rows)
        named = named_subjects(table, encoding.subject_columns, encoding.spec.subject)
        evidence = finder.find(named.levels, request.history)
        return NewFrame(encoding, table, evidence.rows, named), evidence
    if request.rows is not None or not request.times or request.subjects == []:
        raise InputError(
            "invalid_request", "Give either `rows`, or `times` with `subjects` and `at`. No list may be empty."
        )
    subjects = grid_subjects(encoding, request.subjects, request.at)
    if len(subjects) * len(request.times) > MAX_PREDICTION_ROWS:
        raise InputError("too_many_rows", f"`subjects` × `times` may make {MAX_PREDICTION_ROWS} rows. Ask in parts.")
    evidence = finder.find(list(dict.fromkeys(subjects)), request.history)
    table = grid_rows(encoding, subjects, request.times, request.at, evidence.rows())
    return NewFrame(encoding, table, evidence.rows), evidence


def _refuse_own_trajectory(state: FittedState[Any], request: PredictionRequest) -> None:
    """A history may still supply the means and earlier values that within(), between() and lag() need."""
    if request.random_effects is not None or (request.history and not state.encoding.formula.subject_calls):
        raise state.unanswerable("latent trajectory, so it cannot use `history` or `random_effects`")


def _conditioning(state: FittedState[Any], evidence: Evidence, subject: str) -> Conditioning:
    return evidence.source(subject) if state.follows_subjects else "prior"


def _intervals(trajectories: Trajectories, rows: Integers, inestimable: list[int]) -> dict[str, list[Any]]:
    """Each band in the order of the request."""
    bands = {name: band for name in BANDS if (band := getattr(trajectories, name))}
    values = np.array(list(bands.values())).mT
    if inestimable:
        values[:, inestimable] = np.nan
    return dict.fromkeys(BANDS, [None] * len(rows)) | {
        name: [{"estimate": row[0], "std_error": row[1], "lower": row[2], "upper": row[3]} for row in band]
        for name, band in zip(bands, defined_list(values.take(rows.argsort(), axis=1)), strict=True)
    }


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


def _strangers(state: FittedState[Any], table: Table, subjects: list[str], evidence: Evidence) -> list[Notice]:
    """A mistyped id gets the prior, which looks like a trajectory and is not one."""
    column = state.encoding.spec.subject
    if column is None or not state.follows_subjects or state.summary.n_subjects is None:
        return []
    if unknown := [
        own for own in subjects if own and own not in evidence.position and own not in evidence.from_history
    ]:
        message = f"The fit has no rows of {listing(unknown)}, so the prior is used. Ids are text: 007 is not 7."
    elif column not in table and (alike := [name for name in table.names if name.casefold() == column.casefold()]):
        message = f"The rows have '{alike[0]}' but not '{column}', so they name no subject and the prior is used."
    else:
        return []
    return [Notice(code="unknown_subject", message=message)]
