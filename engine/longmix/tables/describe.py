"""What was understood of each column, for the dataset document."""

import numpy as np

from longmix.schemas.dataset import ColumnSummary, LevelCount
from longmix.tables import grammar
from longmix.tables.cells import EMPTY
from longmix.tables.column import Column
from longmix.tables.conventions import ABSENT_FORMS, MOST_FACTOR_LEVELS
from longmix.tables.faults import shortened
from longmix.tables.table import Table

LEVELS_LISTED = 50


def describe(table: Table) -> list[ColumnSummary]:
    return [_describe_text(column) if column.kind == "text" else _describe_values(column) for column in table.columns]


def _describe_values(column: Column) -> ColumnSummary:
    readings, is_date = column.readings, column.kind == "date"
    own_form = grammar.DATE if is_date else grammar.NUMBER
    censored_forms = () if is_date else (grammar.BELOW, grammar.ABOVE)
    unreadable = np.isinf(readings.values) | ~readings.where([*ABSENT_FORMS, own_form, *censored_forms])
    unreadable_rows = np.flatnonzero(readings.per_row(unreadable) if unreadable.any() else [])
    first = int(unreadable_rows[0]) if len(unreadable_rows) else None
    counted = (readings.forms == own_form) & ~unreadable
    values = readings.values if counted.all() else readings.values[counted]
    ends = [float(values.min()), float(values.max())] if len(values) else []
    low, high = [grammar.date_text(end) if is_date else end for end in ends] or (None, None)
    return ColumnSummary(
        name=column.name,
        type=column.kind,
        label=column.label,
        n_missing=readings.count(*ABSENT_FORMS),
        n_censored=readings.count(*censored_forms),
        n_unreadable=len(unreadable_rows),
        first_unreadable=None if first is None else shortened(column.text(first)),
        first_unreadable_row=None if first is None else column.row_number(first),
        min=low,
        max=high,
    )


def _describe_text(column: Column) -> ColumnSummary:
    """A factor lists its levels in their order. A column of ids lists the first few that appear."""
    codes, levels = column.identifiers()
    if len(levels) <= MOST_FACTOR_LEVELS:
        codes, levels = column.categories()
        position_of = {level: position for position, level in enumerate(levels)}
        in_order = dict.fromkeys([*(column.declared_levels or ()), *grammar.natural_order(levels)])
        listed = {level: position_of[level] for level in in_order if level in position_of}
    else:
        codes = np.where(missing, EMPTY, codes) if (missing := column.missing()).any() else codes
        listed = {level: position for position, level in enumerate(levels[:LEVELS_LISTED])}
    counts = np.bincount(codes - EMPTY, minlength=len(levels) + 1)
    n_missing, counts = int(counts[0]), counts[1:]
    shown = [(level, int(counts[position])) for level, position in listed.items() if counts[position]]
    return ColumnSummary(
        name=column.name,
        type="text",
        label=column.label,
        n_missing=n_missing,
        n_levels=int(np.count_nonzero(counts)),
        levels=[LevelCount(level=shortened(level), count=count) for level, count in shown[:LEVELS_LISTED]],
    )
