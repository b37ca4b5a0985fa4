"""Profile intervals, for parameters that the data say too little about for a symmetric interval to hold."""

from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats
from longmix.curves.descent import RIDGE, Quadratic, Surface, descend
from longmix.curves.space import Space

# Up to this standard error of a logarithm, the deviance is close enough to a parabola in it.
WELL_KNOWN = 0.25
# An end is placed to this share of its distance from the estimate, in units of the root of the deviance.
END_ACCURACY = 0.01
PROFILE_GAIN = 1e-3
MAX_TRIALS = 40
# In the logarithm, or in the inverse hyperbolic sine of an amplitude.
LONGEST_STRIDE = 2.0
# An amplitude that has grown by exp of this has no limit.
WIDEST_AMPLITUDE = 7.0


def curve_errors(optimum: Quadratic, space: Space) -> Floats:
    """Rough standard errors of the curve's working parameters; very large along a flat direction."""
    scale = np.sqrt(np.maximum(optimum.curvature.diagonal(), np.finfo(float).tiny))
    inverse = np.linalg.inv(optimum.curvature / scale / scale[:, None] + RIDGE * np.eye(len(scale)))
    return np.asarray(np.sqrt(2 * abs(inverse.diagonal())) / scale)[space.own]


@dataclass(frozen=True)
class Profile:
    surface: Surface
    space: Space
    optimum: Quadratic

    def limits(self, index: int, quantile: float) -> tuple[float, float]:
        """Where the deviance has risen by quantile², for one of the curve's working parameters.

        An end is infinite if the rise never comes, except that an amplitude stops at its bound.
        """
        position, space = self.space.own.start + index, self.space
        centre, error = self.optimum.point[position], curve_errors(self.optimum, space)[index]
        if space.curve.positive[index]:
            walk = _Walk(self, position, None, quantile)
            stride = min(quantile * error, LONGEST_STRIDE / 2)
            return walk.end(centre, -stride, space.lowest[position]), walk.end(centre, stride, space.highest[position])
        unit = np.sqrt(2 / self.optimum.curvature[position, position])
        walk, middle = _Walk(self, position, unit, quantile), np.arcsinh(centre / unit)
        stride, far = min(quantile * error / np.hypot(centre, unit), LONGEST_STRIDE / 2), abs(middle) + WIDEST_AMPLITUDE
        lower = walk.end(middle, -stride, max(-far, np.arcsinh(space.lowest[position] / unit)))
        return max(unit * np.sinh(lower), space.lowest[position]), unit * np.sinh(walk.end(middle, stride, far))


@dataclass(frozen=True)
class _Walk:
    """Away from the optimum, along the parameter itself or, given a `unit`, along asinh(parameter / unit)."""

    profile: Profile
    position: int
    unit: float | None
    quantile: float

    def refit(self, place: float, near: Floats) -> tuple[float, Floats]:
        """The root of the rise in deviance with the parameter held, and the point that gives it."""
        profile, value = self.profile, place if self.unit is None else self.unit * np.sinh(place)
        step = np.zeros(len(near))
        step[self.position] = value - near[self.position]
        space = profile.space.widened().holding(self.position, value)
        start = near if self.unit else profile.space.following(near, step)
        end = descend(profile.surface, space, start, PROFILE_GAIN).end
        return np.sqrt(max(np.nan_to_num(end.value - profile.optimum.value, nan=np.inf), 0)), end.point

    def end(self, inside: float, stride: float, wall: float) -> float:
        point, below = self.profile.optimum.point, 0.0
        outside, above = None, np.inf
        for _ in range(MAX_TRIALS):
            if outside is not None:
                # False position, kept away from the ends so that the bracket always closes.
                place = inside + (outside - inside) * np.clip((self.quantile - below) / (above - below), 0.1, 0.9)
            elif inside == wall:
                break
            else:
                place = min(inside + stride, wall) if stride > 0 else max(inside + stride, wall)
                stride = np.clip(2 * stride, -LONGEST_STRIDE, LONGEST_STRIDE)
            rise, found = self.refit(place, point)
            if abs(rise - self.quantile) < END_ACCURACY * self.quantile:
                return float(place)
            if rise < self.quantile:
                inside, below, point = place, rise, found
            else:
                outside, above = place, rise
        return np.copysign(np.inf, stride) if outside is None else outside
