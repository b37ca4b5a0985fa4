"""The algebra of model terms (Wilkinson and Rogers), with the term order and corner cases of R's `terms`."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

from longmix.formula.syntax import Call, Chain, Expression, Name, Number, Parentheses, Signed, columns_of, formula_error

MAX_TERMS = 1_000
# Variables in one interaction, or columns in one grouping.
MAX_ORDER = 12
# Bounds the work of expansion, which repeated products could otherwise make slow while staying under MAX_TERMS.
MAX_PRODUCTS = 200_000


@dataclass(frozen=True, eq=False)
class Term:
    variables: tuple[Name | Call, ...]
    """In the order of their first appearance in the formula."""
    has_margin: tuple[bool, ...]
    """For each variable, whether an earlier term covers this one without it, so that a factor needs contrasts only."""

    @cached_property
    def label(self) -> str:
        return ":".join(variable.text for variable in self.variables)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return columns_of(*self.variables)


@dataclass(frozen=True, eq=False)
class TermList:
    """What one model matrix is built from."""

    intercept: bool
    terms: tuple[Term, ...]
    variables: tuple[Name | Call, ...]
    """Those that the terms use."""
    offsets: tuple[Call, ...] = ()


def expand(summands: Iterable[tuple[str, Expression]]) -> TermList:
    """Expand a sum, given as (sign, operand) pairs, into main effects, then two-way terms, and so on."""
    algebra = _Algebra()
    sets = algebra.combine([], summands, adding=True)
    variables = list(algebra.variables.values())
    offsets = {1 << i: node for i, node in enumerate(variables) if isinstance(node, Call) and node.function == "offset"}
    for bit, offset in offsets.items():
        if [term for term in sets if term & bit] != [bit]:
            raise formula_error("an offset can only be added on its own, as in + offset(log(x)).", offset.position)
    sets = sorted((term for term in sets if term not in offsets), key=int.bit_count)
    terms = []
    for count, term in enumerate(sets):
        members = _members(term)
        margins = (term & ~(1 << i) for i in members)
        covered = (not margin or any(not margin & ~earlier for earlier in sets[:count]) for margin in margins)
        terms.append(Term(tuple(variables[i] for i in members), tuple(covered)))
    in_use = tuple(variables[i] for i in _members(reduce(or_, sets, 0)))
    return TermList(algebra.intercept, tuple(terms), in_use, tuple(offsets.values()))


def _members(term: int) -> list[int]:
    return [i for i in range(term.bit_length()) if term >> i & 1]


class _Algebra:
    """A term is a set of variables, held as the bits of an integer."""

    def __init__(self) -> None:
        self.variables: dict[str, Name | Call] = {}
        self.bits: dict[str, int] = {}
        self.intercept = True
        self.products = 0

    def terms(self, node: Expression, adding: bool) -> list[int]:
        """`adding` is false under a minus sign, where 1 removes the intercept and 0 restores it."""
        match node:
            case Name() | Call():
                self.variables.setdefault(node.text, node)
                return [self.bits.setdefault(node.text, 1 << len(self.bits))]
            case Number():
                if node.value not in (0, 1):
                    problem = f"{node.text} is not a term. For arithmetic, use I(), as in I(x * {node.text})."
                    raise formula_error(problem, node.position)
                self.intercept = adding == bool(node.value)
                return []
            case Parentheses():
                return self.terms(node.operand, adding)
            case Signed():
                return self.combine([], [(node.sign, node.operand)], adding)
            case Chain(operator="|" | "||"):
                problem = "a random term stands in its own parentheses and is added on, as in y ~ t + (t | id)."
                raise formula_error(problem, node.position)
            case Chain(operator="^"):
                return self.power(self.terms(node.first, adding), node)
            case Chain():
                return self.combine(self.terms(node.first, adding), node.rest, adding)

    def combine(self, left: list[int], rest: Iterable[tuple[str, Expression]], adding: bool) -> list[int]:
        for operator, node in rest:
            right = self.terms(node, adding != (operator == "-"))
            if operator == "-":
                removed = set(right)
                left = [term for term in left if term not in removed]
            elif operator == "+":
                left = left + right
            elif not (left and right):
                # R quietly loses the other operand of 1:x or 1*x, which is never what was meant.
                raise formula_error(
                    f"'{operator}' needs a column on each side. For arithmetic, use I().", node.position
                )
            elif operator == ":":
                left = self.cross(left, right, node)
            elif operator == "*":
                left = left + right + self.cross(left, right, node)
            else:
                left = left + self.cross([reduce(or_, left)], right, node)
            left = _distinct(left, node)
        return left

    def power(self, base: list[int], node: Chain) -> list[int]:
        exponent = node.rest[0][1]
        if not (isinstance(exponent, Number) and exponent.value.is_integer() and exponent.value >= 1):
            problem = f"'^' crosses terms and needs a whole number. For a power, write I({node.text})."
            raise formula_error(problem, exponent.position)
        crossed = base
        for _ in range(min(int(exponent.value), len(base)) - 1):
            crossed = self.cross(base, crossed, node)
        return crossed

    def cross(self, left: list[int], right: list[int], node: Expression) -> list[int]:
        self.products += len(left) * len(right)
        if self.products > MAX_PRODUCTS:
            raise formula_error("it crosses too many terms. Simplify it.", node.position, "formula_too_large")
        crossed = _distinct([first | second for first in left for second in right], node)
        refuse_high_order(max(map(int.bit_count, crossed), default=0), node)
        return crossed


def refuse_high_order(order: int, node: Expression) -> None:
    if order > MAX_ORDER:
        problem = f"it crosses more than {MAX_ORDER} variables in one term. Cross fewer."
        raise formula_error(problem, node.position, "formula_too_large")


def _distinct(terms: list[int], node: Expression) -> list[int]:
    terms = list(dict.fromkeys(terms))
    if len(terms) > MAX_TERMS:
        problem = f"it expands to more than {MAX_TERMS} terms. Use fewer interactions."
        raise formula_error(problem, node.position, "formula_too_large")
    return terms
