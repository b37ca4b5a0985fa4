"""Columns as Arrow and Parquet. A field's metadata holds the label, the declared levels and the conventions."""

import json
from collections.abc import Sequence
from dataclasses import asdict

import pyarrow as pa

from longmix.tables.arrow_cells import cells_of_arrow
from longmix.tables.cells import NumberCells
from longmix.tables.coded_cells import CodedCells
from longmix.tables.column import Column
from longmix.tables.conventions import MOST_FACTOR_LEVELS, Conventions

METADATA_KEY = b"longmix"
LARGEST_DICTIONARY_BYTES = 2**26
"""Parquet gives up on a dictionary that outgrows this, and its default holds too few subject ids."""
WRITE_BATCH_ROWS = 2**14


def arrow_table(columns: Sequence[Column], keep_coded: bool = False) -> pa.Table:
    stored = [column.cells for column in columns]
    arrays = [
        cells.to_dictionary() if keep_coded and isinstance(cells, CodedCells) else cells.to_arrow() for cells in stored
    ]
    fields = [
        pa.field(column.name, array.type, metadata=_metadata(column))
        for column, array in zip(columns, arrays, strict=True)
    ]
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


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
    return {METADATA_KEY: json.dumps(notes)} if notes else None


def column_of_field(name: str, field: pa.Field, array: pa.ChunkedArray) -> Column:
    notes = json.loads(field.metadata.get(METADATA_KEY, b"{}")) if field.metadata else {}
    conventions = Conventions(**notes["conventions"]) if "conventions" in notes else None
    return Column(name, cells_of_arrow(name, array), notes.get("label"), notes.get("levels"), conventions)


def parquet_bytes(columns: Sequence[Column]) -> bytes:
    import pyarrow.parquet as pq

    table = arrow_table(columns, keep_coded=True)
    coded = [column.name for column in columns if column.kind == "text" or isinstance(column.cells, CodedCells)]
    # The digits of measured floats do not compress.
    codecs = {field.name: "none" if field.type == pa.float64() else "lz4" for field in table.schema}
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        max(table.num_rows, 1),
        compression=codecs,
        use_dictionary=coded,
        write_statistics=False,
        dictionary_pagesize_limit=LARGEST_DICTIONARY_BYTES,
        write_batch_size=WRITE_BATCH_ROWS,
    )
    return bytes(sink.getvalue().to_pybytes())


def parquet_table(content: bytes, columns: Sequence[str] | None) -> tuple[pa.Table, list[str], int]:
    """The wanted columns that exist, the names of all columns, and the number of rows."""
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(content))
    names = file.schema_arrow.names
    wanted = None if columns is None else set(columns)
    kept = [name for name in names if wanted is None or name in wanted]
    return file.read(kept, use_threads=False).select(kept), names, file.metadata.num_rows
