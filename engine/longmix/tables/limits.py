"""How large a table may be. A small file can stand for a huge table, so readers check before they build one."""

from collections.abc import Iterable

import numpy as np

from longmix.arrays import Integers
from longmix.errors import InputError
from longmix.tables.bulk import text_lengths
from longmix.tables.cells import NumberCells
from longmix.tables.column import Column

DEFAULT_MAX_BYTES = 512 * 2**20
MAX_COLUMNS = 25_000
"""Room for a column per gene or protein."""
BYTES_PER_CELL = 2
"""A digit and a delimiter: no format may bring in more cells than a CSV file of the largest size."""


def check_bytes(n_bytes: int, max_bytes: int) -> None:
    if n_bytes > max_bytes:
        raise too_large(max_bytes)


def too_large(max_bytes: int) -> InputError:
    return InputError(
        "too_large", f"Unpacked, the table is larger than the limit of {max_bytes:,} bytes. Use fewer rows or columns."
    )


def check_shape(n_rows: int, n_columns: int, max_bytes: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError("too_large", f"The table has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
    check_bytes(n_rows * n_columns * BYTES_PER_CELL, max_bytes)


def check_repeated_rows(takes: Iterable[tuple[Column, Integers]], max_bytes: int) -> None:
    """Limit the text that taking these rows of these columns would write out, since one long cell can be repeated."""
    texts = ((*column.groups, rows) for column, rows in takes if not isinstance(column.cells, NumberCells))
    sizes = (np.append(text_lengths(distinct.to_arrow()), 0)[codes[rows]].sum() for codes, distinct, rows in texts)
    check_bytes(int(sum(sizes)), max_bytes)
