"""Replies as CSV, which a spreadsheet opens without running anything."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, TypeAlias, get_args, get_origin

from fastapi import Depends, Query, Request

from longmix.schemas.base import Reply

Fields: TypeAlias = Mapping[str, Any]
# Picks a reply's table: from the reply as plain data, the rows.
Tabulate: TypeAlias = Callable[[Fields], Iterable[Fields]]

MEDIA_TYPE = "text/csv; charset=utf-8"
CSV_REPLY: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}
FORMAT_DESCRIPTION = "`csv` gives a table, as the header `Accept: text/csv` does."
# Fields that say what a row is about. They come first.
LABELS = {"by", "component", "group", "levels", "method", "name", "row", "subject", "term", "versus"}
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def wants_csv(request: Request, format: str | None) -> bool:
    return format == "csv" if format else request.headers.get("accept", "").startswith("text/csv")


async def _wants_csv(
    request: Request, format: Annotated[Literal["json", "csv"] | None, Query(description=FORMAT_DESCRIPTION)] = None
) -> bool:
    return wants_csv(request, format)


WantsCsv = Annotated[bool, Depends(_wants_csv)]


def to_csv(reply: Reply, tabulate: Tabulate) -> bytes:
    """Nested fields become columns such as `latent.lower`, and an undefined number an empty cell."""
    rows = [dict(_flattened(row)) for row in tabulate(reply.model_dump(mode="json"))]
    # A table without rows still has its header.
    named = rows or [dict(_flattened(row)) for row in tabulate(_blank(type(reply)))]
    names = dict.fromkeys(name for row in named for name in row)
    # A record that is null in some rows has its columns from the others.
    parents = {name.rpartition(".")[0] for name in names}
    columns = [name for name in names if name not in parents or any(row.get(name) is not None for row in rows)]
    columns.sort(key=lambda name: name.partition(".")[0] not in LABELS)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(row.get(name)) for name in columns] for row in rows)
    return text.getvalue().encode()


def _blank(kind: Any) -> Any:
    """Plain data in the shape of a type, with one entry in each list and None for each value."""
    if isinstance(kind, type) and issubclass(kind, Reply):
        return {name: _blank(field.annotation) for name, field in kind.model_fields.items()}
    if get_origin(kind) is dict:
        return {}
    members = [_blank(member) for member in get_args(kind)]
    return members if get_origin(kind) is list else next(filter(None, members), None)


def _flattened(fields: Fields, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, "; ".join(map(str, value)) if isinstance(value, list) else value


def _inert(cell: object) -> object:
    """A leading apostrophe makes a spreadsheet show text that it would otherwise take for a formula."""
    is_formula = isinstance(cell, str) and (cell.startswith(FORMULA_STARTS) or cell.lstrip().startswith(FORMULA_STARTS))
    return f"'{cell}" if is_formula else cell
