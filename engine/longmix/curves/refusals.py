"""Specs for a curve that no data could honour."""

from longmix.curves.curve import BASELINE, STEEPEST_HILL, Curve
from longmix.design.encoding import Encoding
from longmix.errors import InputError, suggestion

# Squares of more extreme values leave the range of a double.
LARGEST_HELD = 1e100


def checked_curve(encoding: Encoding) -> Curve:
    """The spec's curve, unless the spec asks for something that no data could give."""
    curve, family = Curve.of(encoding), encoding.spec.family
    if family != "gaussian":
        raise InputError(
            "invalid_spec",
            f"`exposure_response` needs the 'gaussian' family, not '{family}'. Transform the response, as in "
            "log(marker), or put the exposure in the formula.",
        )
    for field, known in (("hold", curve.parameters), ("random", (*curve.parameters, BASELINE))):
        for name in getattr(curve.spec, field):
            if name not in known:
                problem = f"`exposure_response.{field}` names '{name}', which is not a parameter of this curve"
                raise InputError("unknown_parameter", f"{problem}. {suggestion(name, known)}")
    for name in curve.spec.random:
        if curve.spec.random.count(name) > 1:
            raise InputError("invalid_spec", f"`exposure_response.random` names '{name}' twice. Remove one.")
    for name in (*curve.parameters, *curve.spec.random):
        if name in (*encoding.fixed_names, *encoding.random_names):
            problem = f"'{name}' is both a term of the formula and a parameter of the curve"
            raise InputError("invalid_spec", f"{problem}. Rename the column, or write I({name}).")
    for name, value in curve.spec.hold.items():
        _check_held(curve, name, value)
    return curve


def _check_held(curve: Curve, name: str, value: float) -> None:
    lowest = max(curve.lowest_amplitude, -LARGEST_HELD) if name == curve.amplitude else 1 / LARGEST_HELD
    highest = STEEPEST_HILL if name == "hill" else LARGEST_HELD
    if lowest <= value <= highest:
        return
    wanted = f"at most {highest:g}" if value > highest else f"at least {lowest:g}"
    if name != curve.amplitude and value <= 0:
        wanted = "positive"
    raise InputError("invalid_spec", f"`exposure_response.hold` sets '{name}' to {value:g}, but it must be {wanted}.")
