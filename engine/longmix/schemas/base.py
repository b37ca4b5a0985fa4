"""Base classes and field types of every request and reply."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, SupportsFloat, TypeAlias, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, ValidationError, model_validator
from pydantic_core.core_schema import custom_error_schema

from longmix.arrays import Floats
from longmix.errors import InputError, suggestion


def one_error(expected: str) -> GetPydanticSchema:
    """For a union: say once what is expected, in place of an error for each of its members."""
    return GetPydanticSchema(
        lambda union, schema_of: custom_error_schema(
            schema_of(union), "wrong_type", custom_error_message=f"must be {expected}"
        )
    )


Cell: TypeAlias = Annotated[str | int | float | bool | None, one_error("text, a finite number, true, false or null")]
Row: TypeAlias = dict[str, Cell]
Matrix: TypeAlias = list[list[float | None]]
Level: TypeAlias = Annotated[float, Field(gt=0, lt=1, description="Coverage of the intervals.")]
DEFAULT_LEVEL = 0.95
LONGEST_FIELD_NAME = 40


class Request(BaseModel):
    """Input from a user. A misspelt field is an error, since ignoring it would answer another question."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _suggest_fields(cls, given: object) -> object:
        for name in given if isinstance(given, dict) else ():
            if name not in cls.__pydantic_fields__:
                shown = str(name)[:LONGEST_FIELD_NAME]
                raise ValueError(
                    f"there is no field '{shown}'. {suggestion(shown, cls.model_fields).removesuffix('.')}"
                )
        return given


class Reply(BaseModel):
    """Output to a user. An undefined number is None."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)


class Notice(Reply):
    """Something the user should know before relying on a result."""

    code: str
    message: str


class Interval(Reply):
    """An estimate with its interval."""

    estimate: float | None
    std_error: float | None = None
    lower: float | None = None
    upper: float | None = None


class TestedEstimate(Interval):
    """An estimate with its interval and a two-sided test against zero."""

    df: float | None = None
    """Degrees of freedom of the t distribution; null where the normal distribution is used."""
    statistic: float | None = None
    p_value: float | None = None


RequestType = TypeVar("RequestType", bound=Request)


def validated(schema: type[RequestType], fields: object) -> RequestType:
    """Validate a library call's arguments, raising the same kind of error as any other bad input."""
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        raise InputError("invalid_request", "; ".join(map(fault_text, error.errors()))) from None


def fault_text(fault: Mapping[str, Any]) -> str:
    """One of pydantic's errors, without the input that it would quote."""
    place, message = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def defined(value: SupportsFloat) -> float | None:
    return float(value) if math.isfinite(value) else None


def defined_list(values: Floats) -> list[Any]:
    """An array as nested lists, with None for each undefined number."""
    finite = np.isfinite(values)
    listed: list[Any] = (
        values if np.count_nonzero(finite) == finite.size else np.where(finite, values, np.array(None))
    ).tolist()
    return listed
