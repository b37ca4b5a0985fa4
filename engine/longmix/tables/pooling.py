"""Refusing a fit that would treat different analytes, or different units, as one response."""

import json
import re
from collections.abc import Collection, Sequence

from longmix.arrays import Integers
from longmix.errors import InputError, listing
from longmix.tables.formats import fhir
from longmix.tables.grammar import natural_order
from longmix.tables.stated_limits import LIMIT_COLUMN
from longmix.tables.table import Table

_ANALYTE_CODE = re.compile(r"PARAMCD|[A-Z]{2}TESTCD", re.I)
_ANALYTE_NAME = re.compile(r"PARAM|(?:LB|VS|EG|PC)TEST", re.I)
_ANALYTE_WORD = re.compile(r"analyte|biomarker", re.I)
_UNIT = re.compile(r".*units?|[A-Z]{2}(?:ST|OR)RESU|AVALU", re.I)
_ANALYSIS_VALUE = re.compile(r"AVALC?|CHG|BASE", re.I)
_SDTM_RESULT = re.compile(r"([A-Z]{2}(?:ST|OR)RES)[NC]?", re.I)
_PLAIN_RESULT = re.compile(r"value|result|conc(?:entration)?|AVAL", re.I)
_MARKING = re.compile("|".join(rule.pattern for rule in (_ANALYTE_CODE, _ANALYTE_NAME, _ANALYTE_WORD, _UNIT)), re.I)
# A column named `unit` may be a ward or an experimental unit, unless its cells look like this.
_UNIT_OF_MEASURE = re.compile(r".*/.*|%|[kmµunp]?(?:g|l|mol|m)|lbs?|in|cm|mm ?hg|kpa", re.I)


def pooling_columns(names: Sequence[str]) -> list[str]:
    """The columns that say what a lab result is. Whoever loads part of a table for a fit must load these too."""
    return list(dict.fromkeys([*_marking_columns(names), *filter(LIMIT_COLUMN.fullmatch, names)]))


def _marking_columns(names: Sequence[str]) -> list[str]:
    return list(fhir.MARKING_COLUMNS if _is_fhir(names) else filter(_MARKING.fullmatch, names))


def _is_fhir(names: Sequence[str]) -> bool:
    return all(name in names for name in fhir.MARKING_COLUMNS)


def refuse_pooled_analytes(
    table: Table, rows: Integers | None, response_columns: Collection[str], in_spec: Collection[str] = ()
) -> None:
    """Raise if `rows` (positions, a mask, or None for all) hold several analytes or several units of the response.

    A column named `analyte` or `biomarker` counts only beside a response such as `value`, and unless it is `in_spec`.
    """
    is_long = any(map(_PLAIN_RESULT.fullmatch, response_columns))
    candidates = [
        name
        for name in _marking_columns(table.names)
        if not _ANALYTE_WORD.fullmatch(name) or (is_long and name not in in_spec)
    ]
    if not candidates:
        return
    used = table if rows is None else table.take(rows)
    analytes = ["code"] if _is_fhir(table.names) else list(filter(_ANALYTE_CODE.fullmatch, candidates))
    named = (name for name in candidates if _ANALYTE_NAME.fullmatch(name) or _ANALYTE_WORD.fullmatch(name))
    for name in analytes or named:
        levels = used.column(name).identifiers().levels
        if len(levels) > 1:
            raise InputError(
                "pooled_analytes",
                f"The rows hold {len(levels)} values of '{name}' ({listing(natural_order(levels))}), which would be "
                f'pooled as one response. Choose one with {_where(name, levels[0])}, or fit each with "by": "{name}".',
            )
    for response in response_columns:
        for name in filter(_UNIT.fullmatch, candidates):
            units = used.column(name).categories().levels
            if len({_spelling(unit) for unit in units}) > 1 and _are_units_of(response, name, units):
                raise InputError(
                    "mixed_units",
                    f"'{response}' comes in several units, as '{name}' shows ({listing(units)}). Convert it to one, "
                    f'choose one with {_where(name, units[0])}, or fit each with "by": "{name}".',
                )


def _where(name: str, level: str) -> str:
    return f'"where": {json.dumps({name: [level]}, ensure_ascii=False)}'


def _spelling(unit: str) -> str:
    """The same for `µmol/L` and `umol/l`."""
    return unit.casefold().replace("μ", "u").replace(" ", "")


def _are_units_of(response: str, name: str, units: Sequence[str]) -> bool:
    name = name.upper()
    if sdtm := _SDTM_RESULT.fullmatch(response):
        return name == f"{sdtm[1].upper()}U"
    if name == "AVALU":
        return bool(_ANALYSIS_VALUE.fullmatch(response))
    if name in ("UNIT", "UNITS"):
        return bool(_PLAIN_RESULT.fullmatch(response)) or all(map(_UNIT_OF_MEASURE.fullmatch, units))
    return bool(re.fullmatch(rf"{re.escape(response.upper())}[ _.]?UNITS?", name))
