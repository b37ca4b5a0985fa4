"""A few rows of one subject that need no interpreting: every number is a number, and every level is spelt as fitted.

Dashboards send these all day, and the checks that a table of any kind needs would take longer than the prediction.
Nothing is refused here. Other rows give None, and are left to `build`, which alone defines what they mean.
"""

from collections.abc import Sequence
from functools import cache, reduce
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from longmix.arrays import Floats
from longmix.design.encoding import Encoding
from longmix.design.evaluate import Evaluator
from longmix.design.matrix import Factor
from longmix.design.new_rows import NewFrame
from longmix.design.ordering import arrange, in_place
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.formula.syntax import Expression, Name
from longmix.schemas.base import Row
from longmix.tables.cells import FEW_CELLS
from longmix.tables.grammar import LARGEST_EXACT_INTEGER, cell_text
from longmix.tables.table import Table

_NUMBER_TYPES = frozenset([float, int])
_in_place = cache(in_place)


def has_plain_rows(encoding: Encoding) -> bool:
    """Whether a row's design is X and Z alone, and depends on no other row."""
    spec, formula = encoding.spec, encoding.formula
    has_structure = spec.residual.correlation != "independent" or encoding.roles.variance_column
    reads_more = (has_structure and spec.method != "gee") or encoding.roles.exposure
    leans_on_others = formula.subject_calls or encoding.date_columns or encoding.groups
    is_simple = len(encoding.subject_columns) == 1 and bool(encoding.fixed_names) and not formula.fixed.offsets
    return is_simple and not (reads_more or leans_on_others)


def only_subject(encoding: Encoding, rows: Sequence[Row]) -> str | None:
    """None if the rows are many, or name more than one."""
    column = encoding.subject_columns[0]
    named = {cell_text(row.get(column)) for row in rows} if len(rows) <= FEW_CELLS else ()
    return next(iter(named)) if len(named) == 1 else None


class PlainRows:
    """For an encoding that `has_plain_rows`. Measured rows have a response, and rows to predict have none.

    Values are laid out in lines: the constant, each number, each level's indicator and each column of a basis.
    A column of the design is then a product of lines.
    """

    def __init__(self, encoding: Encoding, measured: bool) -> None:
        self._encoding, self._measured = encoding, measured
        formula, time, levels = encoding.formula, encoding.spec.time, encoding.levels
        variables = [*formula.variables, *([formula.response] if measured else [])]
        columns = [*encoding.plans.fixed.factors(), *encoding.plans.random.factors()]
        columns += [(Factor(formula.response.text),)] if measured else []
        self._p, self._q = len(encoding.fixed_names), len(encoding.random_names)

        numbers = {node.text: node.column for node in variables if isinstance(node, Name) and node.text not in levels}
        self._numeric = list(dict.fromkeys([*numbers.values(), *encoding.ranges, *filter(None, [time])]))
        self._time = None if time is None else 1 + self._numeric.index(time)
        first = {text: 1 + self._numeric.index(column) for text, column in numbers.items()}
        widths = {variable: column + 1 for variable, column in sorted(chain.from_iterable(columns))}
        self._n_lines = 1 + len(self._numeric)
        self._levels: list[tuple[str, dict[str, int]]] = []
        self._computed: list[tuple[Expression, slice]] = []
        for node in (node for node in variables if node.text not in numbers):
            first[node.text] = start = self._n_lines
            self._n_lines += widths[node.text]
            if isinstance(node, Name):
                self._levels.append((node.column, {level: start + at for at, level in enumerate(levels[node.text])}))
            else:
                self._computed.append((node, slice(start, self._n_lines)))
        lines = ([first[variable] + at for variable, at in column] or [0] for column in columns)
        self._products = np.array(list(zip_longest(*lines, fillvalue=0)))

    def design(self, rows: Sequence[Row], subject: str) -> Design | None:
        try:
            values = self._values(rows)
        except (KeyError, OverflowError, InputError):
            return None
        if values is None:
            return None
        columns, (positions, starts) = reduce(np.multiply, values.take(self._products, axis=0)), _in_place(len(rows))
        fixed, random = columns[: self._p].T, columns[self._p : self._p + self._q].T
        response, time = columns[-1] if self._measured else None, None if self._time is None else values[self._time]
        return Design([subject], starts, positions, fixed, random, response, time=time)

    def _values(self, rows: Sequence[Row]) -> Floats | None:
        numbers: list[Any] = [1.0] * len(rows) + [row[name] for name in self._numeric for row in rows]
        # Within the bound an integer is an exact float, and no product of a term's variables overflows.
        if not (_NUMBER_TYPES.issuperset(map(type, numbers)) and sum(map(abs, numbers)) <= LARGEST_EXACT_INTEGER):
            return None
        values = np.zeros((self._n_lines, len(rows)))
        values.ravel()[: len(numbers)] = numbers
        for name, line_of in self._levels:
            for at, row in enumerate(rows):
                values[line_of[cell_text(row[name])], at] = 1.0
        if not self._computed:
            return values
        frame, levels = NewFrame(self._encoding, Table.from_rows(rows)), self._encoding.levels
        evaluator, arranged = Evaluator(frame, self._encoding.constants), arrange(frame.subjects, None, None)
        for node, lines in self._computed:
            own = evaluator.variable(node, levels, arranged)
            values[lines] = own == np.arange(len(levels[node.text]))[:, None] if node.text in levels else own
        return values if abs(values).max() <= LARGEST_EXACT_INTEGER else None
