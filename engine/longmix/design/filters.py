"""The spec's `where`."""

from collections.abc import Mapping, Sequence

import numpy as np

from longmix.arrays import Integers, Mask
from longmix.errors import InputError, listing, suggestion
from longmix.schemas.base import Notice
from longmix.schemas.spec import Range, Value
from longmix.tables import grammar
from longmix.tables.lookalikes import plain_level
from longmix.tables.table import Column, Table, cell_text

SECONDS_PER_DAY = 86_400


def apply_where(
    table: Table, where: Mapping[str, Sequence[Value] | Range], in_request: bool = False
) -> tuple[Table, Integers | None]:
    """The rows that pass, and their positions (None if all do).

    Rows in a request need not state the filtered columns: only a value that fails the filter excludes one.
    """
    positions = None
    # Lists first: they pick an analyte, whose values may be the only ones in a column that are numbers.
    for name, condition in sorted(where.items(), key=lambda item: isinstance(item[1], Range)):
        if in_request and name not in table:
            continue
        column = table.column(name)
        passes = _in_range(column, condition) if isinstance(condition, Range) else column.matches(condition)
        if in_request:
            passes |= column.missing()
        elif not passes.any():
            raise _nothing_passes(column, condition, positions is not None)
        if not passes.all():
            kept = passes.nonzero()[0]
            table, positions = table.take(kept), kept if positions is None else positions[kept]
    return table, positions


def near_misses(table: Table, where: Mapping[str, Sequence[Value] | Range]) -> list[Notice]:
    """Where a list may have lost rows to a slip of spelling, in the list or in the table."""
    lists = {name: values for name, values in where.items() if not isinstance(values, Range)}
    messages = (_near_miss(table.column(name), values) for name, values in lists.items())
    return [Notice(code="unmatched_filter", message=message) for message in messages if message]


def _near_miss(column: Column, values: Sequence[Value]) -> str | None:
    levels, wanted = column.identifiers().levels, dict.fromkeys(filter(None, map(cell_text, values)))
    if len(wanted) == len(levels) == 1:
        return None
    if column.kind == "text":
        spelling = {plain_level(text): text for text in wanted if grammar.is_word(text)}
        for level in levels if spelling else ():
            if level not in wanted and (listed := spelling.get(plain_level(level))):
                return f"`where` lists '{listed}', so the rows of '{column.name}' that read '{level}' were left out."
    if len(wanted) < 2:
        # A lone value that finds nothing has been refused.
        return None
    present = set(map(grammar.canonical_text, levels))
    absent = [text for text in wanted if grammar.canonical_text(text) not in present]
    if not absent:
        return None
    return f"No row of '{column.name}' has {listing(absent)}, which `where` lists. {suggestion(absent[0], levels)}"


def _in_range(column: Column, bounds: Range) -> Mask:
    is_date = column.kind == "date"
    values = column.seconds() if is_date else column.numbers()
    lower = -np.inf if bounds.min is None else _bound(column, bounds.min, is_date)
    upper = np.inf if bounds.max is None else _bound(column, bounds.max, is_date)
    if is_date and ":" not in str(bounds.max):
        # A last day is included up to its end.
        upper = np.nextafter(upper + SECONDS_PER_DAY, -np.inf)
    return (values >= lower) & (values <= upper)


def _bound(column: Column, bound: float | str, is_date: bool) -> float:
    form, value = grammar.read_cell(cell_text(bound))
    if form != (grammar.DATE if is_date else grammar.NUMBER):
        expected = "a date such as 2020-01-31" if is_date else "a number"
        raise InputError("invalid_filter", f"In `where`, the bound '{bound}' of '{column.name}' must be {expected}.")
    return value


def _nothing_passes(column: Column, condition: Sequence[Value] | Range, after_others: bool) -> InputError:
    problem = f"No row passes `where` on '{column.name}'" + (
        " together with the other filters." if after_others else "."
    )
    if isinstance(condition, Range) or not condition:
        return InputError("no_rows", f"{problem} Widen the filter.")
    return InputError("no_rows", f"{problem} {suggestion(cell_text(condition[0]), column.identifiers().levels)}")
