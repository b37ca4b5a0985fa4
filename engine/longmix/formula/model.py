"""A whole formula: the response, the fixed terms and the random terms, read as lme4 reads them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeAlias

from longmix.formula.functions import BASES
from longmix.formula.parser import parse_sides
from longmix.formula.syntax import (
    SUBJECT_FUNCTIONS,
    Call,
    Chain,
    Expression,
    Name,
    Parentheses,
    children,
    columns_of,
    formula_error,
    summands_of,
    walk,
)
from longmix.formula.terms import Term, TermList, expand, refuse_high_order

MAX_RANDOM_TERMS = 50
FORMULAS_CACHED = 256

Grouping: TypeAlias = tuple[str, ...]
"""The columns whose combinations are the levels of a random term."""


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """Effects that vary by one grouping and are correlated with each other."""

    grouping: Grouping
    effects: TermList


@dataclass(frozen=True, eq=False)
class Formula:
    response: Expression
    fixed: TermList
    random: tuple[RandomTerm, ...]
    names: tuple[Name, ...]
    """Every mention of a column, even in a term that is subtracted."""
    idle_powers: tuple[str, ...]
    """Terms such as t^2, which as in R are just t."""

    @cached_property
    def groupings(self) -> tuple[Grouping, ...]:
        return tuple(dict.fromkeys(term.grouping for term in self.random))

    @cached_property
    def grouping_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for grouping in self.groupings for column in grouping))

    @cached_property
    def random_variables(self) -> tuple[Name | Call, ...]:
        return tuple({node.text: node for term in self.random for node in term.effects.variables}.values())

    @cached_property
    def variables(self) -> tuple[Name | Call, ...]:
        """The distinct variables right of `~`, offsets included."""
        nodes = (*self.fixed.variables, *self.fixed.offsets, *self.random_variables)
        return tuple({node.text: node for node in nodes}.values())

    @cached_property
    def response_columns(self) -> tuple[str, ...]:
        """The first is the measurement; in log(y/baseline), `y`."""
        return columns_of(self.response)

    @cached_property
    def covariate_columns(self) -> tuple[str, ...]:
        return columns_of(*self.variables)

    @cached_property
    def subject_calls(self) -> tuple[Call, ...]:
        """Every within(), between() and lag()."""
        parts = (part for node in (self.response, *self.variables) for part in walk(node))
        return tuple({p.text: p for p in parts if isinstance(p, Call) and p.function in SUBJECT_FUNCTIONS}.values())

    @cached_property
    def computed_columns(self) -> int:
        """About how many columns it takes to hold every step of evaluating the variables."""
        steps = {part.text: part for node in (self.response, *self.variables) for part in walk(node)}
        bases = [step.options for step in steps.values() if isinstance(step, Call) and step.function in BASES]
        widths = (options.get("df") or options.get("degree", 1) + len(options.get("knots") or ()) for options in bases)
        return len(steps) + int(sum(widths))

    @cached_property
    def has_lag(self) -> bool:
        return any(call.function == "lag" for call in self.subject_calls)


@lru_cache(maxsize=FORMULAS_CACHED)
def parse_formula(text: str) -> Formula:
    response, right = parse_sides(text)
    _check_response(response)
    summands: list[tuple[str, Expression]] = []
    random: list[RandomTerm] = []
    for sign, node in summands_of(right):
        if sign == "+" and (bar := _bar(node)):
            random.extend(_random_terms(bar, random))
        else:
            summands.append((sign, node))
    names = tuple(part for side in (response, right) for part in walk(side) if isinstance(part, Name))
    formula = Formula(response, expand(summands), tuple(random), names, tuple(_idle_powers(right)))
    for variable in formula.variables:
        _check_variable(variable)
        if variable.text == response.text:
            raise formula_error(f"the response '{response.text}' cannot also be a predictor.", variable.position)
    return formula


def _idle_powers(node: Expression) -> Iterator[str]:
    if isinstance(node, Chain) and node.operator == "^" and isinstance(node.first, Name | Call):
        yield node.text
    elif not isinstance(node, Call):
        for child in children(node):
            yield from _idle_powers(child)


def _bar(node: Expression) -> Chain | None:
    """The `effects | grouping` inside parentheses, if that is what the node is."""
    if not isinstance(node, Parentheses):
        return None
    inner = node.operand
    return inner if isinstance(inner, Chain) and inner.operator in ("|", "||") else _bar(inner)


def _random_terms(bar: Chain, earlier: list[RandomTerm]) -> list[RandomTerm]:
    if len(bar.rest) > 1:
        raise formula_error("a random term has one bar, as in (t | id).", bar.rest[1][1].position)
    effects = expand([("+", bar.first)])
    if effects.offsets:
        raise formula_error("an offset cannot be a random effect.", effects.offsets[0].position)
    if not (effects.intercept or effects.terms):
        raise formula_error(f"({bar.text}) has no effects. For a random intercept, write (1 | group).", bar.position)
    blocks = [effects] if bar.operator == "|" else _uncorrelated(effects)
    # site:id and id:site are one grouping, under the spelling that came first.
    spelling = {frozenset(term.grouping): term.grouping for term in earlier}
    groupings = [spelling.get(frozenset(grouping), grouping) for grouping in _groupings(bar.rest[0][1])]
    if max(len(earlier) + len(groupings) * len(blocks), len(effects.terms)) > MAX_RANDOM_TERMS:
        problem = f"it has more than {MAX_RANDOM_TERMS} random terms. Use fewer."
        raise formula_error(problem, bar.position, "formula_too_large")
    return [RandomTerm(grouping, block) for grouping in groupings for block in blocks]


def _uncorrelated(effects: TermList) -> list[TermList]:
    """(a + b || g) is (1 | g) + (0 + a | g) + (0 + b | g). As in lme4, the columns of one term stay correlated."""
    blocks = [TermList(True, (), ())] if effects.intercept else []
    for term in effects.terms:
        alone = Term(term.variables, (len(term.variables) == 1,) * len(term.variables))
        blocks.append(TermList(False, (alone,), term.variables))
    return blocks


def _groupings(node: Expression) -> list[Grouping]:
    """site/id is site, and site:id."""
    if isinstance(node, Name):
        return [(node.column,)]
    refuse_high_order(len(columns_of(node)), node)
    if isinstance(node, Parentheses) or (isinstance(node, Call) and node.function == "factor"):
        return _groupings(node.operand)
    if isinstance(node, Chain) and all(operator == "/" for operator, _ in node.rest):
        groupings: list[Grouping] = []
        for part in children(node):
            outer = groupings[-1] if groupings else ()
            groupings += [tuple(dict.fromkeys(outer + inner)) for inner in _groupings(part)]
        return groupings
    if isinstance(node, Chain) and node.operator == ":" and all(len(_groupings(part)) == 1 for part in children(node)):
        return [columns_of(node)]
    problem = f"'{node.text}' is not a grouping. After the bar write a column, a:b or a/b."
    raise formula_error(problem, node.position)


def _check_response(response: Expression) -> None:
    if isinstance(response, Call) and (response.function in BASES or response.function == "offset"):
        raise formula_error(f"{response.function}() cannot be the response.", response.position)
    _check_variable(response)


def _check_variable(variable: Expression) -> None:
    """Inside a variable, operators are arithmetic and every part is a single column of numbers."""
    if not columns_of(variable):
        raise formula_error(f"'{variable.text}' uses no column.", variable.position)
    for part in walk(variable):
        if isinstance(part, Chain) and part.operator in (":", "|", "||"):
            problem = f"'{part.operator}' is not arithmetic, so it cannot be used in '{variable.text}'."
            raise formula_error(problem, part.position)
        if isinstance(part, Call) and part is not variable and (part.function in BASES or part.function == "offset"):
            raise formula_error(f"{part.function}() cannot be used inside '{variable.text}'.", part.position)
