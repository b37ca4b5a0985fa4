"""Functions of one number, each with its domain, its inverse and its derivative. Outside its domain each gives NaN."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from longmix.arrays import Floats
from longmix.formula.syntax import Call

OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}


class Elementary(NamedTuple):
    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    domain: str = "any number"
    kind: Literal["linear", "log", "other"] = "other"


def linear(factor: float, shift: float) -> Elementary:
    return Elementary(
        lambda x: x * factor + shift, lambda y: (y - shift) / factor, lambda x: np.full_like(x, factor), kind="linear"
    )


def power(exponent: float) -> Elementary:
    """x to a power, for x of at least 0. A value that no such x reaches maps back to the nearest end of the range."""
    return Elementary(
        lambda x: x**exponent, lambda y: np.maximum(y, 0) ** (1 / exponent), lambda x: exponent * x ** (exponent - 1)
    )


def _finite(values: Floats) -> Floats:
    """A later step could make an infinity look like a number, as in 1/log(0), but a NaN stays."""
    values[np.isinf(values)] = np.nan
    return values


def _logarithm(base: float, log: Callable[[Floats], Floats]) -> Elementary:
    unit = float(np.log(base))
    return Elementary(
        lambda x: _finite(log(x)), lambda y: np.exp(y * unit), lambda x: 1 / (x * unit), "numbers above 0", "log"
    )


EXPONENTIAL = Elementary(lambda x: _finite(np.exp(x)), lambda y: np.log(np.maximum(y, 0)), np.exp, "numbers up to 709")
_IDENTITY = Elementary(lambda x: x, lambda y: y, np.ones_like)
_FUNCTIONS = {
    "I": _IDENTITY,
    "offset": _IDENTITY,
    "log": _logarithm(np.e, np.log),
    "log2": _logarithm(2, np.log2),
    "log10": _logarithm(10, np.log10),
    "log1p": Elementary(lambda x: _finite(np.log1p(x)), np.expm1, lambda x: 1 / (1 + x), "numbers above -1"),
    "sqrt": power(0.5)._replace(forward=np.sqrt, domain="numbers of at least 0"),
    "exp": EXPONENTIAL,
    "logit": Elementary(
        lambda x: _finite(np.log(x) - np.log1p(-x)),
        lambda y: np.exp(-np.logaddexp(0, -y)),
        lambda x: 1 / (x * (1 - x)),
        "numbers strictly between 0 and 1",
    ),
}


def elementary(call: Call) -> Elementary | None:
    """The function that the call names, if it is one of these."""
    if base := call.options.get("base"):
        return _logarithm(base, lambda x: np.log(x) / np.log(base))
    return _FUNCTIONS.get(call.function)
