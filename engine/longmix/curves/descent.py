"""Minimising a deviance within a box, by Newton-like steps in a trust region."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from longmix.arrays import Floats
from longmix.curves.space import Space

# In units of deviance: the next step would move the estimates by 1e-4 of their standard errors.
FINISHED_GAIN = 1e-8
# Where rounding stops progress earlier, 1e-2 of a standard error changes no conclusion.
ACCEPTABLE_GAIN = 1e-4
# Added to a curvature whose diagonal is 1, so that a direction that the data cannot see is still solvable.
RIDGE = 1e-13
# Shares of the promised fall below which the region shrinks, and above which it grows.
POOR, GOOD = 0.25, 0.75
SHRINK, GROW = 0.4, 2.0
SMALLEST_REGION = 1e-5
MAX_ITERATIONS = 200


@dataclass(frozen=True)
class Quadratic:
    """A deviance near a point. The curvature is positive semidefinite, and may be approximate."""

    point: Floats
    value: float
    gradient: Floats
    curvature: Floats

    @property
    def scales(self) -> Floats:
        return np.asarray(np.sqrt(np.maximum(self.curvature.diagonal(), np.finfo(float).tiny)))

    @property
    def errors(self) -> Floats:
        """Standard errors; very large along a flat direction."""
        scales = self.scales
        inverse = np.linalg.inv(self.curvature / scales / scales[:, None] + RIDGE * np.eye(len(scales)))
        return np.asarray(np.sqrt(2 * abs(inverse.diagonal())) / scales)

    def fall(self, step: Floats) -> float:
        return -float(step @ (self.gradient + self.curvature @ step / 2))


Surface: TypeAlias = Callable[[Floats], Quadratic]


@dataclass(frozen=True)
class Descent:
    end: Quadratic
    fallen: float
    """Since the start."""
    gain: float
    """The fall in deviance that another step promises."""
    iterations: int

    @property
    def converged(self) -> bool:
        return self.gain < ACCEPTABLE_GAIN


def boxed_step(here: Quadratic, space: Space, reach: Floats) -> Floats:
    """Towards the minimum of the quadratic. A parameter that meets a wall stays there, and the others go on."""
    floor, ceiling = np.maximum(space.lowest - here.point, -reach), np.minimum(space.highest - here.point, reach)
    scale = np.sqrt(here.curvature.diagonal())
    free = (np.where(here.gradient > 0, floor, ceiling) != 0) & (scale > 0)
    step = np.zeros(len(free))
    while len(at := np.flatnonzero(free)):
        scaled = here.curvature[at[:, None], at] / np.outer(scale[at], scale[at]) + RIDGE * np.eye(len(at))
        onward = -np.linalg.solve(scaled, (here.gradient + here.curvature @ step)[at] / scale[at]) / scale[at]
        wall = np.where(onward < 0, floor[at], ceiling[at])
        room = np.divide(wall - step[at], onward, out=np.full(len(at), np.inf), where=onward != 0)
        step[at] += min(room.min(), 1) * onward
        if not room.min() < 1:
            break
        step[at[room.argmin()]], free[at[room.argmin()]] = wall[room.argmin()], False
    return step


def descend(surface: Surface, space: Space, start: Floats, finished: float = FINISHED_GAIN) -> Descent:
    with np.errstate(all="ignore"):
        here, region = surface(np.clip(start, space.lowest, space.highest)), 1.0
        if not np.isfinite(first := here.value):
            return Descent(here, 0, np.inf, 0)
        for iteration in range(MAX_ITERATIONS + 1):
            step = boxed_step(here, space, space.reach)
            gain = here.fall(step)
            if gain < finished or region < SMALLEST_REGION or iteration == MAX_ITERATIONS:
                break
            if region < 1:
                step = _shortened(here, space, step, region)
            trial = surface(space.moved(here.point, step))
            achieved = (here.value - trial.value) / here.fall(step)
            if achieved > 0:
                here = trial
            region = min(region * (GROW if achieved > GOOD else 1 if achieved > POOR else SHRINK), 1)
    # Rounding can make the gain negative, and only a small one of either sign shows an optimum.
    return Descent(here, first - here.value, abs(gain), iteration)


def _shortened(here: Quadratic, space: Space, step: Floats, region: float) -> Floats:
    """The region is a share of the full step. It closes more slowly on the parameters that act almost linearly."""
    curved = np.isfinite(space.reach)
    length = region * abs(step / space.reach).max()
    own_length = np.maximum(abs(step), here.curvature.diagonal() ** -0.5)
    return boxed_step(here, space, np.where(curved, length * space.reach, np.sqrt(region) * own_length))
