"""The delimiter and header of a text file, told from its first lines."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from longmix.errors import InputError
from longmix.schemas.dataset import ReadOptions
from longmix.tables.faults import no_rows
from longmix.tables.formats.grid import SEARCHED_ROWS, find_header

# In a tie the earlier wins, since a comma may also be a decimal mark.
DELIMITERS = "\t;|,"
SAMPLED_BYTES = 2**20


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    header_line: int
    """The line on which the header ends, counting from 1."""
    start: int
    """The byte at which the data begin."""


def split_lines(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the number of the line on which it ends."""
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader)


def find_layout(utf8: bytes, options: ReadOptions) -> Layout:
    skipped = (options.header_row or 1) - 1
    sample = utf8[:SAMPLED_BYTES].splitlines(keepends=True)
    whole_lines = sample if len(utf8) <= SAMPLED_BYTES else sample[:-1]
    if sample and not whole_lines:
        raise InputError("too_large", f"The first line is longer than the limit of {SAMPLED_BYTES:,} bytes.")
    lines = [line.decode() for line in whole_lines[: skipped + 2 * SEARCHED_ROWS]]
    delimiter = "\t" if options.delimiter == "tab" else options.delimiter or _delimiter(lines[skipped:])
    records = list(split_lines(lines[skipped:], delimiter))
    if not records:
        raise no_rows()
    rows = [row for _, row in records]
    header = 0 if options.header_row else find_header(rows)
    header_line = skipped + records[header][0]
    return Layout(delimiter, rows[header], header_line, sum(map(len, sample[:header_line])))


def _delimiter(lines: list[str]) -> str:
    """The one that cuts the longest run of lines into equally many cells. Spaces are the last resort."""
    runs = {delimiter: _longest_run(lines, delimiter) for delimiter in DELIMITERS}
    best = max(runs, key=runs.__getitem__)
    if runs[best]:
        return best
    return " " if _longest_run(lines, " ") > 1 else ","


def _longest_run(lines: list[str], delimiter: str) -> int:
    try:
        widths = [len(row) for _, row in split_lines(lines, delimiter) if any(map(str.strip, row))]
    except csv.Error:
        # With the wrong delimiter, a wide row is one cell that is too long.
        return 0
    if 2 * Counter(widths)[1] > len(widths) and widths[-1] == 1:
        return 0
    return max((len(list(run)) for width, run in groupby(widths) if width > 1), default=0)
