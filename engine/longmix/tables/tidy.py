"""From the columns that a reader found to a table: names, blank rows, footers, markers and local spellings."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from longmix.arrays import Mask
from longmix.errors import InputError, suggestion
from longmix.schemas.dataset import ReadOptions
from longmix.tables.arrow_cells import ArrowText, as_mask, as_text, blanked, text_lengths
from longmix.tables.cells import NumberCells
from longmix.tables.column import Column
from longmix.tables.conventions import DECLARED_TEXT
from longmix.tables.faults import no_rows
from longmix.tables.formats.grid import is_comment, is_note
from longmix.tables.local_dates import with_iso_dates
from longmix.tables.local_numbers import with_decimal_points
from longmix.tables.table import Table

MOST_FOOTER_ROWS = 20
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|mean|average):?", re.I)


def tidied(columns: Sequence[Column], options: ReadOptions, hand_made: bool, delimiter: str | None = None) -> Table:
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
    columns = [_with_options(column, options) for column in columns]
    columns = with_decimal_points(columns, options.decimal, hand_made, comma_is_likely=delimiter == ";")
    return Table.from_columns(with_iso_dates(columns, options.date_order, hand_made))


def _filled(column: Column) -> Mask:
    if isinstance(column.cells, NumberCells):
        return ~np.isnan(column.cells.values)
    text = column.cells.to_arrow()
    filled: Mask = text_lengths(text) > 0
    return filled & as_mask(text.is_valid()) if text.null_count else filled


def _data_rows(columns: Sequence[Column]) -> Sequence[Column]:
    """Leave out blank rows, repeats of the header where exports were pasted together, and notes at the foot."""
    kept = np.zeros(len(columns[0]), bool)
    for column in columns:
        if not kept.all():
            kept |= _filled(column)
    kept &= ~_repeats_header(columns)
    for position in np.flatnonzero(kept)[:0:-1][:MOST_FOOTER_ROWS].tolist():
        if len(columns) == 1 or not _is_footer([column.text(position) for column in columns]):
            break
        kept[position] = False
    if kept.all():
        return columns
    positions = np.flatnonzero(kept)
    return [column.with_cells(column.cells.take(positions)) for column in columns]


def _repeats_header(columns: Sequence[Column]) -> Mask:
    repeats = np.full(len(columns[0]), len(columns) > 1)
    for column in columns:
        if column.name.strip() and repeats.any():
            repeats &= _holds_own_name(column)
    return repeats


def _holds_own_name(column: Column) -> Mask:
    if isinstance(column.cells, NumberCells):
        return np.zeros(len(column), bool)
    return as_mask(pc.equal(column.cells.to_arrow(), column.name.strip()))


def _is_footer(row: list[str]) -> bool:
    first = next(filter(None, row))
    return is_note(row) or is_comment(first) or (bool(_TOTAL.fullmatch(row[0])) and not all(row))


def _named(columns: Sequence[Column]) -> list[Column]:
    """Trim the names. A column without one is dropped if it is empty, and otherwise named after its position."""
    named = []
    for position, column in enumerate(columns, 1):
        name = " ".join(filter(None, map(str.strip, column.name.replace("\0", "").splitlines())))
        if name == column.name != "":
            named.append(column)
        elif name or _filled(column).any():
            named.append(column.with_cells(column.cells, name or f"column_{position}"))
    return named


def _with_options(column: Column, options: ReadOptions) -> Column:
    if options.missing and (marked := column.matches(options.missing)).any():
        cells = column.cells
        if isinstance(cells, NumberCells) and cells.values.dtype == float:
            column = column.with_cells(type(cells)(np.where(marked, np.nan, cells.values)))
        else:
            column = column.with_cells(ArrowText(blanked(as_text(cells), marked)))
    if column.name in options.text_columns:
        return Column(column.name, column.cells, column.label, column.declared_levels, DECLARED_TEXT)
    return column
