"""Functions with constants that are learnt from the data once: scale, center, poly, ns and bs, as R defines them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from longmix.arrays import Floats
from longmix.errors import InputError
from longmix.formula.syntax import Call

CUBIC = 3
SPLINES_CACHED = 64

Sample: TypeAlias = Callable[[], Floats]
"""Gives the operand's values, none missing. It is not called when the arguments settle every constant."""


class Learner(NamedTuple):
    learn: Callable[[Call, Sample], list[float]]
    apply: Callable[[Call, Sequence[float], Floats], Floats]
    """(n,) values to (n,), or for a basis to (columns, n)."""


def basis_width(call: Call, constants: Sequence[float]) -> int:
    if call.function == "poly":
        return int(call.options["degree"])
    return len(constants) - 2 + _columns_without_knots(call)


def _too_few_values(call: Call, advice: str) -> InputError:
    return InputError("too_few_values", f"'{call.operand.text}' has too few distinct values for {call.text}. {advice}")


def _learn_scale(call: Call, sample: Sample) -> list[float]:
    """The centre and the divisor."""
    centre, spread = call.options.get("center", True), call.options.get("scale", False)
    if centre is True:
        centre = sample().mean()
    if spread is True:
        values = sample()
        spread = np.sqrt(np.square(values - centre).sum() / max(len(values) - 1, 1))
        if values.min() == values.max() or not spread:
            raise _too_few_values(call, "A constant cannot be scaled: remove the term.")
    return [float(centre), float(spread or 1)]


def _apply_scale(call: Call, constants: Sequence[float], values: Floats) -> Floats:
    return (values - constants[0]) / constants[1]


def _learn_polynomial(call: Call, sample: Sample) -> list[float]:
    """b₀, a₀, b₁, a₁, ... of the recurrence bₖ₊₁ pₖ₊₁ = (x − aₖ) pₖ − bₖ pₖ₋₁, p₀ = 1/b₀, orthonormal on the sample."""
    if call.options["raw"]:
        return []
    values = sample()
    if len(np.unique(values)) <= call.options["degree"]:
        raise _too_few_values(call, "Use a lower degree.")
    mean = values.mean()
    centred = values - mean
    constants = [float(np.sqrt(len(values)))]
    before, current = np.zeros(len(values)), np.full(len(values), 1 / constants[0])
    for _ in range(call.options["degree"]):
        shift = (centred * current) @ current
        following = (centred - shift) * current - constants[-1] * before
        constants += [float(mean + shift), float(np.linalg.norm(following))]
        before, current = current, following / constants[-1]
    return constants


def _apply_polynomial(call: Call, constants: Sequence[float], values: Floats) -> Floats:
    degree = call.options["degree"]
    if call.options["raw"]:
        return values ** np.arange(1, degree + 1)[:, None]
    columns = np.zeros((degree + 2, len(values)))
    columns[1] = 1 / constants[0]
    for k in range(degree):
        norm, shift, next_norm = constants[2 * k : 2 * k + 3]
        columns[k + 2] = ((values - shift) * columns[k + 1] - norm * columns[k]) / next_norm
    return columns[2:]


def _columns_without_knots(call: Call) -> int:
    return int(call.options.get("degree", 1) + call.options["intercept"])


def _learn_knots(call: Call, sample: Sample) -> list[float]:
    """The lower boundary, the interior knots and the upper boundary."""
    lower, upper = call.options["Boundary.knots"] or (float(sample().min()), float(sample().max()))
    if lower == upper:
        raise _too_few_values(call, "Remove the term.")
    knots, df, least = call.options["knots"], call.options["df"], _columns_without_knots(call)
    if knots is None and df is not None and df != least:
        if df < least:
            raise InputError("invalid_formula", f"{call.text} needs a df of at least {least}.", call.position)
        knots = _quantile_knots(call, sample(), df - least, lower, upper)
    knots = list(knots or ())
    if not all(lower < knot < upper for knot in knots):
        problem = f"The knots of {call.text} must lie strictly between {lower:g} and {upper:g}"
        raise InputError("invalid_knots", f"{problem}. Move them, or set Boundary.knots.", call.position)
    if any(knots.count(knot) > call.options.get("degree", CUBIC) for knot in knots):
        raise _too_few_values(call, "Its knots coincide. Use a smaller df, or give distinct knots.")
    return [lower, *knots, upper]


def _quantile_knots(call: Call, values: Floats, count: int, lower: float, upper: float) -> list[float]:
    """Equally spaced quantiles. As in R, one on a boundary moves an eighth of the way to the next knot inside."""
    inside = values[(values >= lower) & (values <= upper)]
    knots = np.quantile(inside, np.arange(1, count + 1) / (count + 1)) if len(inside) else np.full(count, lower)
    for boundary in (lower, upper):
        others = knots[knots != boundary]
        if not len(others):
            raise _too_few_values(call, "Every knot falls on a boundary. Give the knots, as in knots = c(1, 2).")
        knots[knots == boundary] += (others[np.abs(others - boundary).argmin()] - boundary) / 8
    return list(knots.tolist())


@lru_cache(maxsize=SPLINES_CACHED)
def _spline(knots: tuple[float, ...], degree: int, intercept: bool, natural: bool) -> Callable[..., Floats]:
    """The basis as one vector-valued spline. Beyond a boundary it continues the outermost polynomial piece."""
    from scipy.interpolate import BSpline  # Slow to load, and most models have no spline.

    padded = np.pad(knots, degree, mode="edge")
    coefficients = np.eye(len(padded) - degree - 1)[:, 0 if intercept else 1 :]
    if natural:
        # Keep the combinations with no curvature at either boundary. Adding zero turns -0 into 0, whose sign would
        # otherwise choose another reflection than R's.
        curvature = BSpline(padded, coefficients, degree)([knots[0], knots[-1]], nu=2) + 0.0
        coefficients = coefficients @ np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    spline: Callable[..., Floats] = BSpline(padded, coefficients, degree)
    return spline


def _apply_b_spline(call: Call, constants: Sequence[float], values: Floats) -> Floats:
    return _spline(tuple(constants), call.options["degree"], call.options["intercept"], False)(values).T


def _apply_natural_spline(call: Call, constants: Sequence[float], values: Floats) -> Floats:
    spline = _spline(tuple(constants), CUBIC, call.options["intercept"], True)
    nearest = values.clip(constants[0], constants[-1])
    basis = spline(nearest)
    outside = np.flatnonzero(values != nearest)
    if len(outside):
        basis[outside] += spline(nearest[outside], nu=1) * (values - nearest)[outside, None]
    return basis.T


LEARNERS = {
    "scale": Learner(_learn_scale, _apply_scale),
    "center": Learner(_learn_scale, _apply_scale),
    "poly": Learner(_learn_polynomial, _apply_polynomial),
    "ns": Learner(_learn_knots, _apply_natural_spline),
    "bs": Learner(_learn_knots, _apply_b_spline),
}
