"""Columns as Arrow. A field's metadata holds the label, the declared levels, the conventions and any padding."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from io import BytesIO

import numpy as np
import pyarrow as pa

from longmix.tables.arrow_cells import cells_of_arrow
from longmix.tables.cells import Cells, NumberCells, PaddedCells
from longmix.tables.coded_cells import CodedCells
from longmix.tables.column import Column
from longmix.tables.conventions import MOST_FACTOR_LEVELS, Conventions
from longmix.tables.decimals import as_decimals

METADATA_KEY = b"longmix"


def arrow_table(columns: Sequence[Column], coded: bool = False) -> pa.Table:
    """If `coded`, each distinct text is stored once."""
    arrays = [
        CodedCells(*column.groups).to_dictionary() if coded and _is_codable(column) else column.cells.to_arrow()
        for column in columns
    ]
    fields = [
        pa.field(column.name, array.type, metadata=_metadata(column))
        for column, array in zip(columns, arrays, strict=True)
    ]
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _is_codable(column: Column) -> bool:
    """Numbers and dates that are still text would cost more to group than that saves, unless it has been done."""
    cells = column.cells
    return isinstance(cells, CodedCells) or (column.kind == "text" and not isinstance(cells, NumberCells))


def _metadata(column: Column) -> dict[bytes, str] | None:
    notes: dict[str, object] = {}
    if column.label:
        notes["label"] = column.label
    if (levels := column.declared_levels) is not None:
        if len(levels) > MOST_FACTOR_LEVELS:
            occurring = set(column.identifiers().levels)
            levels = [level for level in levels if level in occurring]
        notes["levels"] = list(levels)
    if column.kind == "text" or not isinstance(column.cells, NumberCells):
        notes["conventions"] = asdict(column.conventions)
    if isinstance(column.cells, PaddedCells):
        notes["places"] = column.cells.places
    return {METADATA_KEY: json.dumps(notes)} if notes else None


def column_of_field(name: str, field: pa.Field, array: pa.ChunkedArray) -> Column:
    notes = json.loads(field.metadata.get(METADATA_KEY, b"{}")) if field.metadata else {}
    conventions = Conventions(**notes["conventions"]) if "conventions" in notes else None
    cells = cells_of_arrow(name, array)
    if "places" in notes and isinstance(cells, NumberCells):
        cells = PaddedCells(cells.values, notes["places"])
    return Column(name, cells, notes.get("label"), notes.get("levels"), conventions)


def stream_bytes(table: pa.Table, compression: str | None = None) -> bytes:
    """In Arrow's IPC stream format."""
    sink, options = BytesIO(), pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue()


def stream_table(content: bytes) -> pa.Table:
    return pa.ipc.open_stream(content, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def column_bytes(column: Column) -> bytes:
    """A column stored by itself, so that a fit can read only those that it uses."""
    table = arrow_table([column], coded=True)
    if table.field(0).type != pa.float64():
        return stream_bytes(table, "zstd")
    decimals = None if _spells_negative_zero(column.cells) else as_decimals(table.column(0).chunk(0))
    if decimals is not None:
        table = table.set_column(0, table.field(0).with_type(decimals.type), decimals)
    # The digits of measurements do not compress.
    return stream_bytes(table)


def _spells_negative_zero(cells: Cells) -> bool:
    return isinstance(cells, PaddedCells) and bool(np.signbit(cells.values[cells.values == 0]).any())


def column_of_bytes(content: bytes) -> Column:
    table = stream_table(content)
    return column_of_field(table.field(0).name, table.field(0), table.column(0))
