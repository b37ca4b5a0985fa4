"""Reading the response: its measured column, censoring, and the coding of a binary outcome."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats, Integers, Mask
from longmix.design.evaluate import Evaluator
from longmix.design.frame import MISSING, Frame
from longmix.design.ordering import Arrangement
from longmix.errors import InputError
from longmix.formula.syntax import SUBJECT_FUNCTIONS, Call, Name, name_text, walk
from longmix.tables.table import UNKNOWN

BELOW, ABOVE = -1, 1
# A relative step that tells which way a transformation runs: far above rounding, and too small to pass a turning point.
_NUDGE = 1e-6


@dataclass(frozen=True)
class Measurements:
    """The response's first column in every row of a frame, before any transformation."""

    column: str
    values: Floats
    """For a censored row its limit, which is NaN if nothing states one. For a binary outcome, level codes."""
    censoring: Integers | None = None
    levels: Sequence[str] | None = None

    @property
    def gaps(self) -> Mask:
        if self.levels is not None:
            return np.asarray(self.values == MISSING)
        return np.isnan(self.values) if self.censoring is None else np.isnan(self.values) & (self.censoring == 0)


def read_measurements(frame: Frame, levels: Sequence[str] | None) -> Measurements:
    column = frame.roles.formula.response_columns[0]
    if levels is not None:
        return Measurements(column, frame.codes(column, levels), None, levels)
    if column not in frame.table:
        return Measurements(column, frame.numbers(column))
    values, censoring = frame.table.column(column).measurements()
    if frame.spec.censoring is None:
        return Measurements(column, values, censoring)
    lower, upper = _limits(frame, frame.spec.censoring.lower_limit), _limits(frame, frame.spec.censoring.upper_limit)
    if (crossed := lower >= upper).any():
        problem = f"The lower limit is not below the upper limit in {frame.row_name(int(crossed.argmax()))}"
        raise InputError("invalid_censoring", f"{problem}. Correct `censoring`.")
    marked = np.zeros(frame.n_rows, np.int8) if censoring is None else censoring
    below = (marked == BELOW) | ((marked == 0) & (values < lower))
    above = (marked == ABOVE) | ((marked == 0) & (values > upper))
    values = np.where(below, np.fmax(values, lower), np.where(above, np.fmin(values, upper), values))
    return Measurements(column, values, above.astype(np.int8) - below)


def _limits(frame: Frame, limit: float | str | None) -> Floats:
    """NaN in a row that has none."""
    return frame.numbers(limit) if isinstance(limit, str) else np.full(frame.n_rows, np.nan if limit is None else limit)


def response_values(evaluator: Evaluator, measured: Measurements, rows: Arrangement) -> tuple[Floats, Integers | None]:
    """y as the formula writes it, and on which side of y the true value of each censored row lies."""
    frame, formula = evaluator.frame, evaluator.frame.roles.formula
    if measured.levels is not None:
        if (unknown := measured.values[rows.picked] == UNKNOWN).any():
            raise frame.unknown_level(measured.column, int(rows.positions[unknown].min()), measured.levels)
        return measured.values[rows.picked].astype(float), None

    def transformation(values: Floats) -> Evaluator:
        # Apart from the predictors' evaluator, in which lag(y) is the value as measured.
        own = Evaluator(frame, evaluator.constants, evaluator.used)
        own.known[name_text(measured.column)] = values
        return own

    if measured.censoring is None or not measured.censoring[rows.picked].any():
        return transformation(measured.values).variable(formula.response, {}, rows), None
    _check_censoring(frame, measured, rows)
    response = transformation(measured.values).variable(formula.response, {}, rows)
    step = _NUDGE * np.where(measured.values == 0, 1, np.abs(measured.values))
    rise, fall = (
        transformation(measured.values + sign * step).numbers(formula.response)[rows.picked] - response
        for sign in (1, -1)
    )
    decreasing = (rise < 0) | (fall > 0)
    return response, np.where(decreasing, -measured.censoring[rows.picked], measured.censoring[rows.picked])


def _check_censoring(frame: Frame, measured: Measurements, rows: Arrangement) -> None:
    formula = frame.roles.formula
    parts = list(walk(formula.response))
    mentions = sum(isinstance(part, Name) and part.column == measured.column for part in parts)
    if mentions > 1 or any(isinstance(part, Call) and part.function in SUBJECT_FUNCTIONS for part in parts):
        problem = f"'{measured.column}' has censored values, and a limit on it is no limit on {formula.response.text}"
        raise InputError("invalid_censoring", f"{problem}. Use a response that is a plain function of it.")
    if (unbounded := np.isnan(measured.values[rows.picked])).any():
        row = int(rows.positions[unbounded].min())
        cell = f"'{frame.table.column(measured.column).text(row)}' in {frame.row_name(row)} of '{measured.column}'"
        field = "lower_limit" if measured.censoring is not None and measured.censoring[row] == BELOW else "upper_limit"
        advice = f"Set `censoring.{field}` to a number, or to a column that has one in this row."
        raise InputError("missing_limit", f"{cell} is censored but states no limit. {advice}")
