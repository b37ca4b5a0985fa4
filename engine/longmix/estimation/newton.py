"""Newton's method with the exact Hessian, for a batch of problems at once.

Steps are in the coordinates of `likelihood.parameters`, where 1 is a substantial change in any parameter. That gives
the tolerances below, all in units of deviance, one meaning for every model.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from propcache.api import cached_property

from longmix.arrays import Floats, Integers, Mask
from longmix.likelihood.deviance import Deviance
from longmix.likelihood.parameters import Pattern, Point
from longmix.schemas.base import defined
from longmix.schemas.summary import Convergence

# The next step would move the estimates by 2e-5 of their standard errors.
FINISHED_GAIN = 1e-9
# Where rounding error stops progress earlier, 2e-3 of a standard error is still far below any reported digit's meaning.
ACCEPTABLE_GAIN = 1e-5
# A direction is flat if a whole step along it changes the deviance by less than this.
FLAT_CURVATURE = 1e-5
# Below this gain, negative curvature means a saddle, and the gradient alone would not leave it.
SADDLE_GAIN = 1e-2
LONGEST_STEP = 1.5
BACKTRACK = 0.3
SHORTEST_LENGTH = 1e-6
MAX_ITERATIONS = 200
# Rounding in a deviance, per row: a step that raises it by less is not a step uphill.
NOISE_PER_ROW = 1e-13

Objective = Callable[[Point, Integers], Deviance]
Batch = TypeVar("Batch", Point, Deviance)


@dataclass(frozen=True)
class Optimum:
    """Where one problem ended. `point` and `deviance` keep a batch axis of length 1."""

    point: Point
    deviance: Deviance
    iterations: int
    step: Floats
    """(k,) the step that would come next."""
    gain: float
    """The fall in deviance that another step promises, times 2."""
    curvatures: Floats
    """(k,) eigenvalues of the Hessian, ascending."""
    axes: Floats
    """(k, k) its eigenvectors."""

    @property
    def value(self) -> float:
        return float(self.deviance.value[0])

    @cached_property
    def converged(self) -> bool:
        return self.gain < ACCEPTABLE_GAIN and self.smallest_curvature > -FLAT_CURVATURE

    @cached_property
    def smallest_curvature(self) -> float:
        return float(self.curvatures[0]) if len(self.curvatures) else np.inf

    def report(self, earlier_steps: int = 0) -> Convergence:
        return Convergence(
            iterations=earlier_steps + self.iterations,
            gradient_norm=defined(np.sqrt(self.gain / 2)),
            smallest_curvature=defined(self.smallest_curvature),
        )

    @property
    def flat(self) -> bool:
        return self.smallest_curvature < FLAT_CURVATURE


def take(batch: Batch, members: Integers | Mask | slice) -> Batch:
    return type(batch)(*[values[members] for values in vars(batch).values()])


def _replace_where(accepted: Mask, new: Batch, old: Batch) -> Batch:
    if accepted.all():
        return new
    pairs = zip(vars(new).values(), vars(old).values(), strict=True)
    return type(new)(*(np.where(accepted, ours.T, theirs.T).T for ours, theirs in pairs))


def _step(current: Deviance) -> tuple[Floats, Floats, Floats, Floats]:
    """A downhill step and its gain, with the Hessian's eigenvalues and eigenvectors."""
    valid = np.isfinite(current.value)
    curvatures, axes = np.linalg.eigh(np.where(valid[:, None, None], current.hessian, 0))
    slopes = (current.gradient[:, None] @ axes)[:, 0]
    lengths = np.minimum(abs(slopes) / np.maximum(abs(curvatures), FINISHED_GAIN), LONGEST_STEP)
    gain = np.where(valid, (abs(slopes) * lengths).sum(axis=1), np.inf)
    saddle = (curvatures < -FLAT_CURVATURE) & (gain < SADDLE_GAIN)[:, None]
    if saddle.any():
        lengths = np.where(saddle, np.clip(abs(curvatures) ** -0.5, lengths, LONGEST_STEP), lengths)
    return (axes @ np.copysign(lengths, -slopes)[:, :, None])[:, :, 0], gain, curvatures, axes


def minimise(objective: Objective, pattern: Pattern, point: Point, members: Integers, n_rows: Floats) -> list[Optimum]:
    """Minimise each of `members` from its entry of `point`. A problem leaves the batch as soon as it has finished."""
    optima: dict[int, Optimum] = {}
    active, length = np.arange(len(members)), np.ones(len(members))
    with np.errstate(all="ignore"):
        current = objective(point, members)
        for iteration in range(MAX_ITERATIONS + 1):
            step, gain, curvatures, axes = _step(current)
            finished = (gain < FINISHED_GAIN) & (curvatures > -FLAT_CURVATURE).all(axis=1)
            done = finished | (length < SHORTEST_LENGTH) | np.isinf(gain) | (iteration == MAX_ITERATIONS)
            if done.any():
                for at in np.flatnonzero(done):
                    own = slice(at, at + 1)
                    optima[active[at]] = Optimum(
                        take(point, own),
                        take(current, own),
                        iteration,
                        step[at],
                        float(gain[at]),
                        curvatures[at],
                        axes[at],
                    )
                if done.all():
                    break
                point, current = take(point, ~done), take(current, ~done)
                active, length, step = active[~done], length[~done], step[~done]
            moved = point.moved(pattern, step * length[:, None])
            trial = objective(moved, members[active])
            accepted = trial.value <= current.value + NOISE_PER_ROW * n_rows[active]
            point, current = _replace_where(accepted, moved, point), _replace_where(accepted, trial, current)
            length = np.where(accepted, np.minimum(1, length / BACKTRACK), length * BACKTRACK)
    return [optima[at] for at in range(len(members))]
