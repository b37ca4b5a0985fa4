"""Parquet files from other programs."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from longmix.tables.arrow_cells import cells_of_arrow
from longmix.tables.column import Column
from longmix.tables.conventions import DECLARED_TEXT
from longmix.tables.formats.source import Source
from longmix.tables.limits import check_bytes, check_shape

PANDAS_ROW_NUMBERS = "__index_level_0__"


def read_parquet(source: Source) -> list[Column]:
    described = pq.ParquetFile(pa.BufferReader(source.content))
    metadata, schema = described.metadata, described.schema_arrow
    check_shape(metadata.num_rows, metadata.num_columns, source.max_bytes)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    check_bytes(sum(group.total_byte_size for group in groups), source.max_bytes)
    fields = [field for field in schema if field.name != PANDAS_ROW_NUMBERS and not pa.types.is_nested(field.type)]
    names = [field.name for field in fields]
    # Text stays in its dictionaries until its full size is known: one long cell can be repeated a million times.
    file = pq.ParquetFile(pa.BufferReader(source.content), read_dictionary=names, page_checksum_verification=True)
    table = file.read(names).select(names)
    table.validate(full=True)
    check_bytes(sum(_text_bytes(chunk) for array in table.columns for chunk in array.chunks), source.max_bytes)
    return [_column(field, array) for field, array in zip(fields, table.columns, strict=True)]


def _text_bytes(chunk: pa.Array) -> int:
    if not pa.types.is_dictionary(chunk.type) or pa.types.is_primitive(chunk.type.value_type):
        return 0
    return int(pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0)


def _column(field: pa.Field, array: pa.ChunkedArray) -> Column:
    cells = cells_of_arrow(field.name, array)
    label = (field.metadata or {}).get(b"label", b"").decode() or None
    if not (pa.types.is_dictionary(field.type) and pa.types.is_dictionary(array.type) and array.num_chunks):
        return Column(field.name, cells, label)
    levels = cells_of_arrow(field.name, array.unify_dictionaries().chunk(0).dictionary).texts()
    return Column(field.name, cells, label, list(dict.fromkeys(filter(None, levels))), DECLARED_TEXT)
