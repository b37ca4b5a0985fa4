"""JSON and NDJSON: rows as objects, columns as arrays, and the way in to Dataset-JSON and FHIR."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from longmix.errors import InputError, listing
from longmix.tables.cells import cells_of_values
from longmix.tables.column import Column
from longmix.tables.faults import corrupt, no_rows, row_name
from longmix.tables.formats.dataset_json import is_dataset_json, read_dataset_json
from longmix.tables.formats.fhir import is_fhir, observation_rows
from longmix.tables.formats.grid import grid_columns
from longmix.tables.formats.source import Source
from longmix.tables.limits import check_shape

_SPACE = re.compile(r"\s*")


def read_json(source: Source) -> list[Column]:
    documents = list(_documents(source.text()))
    if not documents:
        raise no_rows()
    if is_dataset_json(documents[0]):
        return read_dataset_json(documents, source.max_bytes)
    rows: list[Any] = documents if len(documents) > 1 or is_fhir(documents[0]) else _rows_of(documents[0])
    if not rows:
        raise no_rows()
    if is_fhir(rows[0]):
        return _columns_of_objects(observation_rows(rows), source.max_bytes)
    if all(isinstance(row, list) for row in rows):
        if len({len(row) for row in rows if row}) > 1:
            raise corrupt("its rows differ in length")
        return grid_columns(rows, source.options.header_row, source.max_bytes)
    return _columns_of_objects(rows, source.max_bytes)


def _documents(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    end = 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        try:
            document, end = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            raise corrupt(f"it is not valid JSON at line {error.lineno}, column {error.colno} ({error.msg})") from None
        yield document


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError("duplicate_column", f"The key '{repeated}' occurs twice in one object. Remove one.")
    return members


def _rows_of(document: Any) -> list[Any]:
    """The rows in a document, in any of the shapes that pandas, jsonlite and web APIs write."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    data = document.get("data", document.get("rows"))
    if isinstance(document.get("columns"), list) and isinstance(data, list) and data and isinstance(data[0], list):
        return [document["columns"], *data]
    tables = [
        key for key, value in document.items() if isinstance(value, list) and value and isinstance(value[0], dict)
    ]
    if len(tables) > 1:
        raise InputError("several_tables", f"The JSON object holds several tables ({listing(tables)}). Upload one.")
    if tables:
        return list(document[tables[0]])
    if all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise corrupt("its columns differ in length")
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if not all(isinstance(value, dict) for value in values):
        raise InputError("unknown_format", 'The JSON holds no table. Send an array of rows: [{"id": 1, "y": 2.5}].')
    if not all(key.isdigit() for key in values[0]):
        return [{"index": key, **row} for key, row in document.items()]
    if any(column.keys() != values[0].keys() for column in values):
        raise corrupt("its columns differ in length")
    return [{name: column[key] for name, column in document.items()} for key in values[0]]


def _columns_of_objects(rows: list[Any], max_bytes: int) -> list[Column]:
    for position, row in enumerate(rows):
        if not isinstance(row, dict) and row is not None:
            raise InputError("unknown_format", f'In the JSON, {row_name(position)} is not an object like {{"y": 2.5}}.')
    rows = [row for row in rows if row]
    keys = dict.fromkeys(chain.from_iterable(rows))
    if dict in set(map(type, chain.from_iterable(map(dict.values, rows)))) or any(key != key.strip() for key in keys):
        rows = [_object(list(_flattened(row, ""))) for row in rows]
        keys = dict.fromkeys(chain.from_iterable(rows))
    check_shape(len(rows), len(keys), max_bytes)
    return [Column(key, cells_of_values([row.get(key) for row in rows])) for key in keys]


def _flattened(members: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in members.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key.strip()}.")
        else:
            yield prefix + key.strip(), value
