"""Adding a subject-level table's columns to the rows of another table."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from longmix.arrays import Integers
from longmix.errors import InputError
from longmix.schemas.dataset import JoinRequest
from longmix.tables.arrow_cells import ArrowText, as_text
from longmix.tables.bulk import TEXT
from longmix.tables.cells import EMPTY, Cells, NumberCells, concatenated
from longmix.tables.column import Column
from longmix.tables.faults import quoted, row_name
from longmix.tables.grammar import canonical_text
from longmix.tables.limits import DEFAULT_MAX_BYTES, check_repeated_rows, check_shape
from longmix.tables.table import Table

SDTM_DOMAIN = "DOMAIN"
"""Every SDTM table has this column, with its own name in it."""


def join(left: Table, right: Table, request: JoinRequest, max_bytes: int = DEFAULT_MAX_BYTES) -> Table:
    """`left`, in its own order, with the cells of the one row of `right` that has the same key."""
    right_on = request.right_on or request.on
    if len(right_on) != len(request.on):
        raise InputError("invalid_join", "`right_on` needs one name for each name in `on`.")
    left_keys, right_keys = [left.column(name) for name in request.on], [right.column(name) for name in right_on]
    partners = _partners(left_keys, right_keys)
    _check_unmatched(partners, left_keys, right_keys, request)
    rows = np.flatnonzero(partners != EMPTY) if request.unmatched == "drop" else np.arange(left.n_rows)
    partners = partners[rows]
    wanted = [name for name in right.names if name != SDTM_DOMAIN] if request.columns is None else request.columns
    added = [_with_empty_row(column) for column in right.select(wanted).columns if column.name not in right_on]
    check_shape(len(rows), len(left.names) + len(added), max_bytes)
    positions = np.where(partners == EMPTY, right.n_rows, partners)
    check_repeated_rows([(column, positions) for column in added], max_bytes)
    columns = {column.name: column.copied(rows) for column in left.columns}
    for column in added:
        name, joined = column.name, column.copied(positions)
        if name in left:
            if _agree(columns[name], joined, partners):
                continue
            name += request.suffix or ""
        if name in columns:
            raise InputError(
                "duplicate_column",
                f"Both tables have a column '{name}', with different cells. Give a `suffix`, or choose `columns`.",
            )
        columns[name] = joined.with_cells(joined.cells, name)
    return Table.from_columns(list(columns.values()))


def _with_empty_row(column: Column) -> Column:
    own, empty = column.cells, np.array([math.nan])
    cells = concatenated([own, own.holding(empty) if isinstance(own, NumberCells) else NumberCells(empty)])
    return Column(column.name, cells, column.label, column.declared_levels, column.conventions)


def _shared_codes(first: Column, second: Column) -> tuple[Integers, Integers]:
    """Codes that are equal where the two columns' cells are."""
    (first_codes, first_distinct), (second_codes, second_distinct) = first.groups, second.groups
    shared, _ = concatenated(_comparable(first_distinct, second_distinct)).grouped()
    first_shared, second_shared = np.split(shared, [len(first_distinct)])
    return np.append(first_shared, EMPTY)[first_codes], np.append(second_shared, EMPTY)[second_codes]


def _comparable(*distinct: Cells) -> list[Cells]:
    """One spelling for a key in both columns, unless either column spells that key in two ways.

    `308.0` is the id 308 after a pass through floats. Numbers that have lost their spelling are matched by value.
    """
    texts = [as_text(cells) for cells in distinct]
    if any(type(cells) is NumberCells for cells in distinct):
        loose = [pa.array(map(canonical_text, text.to_pylist()), TEXT) for text in texts]
    else:
        loose = [pc.replace_substring_regex(text, r"^([0-9]+)\.0$", r"\1") for text in texts]
    tallies = pa.concat_arrays([keys.value_counts() for keys in loose])
    unclear = tallies.field("values").filter(pc.greater(tallies.field("counts"), 1))
    return [ArrowText(pc.if_else(pc.is_in(keys, unclear), text, keys)) for keys, text in zip(loose, texts, strict=True)]


def _partners(left_keys: Sequence[Column], right_keys: Sequence[Column]) -> Integers:
    """For each left row, the right row with its key, or EMPTY. An empty key matches nothing."""
    n_left = len(left_keys[0])
    keys = np.zeros(n_left + len(right_keys[0]), np.intp)
    complete = np.ones(len(keys), bool)
    for left_key, right_key in zip(left_keys, right_keys, strict=True):
        codes = np.concatenate(_shared_codes(left_key, right_key))
        complete &= codes != EMPTY
        keys = np.unique(keys * (len(keys) + 1) + codes + 1, return_inverse=True)[1]
    right_rows = np.flatnonzero(complete[n_left:])
    row_of_key = np.full(len(keys), EMPTY)
    row_of_key[keys[n_left + right_rows]] = right_rows
    repeated = right_rows[row_of_key[keys[n_left + right_rows]] != right_rows]
    if len(repeated):
        raise InputError(
            "duplicate_key",
            f"The joined table has more than one row for {_key(right_keys, int(repeated[0]))}, which would repeat "
            "measurements. Join a table with one row per key, or add columns to `on`.",
        )
    return row_of_key[keys[:n_left]]


def _key(keys: Sequence[Column], position: int) -> str:
    return " and ".join(f"{key.name} {quoted(key.text(position))}" for key in keys)


def _check_unmatched(
    partners: Integers, left_keys: Sequence[Column], right_keys: Sequence[Column], request: JoinRequest
) -> None:
    unmatched = np.flatnonzero(partners == EMPTY)
    if len(unmatched) == len(partners):
        raise InputError(
            "unmatched_key",
            f"No key occurs in both tables: one starts with {_key(left_keys, 0)} and the other with "
            f"{_key(right_keys, 0)}. Keys are compared as text, so 007 is not 7.",
        )
    if len(unmatched) and request.unmatched == "refuse":
        first = int(unmatched[0])
        raise InputError(
            "unmatched_key",
            f"The joined table lacks the keys of {len(unmatched)} rows, first {_key(left_keys, first)} in "
            f"{row_name(first)}. Set `unmatched` to `keep` or `drop`.",
        )


def _agree(own: Column, joined: Column, partners: Integers) -> bool:
    own_codes, joined_codes = _shared_codes(own, joined)
    return bool(((own_codes == joined_codes) | (partners == EMPTY)).all())
