"""SAS, Stata and SPSS files, read by ReadStat."""

from collections.abc import Callable, Iterable
from io import BytesIO
from typing import Any

import numpy as np
import pyreadstat

from longmix.errors import InputError
from longmix.tables.cells import cells_of_texts, cells_of_values
from longmix.tables.coded_cells import CodedCells
from longmix.tables.column import Column
from longmix.tables.conventions import DECLARED_TEXT
from longmix.tables.faults import corrupt
from longmix.tables.formats.source import Source, wrong_encoding
from longmix.tables.grammar import cell_text
from longmix.tables.limits import check_shape

XPT_CARD_BYTES = 80
_XPT_HEADER = b"HEADER RECORD*******"


def read_xpt(source: Source) -> list[Column]:
    content = source.content
    if content.count(_XPT_HEADER + b"MEMB") > 1:
        raise InputError("several_tables", "The transport file holds several datasets. Export each to its own file.")
    columns, metadata = _read(pyreadstat.read_xport, source)
    # The format states no number of rows, so a cut shows only as a part of a card or of a row.
    n_data_bytes = len(content) - content.index(_XPT_HEADER + b"OBS") - XPT_CARD_BYTES
    left_over = n_data_bytes % sum(metadata.variable_storage_width.values())
    if (
        len(content) % XPT_CARD_BYTES
        or left_over >= XPT_CARD_BYTES
        or content[len(content) - left_over :].strip(b" \0")
    ):
        raise corrupt("it ends in the middle of a row")
    return columns


def read_sas7bdat(source: Source) -> list[Column]:
    return _read(pyreadstat.read_sas7bdat, source)[0]


def read_stata(source: Source) -> list[Column]:
    return _read(pyreadstat.read_dta, source)[0]


def read_spss(source: Source) -> list[Column]:
    return _read(pyreadstat.read_sav, source)[0]


def _read(reader: Callable[..., Any], source: Source) -> tuple[list[Column], Any]:
    settings = {"output_format": "dict", "encoding": source.options.encoding}
    try:
        _, declared = reader(BytesIO(source.content), metadataonly=True, **settings)
        check_shape(declared.number_rows or 0, declared.number_columns, source.max_bytes)
        values, metadata = reader(BytesIO(source.content), **settings)
    except (UnicodeDecodeError, pyreadstat.ReadstatError) as error:
        if isinstance(error, UnicodeDecodeError) or "encoding" in str(error) or "character set" in str(error):
            raise wrong_encoding("The file", source.options.encoding or "UTF-8") from None
        raise
    value_labels = metadata.variable_value_labels if source.options.value_labels else {}
    columns = [
        _column(
            name,
            _as_entered(values[name], metadata.readstat_variable_types[name]),
            metadata.column_names_to_labels.get(name),
            value_labels.get(name),
        )
        for name in metadata.column_names
    ]
    if declared.number_rows and len(columns[0]) != declared.number_rows:
        raise corrupt(f"it declares {declared.number_rows} rows and holds {len(columns[0])}")
    return columns, metadata


def _as_entered(values: Iterable[Any], stored_as: str) -> list[Any]:
    """Stata stores numbers in single precision by default, and 0.1 must not become 0.10000000149."""
    if stored_as != "float":
        return list(values)
    return [float(str(np.float32(value))) if isinstance(value, float) else value for value in values]


def _column(name: str, values: list[Any], label: str | None, value_labels: dict[Any, str] | None) -> Column:
    """Labelled codes are a factor. Labels on only some values, such as 99 for `Refused`, leave a column as it is."""
    cells = cells_of_values(values)
    if value_labels:
        level_of = {cell_text(code): cell_text(level) for code, level in value_labels.items()}
        rows, codes = cells.grouped()
        if set(codes.texts()) <= level_of.keys() and len(set(level_of.values())) == len(level_of):
            # Labels can be long, so each is kept once.
            levels = CodedCells.of_entries(rows, cells_of_texts([level_of[code] for code in codes.texts()]))
            return Column(name, levels, label, list(filter(None, level_of.values())), DECLARED_TEXT)
    return Column(name, cells, label)
