"""Limits of quantification that a lab table states beside the response, and not in it.

SDTM leaves LBSTRESN empty where LBSTRESC reads `<0.8`, and ADaM often puts half the limit in AVAL.
"""

import re

import numpy as np

from longmix.arrays import Integers, Mask
from longmix.schemas.base import Notice
from longmix.tables import grammar
from longmix.tables.column import Column
from longmix.tables.faults import quoted, row_name
from longmix.tables.table import Table

LIMIT_COLUMN = re.compile(r"[A-Z]{2}STRESC|AVALC|comparator", re.I)
_NUMERIC_TWIN = re.compile(r"([A-Z]{2}STRES)N|(AVAL)")
_COMPARATORS = ("<", "<=", "≤", ">", ">=", "≥")


def stated_limit_notices(table: Table, response: str, censored: Integers | None) -> list[Notice]:
    """`censored` is nonzero in the rows that the fit already takes as censored."""
    twin = _NUMERIC_TWIN.fullmatch(response.upper())
    if twin is None and response.lower() != "value":
        return []
    wanted = f"{twin[1] or twin[2]}C" if twin else "COMPARATOR"
    name = next((name for name in table.names if name.upper() == wanted), None)
    if name is None:
        return []
    column = table.column(name)
    lost = _censored_cells(column) if twin else column.matches(_COMPARATORS)
    if censored is not None:
        lost = lost & (censored == 0)
    if not lost.any():
        return []
    first = int(lost.argmax())
    example = f"{quoted(column.text(first))} in {row_name(column.row_number(first))}"
    problem = f"'{name}' marks {np.count_nonzero(lost)} of the results as beyond a limit, such as {example}."
    effect = f"In '{response}' they are missing or plain numbers, which biases the fit."
    remedy = f"use '{name}' as the response" if twin else f"write the sign in '{response}', as in <0.8"
    return [Notice(code="censoring_ignored", message=f"{problem} {effect} To fit them as censored, {remedy}.")]


def _censored_cells(column: Column) -> Mask:
    censored: Mask = column.readings.per_row(column.readings.where([grammar.BELOW, grammar.ABOVE]))
    return censored
