"""An immutable table whose columns are typed when they are first read."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from longmix.arrays import Integers
from longmix.errors import InputError, suggestion
from longmix.tables.cells import FEW_CELLS, NumberCells, cells_of_values, concatenated
from longmix.tables.column import UNKNOWN, Column
from longmix.tables.faults import row_name
from longmix.tables.grammar import cell_text, natural_order
from longmix.tables.labels import Labels
from longmix.tables.request_column import RequestColumn

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

__all__ = ["UNKNOWN", "Column", "Labels", "Table", "cell_text", "natural_order", "row_name"]


class Table:
    """Named columns of equal length. Build one with a `from_` method."""

    def __init__(
        self,
        names: Iterable[str],
        n_rows: int,
        load: Callable[[str], Column],
        rows: Integers | None = None,
        source_names: Sequence[str] | None = None,
    ) -> None:
        self.names = tuple(names)
        self.n_rows = n_rows
        self._load = load
        self._rows = rows
        # A misspelt name is compared with every column of the source, also when only some were read.
        self._source_names = source_names or self.names
        self._columns: dict[str, Column | None] = dict.fromkeys(self.names)
        if len(self._columns) < len(self.names):
            repeated = Counter(self.names).most_common(1)[0][0]
            raise InputError("duplicate_column", f"More than one column is named '{repeated}'. Rename or remove one.")

    @classmethod
    def from_columns(cls, columns: Sequence[Column]) -> "Table":
        by_name = {column.name: column for column in columns}
        return cls([column.name for column in columns], len(columns[0]) if columns else 0, by_name.__getitem__)

    @classmethod
    def from_rows(cls, rows: Sequence[Mapping[str, object]]) -> "Table":
        """A key that a row lacks is a missing value."""
        names = dict.fromkeys(chain.from_iterable(rows))

        def load(name: str) -> Column:
            values = [row.get(name) for row in rows]
            return RequestColumn(name, values) if len(rows) <= FEW_CELLS else Column(name, cells_of_values(values))

        return cls(names, len(rows), load)

    @classmethod
    def from_frame(cls, frame: "pd.DataFrame") -> "Table":
        from longmix.tables.frames import column_of_series, snapshot

        view = snapshot(frame)
        keys = view.columns.tolist()
        names = [cell_text(key) for key in keys]
        key_of = dict(zip(names, keys, strict=True))
        return cls(names, len(view), lambda name: column_of_series(name, view[key_of[name]]))

    @classmethod
    def from_arrow(cls, table: "pa.Table | pa.RecordBatch") -> "Table":
        from longmix.tables.storage import column_of_field

        schema = table.schema
        return cls(schema.names, table.num_rows, lambda name: column_of_field(name, schema.field(name), table[name]))

    @classmethod
    def from_stored(cls, columns: Mapping[str, bytes], n_rows: int, source_names: Sequence[str] = ()) -> "Table":
        """From what `column_bytes` wrote. `source_names` include those not read, to suggest for a misspelt one."""
        from longmix.tables.storage import column_of_bytes

        return cls(columns, n_rows, lambda name: column_of_bytes(columns[name]), None, source_names)

    @classmethod
    def concatenate(cls, tables: Sequence["Table"]) -> "Table":
        """Stack tables. A column that one of them lacks is missing in its rows."""
        if len(tables) == 1:
            return tables[0]
        names = dict.fromkeys(chain.from_iterable(table.names for table in tables))
        return cls(names, sum(table.n_rows for table in tables), partial(_stacked, tables))

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __repr__(self) -> str:
        return f"Table({self.n_rows} rows, {len(self.names)} columns)"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pass between processes as Arrow."""
        return Table.from_arrow, (self.to_arrow(),)

    def column(self, name: str) -> Column:
        column = self._columns.get(name)
        if column is None:
            self._require(name)
            column = self._columns[name] = self._load(name)
        return column

    def _require(self, name: str) -> None:
        if name not in self._columns:
            others = (other for other in self._source_names if other != name)
            raise InputError("unknown_column", f"There is no column '{name}'. {suggestion(name, others)}")

    @property
    def columns(self) -> list[Column]:
        return [self.column(name) for name in self.names]

    @property
    def row_numbers(self) -> Integers:
        """Where each row was before any `take`, counting from 0. Writing a table numbers its rows afresh."""
        return np.arange(self.n_rows) if self._rows is None else self._rows

    def select(self, names: Iterable[str]) -> "Table":
        kept = dict.fromkeys(names)
        for name in kept:
            self._require(name)
        return Table(kept, self.n_rows, self.column, self._rows, self._source_names)

    def take(self, positions: Integers | Sequence[int]) -> "Table":
        """The rows at these positions, or where this mask is true. They are read as they are in the whole table."""
        chosen = np.asarray(positions)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.intp, copy=False)
        rows = chosen if self._rows is None else self._rows[chosen]
        return Table(self.names, len(chosen), lambda name: self.column(name).take(chosen), rows, self._source_names)

    def to_arrow(self) -> "pa.Table":
        from longmix.tables.storage import arrow_table

        return arrow_table(self.columns)


def _stacked(tables: Sequence[Table], name: str) -> Column:
    columns = [table.column(name) for table in tables if name in table]
    parts = [
        table.column(name).cells if name in table else NumberCells(np.full(table.n_rows, math.nan)) for table in tables
    ]
    first = columns[0]
    shared = first.conventions if all(column.conventions == first.conventions for column in columns) else None
    levels = None
    if first.declared_levels is not None:
        levels = list(dict.fromkeys(chain.from_iterable(column.declared_levels or () for column in columns)))
    return Column(name, concatenated(parts), first.label, levels, shared)
