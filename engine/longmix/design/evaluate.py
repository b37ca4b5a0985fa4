"""The values of a formula's variables in every row of a frame.

A value that is missing or outside a function's domain is NaN at first. Only a row that the design uses is refused
for it, and only then is the expression searched for the cause.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

import numpy as np

from longmix.arrays import Floats, Integers, Mask
from longmix.design.bases import LEARNERS
from longmix.design.elementary import OPERATORS, elementary
from longmix.design.frame import MISSING, Frame
from longmix.design.ordering import Arrangement
from longmix.errors import InputError, listing
from longmix.formula.syntax import Call, Chain, Expression, Name, Number, Parentheses, Signed, children, columns_of
from longmix.tables.table import UNKNOWN, cell_text

# Subjects' means that differ by less than this share of the values' size differ by rounding only. They must give
# exact zeros, or a column of noise would be fitted in place of being reported as aliased.
ROUNDING_OF_MEANS = 1e-13


def passes_levels_on(node: Expression) -> bool:
    return isinstance(node, Parentheses) or (isinstance(node, Call) and node.function in ("factor", "lag"))


def level_source(node: Expression) -> Expression:
    """What a categorical variable takes its levels from: `arm` in lag(factor(arm))."""
    return level_source(children(node)[0]) if passes_levels_on(node) else node


class Evaluator:
    """Constants that `constants` lacks are learnt from the frame and added to it."""

    def __init__(self, frame: Frame, constants: dict[str, list[float]], used: Mask | None = None) -> None:
        self.frame = frame
        self.constants = constants
        self.used = used
        """The rows that subjects' means are taken over; None for all."""
        self.known: dict[str, Floats] = {}

    def variable(self, node: Expression, levels: Mapping[str, Sequence[str]], rows: Arrangement) -> Floats:
        """The numbers, level codes or basis of a variable in the given rows, none of them faulty."""
        if node.text in levels:
            codes = rows.pick(self.codes(node, levels[node.text]))
            if np.count_nonzero(codes < 0):
                raise self.level_fault(node, levels[node.text], int(rows.positions[codes < 0].min()))
            return codes
        values = rows.pick(self.numbers(node))
        if np.count_nonzero(np.isfinite(values)) < values.size:
            raise self.number_fault(node, np.sort(rows.positions))
        return values

    def numbers(self, node: Expression) -> Floats:
        values = self.known.get(node.text)
        if values is None:
            if isinstance(node, Name):
                return self.frame.numbers(node.column)
            with np.errstate(all="ignore"):
                values = self.known[node.text] = self._compute(node)
        return values

    def _compute(self, node: Number | Parentheses | Signed | Chain | Call) -> Floats:
        if isinstance(node, Number):
            return np.broadcast_to(node.value, self.frame.n_rows)
        if isinstance(node, Chain):
            values = self.numbers(node.first)
            for operator, operand in node.rest:
                values = OPERATORS[operator](values, self.numbers(operand))
            return values
        if isinstance(node, Call):
            return self.call(node)
        return (
            -self.numbers(node.operand) if isinstance(node, Signed) and node.sign == "-" else self.numbers(node.operand)
        )

    def call(self, node: Call) -> Floats:
        if node.function == "factor":
            raise InputError("invalid_formula", f"{node.text} is categorical, but is used as a number.", node.position)
        if node.function == "lag":
            return self.lagged(node, None)
        operand = self.numbers(node.operand)
        if function := elementary(node):
            return function.forward(operand)
        if learner := LEARNERS.get(node.function):
            if node.text not in self.constants:
                self.constants[node.text] = learner.learn(node, lambda: self.sample(node))
            return learner.apply(node, self.constants[node.text], operand)
        if node.text not in self.constants:
            means, counts = self.subject_means(node)
            self.constants[node.text] = [float(means[counts > 0].mean()), float(np.abs(self.sample(node)).max())]
        grand_mean, size = self.constants[node.text]
        own_mean = self.own_means(node)[self.frame.subjects.codes]
        if node.function == "within":
            return operand - own_mean
        return np.where(np.abs(own_mean - grand_mean) <= ROUNDING_OF_MEANS * size, 0.0, own_mean - grand_mean)

    def sample(self, node: Call) -> Floats:
        """As in R, knots and centres come from every row that has the value, even one that lacks something else."""
        values = self.numbers(node.operand)
        present = np.isfinite(values)
        if not present.any():
            rows = np.arange(len(values))
            raise self.number_fault(node.operand, rows if self.used is None else rows[self.used])
        return values[present]

    def subject_means(self, node: Call) -> tuple[Floats, Integers]:
        """For each subject, the mean of the operand over the rows used, and their number. A last entry serves -1."""
        picked = slice(None) if self.used is None else self.used
        codes, values = self.frame.subjects.codes[picked], self.numbers(node.operand)[picked]
        # Summing differences from one of the subject's own values makes the mean of a constant exact.
        anchors = np.full(len(self.frame.subjects.levels) + 1, np.nan)
        anchors[codes] = values
        counts = np.bincount(codes, minlength=len(anchors))
        return anchors + np.bincount(codes, values - anchors[codes], len(anchors)) / np.maximum(counts, 1), counts

    def own_means(self, node: Call) -> Floats:
        return self.subject_means(node)[0]

    def read(self, node: Expression, levels: Sequence[str] | None) -> Floats:
        return self.numbers(node) if levels is None else self.codes(node, levels)

    def lagged(self, node: Call, levels: Sequence[str] | None) -> Floats:
        padded = np.append(self.read(node.operand, levels), np.nan if levels is None else MISSING)
        return padded[self.frame.previous(node.options["k"])]

    def codes(self, node: Expression, levels: Sequence[str]) -> Integers:
        if isinstance(node, Name):
            return self.frame.codes(node.column, levels)
        if isinstance(node, Call) and node.function == "lag":
            return self.lagged(node, levels)
        if passes_levels_on(node):
            return self.codes(children(node)[0], levels)
        distinct, codes = np.unique(self.numbers(node), return_inverse=True)
        index = {level: position for position, level in enumerate(levels)} | {"": MISSING}
        return np.array([index.get(computed_level(value), UNKNOWN) for value in distinct.tolist()], np.intp)[codes]

    def gaps(self, node: Expression, levels: Sequence[str] | None) -> Iterator[tuple[str, Mask]]:
        """Each input of the variable, with the rows that lack it."""
        if isinstance(node, Name):
            values = self.read(node, levels)
            yield node.column, np.isnan(values) if levels is None else values == MISSING
        elif isinstance(node, Call) and node.function == "lag":
            lacking = (gaps for _, gaps in self.gaps(node.operand, levels))
            in_any = reduce(np.logical_or, lacking, np.zeros(self.frame.n_rows, bool))
            yield node.text, np.append(in_any, True)[self.frame.previous(node.options["k"])]
        else:
            for child in children(node):
                yield from self.gaps(child, levels if passes_levels_on(node) else None)

    def level_fault(self, node: Expression, levels: Sequence[str], row: int) -> InputError:
        if isinstance(node, Name):
            unknown = self.codes(node, levels)[row] == UNKNOWN
            frame = self.frame
            return frame.unknown_level(node.column, row, levels) if unknown else frame.missing_value(node.column, row)
        if isinstance(node, Call) and node.function == "lag":
            return self.lag_fault(node, levels, row)
        if passes_levels_on(node):
            return self.level_fault(children(node)[0], levels, row)
        if not np.isfinite(value := self.numbers(node)[row]):
            return self.number_fault(node, np.array([row]))
        problem = f"{node.text} is {value:g} in {self.frame.row_name(row)}, which is not a level in this model"
        return InputError("unknown_level", f"{problem}. The levels are {listing(levels)}.")

    def lag_fault(self, node: Call, levels: Sequence[str] | None, row: int) -> InputError:
        earlier = int(self.frame.previous(node.options["k"])[row])
        if levels is None:
            return self.number_fault(node.operand, np.array([earlier]))
        return self.level_fault(node.operand, levels, earlier)

    def number_fault(self, node: Expression, rows: Integers) -> InputError:
        """The innermost reason why the node has no value in some of the rows."""
        faulty = self._not_finite(node, rows)
        row = int(faulty[0])
        if isinstance(node, Name):
            return self.frame.missing_value(node.column, row)
        if isinstance(node, Call) and node.function == "lag":
            return self.lag_fault(node, None, row)
        for child in children(node):
            if len(self._not_finite(child, rows)):
                return self.number_fault(child, rows)
        cells = "".join(f", where '{name}' is {self._shown(name, row)}" for name in columns_of(node))
        others = f" ({len(faulty)} such rows in all)" if len(faulty) > 1 else ""
        function = elementary(node) if isinstance(node, Call) else None
        domain = f" It needs {function.domain}." if function else ""
        problem = f"{node.text} is not defined in {self.frame.row_name(row)}{cells}{others}.{domain}"
        advice = "Correct the value, leave the row out with `where`, or use another transformation."
        return InputError("outside_domain", f"{problem} {advice}", node.position)

    def _not_finite(self, node: Expression, rows: Integers) -> Integers:
        return np.compress(~np.isfinite(np.atleast_2d(self.numbers(node))[:, rows]).all(axis=0), rows)

    def _shown(self, name: str, row: int) -> str:
        text = self.frame.table.column(name).text(row) if name in self.frame.table else ""
        return f"'{text}'" if text else "missing"


def computed_level(value: float) -> str:
    """The label of a computed number, to 15 digits as in R, so that 0.1 + 0.2 and 0.3 are one level."""
    return cell_text(float(f"{value:.15g}") + 0.0) if np.isfinite(value) else ""
