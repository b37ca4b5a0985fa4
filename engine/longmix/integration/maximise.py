"""The maximum of an integrated likelihood, with the sampling error of all its parameters."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.errors import InputError
from longmix.estimation.newton import FINISHED_GAIN, FLAT_CURVATURE, Optimum
from longmix.fitted.state import Progress
from longmix.integration.ascent import Position, ascend, certify, difference_hessian, score_information
from longmix.integration.density import Density
from longmix.integration.quadrature import Evaluation, Quadrature
from longmix.integration.refinement import TOTAL_ERROR, refine
from longmix.integration.rules import refuse_too_many_nodes
from longmix.schemas.base import Notice, defined
from longmix.schemas.summary import Convergence

# The approach is made with a cheap rule. Laplace's is not safe for it: with binary rows it has false optima.
ROUGH_POINTS = 3
MAX_ROUGH_EFFECTS = 3
# A third of a standard error from the optimum of the cheap rule is near enough to choose the points.
ROUGH_GAIN = 0.2
# Below Newton's own threshold, so that one Hessian is enough.
FINE_GAIN = FINISHED_GAIN / 10
# Each round adds points or changes coordinates, and two are the rule.
MAX_ROUNDS = 8
# An error in the log-likelihood that could begin to matter in a comparison of models.
NOTABLE_ERROR = 0.05

Model = TypeVar("Model", bound=Density)


@dataclass(frozen=True)
class Maximum(Generic[Model]):
    density: Model
    """In the coordinates of the result, if it was recharted."""
    at: Evaluation
    optimum: Optimum
    """Says whether it `converged`, and whether it is `flat`."""
    steps: int
    points: Integers
    """(N,) per effect."""
    error: float
    """What the default rule may miss of the log-likelihood because it reached its limit."""

    @property
    def deviations(self) -> Floats:
        """(J, P) a root of the inverse observed information (see `longmix.intervals`), without its flat axes."""
        curved = self.optimum.curvatures > FLAT_CURVATURE
        return np.asarray(self.optimum.axes[:, curved] * np.sqrt(2 / self.optimum.curvatures[curved])).T

    @property
    def convergence(self) -> Convergence:
        return Convergence(
            iterations=self.steps + self.optimum.iterations,
            gradient_norm=defined(np.sqrt(self.optimum.gain / 2)),
            smallest_curvature=defined(self.optimum.smallest_curvature),
        )

    @property
    def words(self) -> str:
        least, most = self.points.min(), self.points.max()
        if most == 1:
            return "the Laplace approximation"
        count = f"{most}" if least == most else f"{least} to {most}"
        return f"adaptive Gauss-Hermite quadrature ({count} points per random effect)"

    @property
    def warnings(self) -> list[Notice]:
        if self.error < NOTABLE_ERROR:
            return []
        size = f"by up to about {self.error:.2g}" if np.isfinite(self.error) else "by an unknown amount"
        message = (
            f"The quadrature reached its limit at {self.points.max()} points per random effect, and the "
            f"log-likelihood may be off {size}. Use fewer random effects, or compare fits with `quadrature_points` set."
        )
        return [Notice(code="quadrature_inexact", message=message)]


def _evaluate(quadrature: Quadrature, parameters: Floats, near: Evaluation | None = None) -> Evaluation:
    here = quadrature.evaluate(parameters, near)
    if here is None:
        raise InputError("not_identifiable", "The likelihood cannot be evaluated for these rows. Use a simpler model.")
    return here


def _begin(quadrature: Quadrature, parameters: Floats, steps: int = 0) -> Position:
    here = _evaluate(quadrature, parameters)
    return Position(here, 2 * score_information(here), steps)


def _climb(density: Model, points: Integers, position: Position, enough: float) -> tuple[Model, Quadrature, Position]:
    """Ascend from a position of the same density under any rule, and again in better coordinates if there are any."""
    quadrature = Quadrature(density, points)
    here = _evaluate(quadrature, position.here.parameters, position.here)
    position = ascend(quadrature, Position(here, position.hessian, position.steps), enough)
    if chart := density.recharted(position.here.parameters):
        density, quadrature = chart[0], Quadrature(chart[0], points)
        position = ascend(quadrature, _begin(quadrature, chart[1], position.steps), enough)
    return density, quadrature, position


def maximise(density: Model, start: Floats, points: int | None, progress: Progress) -> Maximum[Model]:
    """With `points` per effect or, if None, as many for each subject as make a difference."""
    q, ones = density.n_effects, np.ones(len(density.sizes), dtype=int)
    points = points if q else 1
    refuse_too_many_nodes(points or 1, q)
    rough = min(points or ROUGH_POINTS, ROUGH_POINTS) if q <= MAX_ROUGH_EFFECTS else 1
    position = _begin(Quadrature(density, rough), start)
    density, quadrature, position = _climb(
        density, rough * ones, position, FINE_GAIN if rough == points else ROUGH_GAIN
    )
    progress(0.2)
    error = 0.0
    if rough != points and (hessian := difference_hessian(quadrature, position.here)) is not None:
        position = Position(position.here, hessian, position.steps)
    if points is None:
        for turn in range(MAX_ROUNDS):
            refined = refine(density, position.here.parameters, position.here.modes, quadrature.points if turn else 1)
            error = refined.error
            if turn and abs(refined.change) < TOTAL_ERROR:
                break
            density, quadrature, position = _climb(density, refined.points, position, FINE_GAIN)
            progress(0.5)
    elif rough != points:
        density, quadrature, position = _climb(density, points * ones, position, FINE_GAIN)
    progress(0.6)
    optimum, here = certify(quadrature, position.here)
    return Maximum(density, here, optimum, position.steps, quadrature.points, error)
