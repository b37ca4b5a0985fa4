"""The functions that a formula may call, and the checking of their arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from longmix.errors import listing, suggestion
from longmix.formula.syntax import Call, Expression, formula_error

MAX_BASIS_COLUMNS = 100
# Beyond this, a polynomial's columns are numerically dependent on any data.
MAX_DEGREE = 20
MAX_LAG = 10_000

Constant: TypeAlias = bool | float | tuple[float, ...]


@dataclass(frozen=True)
class Argument:
    """An argument after the first, which is always a constant."""

    keyword: str | None
    value: Constant
    text: str
    position: int


@dataclass(frozen=True)
class Parameter:
    default: Constant | None
    expected: str
    read: Callable[[Constant], Any]
    """The value in the form that the function uses, or None if it is not acceptable."""


def _count(default: int | None, largest: int) -> Parameter:
    def read(value: Constant) -> int | None:
        return int(value) if isinstance(value, float) and value.is_integer() and 1 <= value <= largest else None

    return Parameter(default, f"a whole number from 1 to {largest}", read)


def _knots(value: Constant) -> tuple[float, ...] | None:
    knots = value if isinstance(value, tuple) else (value,)
    return None if isinstance(value, bool) or len(knots) > MAX_BASIS_COLUMNS else tuple(sorted(knots))


def _boundary(value: Constant) -> tuple[float, ...] | None:
    return tuple(sorted(value)) if isinstance(value, tuple) and len(value) == len(set(value)) == 2 else None


_FLAG = Parameter(False, "TRUE or FALSE", lambda value: value if isinstance(value, bool) else None)
_DF = _count(None, MAX_BASIS_COLUMNS)
_KNOTS = Parameter(None, f"at most {MAX_BASIS_COLUMNS} numbers, such as c(1, 2)", _knots)
_BOUNDARY = Parameter(None, "two different numbers, such as c(0, 10)", _boundary)
_BASE = Parameter(
    None, "a positive number other than 1", lambda value: value if isinstance(value, float) and 0 < value != 1 else None
)
_CENTER = Parameter(True, "TRUE, FALSE or a number", lambda value: None if isinstance(value, tuple) else value)
_SCALE = Parameter(
    True,
    "TRUE, FALSE or a positive number",
    lambda value: value if isinstance(value, bool) or (isinstance(value, float) and value > 0) else None,
)

# Parameters are in R's order, which is what an argument without a name follows.
SIGNATURES: dict[str, dict[str, Parameter]] = {
    "log": {"base": _BASE},
    "log2": {},
    "log10": {},
    "log1p": {},
    "sqrt": {},
    "exp": {},
    "logit": {},
    "I": {},
    "factor": {},
    "scale": {"center": _CENTER, "scale": _SCALE},
    "center": {},
    "poly": {"degree": _count(1, MAX_DEGREE), "raw": _FLAG},
    "ns": {"df": _DF, "knots": _KNOTS, "intercept": _FLAG, "Boundary.knots": _BOUNDARY},
    "bs": {
        "df": _DF,
        "knots": _KNOTS,
        "degree": _count(3, MAX_DEGREE),
        "intercept": _FLAG,
        "Boundary.knots": _BOUNDARY,
    },
    "offset": {},
    "within": {},
    "between": {},
    "lag": {"k": _count(1, MAX_LAG)},
}
BASES = frozenset({"poly", "ns", "bs"})
# What to write in place of the functions of R, patsy and mmrm that users bring along.
_INSTEAD = {
    **dict.fromkeys(["as.factor", "C", "ordered"], "Write factor()."),
    **dict.fromkeys(["ln", "np.log"], "Write log()."),
    **dict.fromkeys(["s", "rcs", "cr"], "For a smooth curve, write ns(x, 3)."),
    "relevel": "Put the reference level first in `factors`.",
    **dict.fromkeys(
        ["us", "cs", "csh", "ar1", "ar1h", "ad", "adh", "toep", "toeph", "sp_exp"],
        "A residual covariance goes in the spec, as `subject`, `visit` and `residual.correlation`.",
    ),
}


def require_known(function: str, position: int) -> None:
    if function not in SIGNATURES:
        advice = _INSTEAD.get(function, "A column with spaces or brackets in its name goes in backticks.")
        problem = f"there is no function '{function}'. {advice} A formula may call {', '.join(SIGNATURES)}."
        raise formula_error(problem, position, "unknown_function")


def make_call(function: str, position: int, operand: Expression, arguments: list[Argument]) -> Call:
    """Match arguments to parameters as R does: by name first, then the rest by position."""
    signature = SIGNATURES[function]
    options = {name: parameter.default for name, parameter in signature.items()}
    unfilled = list(signature)
    for argument in sorted(arguments, key=lambda argument: argument.keyword is None):
        name = argument.keyword or next(iter(unfilled), None)
        if name is None or name not in unfilled:
            raise formula_error(_unmatched(function, name), argument.position)
        unfilled.remove(name)
        options[name] = signature[name].read(argument.value)
        if options[name] is None:
            raise formula_error(f"'{name}' of {function}() must be {signature[name].expected}.", argument.position)
    text = ", ".join([operand.text, *(argument.text for argument in arguments)])
    return Call(f"{function}({text})", position, function, operand, options)


def _unmatched(function: str, keyword: str | None) -> str:
    signature = SIGNATURES[function]
    if not signature:
        advice = " Give the order of the levels in `factors`." if function == "factor" else ""
        return f"{function}() takes one argument.{advice}"
    if keyword is None:
        return f"too many arguments. After its first, {function}() takes {listing(signature)}."
    if keyword in signature:
        return f"'{keyword}' of {function}() is given twice."
    return f"{function}() has no argument '{keyword}'. {suggestion(keyword, signature)}"
