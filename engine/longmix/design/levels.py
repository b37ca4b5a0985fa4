"""Learning which variables are categorical, and the order of their levels."""

from collections.abc import Sequence

import numpy as np

from longmix.arrays import Integers
from longmix.design.evaluate import Evaluator, computed_level, level_source
from longmix.design.matrix import MAX_FIXED_COLUMNS
from longmix.design.ordering import Arrangement
from longmix.errors import InputError, listing, suggestion
from longmix.formula.syntax import Call, Expression, Name, children
from longmix.schemas.spec import Spec
from longmix.tables import grammar
from longmix.tables.conventions import DECLARED_TEXT, MOST_NUMERIC_LEVELS
from longmix.tables.table import Column, Table, cell_text, natural_order

MAX_LEVELS = MAX_FIXED_COLUMNS


def listed_levels(spec: Spec, name: str) -> list[str]:
    listed = [cell_text(value) for value in spec.factors.get(name, ())]
    if len(set(listed) - {""}) < len(listed) or len(listed) > MAX_LEVELS:
        problem = f"`factors` for '{name}' must list at most {MAX_LEVELS:,} levels, each once and none empty"
        raise InputError("invalid_levels", f"{problem}; it has {listing(listed)}.")
    return listed


def is_declared_categorical(spec: Spec, node: Expression) -> bool:
    source = level_source(node)
    while node is not source:
        if isinstance(node, Call) and node.function == "factor":
            return True
        node = children(node)[0]
    return isinstance(source, Name) and source.column in spec.factors


def is_categorical(spec: Spec, table: Table, node: Expression) -> bool:
    source = level_source(node)
    if is_declared_categorical(spec, node):
        return True
    if not isinstance(source, Name):
        return False
    column = table.column(source.column)
    # `time` is a number even if it is written like a code: 00, 04, 12.
    return _is_text(column) and (column.name != spec.time or column.conventions == DECLARED_TEXT)


def _is_text(column: Column) -> bool:
    """A column of words may hold only measurements in the rows that `where` keeps."""
    if column.kind != "text":
        return False
    levels = column.categories().levels
    if len(levels) <= MOST_NUMERIC_LEVELS or column.declared_levels is not None:
        return True
    return any(grammar.read_cell(level)[0] != grammar.NUMBER or grammar.is_code(level) for level in levels)


def column_levels(spec: Spec, column: Column) -> tuple[list[str], list[str]]:
    """The levels in `factors`, spelt as in the data; then the column's others, in its own or the natural order."""
    seen = list(column.categories().levels)
    _refuse_too_many(column.name, len(seen))
    listed = listed_levels(spec, column.name)
    if absent := set(listed) - set(seen):
        spelling = {grammar.canonical_text(level): level for level in seen if level not in listed}
        listed = [spelling.pop(grammar.canonical_text(text), text) if text in absent else text for text in listed]
    unlisted = set(seen) - set(listed)
    declared = [level for level in column.declared_levels or () if level in unlisted]
    return listed, declared + natural_order(unlisted - set(declared))


def possible_levels(spec: Spec, column: Column) -> list[str]:
    listed, others = column_levels(spec, column)
    if listed and others and not column.matches(listed[:1]).any():
        problem = f"'{listed[0]}', the reference level of '{column.name}' in `factors`, is not in the data"
        raise InputError("unknown_level", f"{problem}. {suggestion(listed[0], others)}")
    return listed + others


def _refuse_too_many(name: str, count: int) -> None:
    if count > MAX_LEVELS:
        problem = f"'{name}' is categorical with {count:,} levels, more than the limit of {MAX_LEVELS:,}"
        raise InputError("too_many_levels", f"{problem}. Use it as a number, or as a grouping such as (1 | {name}).")


def occurring(levels: Sequence[str], codes: Integers) -> list[str]:
    """Codes below zero are no level."""
    seen = np.zeros(len(levels) + 2, bool)
    seen[codes] = True
    return [level for level, is_seen in zip(levels, seen[:-2].tolist(), strict=True) if is_seen]


def used_levels(evaluator: Evaluator, node: Expression, possible: Sequence[str] | None, rows: Arrangement) -> list[str]:
    """The levels of a variable in the rows used. `possible` is None where they are computed, as in factor(a + b)."""
    if possible is None:
        distinct = np.unique(evaluator.numbers(level_source(node)))
        _refuse_too_many(node.text, len(distinct))
        possible = list(dict.fromkeys(filter(None, map(computed_level, distinct.tolist()))))
    levels = occurring(possible, evaluator.variable(node, {node.text: possible}, rows))
    if len(levels) < 2:
        problem = f"'{node.text}' has the one level '{levels[0]}' in the rows used, so it has no effect to estimate"
        raise InputError("single_level", f"{problem}. Remove it from the formula, or keep more rows.", node.position)
    return levels


def binary_levels(spec: Spec, table: Table, response: Expression) -> list[str] | None:
    """For a binomial response of labels, those to code as 0 and 1."""
    source = level_source(response)
    if spec.family != "binomial" or not isinstance(source, Name) or not is_categorical(spec, table, response):
        return None
    column = table.column(source.column)
    possible = possible_levels(spec, column)
    levels = possible if len(possible) == 2 else occurring(possible, column.codes_in(possible))
    if len(levels) > 2:
        problem = f"A binomial response has two levels, but '{column.name}' has {listing(levels)}"
        raise InputError("invalid_response", f"{problem}. Keep two with `where`, or code it as 0 and 1.")
    return levels
