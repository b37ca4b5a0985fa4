"""From the columns that a reader found to a table: names, blank rows, footers, markers and local spellings."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from longmix.arrays import Mask
from longmix.errors import InputError, suggestion
from longmix.schemas.dataset import ReadOptions
from longmix.tables import grammar
from longmix.tables.bulk import as_mask
from longmix.tables.cells import NumberCells
from longmix.tables.coded_cells import CodedCells
from longmix.tables.column import Column
from longmix.tables.conventions import DECLARED_TEXT
from longmix.tables.faults import no_rows
from longmix.tables.formats.grid import is_comment, is_note, is_value
from longmix.tables.local_dates import with_iso_dates
from longmix.tables.local_numbers import Hints, typed_value, with_decimal_points
from longmix.tables.markers import without_spellings, without_values
from longmix.tables.table import Table

MOST_FOOTER_ROWS = 20
_NO_HINTS = Hints()
_UNIT = re.compile(
    r"[(\[].*[)\]]|\S+/\S+|%|-+|[kmµunp]?(?:g|l|mol|m)|cm|mmHg|(?:year|month|week|day|hour|min)s?|h", re.I
)
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|mean|average):?", re.I)


def tidied(columns: Sequence[Column], options: ReadOptions, hand_made: bool, hints: Hints = _NO_HINTS) -> Table:
    """`hand_made` is for formats that people edit, where not every row is data and a spelling may be ambiguous.

    The other formats type their own numbers and dates, so an ambiguous text cell is refused only if a fit uses it.
    """
    if hand_made and columns:
        columns = _data_rows(columns)
    columns = _named(columns)
    if not columns or not len(columns[0]):
        raise no_rows()
    names = [column.name for column in columns]
    for name in options.text_columns:
        if name not in names:
            raise InputError("unknown_column", f"`text_columns` names '{name}', no column. {suggestion(name, names)}")
    columns = [without_spellings(_as_declared(column, options), options.missing) for column in columns]
    typed = (typed_value(grammar.cell_text(marker), columns, options.decimal, hints) for marker in options.missing)
    marked = [value for value in typed if value is not None]
    columns = with_decimal_points(columns, options.decimal, hand_made, hints)
    columns = [without_values(column, marked) for column in columns]
    return Table.from_columns(with_iso_dates(columns, options.date_order, hand_made))


def _data_rows(columns: Sequence[Column]) -> Sequence[Column]:
    """Leave out blank rows, a row of units, the header where exports were pasted together, and notes at the foot."""
    kept = np.zeros(len(columns[0]), bool)
    for column in columns:
        if not kept.all():
            kept |= column.cells.filled()
    kept &= ~_repeats_header(columns)
    positions = np.flatnonzero(kept)
    n_kept = len(positions)
    if len(columns) > 1:
        while len(positions) > max(1, n_kept - MOST_FOOTER_ROWS) and _is_footer(_row(columns, positions[-1])):
            positions = positions[:-1]
        if len(positions) > 2 and _is_units_row(_row(columns, positions[0]), _row(columns, positions[1])):
            positions = positions[1:]
    if len(positions) == len(kept):
        return columns
    return [column.with_cells(column.cells.take(positions)) for column in columns]


def _row(columns: Sequence[Column], position: int) -> list[str]:
    return [column.text(position) for column in columns]


def _is_units_row(row: list[str], below: list[str]) -> bool:
    """Whether a row has units where the next has values, and nothing that could be a subject's id."""
    above_values = [text for text, next_text in zip(row, below, strict=True) if is_value(next_text)]
    if not any(above_values) or any(map(is_value, row)):
        return False
    return all(_UNIT.fullmatch(text) for text in row if text) or sum(map(bool, row)) == sum(map(bool, above_values))


def _repeats_header(columns: Sequence[Column]) -> Mask:
    repeats = np.full(len(columns[0]), len(columns) > 1)
    for column in columns:
        if column.name.strip() and repeats.any():
            repeats &= _holds_own_name(column)
    return repeats


def _holds_own_name(column: Column) -> Mask:
    if isinstance(column.cells, NumberCells):
        return np.zeros(len(column), bool)
    if isinstance(column.cells, CodedCells):
        codes, distinct = column.groups
        found = as_mask(pc.equal(distinct.to_arrow(), column.name.strip()))
        return np.asarray(codes == found.argmax()) if found.any() else np.zeros(len(column), bool)
    return as_mask(pc.equal(column.cells.to_arrow(), column.name.strip()))


def _is_footer(row: list[str]) -> bool:
    if _TOTAL.fullmatch(row[0]):
        return not all(row)
    return is_note(row) or (is_comment(row[0]) and not any(map(is_value, row)))


def _named(columns: Sequence[Column]) -> list[Column]:
    """Trim the names. A column without one is dropped if it is empty, and otherwise named after its position."""
    named = []
    for position, column in enumerate(columns, 1):
        name = " ".join(filter(None, map(grammar.cell_text, column.name.replace("\0", "").splitlines())))
        if name == column.name != "":
            named.append(column)
        elif name or column.cells.filled().any():
            named.append(column.with_cells(column.cells, name or f"column_{position}"))
    return named


def _as_declared(column: Column, options: ReadOptions) -> Column:
    if column.name in options.text_columns:
        return Column(column.name, column.cells, column.label, column.declared_levels, DECLARED_TEXT)
    return column
