"""The tree that a formula is parsed into.

Every node carries `text`, its canonical spelling (spaced as R prints it). The text names the node in results and
identifies it: `log( x )` and `log(x)` are one variable.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from longmix.errors import InputError

INTERCEPT = "Intercept"
PLAIN_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
# Functions whose value in one row depends on the subject's other rows.
SUBJECT_FUNCTIONS = frozenset({"within", "between", "lag"})


@dataclass(frozen=True, eq=False)
class Name:
    text: str
    position: int
    column: str


@dataclass(frozen=True, eq=False)
class Number:
    text: str
    position: int
    value: float


@dataclass(frozen=True, eq=False)
class Call:
    text: str
    position: int
    function: str
    operand: "Expression"
    options: Mapping[str, Any]
    """The further arguments under their R names, with defaults filled in."""


@dataclass(frozen=True, eq=False)
class Parentheses:
    text: str
    position: int
    operand: "Expression"


@dataclass(frozen=True, eq=False)
class Signed:
    text: str
    position: int
    sign: str
    operand: "Expression"


@dataclass(frozen=True, eq=False)
class Chain:
    """Operands joined from left to right by operators of one precedence. Kept flat, so a long sum is not deep."""

    text: str
    position: int
    first: "Expression"
    rest: tuple[tuple[str, "Expression"], ...]

    @property
    def operator(self) -> str:
        return self.rest[0][0]


Expression: TypeAlias = Name | Number | Call | Parentheses | Signed | Chain


def children(node: Expression) -> tuple[Expression, ...]:
    if isinstance(node, Name | Number):
        return ()
    if isinstance(node, Chain):
        return (node.first, *(operand for _, operand in node.rest))
    return (node.operand,)


def walk(node: Expression, stop_at: frozenset[str] = frozenset()) -> Iterator[Expression]:
    """The node and all below it in reading order, without entering calls of the functions in `stop_at`."""
    yield node
    if not (isinstance(node, Call) and node.function in stop_at):
        for child in children(node):
            yield from walk(child, stop_at)


def summands_of(node: Expression) -> list[tuple[str, Expression]]:
    """The (sign, operand) pairs of a sum. Anything else is a sum of one."""
    if isinstance(node, Chain) and node.operator in ("+", "-"):
        return [("+", node.first), *node.rest]
    return [("+", node)]


def columns_of(*nodes: Expression) -> tuple[str, ...]:
    """The distinct columns that the expressions read, in reading order."""
    return tuple(dict.fromkeys(part.column for node in nodes for part in walk(node) if isinstance(part, Name)))


def inputs_of(*nodes: Expression) -> list[Name | Call]:
    """What the expressions read in a row itself: columns, and outermost calls of within(), between() and lag()."""
    parts = (part for node in nodes for part in walk(node, SUBJECT_FUNCTIONS))
    return [p for p in parts if isinstance(p, Name) or (isinstance(p, Call) and p.function in SUBJECT_FUNCTIONS)]


def input_name(node: Name | Call) -> str:
    return node.column if isinstance(node, Name) else node.text


def name_text(column: str) -> str:
    """A column as a formula spells it. One called Intercept is quoted, to tell it from the constant term."""
    return column if re.fullmatch(PLAIN_NAME, column) and column != INTERCEPT else f"`{column}`"


def formula_error(problem: str, position: int, code: str = "invalid_formula") -> InputError:
    return InputError(code, f"In the formula at character {position + 1}: {problem}", position)
