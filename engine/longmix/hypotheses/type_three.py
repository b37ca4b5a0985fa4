"""Type III hypotheses, by the definition of SAS's PROC GLM.

Give every level of every factor a column. A term's hypothesis is then the estimable combinations that involve only
it and the terms that contain it, made orthogonal to those that involve only the containing terms. One term contains
another if it has the same numeric variables and further factors. Nothing in this depends on the order of the terms
or on a reference level.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from longmix.arrays import Floats, Mask
from longmix.design.encoding import Encoding
from longmix.design.matrix import TermColumns
from longmix.formula.syntax import INTERCEPT
from longmix.tables.table import natural_order

# The matrices here have entries near 1, so anything smaller than this is the rounding of a zero.
ZERO = 1e-9


@dataclass(frozen=True)
class _Cell:
    """One level of each of a term's factors."""

    term: TermColumns
    levels: dict[str, str]
    positions: list[int]
    """Its column of X for each product of the term's numeric columns; none if the coding leaves the cell out."""


def _factors(encoding: Encoding, term: TermColumns) -> frozenset[str]:
    return frozenset(term.variables).intersection(encoding.levels)


def _suffixes(encoding: Encoding, term: TermColumns) -> list[dict[str, str]]:
    """For each of the term's columns, the level or basis column that each variable contributes."""
    parts = next(parts for stretch, parts in encoding.plans.fixed.products if stretch.start == term.positions[0])[::-1]
    names = [part.variable for part in parts]
    return [dict(zip(names, choice, strict=True)) for choice in product(*(part.suffixes or [""] for part in parts))]


def _cells(encoding: Encoding, term: TermColumns) -> list[_Cell]:
    """Cells without a level that comes first in natural order are listed first.

    Satterthwaite's joint df depend a little on how a hypothesis is written. Fixing the order writes it as lmerTest
    does under default levels, whichever reference was chosen.
    """
    factors, columns = sorted(_factors(encoding, term)), dict[tuple[str, ...], list[int]]()
    parts = _suffixes(encoding, term)
    for position, suffixes in sorted(zip(term.positions, parts, strict=True), key=lambda pair: sorted(pair[1].items())):
        columns.setdefault(tuple(suffixes[name] for name in factors), []).append(position)
    orders = [natural_order(encoding.levels[name]) for name in factors]
    cells = sorted(
        product(*orders), key=lambda cell: sum(level == order[0] for level, order in zip(cell, orders, strict=True))
    )
    return [_Cell(term, dict(zip(factors, cell, strict=True)), columns.get(cell, [])) for cell in cells]


def _null(constraints: Floats) -> Floats:
    """Orthonormal columns that every row of `constraints` is orthogonal to."""
    _, values, vectors = np.linalg.svd(constraints)
    return np.asarray(vectors[np.count_nonzero(values > ZERO) :].T)


def _dependence(encoding: Encoding, cells: Sequence[_Cell]) -> Floats:
    """Rows that combine the cells' indicators to zero in any data, because a factor's indicators add up to 1."""
    products: dict[frozenset[tuple[str, str]], Floats] = {}
    for at, cell in enumerate(cells):
        expansions = []
        for name, level in cell.levels.items():
            first, *others = encoding.levels[name]
            one_minus_others = [(None, 1), *(((name, other), -1) for other in others)]
            expansions.append(one_minus_others if level == first else [((name, level), 1)])
        for choice in product(*expansions):
            key = frozenset(indicator for indicator, _ in choice if indicator)
            products.setdefault(key, np.zeros(len(cells)))[at] += np.prod([sign for _, sign in choice])
    return _null(np.array(list(products.values()))).T


class _Family:
    """The terms that have the same numeric variables. Only these can contain each other."""

    def __init__(self, encoding: Encoding, terms: Sequence[TermColumns], null_space: Floats) -> None:
        self.encoding, self.null_space = encoding, null_space
        cells = [cell for term in terms for cell in _cells(encoding, term)]
        width = max(len(cell.positions) for cell in cells)
        self.cells = [cell for cell in cells for _ in range(width)]
        self.positions = np.array([position for cell in cells for position in cell.positions or [-1] * width])
        self.dependence = np.kron(_dependence(encoding, cells), np.eye(width))

    def _estimable(self, support: Mask) -> Floats:
        """Orthonormal columns that span the estimable combinations of the supported cells."""
        aliasing = (self.null_space[self.positions] * (self.positions >= 0)[:, None])[support].T
        aliasing = aliasing[aliasing.any(axis=1)]
        aliasing /= np.linalg.norm(aliasing, axis=1, keepdims=True)
        found = _null(np.concatenate([self.dependence[:, support], aliasing]))
        basis = np.zeros((len(support), found.shape[1]))
        basis[support] = found
        return basis

    def hypothesis(self, term: TermColumns) -> Floats:
        factors = _factors(self.encoding, term)
        own = np.array([cell.term is term for cell in self.cells])
        containing = np.array([factors < cell.levels.keys() for cell in self.cells])
        basis = self._estimable(own | containing)
        basis = basis @ _null(self._estimable(containing).T @ basis)
        weights = np.zeros((basis.shape[1], len(self.null_space)))
        written = _unit_on_first(basis, own)[self.positions >= 0].T
        weights[:, self.positions[self.positions >= 0]] = np.where(abs(written) > ZERO, written, 0)
        return weights


def _unit_on_first(basis: Floats, own: Mask) -> Floats:
    """The same span, as the identity on the first of its `own` rows that are independent."""
    rows, chosen = basis[own], []
    left = rows.copy()
    for at, row in enumerate(left):
        if (length := np.linalg.norm(row)) > ZERO:
            chosen.append(at)
            left[at + 1 :] -= np.outer(left[at + 1 :] @ row / length**2, row)
    return basis @ np.linalg.inv(rows[chosen])


def type_three_hypotheses(encoding: Encoding, null_space: Floats) -> Iterator[tuple[TermColumns, Floats]]:
    """Each term with the (df, p) weights of its hypothesis. X's columns are the first of the p coefficients."""
    intercept = [TermColumns(INTERCEPT, (), (), (0,))] * encoding.has_intercept

    def numeric(term: TermColumns) -> frozenset[str]:
        return frozenset(term.variables).difference(encoding.levels)

    grouped: dict[frozenset[str], list[TermColumns]] = {}
    for term in (*intercept, *encoding.terms):
        grouped.setdefault(numeric(term), []).append(term)
    families = {key: _Family(encoding, terms, null_space) for key, terms in grouped.items()}
    return ((term, families[numeric(term)].hypothesis(term)) for term in encoding.terms)
