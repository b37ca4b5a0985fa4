"""Model matrices under R's treatment contrasts: which columns each term has, and filling them in."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.design.bases import basis_width
from longmix.errors import InputError
from longmix.formula.functions import BASES
from longmix.formula.syntax import INTERCEPT, Call, Name
from longmix.formula.terms import Term, TermList

MAX_FIXED_COLUMNS = 2_000
MAX_RANDOM_COLUMNS = 50
# 2 GB of numbers.
MAX_CELLS = 250_000_000


@dataclass(frozen=True)
class TermColumns:
    """One term of the formula, and where it lies in its matrix."""

    label: str
    """Such as `years:arm`."""
    variables: tuple[str, ...]
    """As the formula spells them, such as `log(dose)`. Those in `Encoding.levels` are categorical."""
    columns: tuple[str, ...]
    """The table columns that the variables read."""
    positions: tuple[int, ...]


class Factor(NamedTuple):
    """One of the values whose product is a column."""

    variable: str
    column: int = 0
    """Of a basis, or the level that it indicates."""


class _Part(NamedTuple):
    """One variable's share in a term."""

    variable: str
    suffixes: Sequence[str]
    """One for each column; a plain number has none."""
    indicated: Integers | None
    """(columns, 1) for a categorical variable, the level that each column indicates."""

    def block(self, values: Mapping[str, Floats]) -> Floats:
        return values[self.variable] if self.indicated is None else values[self.variable] == self.indicated

    def factors(self) -> list[Factor]:
        columns = range(len(self.suffixes) or 1) if self.indicated is None else self.indicated.ravel().tolist()
        return [Factor(self.variable, column) for column in columns]


@dataclass(frozen=True)
class MatrixPlan:
    """The layout of X, or of Z for one grouping: one block of columns for each term list."""

    names: tuple[str, ...]
    terms: tuple[TermColumns, ...]
    """The intercept is not among them."""
    blocks: tuple[tuple[int, ...], ...]
    products: tuple[tuple[slice, tuple[_Part, ...]], ...]
    """Each stretch of columns, and the parts whose products fill it."""

    def fill(self, values: Mapping[str, Floats], n_rows: int) -> Floats:
        """(n, columns), column-major, from each variable's (n,) numbers, (n,) level codes or (columns, n) basis."""
        refuse_too_many_cells(n_rows, len(self.names))
        transposed = np.empty((len(self.names), n_rows))
        for stretch, parts in self.products:
            if len(parts) < 2:
                transposed[stretch] = parts[0].block(values) if parts else 1.0
            elif sum(part.indicated is None for part in parts) < 2:
                _cross(parts, values, transposed[stretch])
            else:
                with _refusing_overflow(self.names[stretch.start]):
                    _cross(parts, values, transposed[stretch])
        return transposed.T

    def factors(self) -> list[tuple[Factor, ...]]:
        """Of each column. The intercept has none."""
        choices = (itertools.product(*(part.factors() for part in reversed(parts))) for _, parts in self.products)
        return [choice[::-1] for choice in itertools.chain.from_iterable(choices)]


def refuse_too_many_cells(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MAX_CELLS:
        problem = f"{n_rows:,} rows by {n_columns:,} columns exceed the limit of {MAX_CELLS:,} cells"
        raise InputError("design_too_large", f"{problem}. Use fewer terms or levels, or fewer rows with `where`.")


def _cross(parts: Sequence[_Part], values: Mapping[str, Floats], target: Floats) -> None:
    """Write the products of one column from each part, the first part varying fastest."""
    n_rows = target.shape[1]
    if not n_rows:
        return
    product = parts[0].block(values).reshape(-1, n_rows)
    for part in parts[1:-1]:
        product = (part.block(values).reshape(-1, 1, n_rows) * product).reshape(-1, n_rows)
    np.multiply(parts[-1].block(values).reshape(-1, 1, n_rows), product, out=target.reshape(-1, len(product), n_rows))


@contextmanager
def _refusing_overflow(name: str) -> Iterator[None]:
    try:
        with np.errstate(over="raise"):
            yield
    except FloatingPointError:
        raise InputError("outside_domain", f"The values of '{name}' are too large. Rescale its columns.") from None


def plan_matrix(
    term_lists: Sequence[TermList],
    levels: Mapping[str, Sequence[str]],
    constants: Mapping[str, Sequence[float]],
    limit: int,
) -> MatrixPlan:
    names: list[str] = []
    terms, blocks, products = [], [], list[tuple[slice, tuple[_Part, ...]]]()
    for term_list in term_lists:
        first = len(names)
        if term_list.intercept:
            products.append((slice(first, first + 1), ()))
            names.append(INTERCEPT)
        spans_constant = term_list.intercept
        for term in term_list.terms:
            parts = []
            for variable, has_margin in zip(term.variables, term.has_margin, strict=True):
                parts.append(_part(variable, has_margin and spans_constant, levels, constants))
                # Without an intercept, the first factor keeps all its levels.
                spans_constant = spans_constant or variable.text in levels
            start = len(names)
            names += _column_names(term, parts, start, limit)
            products.append((slice(start, len(names)), tuple(parts)))
            variables = tuple(part.variable for part in parts)
            terms.append(TermColumns(term.label, variables, term.columns, tuple(range(start, len(names)))))
        blocks.append(tuple(range(first, len(names))))
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        advice = "Each term in parentheses has an intercept unless it starts with 0, as in (1 | id) + (0 + t | id)."
        raise InputError("repeated_effect", f"The effect '{repeated}' appears twice. {advice}")
    return MatrixPlan(tuple(names), tuple(terms), tuple(blocks), tuple(products))


def _part(
    variable: Name | Call,
    contrasts: bool,
    levels: Mapping[str, Sequence[str]],
    constants: Mapping[str, Sequence[float]],
) -> _Part:
    text = variable.text
    if text in levels:
        return _Part(text, levels[text][contrasts:], np.arange(int(contrasts), len(levels[text]))[:, None])
    if (
        isinstance(variable, Call)
        and variable.function in BASES
        and (width := basis_width(variable, constants[text])) > 1
    ):
        return _Part(text, [str(k + 1) for k in range(width)], None)
    return _Part(text, (), None)


def _column_names(term: Term, parts: list[_Part], start: int, limit: int) -> list[str]:
    width = math.prod(len(part.suffixes) or 1 for part in parts)
    if start + width > limit:
        problem = f"The term '{term.label}' adds {width:,} columns, which takes its matrix past the limit of {limit:,}"
        advice = "Use fewer terms or levels; a column with many levels is better as a grouping, as in (1 | column)."
        raise InputError("design_too_large", f"{problem}. {advice}")
    choices = [[f"{name}[{suffix}]" for suffix in suffixes] or [name] for name, suffixes, _ in reversed(parts)]
    return [":".join(reversed(choice)) for choice in itertools.product(*choices)]
