"""`longmix fit`."""

import hashlib
import sys
from argparse import Namespace
from functools import cache
from typing import Any

from pydantic_core import from_json

import longmix
from longmix.errors import InputError
from longmix.schemas.base import Request, validated
from longmix.schemas.dataset import ReadOptions
from longmix.schemas.spec import ResidualSpec, Spec
from longmix.tables.read import read_table


def run(arguments: Namespace) -> None:
    spec = _spec(arguments)
    options = validated(ReadOptions, _given(arguments, ReadOptions))
    content = arguments.file.read_bytes()
    table = read_table(content, arguments.file.name, None, options)
    if arguments.by is not None:
        panel = longmix.fit_panel(table, spec, by=arguments.by, progress=_show_progress)
        print(panel.results().model_dump_json(indent=2) if arguments.json else panel)
        return
    model = longmix.fit(table, spec)
    summary = model.summary()
    provenance = summary.provenance.model_copy(update={"dataset_sha256": hashlib.sha256(content).hexdigest()})
    summary = summary.model_copy(update={"provenance": provenance})
    print(summary.model_dump_json(indent=2) if arguments.json else model)
    if arguments.report:
        arguments.report.write_text(model.report(summary), encoding="utf-8")


def _show_progress(fraction: float) -> None:
    """On a terminal, one line that is rewritten. In a log, a line for each tenth."""
    if sys.stderr.isatty():
        print(f"\rFitted {fraction:.0%} of the biomarkers", end="\n" if fraction == 1 else "", file=sys.stderr)
    else:
        _log_tenth(int(fraction * 10))


@cache
def _log_tenth(tenth: int) -> None:
    print(f"Fitted {tenth / 10:.0%} of the biomarkers", file=sys.stderr)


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
    spec, kept = validated(Spec, fields), dict[str, list[str]]()
    for condition in arguments.keep:
        column, equals, value = condition.partition("=")
        if not equals:
            raise InputError("invalid_request", f"--where takes COLUMN=VALUE, not '{condition}'.")
        kept.setdefault(column, []).append(value)
    residual = spec.residual.model_dump() | _given(arguments, ResidualSpec)
    return validated(Spec, fields | {"where": spec.where | kept, "residual": residual})


def _given(arguments: Namespace, schema: type[Request]) -> dict[str, Any]:
    return {name: value for name, value in vars(arguments).items() if name in schema.model_fields and value is not None}
