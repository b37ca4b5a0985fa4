"""Columns along which residuals are examined, at the design's rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from longmix.arrays import Floats
from longmix.design.frame import Frame
from longmix.fitted.record import Fitted
from longmix.formula.syntax import columns_of
from longmix.tables.table import Labels


@dataclass(frozen=True)
class Axis:
    column: str
    values: Floats
    """(n,) NaN in a row without one. A categorical column gives positions among its levels."""
    role: Literal["time", "visit", "exposure", "covariate", "factor"]


def numeric_axis(fitted: Fitted, column: str, role: Literal["time", "exposure", "covariate"]) -> Axis:
    encoding, whole = fitted.state.encoding, fitted.rows.whole
    frame = Frame(encoding.roles, whole.table, Labels(whole.codes, whole.subjects), encoding.date_columns)
    return Axis(column, frame.numbers(column)[fitted.rows.design.rows], role)


def is_numeric(fitted: Fitted, column: str) -> bool:
    """Whether the formula reads the column as numbers."""
    covariate = fitted.state.encoding.covariates.get(column)
    return covariate is not None and covariate.minimum is not None


def time_axis(fitted: Fitted) -> Axis | None:
    """What orders a subject's rows: `time`, else `visit`, else the column of the subject's only random slope."""
    encoding, design = fitted.state.encoding, fitted.rows.design
    spec = encoding.spec
    if spec.time is not None and design.time is not None:
        return Axis(spec.time, design.time, "time")
    if spec.visit is not None and design.visit is not None:
        return Axis(spec.visit, np.where(design.visit < 0, np.nan, design.visit), "visit")
    own = (term for term in encoding.formula.random if term.grouping == encoding.subject_grouping)
    slopes = columns_of(*(variable for term in own for variable in term.effects.variables))
    if len(slopes) == 1 and is_numeric(fitted, slopes[0]):
        return numeric_axis(fitted, slopes[0], "time")
    return None


def exposure_axis(fitted: Fitted) -> Axis | None:
    """The exposure of an exposure-response curve. With a delay, a row may have none."""
    column = fitted.state.encoding.roles.exposure
    return None if column is None else numeric_axis(fitted, column, "exposure")
