"""Cutting a regular CSV file between rows, so that Arrow can parse the blocks on several cores at once."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from longmix.tables.bulk import TEXT
from longmix.tables.formats.layout import Layout

# Blocks of some 30,000 rows: enough to share the cost of each call from Python, few enough to stay near the cache.
BLOCK_BYTES_PER_COLUMN = 2**18
BLOCK_BYTES_RANGE = (2**21, 2**25)
ARROW_BLOCK_BYTES = 2**31 - 1
_LINE_END = re.compile(rb"[\r\n]+")


class OpenQuoteError(Exception):
    """The quotes do not pair off as RFC 4180 has them."""


def csv_blocks(content: bytes, layout: Layout, end: int) -> list[Callable[[], pa.Table]]:
    """Of the rows up to `end`. Each parses its own, and gives every column as text."""
    keys = [str(position) for position in range(len(layout.names))]
    size = int(np.clip(BLOCK_BYTES_PER_COLUMN * len(keys), *BLOCK_BYTES_RANGE))
    has_quotes = content.find(b'"', layout.start) >= 0
    parse = partial(
        arrow_csv.read_csv,
        read_options=arrow_csv.ReadOptions(column_names=keys, block_size=ARROW_BLOCK_BYTES, use_threads=False),
        parse_options=arrow_csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=has_quotes),
        convert_options=arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, TEXT), check_utf8=False),
    )

    def parsed(start: int, stop: int) -> pa.Table:
        table = parse(pa.BufferReader(memoryview(content)[start:stop]))
        if has_quotes and len(table) and _ends_in_open_quote(content, stop, table.column(-1)[-1].as_py()):
            raise OpenQuoteError
        return table.combine_chunks()

    return [partial(parsed, *bounds) for bounds in _bounds(content, layout.start, end, size, has_quotes)]


def _bounds(content: bytes, start: int, end: int, size: int, has_quotes: bool) -> Iterator[tuple[int, int]]:
    """A block ends with the first line past its size that leaves no quote open."""
    characters = np.frombuffer(content, np.uint8)

    def end_of_line(position: int) -> int:
        found = _LINE_END.search(content, position, end)
        return found.end() if found else end

    while True:
        stop = end_of_line(start + size)
        n_quotes = np.count_nonzero(characters[start:stop] == ord('"')) if has_quotes else 0
        while n_quotes % 2:
            if (closing := content.find(b'"', stop, end)) < 0:
                raise OpenQuoteError
            stop = end_of_line(closing)
            n_quotes += content.count(b'"', closing, stop)
        yield start, stop
        if (start := stop) == end:
            return


def _ends_in_open_quote(content: bytes, stop: int, last_cell: str) -> bool:
    """A quote inside a cell, as in 5" tall, upsets the count. A cell that is then cut ends as its block does."""
    return last_cell.endswith(("\r", "\n")) and content.endswith(last_cell.rpartition('"')[2].encode(), 0, stop)
