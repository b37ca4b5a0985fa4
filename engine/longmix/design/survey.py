"""The first pass over the rows of a fit: how each column is to be read, and which rows are complete."""

from dataclasses import dataclass

from longmix.arrays import Mask
from longmix.design.completeness import Categories, complete_rows
from longmix.design.evaluate import level_source
from longmix.design.frame import Frame
from longmix.design.grouping import find_subject, grouping_labels, row_subjects
from longmix.design.levels import binary_levels, column_levels, is_categorical, possible_levels
from longmix.design.measured import counted
from longmix.design.measurements import Measurements, read_measurements
from longmix.design.roles import Roles
from longmix.errors import InputError
from longmix.formula.model import Grouping
from longmix.formula.syntax import Call, Name, columns_of
from longmix.tables.pooling import refuse_pooled_analytes
from longmix.tables.table import Table


@dataclass(frozen=True)
class Survey:
    frame: Frame
    subject_columns: Grouping
    subject_grouping: Grouping
    factors: list[Name | Call]
    """The categorical variables."""
    level_columns: dict[str, str]
    """For each of them whose levels are not computed, the column that has the levels."""
    possible: Categories
    """Every level that is listed or occurs, whether or not its rows are complete."""
    measurements: Measurements
    used: Mask | None
    dropped: dict[str, int]


def survey_rows(roles: Roles, table: Table) -> Survey:
    try:
        survey = _survey(roles, table)
    except InputError:
        # Where analytes are pooled, that is the fault to report: stray words and tied times follow from it.
        refuse_pooled_analytes(table, None, roles.formula.response_columns, roles.columns)
        raise
    if survey.used is not None and not survey.used.any():
        raise InputError(
            "no_rows", f"No row is complete ({counted(survey.dropped)}). Check these columns, or use fewer."
        )
    refuse_pooled_analytes(table, survey.used, roles.formula.response_columns, roles.columns)
    return survey


def _survey(roles: Roles, table: Table) -> Survey:
    spec, formula = roles.spec, roles.formula
    subject_columns, subject_grouping = find_subject(roles, table)
    subjects = grouping_labels(table, subject_columns) if subject_columns else row_subjects(table)
    factors = [variable for variable in formula.variables if is_categorical(spec, table, variable)]
    frame = Frame(roles, table, subjects, _date_columns(roles, table, {node.text for node in factors}))
    sources = {node.text: source.column for node in factors if isinstance(source := level_source(node), Name)}
    possible = _possible_categories(roles, table, sources)
    measurements = read_measurements(frame, binary_levels(spec, table, formula.response))
    used, dropped = complete_rows(frame, measurements, possible)
    return Survey(frame, subject_columns, subject_grouping, factors, sources, possible, measurements, used, dropped)


def _date_columns(roles: Roles, table: Table, categorical: set[str]) -> tuple[str, ...]:
    spec = roles.spec
    as_numbers = [node for node in roles.formula.variables if node.text not in categorical]
    variance = None if roles.per_level else roles.variance_column
    names = (spec.time, *columns_of(*as_numbers), variance)
    dates = tuple(dict.fromkeys(name for name in names if name and table.column(name).holds_dates))
    if spec.dates.baseline:
        # Reading the dates refuses a column that holds something else.
        table.column(spec.dates.baseline).seconds()
    elif dates and spec.subject is None:
        problem = f"The dates in '{dates[0]}' count from each subject's first row"
        raise InputError("missing_subject", f"{problem}. Set `subject`, or name a column in `dates.baseline`.")
    return dates


def _possible_categories(roles: Roles, table: Table, sources: dict[str, str]) -> Categories:
    spec = roles.spec

    def every_level(name: str) -> list[str]:
        listed, others = column_levels(spec, table.column(name))
        return listed + others

    return Categories(
        {text: possible_levels(spec, table.column(column)) for text, column in sources.items()},
        every_level(spec.visit) if spec.visit else None,
        every_level(roles.variance_column) if roles.variance_column and roles.per_level else None,
    )
