"""`longmix fit`."""

from argparse import Namespace
from typing import Any

from pydantic_core import from_json

import longmix
from longmix.errors import InputError
from longmix.schemas.base import Request, validated
from longmix.schemas.dataset import ReadOptions
from longmix.schemas.spec import Spec
from longmix.tables.read import read_table


def run(arguments: Namespace) -> None:
    spec = _spec(arguments)
    options = validated(ReadOptions, _given(arguments, ReadOptions))
    table = read_table(arguments.file.read_bytes(), arguments.file.name, None, options)
    model = longmix.fit(table, spec)
    print(model.summary().model_dump_json(indent=2) if arguments.json else model)


def _spec(arguments: Namespace) -> Spec:
    try:
        fields = from_json(arguments.spec.read_text(encoding="utf-8-sig")) if arguments.spec else {}
    except ValueError as error:
        raise InputError("invalid_json", f"{arguments.spec} is not JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise InputError("invalid_request", f"{arguments.spec} must hold one JSON object, with the fields of the spec.")
    fields |= _given(arguments, Spec)
    if "formula" not in fields:
        raise InputError("invalid_request", 'Give a formula, as in --formula "y ~ t + (t | id)" or in the --spec file.')
    return validated(Spec, fields)


def _given(arguments: Namespace, schema: type[Request]) -> dict[str, Any]:
    return {name: value for name, value in vars(arguments).items() if name in schema.model_fields and value is not None}
