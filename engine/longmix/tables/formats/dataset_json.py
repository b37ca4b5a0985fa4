"""CDISC Dataset-JSON 1.1: one object, or NDJSON with the metadata on the first line and a row on each other."""

from typing import Any

from longmix.errors import InputError
from longmix.tables.column import Column
from longmix.tables.faults import corrupt, row_name
from longmix.tables.formats.grid import columns_of_rows
from longmix.tables.grammar import cell_text


def is_dataset_json(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    columns = document.get("columns")
    return "datasetJSONVersion" in document or (isinstance(columns, list) and all(map(_is_column, columns or [None])))


def _is_column(entry: Any) -> bool:
    return isinstance(entry, dict) and "name" in entry


def read_dataset_json(documents: list[Any], max_bytes: int) -> list[Column]:
    """Decimals and dates arrive as text, with `""` for missing, and the shared typing rules read them as they are."""
    metadata, *lines = documents
    if "columns" not in metadata:
        raise InputError("unknown_format", "The Dataset-JSON file has no `columns`. Export it as version 1.1.")
    described = metadata["columns"]
    rows = [*(metadata.get("rows") or []), *lines]
    if int(metadata.get("records", len(rows))) != len(rows):
        raise corrupt(f"it declares {metadata['records']} records and holds {len(rows)}")
    for position, row in enumerate(rows):
        if not isinstance(row, list) or len(row) != len(described):
            raise corrupt(f"{row_name(position)} does not have a cell for each of the {len(described)} columns")
    columns = columns_of_rows([cell_text(entry["name"]) for entry in described], rows, max_bytes)
    return [
        Column(column.name, column.cells, cell_text(entry.get("label")) or None)
        for column, entry in zip(columns, described, strict=True)
    ]
