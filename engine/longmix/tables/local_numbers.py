"""Numbers written with decimal commas or thousands separators.

A cell such as `0,5` or `1,234.5` proves which mark is the decimal one. `1,234` proves nothing: it follows the rest
of its column, else the rest of the file, else the option `decimal`, and is otherwise refused.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from longmix.errors import InputError
from longmix.schemas.dataset import DecimalMark
from longmix.tables import grammar
from longmix.tables.arrow_cells import ArrowText
from longmix.tables.bulk import TEXT, full_matches
from longmix.tables.cells import NumberCells
from longmix.tables.coded_cells import CodedCells
from longmix.tables.column import Column
from longmix.tables.conventions import NAMES_OF_IDS
from longmix.tables.faults import row_name

MARKS: tuple[DecimalMark, ...] = (".", ",")
_SIGN = rf"(?:{grammar.COMPARATOR_PATTERN})?[-+−]?"
_EITHER_WAY = _SIGN + r"[1-9][0-9]{0,2}[.,][0-9]{3}"


@dataclass(frozen=True)
class Hints:
    """What a reader knows of the decimal mark, beyond the text of the cells."""

    marks: frozenset[DecimalMark] = frozenset()
    comma_is_likely: bool = False


def _separators(mark: DecimalMark) -> str:
    return f"[{',' if mark == '.' else '.'}{grammar.GROUP_MARKS}]"


def _pattern(mark: DecimalMark) -> str:
    whole = rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{_separators(mark)}[0-9]{{3}})+)"
    return rf"{_SIGN}{whole}(?:[{mark}][0-9]+)?(?:[eE][-+]?[0-9]+)?"


def with_decimal_points(
    columns: Sequence[Column], decimal: DecimalMark | None, refuse_doubt: bool, hints: Hints
) -> list[Column]:
    numeric = [column for column in columns if is_numeric_text(column)]
    local = {column for column in numeric if grammar.LOCAL_NUMBER in column.readings.present}
    if not (local or hints.comma_is_likely or "," in (decimal, *hints.marks)):
        return list(columns)
    proven = {column: {decimal} if decimal else proven_marks(_distinct(column)) for column in numeric}
    in_file = set(hints.marks).union(*proven.values())
    rewritten = {}
    for column in numeric:
        marks = proven[column]
        if not marks and column in local:
            marks = in_file
        elif not marks and (in_file == {","} or (hints.comma_is_likely and not in_file)):
            # Here `1.234` is probably a thousand and more, but a plain reading is too plausible to overrule.
            marks = set(MARKS)
        if len(marks) == 1 and (column in local or decimal == ","):
            rewritten[column] = _rewritten(column, next(iter(marks)))
        elif not proven[column] and (marks or column in local):
            rewritten[column] = _unless_ambiguous(column, refuse_doubt)
    return [rewritten.get(column, column) for column in columns]


def typed_value(text: str, columns: Sequence[Column], decimal: DecimalMark | None, hints: Hints) -> float | None:
    """A number that a user typed with a point, or as these columns spell it."""
    form, value = grammar.read_cell(text)
    if form == grammar.LOCAL_NUMBER or re.fullmatch(_EITHER_WAY, text):
        cell = pa.array([text], TEXT)
        in_columns = (proven_marks(_distinct(column)) for column in columns if is_numeric_text(column))
        marks = proven_marks(cell) or ({decimal} if decimal else set(hints.marks).union(*in_columns))
        if len(marks) == 1:
            form, value = grammar.read_cell(_with_points(cell, *marks)[0].as_py())
    return value if form == grammar.NUMBER and not re.fullmatch(grammar.LEADING_ZERO_PATTERN, text) else None


def is_numeric_text(column: Column) -> bool:
    return not isinstance(column.cells, NumberCells) and column.kind == "number" and not NAMES_OF_IDS.match(column.name)


def _distinct(column: Column) -> pa.Array:
    return column.groups[1].to_arrow()


def proven_marks(text: pa.Array) -> set[DecimalMark]:
    """The marks that some cell can only have as its decimal mark."""
    marked = text.filter(pc.match_substring_regex(text, "[0-9][.,]|[.,][0-9]"))
    point, comma = (full_matches(marked, _pattern(mark)) for mark in MARKS)
    return {mark for mark, only in zip(MARKS, (point & ~comma, comma & ~point), strict=True) if only.any()}


def _unless_ambiguous(column: Column, refuse_doubt: bool) -> Column:
    doubtful = full_matches(_distinct(column), _EITHER_WAY)
    if not doubtful.any():
        return _rewritten(column, ".") if grammar.LOCAL_NUMBER in column.readings.present else column
    if not refuse_doubt:
        return column
    first = int(np.argmax(column.groups[0] == doubtful.argmax()))
    raise InputError(
        "ambiguous_number",
        f"Column '{column.name}' holds '{column.text(first)}' in {row_name(first)}, whose mark may be a decimal mark "
        "or a thousands separator. Set the upload option `decimal` to ',' or '.', or list it in `text_columns`.",
    )


def _rewritten(column: Column, mark: DecimalMark) -> Column:
    return column.with_cells(CodedCells.of_entries(column.groups[0], ArrowText(_with_points(_distinct(column), mark))))


def _with_points(text: pa.Array, mark: DecimalMark) -> pa.Array:
    plain = pc.replace_substring(pc.replace_substring_regex(text, _separators(mark), ""), ",", ".")
    return pc.if_else(pa.array(full_matches(text, _pattern(mark))), plain, text)
