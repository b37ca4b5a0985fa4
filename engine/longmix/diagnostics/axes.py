"""Variables along which residuals are examined, at the design's rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.design.frame import Frame
from longmix.fitted.record import Fitted
from longmix.formula.functions import BASES
from longmix.formula.syntax import Call, Name, columns_of, name_text
from longmix.tables.table import Labels

Role: TypeAlias = Literal["time", "visit", "exposure", "covariate"]
# Each further covariate costs passes over the rows, and a share of the significance level.
MOST_COVARIATES = 10


@dataclass(frozen=True, eq=False)
class Axis:
    column: str
    """The table's column or, for a variable that is computed, the formula's text."""
    values: Floats
    """(n,) NaN in a row without one. A visit is its position."""
    role: Role
    computed: bool = False
    width: int = 0
    """How many columns the formula's basis in this variable has."""

    @property
    def text(self) -> str:
        """As a formula spells it."""
        return self.column if self.computed else name_text(self.column)

    @cached_property
    def known(self) -> Floats:
        return np.asarray(self.values[~np.isnan(self.values)])

    @cached_property
    def distinct(self) -> tuple[Floats, Integers]:
        """The sorted values, with NaN last, and each row's position among them."""
        return np.unique(self.values, return_inverse=True)

    @property
    def n_distinct(self) -> int:
        return len(self.distinct[0]) - (len(self.known) < len(self.values))


def bases_in(fitted: Fitted, text: str) -> list[Call]:
    """The fixed part's calls of poly(), ns() and bs() on a variable."""
    calls = (node for node in fitted.state.encoding.formula.fixed.variables if isinstance(node, Call))
    return [call for call in calls if call.function in BASES and call.operand.text == text]


def _width(fitted: Fitted, column: str) -> int:
    texts = {call.text for call in bases_in(fitted, name_text(column))}
    return max((len(term.positions) for term in fitted.state.encoding.terms if term.label in texts), default=0)


def numeric_axis(fitted: Fitted, column: str, role: Role) -> Axis:
    encoding, whole = fitted.state.encoding, fitted.rows.whole
    frame = Frame(encoding.roles, whole.table, Labels(whole.codes, whole.subjects), encoding.date_columns)
    return Axis(column, frame.numbers(column)[fitted.rows.design.rows], role, width=_width(fitted, column))


def slope_columns(fitted: Fitted) -> tuple[str, ...]:
    """The columns that the subject's random effects read."""
    encoding = fitted.state.encoding
    own = (term for term in encoding.formula.random if term.grouping == encoding.subject_grouping)
    return columns_of(*(variable for term in own for variable in term.effects.variables))


def time_axis(fitted: Fitted) -> Axis | None:
    """What orders a subject's rows: `time` or `visit`, else the only column with a random slope, or that changes."""
    encoding, design = fitted.state.encoding, fitted.rows.design
    spec = encoding.spec
    if spec.time is not None and design.time is not None:
        return Axis(spec.time, design.time, "time", width=_width(fitted, spec.time))
    if spec.visit is not None and design.visit is not None:
        return Axis(spec.visit, np.where(design.visit < 0, np.nan, design.visit), "visit")
    columns = slope_columns(fitted) or _changing_columns(fitted)
    if len(columns) == 1 and columns[0] in encoding.covariates and encoding.covariates[columns[0]].levels is None:
        return numeric_axis(fitted, columns[0], "time")
    return None


def _changing_columns(fitted: Fitted) -> tuple[str, ...]:
    """Those of the fixed terms that are not constant within subjects, less any that an interaction merely carries."""
    design, changing = fitted.rows.design, list[set[str]]()
    follows = np.diff(design.owner) == 0
    for term in fitted.state.encoding.terms:
        own = set(term.columns)
        if not any(earlier <= own for earlier in changing):
            changing += [own] if np.diff(design.fixed[:, term.positions], axis=0)[follows].any() else []
    return tuple(set().union(*changing))


def exposure_axis(fitted: Fitted) -> Axis | None:
    """The exposure of an exposure-response curve. With a delay, a row may have none."""
    column = fitted.state.encoding.roles.exposure
    return None if column is None else numeric_axis(fitted, column, "exposure")


def continuous_axes(fitted: Fitted, time: Axis | None) -> list[Axis]:
    """Time, the exposure, and the first numeric variables of the fixed part that read neither of them alone."""
    encoding = fitted.state.encoding
    leading = [axis for axis in (time, exposure_axis(fitted)) if axis is not None and axis.role != "visit"]
    taken, covariates = {(axis.column,) for axis in leading}, dict[str, Axis]()
    positions = {term.label: term.positions for term in encoding.terms}
    for variable in encoding.formula.fixed.variables:
        if variable.text in encoding.levels or columns_of(variable) in taken or len(covariates) == MOST_COVARIATES:
            continue
        source = variable.operand if isinstance(variable, Call) and variable.function in BASES else variable
        if isinstance(source, Name):
            covariates[source.text] = numeric_axis(fitted, source.column, "covariate")
        elif source is variable and variable.text in positions:
            values = fitted.rows.design.fixed[:, positions[variable.text][0]]
            covariates[variable.text] = Axis(variable.text, values, "covariate", computed=True)
    return [*leading, *covariates.values()]
