"""Climbing an integrated likelihood. Curvatures and gains are those of the deviance, as in `estimation.newton`."""

from dataclasses import dataclass, replace

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.estimation.newton import BACKTRACK, FINISHED_GAIN, LONGEST_STEP, SHORTEST_LENGTH, Optimum, minimise
from longmix.integration.quadrature import Evaluation, Quadrature
from longmix.likelihood.deviance import Deviance
from longmix.likelihood.parameters import Pattern, Point

# In standard errors, over which the likelihood is quadratic to about this share, and far above the gradient's noise.
DIFFERENCE_STEP = 2e-4
# Stands in for the information along directions in which the subjects' scores do not vary.
LEAST_INFORMATION = 10.0
# A fall in log-likelihood this small may be rounding, as with counts in the millions; the gradient then decides.
ROUNDING = 1e-6
# Far more than a likelihood with a maximum needs. Newton's method takes over from there.
MAX_STEPS = 100


@dataclass(frozen=True)
class Position:
    quadrature: Quadrature
    here: Evaluation
    hessian: Floats
    """An approximation."""
    steps: int = 0

    @staticmethod
    def first(quadrature: Quadrature, here: Evaluation, steps: int = 0) -> "Position":
        """Before any Hessian is known, the subjects' scores stand in for one."""
        return Position(quadrature, here, 2 * score_information(here), steps)


def score_information(here: Evaluation) -> Floats:
    """The spread of the subjects' scores: the information if the model is right, and its order of size if not."""
    centred = here.scores - here.scores.mean(axis=1, keepdims=True)
    return np.asarray(centred @ centred.T + LEAST_INFORMATION * np.eye(len(centred)))


def difference_hessian(quadrature: Quadrature, here: Evaluation) -> Floats | None:
    """By forward differences of the exact gradient, along axes in which the Hessian is about the identity."""
    values, axes = np.linalg.eigh(score_information(here))
    scales, gradient, changes = np.sqrt(np.maximum(values, LEAST_INFORMATION)), here.gradient, np.empty(axes.shape)
    for at, axis in enumerate((axes / scales).T):
        moved = quadrature.evaluate(here.parameters + DIFFERENCE_STEP * axis, here)
        if moved is None:
            return None
        changes[at] = (gradient - moved.gradient) @ axes / scales / DIFFERENCE_STEP
    return np.asarray((axes * scales) @ (changes + changes.T) @ (axes * scales).T)


def with_hessian(position: Position) -> Position:
    hessian = difference_hessian(position.quadrature, position.here)
    return position if hessian is None else replace(position, hessian=hessian)


def _uphill(quadrature: Quadrature, here: Evaluation, step: Floats) -> Evaluation | None:
    length = 1.0
    while length > SHORTEST_LENGTH:
        trial = quadrature.evaluate(here.parameters + length * step, here)
        if trial is not None and trial.log_likelihood > here.log_likelihood - ROUNDING:
            return trial
        length *= BACKTRACK
    return None


def ascend(position: Position, enough: float) -> Position:
    """BFGS until a step promises less than `enough`. Whenever it has cost as much as a Hessian, it is given one."""
    quadrature, here, hessian, taken = position.quadrature, position.here, position.hessian, 0
    while taken < MAX_STEPS:
        values, axes = np.linalg.eigh(hessian)
        values, slopes = np.maximum(abs(values), FINISHED_GAIN), 2 * here.gradient @ axes
        lengths = np.clip(slopes / values, -LONGEST_STEP, LONGEST_STEP)
        if slopes @ lengths < enough or (trial := _uphill(quadrature, here, axes @ lengths)) is None:
            break
        quadrature.density.refuse_unbounded(trial.parameters)
        hessian = (axes * values) @ axes.T
        step, change = trial.parameters - here.parameters, 2 * (here.gradient - trial.gradient)
        if step @ change > 0:
            expected = hessian @ step
            hessian += np.outer(change, change) / (step @ change) - np.outer(expected, expected) / (step @ expected)
        here, taken = trial, taken + 1
        if taken % (len(step) + 6) == 0 and (fresh := difference_hessian(quadrature, here)) is not None:
            hessian = fresh
    return Position(quadrature, here, hessian, position.steps + taken)


def _as_point(parameters: Floats) -> Point:
    """Newton's method takes a batch of one, in which every parameter is an ordinary one and D has no entries."""
    return Point(np.zeros((1, 0, 0)), np.zeros((1, 0)), parameters[None])


def _as_deviance(here: Evaluation, hessian: Floats) -> Deviance:
    value, gradient = np.array([-2 * here.log_likelihood]), -2 * here.gradient[None]
    return Deviance(value, gradient, hessian[None], np.zeros((1, 0, 0)), np.zeros((1, len(hessian), 0, 0)))


def certify(quadrature: Quadrature, start: Evaluation) -> tuple[Optimum, Evaluation]:
    """Newton's method, which usually has only to confirm the optimum. It also leaves a saddle, where BFGS stops."""

    def at(point: Point) -> Evaluation | None:
        parameters = point.residual[0]
        return start if (parameters == start.parameters).all() else quadrature.evaluate(parameters, start)

    def objective(point: Point, _members: Integers) -> Deviance:
        here = at(point)
        if here is None or (hessian := difference_hessian(quadrature, here)) is None:
            return Deviance.invalid(len(start.parameters), 0)
        return _as_deviance(here, hessian)

    n_rows = quadrature.density.sizes.sum(keepdims=True)
    optimum = minimise(objective, Pattern.of(()), _as_point(start.parameters), np.arange(1), n_rows)[0]
    return optimum, at(optimum.point) or start


def judged_by(hessian: Floats, here: Evaluation) -> Optimum:
    """What `certify` gives, without a step and from a positive definite Hessian that is already known."""
    gradient, (curvatures, axes) = -2 * here.gradient, np.linalg.eigh(hessian)
    step = -np.linalg.solve(hessian, gradient)
    gain = float(-gradient @ step)
    return Optimum(_as_point(here.parameters), _as_deviance(here, hessian), 0, step, gain, curvatures, axes)
