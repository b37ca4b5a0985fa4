"""CSV, TSV and their kin. Arrow reads a regular file; the `csv` module reads one with uneven rows."""

from collections import Counter
from io import StringIO
from itertools import chain

import pyarrow as pa

from longmix.errors import InputError
from longmix.schemas.dataset import ReadOptions
from longmix.tables.column import Column
from longmix.tables.faults import corrupt, no_rows, quoted
from longmix.tables.formats.blocks import OpenQuoteError, csv_blocks
from longmix.tables.formats.compact import Compacted, compacted
from longmix.tables.formats.grid import columns_of_rows, is_blank, is_comment, is_note
from longmix.tables.formats.layout import SAMPLED_BYTES, Layout, find_layout, split_lines
from longmix.tables.formats.source import Source
from longmix.tables.limits import check_shape
from longmix.tables.local_numbers import Hints
from longmix.tables.table import Table
from longmix.tables.tidy import tidied

FOOT_BYTES = 2**13
DOS_END_OF_FILE = b"\x1a"
END_MARK = "\0"
"""No file that is read holds this character, so a last line of it shows whether a quote was left open."""


def read_delimited(source: Source) -> Table:
    content = source.utf8().removesuffix(DOS_END_OF_FILE)
    if END_MARK.encode() in content:
        raise InputError(
            "unknown_format",
            "The file holds NUL bytes, so it is not CSV, and it is not JSON, Parquet, Excel, SAS, Stata or SPSS. "
            "If it is text, it is damaged or needs the upload option `encoding`.",
        )
    layout = find_layout(content, source.options)
    check_shape(1, len(layout.names), source.max_bytes)
    regular = _regular_columns(content, layout, source.options)
    columns, marks = regular or Compacted(_uneven_columns(content[layout.start :].decode(), layout, source.max_bytes))
    return tidied(columns, source.options, hand_made=True, hints=Hints(marks, comma_is_likely=layout.delimiter == ";"))


def _regular_columns(content: bytes, layout: Layout, options: ReadOptions) -> Compacted | None:
    """None if the rows are uneven or the quotes are not as RFC 4180 has them."""
    if layout.delimiter == " " or f'{layout.delimiter} "'.encode() in content[:SAMPLED_BYTES]:
        return None
    try:
        return compacted(layout.names, csv_blocks(content, layout, _end_of_rows(content, layout)), options)
    except (pa.ArrowInvalid, OpenQuoteError):
        return None


def _end_of_rows(content: bytes, layout: Layout) -> int:
    """Where the notes at the foot begin, which alone should not send a large file to the slow reader."""
    end = len(content)
    for line in content[max(layout.start, end - FOOT_BYTES) :].splitlines(keepends=True)[:0:-1]:
        [(_, row)] = split_lines([line.decode()], layout.delimiter)
        if line.count(b'"') % 2 or not (is_blank(row) or _is_remark(row, len(layout.names))):
            break
        end -= len(line)
    return end


def _uneven_columns(body: str, layout: Layout, max_bytes: int) -> list[Column]:
    *records, (_, last) = split_lines(chain(StringIO(body, newline=""), [END_MARK]), layout.delimiter)
    if last != [END_MARK]:
        line = layout.header_line + (records[-1][0] if records else 0) + 1
        raise corrupt(f"a quote that opens on line {line} is never closed")
    names = layout.names
    records = [(line, row) for line, row in records if not is_blank(row) and not _is_remark(row, len(names))]
    if not records:
        raise no_rows()
    rows = [row for _, row in records]
    if _has_row_names(rows, len(names)):
        names = ["", *names]
    short_is_habit = _omits_empty_ends(rows, names)
    for line, row in records:
        cut_off = row is rows[-1] and not body.endswith(("\n", "\r"))
        if any(row[len(names) :]) or (any(names[len(row) :]) and (cut_off or not short_is_habit)):
            raise InputError(
                "uneven_rows",
                f"Line {layout.header_line + line} has {len(row)} cells, but the header on line {layout.header_line} "
                f"has {len(names)}: {quoted(layout.delimiter.join(row))}. The file may be cut short, or a cell may "
                "hold the delimiter without quotes. If neither, set the upload option `delimiter` or `header_row`.",
            )
    return columns_of_rows(names, rows, max_bytes)


def _is_remark(row: list[str], width: int) -> bool:
    return len(row) != width and (is_comment(row[0]) or is_note(row))


def _has_row_names(rows: list[list[str]], width: int) -> bool:
    """R's `write.table` starts each row with its number, and gives that column no name."""
    if not all(len(row) == width + 1 and row[0].isdigit() for row in rows):
        return False
    return any(row[-1] for row in rows) and [row[0] for row in rows] == [str(n + 1) for n in range(len(rows))]


def _omits_empty_ends(rows: list[list[str]], names: list[str]) -> bool:
    """Whether the writer leaves off a row's last cells when they are empty. One short row is more likely damage."""
    is_short = Counter(len(row) < len(names) for row in rows)
    return is_short[True] > 1 and all(row[-1] for row in rows)
