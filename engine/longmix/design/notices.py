"""Warnings about a formula or a column that was read, by the rules, in a way that its author may not expect."""

from collections.abc import Iterator

from longmix.design.encoding import Encoding
from longmix.design.levels import is_declared_categorical
from longmix.design.ordering import Arrangement
from longmix.design.survey import Survey
from longmix.schemas.base import Notice
from longmix.schemas.spec import DatesSpec
from longmix.tables.notices import id_notices, lookalike_notices, numeric_level_notices
from longmix.tables.stated_limits import stated_limit_notices

_DEFAULT_DATES = DatesSpec()


def reading_notices(survey: Survey, encoding: Encoding, rows: Arrangement) -> list[Notice]:
    """Each once, though a column may play several parts."""
    spec, formula = encoding.spec, encoding.formula
    notices = [*_spec_notices(encoding), *_factor_notices(survey, encoding)]
    notices += stated_limit_notices(survey.frame.table, survey.measurements.column, survey.measurements.censoring)
    for name, levels in ((spec.visit, encoding.visits), (encoding.roles.variance_column, encoding.variance_levels)):
        if name and levels:
            notices += lookalike_notices(name, levels)
    for name in dict.fromkeys((*encoding.subject_columns, *formula.grouping_columns)):
        notices += id_notices(survey.frame.table.column(name), rows.positions)
    return list({notice.message: notice for notice in notices}.values())


def _spec_notices(encoding: Encoding) -> Iterator[Notice]:
    for text in encoding.formula.idle_powers:
        problem = f"In a formula '^' crosses terms, so {text} is no power and adds no curvature."
        yield Notice(code="idle_power", message=f"{problem} For a power, write I({text}).")
    if not encoding.date_columns and encoding.spec.dates != _DEFAULT_DATES:
        problem = "`dates` has no effect, because neither `time` nor the formula has a column of dates."
        advice = "Numbers are used as they are, also a spreadsheet's serial dates; a duration is in days."
        yield Notice(code="dates_unused", message=f"{problem} {advice}")


def _factor_notices(survey: Survey, encoding: Encoding) -> Iterator[Notice]:
    spec = encoding.spec
    for node in survey.factors:
        if node.text not in survey.level_columns:
            continue
        column = survey.frame.table.column(survey.level_columns[node.text])
        first, used = survey.possible.variables[node.text][0], encoding.levels[node.text]
        if "NA" not in spec.factors.get(column.name, ()) and (notice := column.marker_notice()):
            yield notice
        if first != used[0]:
            message = f"No row that is used has '{first}' in '{column.name}', so the reference level is '{used[0]}'."
            yield Notice(code="reference_level_unused", message=message)
        yield from lookalike_notices(column.name, used)
        if column.declared_levels is None and not is_declared_categorical(spec, node):
            yield from numeric_level_notices(column.name, used)
