"""From a table and a spec to an encoding and the design to fit."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from longmix.arrays import Integers, Mask
from longmix.design import screening
from longmix.design.assemble import Assembly, arrange_measured
from longmix.design.completeness import Categories, complete_rows
from longmix.design.covariates import describe_covariates
from longmix.design.declared import declared_encoding
from longmix.design.encoding import Encoding, GroupLevels
from longmix.design.evaluate import Evaluator, level_source
from longmix.design.filters import apply_where, near_misses
from longmix.design.frame import Frame
from longmix.design.grouping import find_subject, grouping_labels, lies_within, row_subjects
from longmix.design.levels import (
    binary_levels,
    column_levels,
    is_categorical,
    occurring,
    possible_levels,
    reference_notice,
    used_levels,
)
from longmix.design.measured import counted, with_filtered
from longmix.design.measurements import read_measurements, response_values
from longmix.design.ordering import Arrangement
from longmix.design.record import Design
from longmix.design.roles import ORDERED_CORRELATIONS, Roles, resolve_roles
from longmix.design.visits import order_visits
from longmix.errors import InputError, suggestion
from longmix.formula.model import Grouping
from longmix.formula.syntax import Name, columns_of
from longmix.schemas.base import Notice
from longmix.schemas.spec import Spec
from longmix.tables.table import Table, natural_order

__all__ = ["Prepared", "check_columns", "declared_encoding", "prepare"]


@dataclass(frozen=True)
class Prepared:
    encoding: Encoding
    design: Design
    dropped: dict[str, int]
    """Rows left out, by reason."""
    warnings: list[Notice]
    source_rows: Integers
    """The positions in the table from which `measured_design` rebuilds the design, in ascending order.

    They include the fitted subjects' incomplete rows, which may feed a lag, a date origin or an exposure profile.
    """


def check_columns(table: Table | Iterable[str], spec: Spec) -> Roles:
    """Refuse what is wrong with a spec whatever the cells hold. Reads only the names of the columns."""
    roles = resolve_roles(spec)
    names = dict.fromkeys(table.names if isinstance(table, Table) else table)
    for name in roles.formula.names:
        if name.column not in names:
            problem = f"The formula names '{name.column}', which is not a column"
            raise InputError("unknown_column", f"{problem}. {suggestion(name.column, names)}", name.position)
    for column, field in roles.mentions:
        if column not in names:
            problem = f"`{field}` names '{column}', which is not a column"
            raise InputError("unknown_column", f"{problem}. {suggestion(column, names)}")
    return roles


def prepare(table: Table, spec: Spec) -> Prepared:
    roles = check_columns(table, spec)
    spec, formula = roles.spec, roles.formula
    if not table.n_rows:
        raise InputError("no_rows", "The table has no rows.")
    kept, positions = apply_where(table, spec.where)
    subject_columns, subject_grouping = find_subject(roles, kept)
    categorical = [variable for variable in formula.variables if is_categorical(spec, kept, variable)]
    subjects = grouping_labels(kept, subject_columns) if subject_columns else row_subjects(kept)
    frame = Frame(roles, kept, subjects, _date_columns(roles, kept, {node.text for node in categorical}))
    sources = {node.text: source.column for node in categorical if isinstance(source := level_source(node), Name)}
    possible = _possible_categories(roles, kept, sources)
    measured = read_measurements(frame, formula.response_columns[0], binary_levels(spec, kept, formula.response))

    used, dropped = complete_rows(roles, frame, measured, possible)
    if used is not None and not used.any():
        raise InputError("no_rows", f"No row is complete ({counted(dropped)}). Check these columns, or use fewer.")
    visits, warnings = _visits(roles, frame, used, possible)
    rows = arrange_measured(frame, used, visits, roles.needs_visit)

    evaluator = Evaluator(frame, {}, used)
    response = response_values(formula, evaluator, measured, rows)
    levels = {node.text: used_levels(evaluator, node, possible.variables.get(node.text), rows) for node in categorical}
    for variable in formula.variables:
        if not isinstance(variable, Name):
            evaluator.variable(variable, levels, rows)
    encoding = Encoding(
        spec=spec,
        subject_columns=subject_columns,
        subject_grouping=subject_grouping,
        levels=levels,
        constants=evaluator.constants,
        date_columns=frame.date_columns,
        response_levels=measured.levels,
        visits=visits,
        variance_levels=_variance_levels(roles, frame, possible, visits, rows),
        group_levels=[_group(frame, grouping, rows) for grouping in formula.groupings if grouping != subject_grouping],
        covariates=describe_covariates(roles, evaluator, levels, rows),
    )
    design = Assembly(encoding, evaluator, rows).design(positions, response)

    screening.refuse_constant_response(encoding, design)
    screening.refuse_constant_visit(encoding, design)
    warnings += screening.repeated_row_notices(encoding, frame, design, rows) + near_misses(table, spec.where)
    for text, column in sources.items():
        warnings += reference_notice(spec, column, possible.variables[text], levels[text])
        if "NA" not in spec.factors.get(column, ()) and (notice := kept.column(column).marker_notice()):
            warnings.append(notice)
    own = np.arange(kept.n_rows) if used is None else np.flatnonzero(np.isin(subjects.codes, rows.codes))
    source_rows = own if positions is None else positions[own]
    return Prepared(encoding, design, with_filtered(dropped, table, kept), warnings, source_rows)


def _date_columns(roles: Roles, table: Table, categorical: set[str]) -> tuple[str, ...]:
    spec = roles.spec
    as_numbers = [node for node in roles.formula.variables if node.text not in categorical]
    variance = None if roles.per_level else roles.variance_column
    names = (spec.time, *columns_of(*as_numbers), variance)
    dates = tuple(dict.fromkeys(name for name in names if name and table.column(name).kind == "date"))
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


def _visits(
    roles: Roles, frame: Frame, used: Mask | None, possible: Categories
) -> tuple[list[str] | None, list[Notice]]:
    spec = roles.spec
    if spec.visit is None or possible.visits is None:
        return None, []
    codes = frame.codes(spec.visit, possible.visits)
    known = codes >= 0 if used is None else used & (codes >= 0)
    attended = occurring(possible.visits, codes[known])
    mean_time = {}
    if spec.time:
        timed = known & ~np.isnan(frame.time)
        counts, totals = (np.bincount(codes[timed], weights) for weights in (None, frame.time[timed]))
        mean_time = {possible.visits[code]: totals[code] / counts[code] for code in counts.nonzero()[0].tolist()}
    matters = spec.residual.correlation in ORDERED_CORRELATIONS
    listed = possible.visits[: len(spec.factors.get(spec.visit, ()))]
    # A visit that nobody attended still counts as a lag. Where there are no lags, it would only add idle parameters.
    listed = listed if matters else [visit for visit in listed if visit in attended]
    return order_visits(spec.visit, attended, listed, mean_time, matters)


def _variance_levels(
    roles: Roles, frame: Frame, possible: Categories, visits: list[str] | None, rows: Arrangement
) -> list[str] | None:
    if roles.variance_column is None or possible.variance is None:
        return None
    levels = visits if visits and roles.variance_column == roles.spec.visit else possible.variance
    return occurring(levels, frame.codes(roles.variance_column, levels)[rows.picked])


def _group(frame: Frame, grouping: Grouping, rows: Arrangement) -> GroupLevels:
    labels = grouping_labels(frame.table, grouping)
    codes = labels.codes[rows.picked]
    levels = natural_order(occurring(labels.levels, codes))
    nests_subjects = lies_within(frame.subjects.codes[rows.picked], codes)
    return GroupLevels(columns=grouping, levels=levels, nests_subjects=nests_subjects)
