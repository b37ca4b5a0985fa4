"""Profile intervals, for parameters that the data say too little about for a symmetric interval to hold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longmix.arrays import Floats
from longmix.curves.space import Space

# Up to this standard error of a logarithm, the deviance is close enough to a parabola in it.
WELL_KNOWN = 0.25
# An end is placed to this share of its distance from the estimate, in units of the root of the deviance.
END_ACCURACY = 0.01
PROFILE_GAIN = 1e-3
# Where the deviance jumps, as when the other parameters change valley, an end is placed to this share of its distance.
NARROWEST_BRACKET = 0.005
# In the logarithm, or in the inverse hyperbolic sine of an amplitude.
LONGEST_STRIDE = 2.0
# A parameter on the edge of its range may have an error of 0, and a search in steps of 0 would never end.
SHORTEST_STRIDE = 1e-3
# Below this share of its error, an amplitude is followed in equal steps, and above it in equal ratios.
SMALL_AMPLITUDE = 0.02
# An amplitude that has grown by exp of this has no limit.
WIDEST_AMPLITUDE = 7.0


def _first_stride(half_width: float) -> float:
    return float(np.fmax(np.fmin(half_width, LONGEST_STRIDE / 2), SHORTEST_STRIDE))


@dataclass(frozen=True)
class Profile:
    space: Space
    point: Floats
    errors: Floats
    """Rough standard errors of the curve's working parameters; very large along a flat direction."""
    conditional_error: float
    """Roughly, the amplitude's if the other parameters were known."""
    refit: Callable[[int, float, Floats], tuple[float, Floats]]
    """The least rise in deviance and its point, with one entry held at a value, from a nearby point."""

    @cached_property
    def unit(self) -> float:
        """The amplitude is followed along asinh(amplitude / unit), which serves for any size and either sign.

        Without a plateau its estimate may be thousands of times its lower limit, and the unit must resolve that too.
        """
        reached = abs(self.space.unit_effect(self.point).value[0]) or 1
        return float(SMALL_AMPLITUDE * self.conditional_error * min(reached, 1))

    def limits(self, index: int, quantile: float) -> tuple[float, float]:
        """Where the deviance has risen by quantile², for one of the curve's working parameters.

        An end is infinite if the rise never comes, except that an amplitude stops at its bound.
        """
        position = self.space.own.start + index
        centre, lowest, highest = self.point[position], self.space.lowest[position], self.space.highest[position]
        if self.space.curve.positive[index]:
            stride = _first_stride(quantile * self.errors[index])
            lower = self._end(position, quantile, centre, -stride, min(lowest, centre))
            return lower, self._end(position, quantile, centre, stride, max(highest, centre))
        middle = np.arcsinh(centre / self.unit)
        stride = _first_stride(quantile * self.errors[index] / np.hypot(centre, self.unit))
        far = max(abs(middle), np.arcsinh(self.conditional_error / self.unit)) + WIDEST_AMPLITUDE
        lower = self._end(position, quantile, middle, -stride, max(-far, np.arcsinh(lowest / self.unit)))
        upper = self._end(position, quantile, middle, stride, far)
        return max(self.unit * np.sinh(lower), lowest), self.unit * np.sinh(upper)

    def _rise(self, position: int, place: float, near: Floats) -> tuple[float, Floats]:
        """The root of the rise in deviance, and the point that gives it."""
        if self.space.curve.positive[position - self.space.own.start]:
            rise, point = self.refit(position, place, self.space.following(near, position, place))
        else:
            rise, point = self.refit(position, self.unit * np.sinh(place), near)
        return np.sqrt(max(rise, 0)) if np.isfinite(rise) else np.inf, point

    def _end(self, position: int, quantile: float, centre: float, stride: float, wall: float) -> float:
        """A place where the likelihood cannot be evaluated is no evidence of a limit."""
        inside, below, point = centre, 0.0, self.point
        outside, above = np.copysign(np.inf, stride), np.inf
        while inside != wall:
            if abs(outside - inside) <= NARROWEST_BRACKET * max(abs(inside - centre), abs(stride)):
                # The jump may only be a refit that began too far away to find this valley.
                rise, found = self._rise(position, outside, point)
                if not rise < quantile:
                    break
                inside, below, point, outside, above = outside, rise, found, np.copysign(np.inf, stride), np.inf
                continue
            if np.isfinite(outside):
                # False position, kept away from the ends so that the bracket always closes.
                share = np.clip((quantile - below) / (above - below), 0.1, 0.9) if np.isfinite(above) else 0.5
                place = inside + (outside - inside) * share
            else:
                onward = np.copysign(min(abs(stride) + abs(inside - centre), LONGEST_STRIDE), stride)
                place = inside + onward if abs(onward) < abs(wall - inside) else wall
            rise, found = self._rise(position, place, point)
            if abs(rise - quantile) < END_ACCURACY * quantile:
                return float(place)
            if rise < quantile:
                inside, below, point = place, rise, found
            else:
                outside, above = place, rise
        return float(outside if np.isfinite(above) else np.copysign(np.inf, stride))
