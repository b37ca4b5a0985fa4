"""The forms in which the library takes tables and requests."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from longmix.errors import InputError
from longmix.schemas.base import RequestType, Row, validated
from longmix.schemas.spec import Spec
from longmix.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

Data: TypeAlias = "Table | pd.DataFrame | list[Row] | tuple[Row, ...] | str | PathLike[str]"


def as_table(data: Data) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, str | PathLike):
        from longmix.tables.read import read_table

        return read_table(Path(data).read_bytes(), Path(data).name)
    return Table.from_rows(data) if isinstance(data, list | tuple) else Table.from_frame(data)


def _plain(value: Any) -> Any:
    """A DataFrame as rows, an array as a list, and their cells as JSON would hold them."""
    if hasattr(value, "columns"):
        value = value.astype(object).where(value.notna(), None).to_dict("records")
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, float) and np.isnan(value):
        return None
    return value.isoformat() if hasattr(value, "isoformat") else value


def as_request(
    schema: type[RequestType], request: RequestType | Mapping[str, Any] | None, fields: Mapping[str, Any]
) -> RequestType:
    """`fields` override those of `request`."""
    if isinstance(request, schema) and not fields:
        return request
    if not isinstance(request, schema | Mapping | None):
        raise InputError("invalid_request", f"Give a {schema.__name__} whole, as a dict, or as keyword arguments.")
    return validated(schema, _plain({**dict(request or {}), **fields}))


def as_spec(spec: Spec | Mapping[str, Any] | str | None, fields: Mapping[str, Any]) -> Spec:
    return as_request(Spec, {"formula": spec} if isinstance(spec, str) else spec, fields)
