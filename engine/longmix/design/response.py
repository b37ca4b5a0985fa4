"""Undoing the response's transformation, for results in the units that were measured."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from longmix.arrays import Floats
from longmix.design.elementary import EXPONENTIAL, OPERATORS, Elementary, elementary, linear, power
from longmix.design.encoding import Encoding
from longmix.formula.syntax import Call, Chain, Expression, Name, Number, Parentheses, Signed, columns_of

# Rounding costs a round trip far less than this share of the largest value, and a wrong branch far more.
ROUND_TRIP = 1e-8

Constants: TypeAlias = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Transformation:
    """The response as a monotone function y = f(v) of one measured column v."""

    column: str
    steps: tuple[Elementary, ...]
    """From the innermost outwards. There are none for a response that is the column itself."""

    @property
    def is_linear(self) -> bool:
        return all(step.kind == "linear" for step in self.steps)

    @property
    def log_factor(self) -> float | None:
        """If y is a linear function of log v, the c for which a difference d in y is a ratio exp(c·d) in v."""
        kinds = [step.kind for step in self.steps]
        if kinds.count("log") != 1 or set(kinds) - {"log", "linear"}:
            return None
        before, after = self.steps[: kinds.index("log")], self.steps[kinds.index("log") :]
        # A shift before the logarithm, as in log(v + 1), gives ratios of something other than v.
        if Transformation(self.column, before).forward(np.zeros(1))[0]:
            return None
        return 1 / math.prod(float(step.slope(np.ones(1))[0]) for step in after)

    def forward(self, measured: Floats) -> Floats:
        with np.errstate(all="ignore"):
            for step in self.steps:
                measured = step.forward(measured)
        return measured

    def inverse(self, response: Floats) -> Floats:
        """A response that f never reaches, such as a negative square root, maps to the nearest end of v's range."""
        with np.errstate(all="ignore"):
            for step in reversed(self.steps):
                response = step.inverse(response)
        return response

    def slope(self, response: Floats) -> Floats:
        """dy/dv at the given values of y. It is negative for a decreasing f, which swaps the ends of an interval."""
        slope = np.ones(np.shape(response))
        with np.errstate(all="ignore"):
            for step in reversed(self.steps):
                response = step.inverse(response)
                slope = slope * step.slope(response)
        return slope

    def log_jacobian(self, response: Floats) -> float:
        """Σ log|dy/dv| over uncensored values of y: added to y's log-likelihood, it gives that of v."""
        with np.errstate(divide="ignore"):
            return float(np.log(np.abs(self.slope(response))).sum())


def response_transformation(encoding: Encoding) -> Transformation | None:
    """None if it cannot be undone, as for within(y), log(y/baseline), or a power of values that may be negative."""
    if encoding.response_levels is not None:
        return Transformation(encoding.formula.response_columns[0], ())
    return _decompose(encoding.response_expression, encoding.constants) if encoding.response_is_monotone else None


def is_monotone(response: Expression, constants: Constants, measured: Floats) -> bool:
    """Each step is undone on one branch only. If both extremes come back, so does all that lies between them."""
    transformation = _decompose(response, constants)
    if transformation is None or transformation.is_linear:
        return True
    extremes = np.array([measured.min(), measured.max()])
    returned = transformation.inverse(transformation.forward(extremes))
    return bool((np.abs(returned - extremes) <= ROUND_TRIP * np.abs(extremes).max()).all())


def _decompose(response: Expression, constants: Constants) -> Transformation | None:
    if isinstance(response, Name):
        return Transformation(response.column, ())
    columns = columns_of(response)
    with np.errstate(all="ignore"):
        steps = _steps(response, constants) if len(columns) == 1 else None
    return None if steps is None else Transformation(columns[0], tuple(steps))


def _steps(node: Expression, constants: Constants) -> list[Elementary] | None:
    if isinstance(node, Name):
        return []
    if isinstance(node, Number):
        return None
    if isinstance(node, Chain):
        return _arithmetic_steps(node, constants)
    inner = _steps(node.operand, constants)
    if inner is None or isinstance(node, Parentheses) or (isinstance(node, Call) and node.function == "I"):
        return inner
    if isinstance(node, Signed):
        return [*inner, linear(-1 if node.sign == "-" else 1, 0)]
    if node.function in ("scale", "center"):
        centre, spread = constants[node.text]
        return [*inner, linear(1 / spread, -centre / spread)]
    function = elementary(node)
    return [*inner, function] if function else None


def _arithmetic_steps(node: Chain, constants: Constants) -> list[Elementary] | None:
    """Constants before the one operand that holds the column fold into one; each after it is a further step."""
    operands = [("", node.first), *node.rest]
    holding = [i for i, (_, operand) in enumerate(operands) if columns_of(operand)]
    operator, operand = operands[holding[0]]
    inner = _steps(operand, constants) if len(holding) == 1 else None
    if inner is None:
        return None
    steps = list[Elementary | None](inner)
    if operator:
        steps += _constant_first(_constant(Chain("", 0, node.first, node.rest[: holding[0] - 1])), operator)
    steps += [_constant_second(operator, _constant(operand)) for operator, operand in operands[holding[0] + 1 :]]
    return [step for step in steps if step] if all(steps) else None


def _constant_first(constant: float, operator: str) -> list[Elementary | None]:
    if operator == "^":
        return [_scaling(np.log(constant)), EXPONENTIAL]
    if operator == "/":
        return [power(-1), _scaling(constant)]
    return [linear(-1, constant) if operator == "-" else _constant_second(operator, constant)]


def _constant_second(operator: str, constant: float) -> Elementary | None:
    if operator in "+-":
        return linear(1, constant if operator == "+" else -constant)
    if operator == "^":
        return power(constant) if constant else None
    return _scaling(OPERATORS[operator](1.0, constant))


def _scaling(factor: float) -> Elementary | None:
    return linear(factor, 0) if factor and np.isfinite(factor) else None


def _constant(node: Expression) -> float:
    """The value of an expression of numbers only."""
    if isinstance(node, Number):
        return node.value
    if isinstance(node, Chain):
        value = _constant(node.first)
        for operator, operand in node.rest:
            value = OPERATORS[operator](value, _constant(operand))
        return value
    if isinstance(node, Name):
        return np.nan
    value = _constant(node.operand)
    if isinstance(node, Call):
        function = elementary(node)
        return float(function.forward(np.array([value]))[0]) if function else np.nan
    return -value if isinstance(node, Signed) and node.sign == "-" else value
