"""Base class of what a fitted model stores: frozen, and written to JSON without loss."""

import base64
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, GetPydanticSchema
from pydantic_core import core_schema

from longmix.arrays import Floats

STORED_DTYPE = "<f8"


def _encode(array: Floats) -> dict[str, Any]:
    return {"shape": array.shape, "base64": base64.b64encode(array.astype(STORED_DTYPE).tobytes()).decode()}


def _decode(stored: dict[str, Any]) -> Floats:
    return np.frombuffer(base64.b64decode(stored["base64"]), STORED_DTYPE).reshape(stored["shape"])


_ARRAY_SCHEMA = core_schema.json_or_python_schema(
    json_schema=core_schema.no_info_plain_validator_function(_decode),
    python_schema=core_schema.is_instance_schema(np.ndarray),
    serialization=core_schema.plain_serializer_function_ser_schema(_encode, when_used="json"),
)
StoredArray: TypeAlias = Annotated[Floats, GetPydanticSchema(lambda _type, _handler: _ARRAY_SCHEMA)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")
