"""From a column per visit or biomarker to a row per measurement."""

import numpy as np

from longmix.errors import InputError, listing
from longmix.schemas.dataset import ReshapeRequest
from longmix.tables import grammar
from longmix.tables.cells import cells_of_texts, concatenated
from longmix.tables.column import Column
from longmix.tables.conventions import DECLARED_TEXT
from longmix.tables.limits import DEFAULT_MAX_BYTES, check_repeated_rows, check_shape
from longmix.tables.table import Table


def to_long(table: Table, request: ReshapeRequest, max_bytes: int = DEFAULT_MAX_BYTES) -> Table:
    """Each row becomes one row for each stacked column, in the order of those columns."""
    stacked, kept = _roles(table, request)
    n_rows = table.n_rows * len(stacked)
    check_shape(n_rows, len(kept) + 2, max_bytes)
    source_row, source_column = np.divmod(np.arange(n_rows), len(stacked))
    cells = concatenated([column.cells for column in stacked]).take(source_column * table.n_rows + source_row)
    values = Column(request.values_to, cells)
    if request.drop_missing:
        present = np.flatnonzero(~values.missing())
        values, source_row, source_column = (
            values.with_cells(cells.take(present)),
            source_row[present],
            source_column[present],
        )
    if not len(values):
        raise InputError("empty_table", "Every value in the stacked columns is missing.")
    names = _name_column(request, [column.name.removeprefix(request.names_prefix).strip() for column in stacked])
    check_repeated_rows([(names, source_column), *((column, source_row) for column in kept)], max_bytes)
    return Table.from_columns([*(column.copied(source_row) for column in kept), names.copied(source_column), values])


def _roles(table: Table, request: ReshapeRequest) -> tuple[list[Column], list[Column]]:
    keep = dict.fromkeys(request.keep or [])
    stacked = dict.fromkeys(request.columns)
    if not stacked and (request.names_prefix or keep):
        stacked = dict.fromkeys(n for n in table.names if n.startswith(request.names_prefix) and n not in keep)
    if not stacked:
        raise InputError(
            "invalid_reshape",
            f"No column would be stacked. Give `columns`, `names_prefix` or `keep`, from {listing(table.names)}.",
        )
    if both := [name for name in stacked if name in keep]:
        raise InputError("invalid_reshape", f"{listing(both)} cannot be in both `columns` and `keep`.")
    kept = [name for name in table.names if name not in stacked] if request.keep is None else list(keep)
    for field, name, taken in [
        ("names_to", request.names_to, kept),
        ("values_to", request.values_to, [*kept, request.names_to]),
    ]:
        if name in taken:
            raise InputError("duplicate_column", f"There would be two columns '{name}'. Choose another `{field}`.")
    return table.select(stacked).columns, table.select(kept).columns


def _name_column(request: ReshapeRequest, names: list[str]) -> Column:
    """Numbers, such as weeks, stay numbers. Words keep the order of their columns."""
    if not all(names) or len(set(names)) < len(names):
        raise InputError("invalid_reshape", f"Without `names_prefix`, the names {listing(names)} are not all distinct.")
    if all(grammar.read_cell(name)[0] in (grammar.NUMBER, grammar.DATE) for name in names):
        return Column(request.names_to, cells_of_texts(names))
    return Column(request.names_to, cells_of_texts(names), None, names, DECLARED_TEXT)
