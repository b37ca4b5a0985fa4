"""From a table and a spec to an encoding and the design to fit."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from longmix.arrays import Integers, Mask
from longmix.design import screening
from longmix.design.assemble import Assembly, arrange_measured
from longmix.design.completeness import Categories
from longmix.design.covariates import describe_covariates
from longmix.design.declared import declared_encoding
from longmix.design.encoding import Encoding, GroupLevels
from longmix.design.evaluate import Evaluator
from longmix.design.filters import apply_where, near_misses
from longmix.design.frame import Frame
from longmix.design.grouping import grouping_labels, lies_within
from longmix.design.levels import occurring, used_levels
from longmix.design.measured import with_filtered
from longmix.design.measurements import response_values
from longmix.design.notices import reading_notices
from longmix.design.ordering import Arrangement
from longmix.design.record import Design
from longmix.design.response import is_monotone
from longmix.design.roles import ORDERED_CORRELATIONS, Roles, resolve_roles
from longmix.design.survey import Survey, survey_rows
from longmix.design.visits import order_visits
from longmix.errors import InputError, suggestion
from longmix.formula.model import Grouping
from longmix.formula.syntax import Name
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
    """Filter the table, drop its incomplete rows, learn the encoding and build the design."""
    roles = check_columns(table, spec)
    if not table.n_rows:
        raise InputError("no_rows", "The table has no rows.")
    kept, positions = apply_where(table, spec.where)
    survey = survey_rows(roles, kept)
    frame, used = survey.frame, survey.used
    visits, warnings = _visits(frame, used, survey.possible)
    rows = arrange_measured(frame, used, visits)
    evaluator = Evaluator(frame, {}, used)
    response = response_values(evaluator, survey.measurements, rows)
    encoding = _learn_encoding(survey, evaluator, rows, visits)
    design = Assembly(encoding, evaluator, rows).design(positions, response)

    screening.refuse_constant_response(encoding, design)
    screening.refuse_constant_visit(encoding, design)
    warnings += screening.repeated_row_notices(encoding, frame, design, rows)
    warnings += near_misses(table, spec.where)
    warnings += reading_notices(survey, encoding, rows)
    own = np.arange(kept.n_rows) if used is None else _rows_of_fitted_subjects(frame, rows)
    source_rows = own if positions is None else positions[own]
    return Prepared(encoding, design, with_filtered(survey.dropped, table, kept), warnings, source_rows)


def _rows_of_fitted_subjects(frame: Frame, rows: Arrangement) -> Integers:
    # The last entry serves the code -1, of a row without a subject.
    fitted = np.zeros(len(frame.subjects.levels) + 1, dtype=bool)
    fitted[rows.codes] = True
    return fitted[frame.subjects.codes].nonzero()[0]


def _learn_encoding(survey: Survey, evaluator: Evaluator, rows: Arrangement, visits: list[str] | None) -> Encoding:
    frame, possible, measured = survey.frame, survey.possible, survey.measurements
    formula = frame.roles.formula
    levels = {
        node.text: used_levels(evaluator, node, possible.variables.get(node.text), rows) for node in survey.factors
    }
    for variable in formula.variables:
        if not isinstance(variable, Name):
            # Evaluating a call learns its constants, and refuses a value outside its domain.
            evaluator.variable(variable, levels, rows)
    further_groupings = [grouping for grouping in formula.groupings if grouping != survey.subject_grouping]
    return Encoding(
        spec=frame.spec,
        subject_columns=survey.subject_columns,
        subject_grouping=survey.subject_grouping,
        levels=levels,
        constants=evaluator.constants,
        date_columns=frame.date_columns,
        response_levels=measured.levels,
        response_is_monotone=is_monotone(formula.response, evaluator.constants, measured.values[rows.picked]),
        visits=visits,
        variance_levels=_variance_levels(frame, possible, visits, rows),
        group_levels=[_group(frame, grouping, rows) for grouping in further_groupings],
        covariates=describe_covariates(frame.roles, evaluator, levels),
    )


def _visits(frame: Frame, used: Mask | None, possible: Categories) -> tuple[list[str] | None, list[Notice]]:
    spec = frame.spec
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
    frame: Frame, possible: Categories, visits: list[str] | None, rows: Arrangement
) -> list[str] | None:
    roles = frame.roles
    if roles.variance_column is None or possible.variance is None:
        return None
    levels = visits if visits and roles.variance_column == roles.spec.visit else possible.variance
    return occurring(levels, frame.codes(roles.variance_column, levels)[rows.picked])


def _group(frame: Frame, grouping: Grouping, rows: Arrangement) -> GroupLevels:
    labels = grouping_labels(frame.table, grouping)
    codes = labels.codes[rows.picked]
    levels = natural_order(occurring(labels.levels, codes))
    holds_subjects = lies_within(frame.subjects.codes[rows.picked], codes)
    return GroupLevels(columns=grouping, levels=levels, holds_subjects=holds_subjects)
