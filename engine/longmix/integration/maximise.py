"""The maximum of an integrated likelihood, with the sampling error of all its parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar, cast

import numpy as np

from longmix.arrays import Floats, Integers, Mask
from longmix.errors import InputError
from longmix.estimation.estimate import ON_FLAT_AXIS
from longmix.estimation.newton import FINISHED_GAIN, FLAT_CURVATURE, Optimum
from longmix.estimation.search import FEW_ROWS, WEAK_CURVATURE
from longmix.fitted.state import Progress
from longmix.integration.ascent import Position, ascend, certify, with_hessian
from longmix.integration.density import Density
from longmix.integration.quadrature import Evaluation, Quadrature
from longmix.integration.refinement import TOTAL_ERROR, Refinement, refine
from longmix.integration.rules import refuse_too_many_nodes
from longmix.schemas.base import Notice
from longmix.schemas.summary import Convergence

# The approach is made with a cheap rule. Laplace's is not safe for it: with binary rows it has false optima.
ROUGH_POINTS = 3
MAX_ROUGH_EFFECTS = 3
# If even a coarse rule needs more points than this, the cheap one may have ended far from the optimum.
COARSE_POINTS = 7
# A third of a standard error from the optimum of the cheap rule is near enough to choose the points.
ROUGH_GAIN = 0.2
# The cheap rule can be off by about this much for each subject, so a large study gains nothing by coming nearer.
ROUGH_GAIN_PER_SUBJECT = 1e-3
# Near enough to their optima to tell which of two starts is the better.
COMPARABLE_GAIN = 1e-4
# With so few, one effect can stand in for another, and there may be a second optimum although the first looks sharp.
FEW_SUBJECTS = 20
# Three points can misplace the optima of a tiny study, for which this many nodes cost little more.
TINY_NODES = 128
# Parameters that move by less than this leave every subject's density, and so its need for points, as it was.
SMALL_MOVE = 1e-4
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
    """In the coordinates of the result, if it was reparametrised."""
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
    def on_flat_axis(self) -> Mask:
        """(P,) the parameters that have no usable standard error."""
        flat_axes = self.optimum.axes[:, self.optimum.curvatures <= FLAT_CURVATURE]
        return np.asarray((abs(flat_axes) > ON_FLAT_AXIS).any(axis=1))

    @property
    def convergence(self) -> Convergence:
        return self.optimum.report(self.steps)

    @property
    def words(self) -> str:
        least, most = self.points.min(), self.points.max()
        if most == 1:
            return "the Laplace approximation"
        count = f"{most}" if least == most else f"{least} to {most}"
        return f"adaptive quadrature ({count} points per random effect)"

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
    return Position.first(quadrature, here, steps)


def _climb(position: Position, enough: float) -> Position:
    """Ascend, and again in better coordinates if there are any."""
    position, rule = ascend(position, enough), position.quadrature
    if better := rule.density.reparametrised(position.here.parameters):
        density, parameters = better
        return ascend(_begin(Quadrature(density, rule.points, rule.gauss_hermite), parameters, position.steps), enough)
    return position


def is_tiny(density: Density) -> bool:
    """Whether several effects rest on so few subjects and rows that restarts are both needed and cheap."""
    return density.n_effects > 1 and len(density.sizes) <= FEW_SUBJECTS and bool(density.sizes.sum() < FEW_ROWS)


def _rough_points(density: Density, with_restarts: bool) -> int:
    if density.n_effects > MAX_ROUGH_EFFECTS:
        return 1
    return int(TINY_NODES ** (1 / density.n_effects)) if with_restarts and is_tiny(density) else ROUGH_POINTS


def _rough_gain(quadrature: Quadrature) -> float:
    return max(ROUGH_GAIN, ROUGH_GAIN_PER_SUBJECT * len(quadrature.points))


def _approach(quadrature: Quadrature, start: Floats, restarts: Sequence[Floats], points: int | None) -> Position:
    """Second optima arise where the data say little about some parameter, and only then are the restarts tried."""
    enough = FINE_GAIN if quadrature.points.max() == points else _rough_gain(quadrature)
    first = _climb(_begin(quadrature, start), enough)
    if not len(restarts) or (np.linalg.eigvalsh(first.hessian)[0] > WEAK_CURVATURE and not is_tiny(quadrature.density)):
        return first
    enough = min(enough, COMPARABLE_GAIN)
    optima = [_climb(first, enough)]
    for restart in restarts:
        if (here := quadrature.evaluate(restart)) is not None:
            other = _climb(Position.first(quadrature, here), enough)
            if all(abs(other.here.log_likelihood - own.here.log_likelihood) > COMPARABLE_GAIN for own in optima):
                optima.append(other)
    return max(optima, key=lambda own: _height(own, points)) if len(optima) > 1 else optima[0]


def _height(position: Position, points: int | None) -> float:
    """The log-likelihood under the final rule, since the cheap one can err by more than two optima differ."""
    if points is None:
        return float(position.here.modes.laplace.sum()) + _refine(position).change
    return _with_points(position, points, gauss_hermite=True).here.log_likelihood


def _with_points(position: Position, points: Integers | int, gauss_hermite: bool = False) -> Position:
    quadrature = Quadrature(position.quadrature.density, points, gauss_hermite)
    return replace(position, quadrature=quadrature, here=_evaluate(quadrature, position.here.parameters, position.here))


def _refine(position: Position, least: Integers | int = 1, coarse: bool = False) -> Refinement:
    return refine(position.quadrature.density, position.here.parameters, position.here.modes, least, coarse)


def _with_enough_points(position: Position, progress: Progress) -> tuple[Position, float]:
    """The optimum under a rule that is accurate there, and that rule's remaining error."""
    coarse = _refine(position, coarse=True)
    if coarse.points.max() > COARSE_POINTS:
        position = _climb(_with_points(position, coarse.points), _rough_gain(position.quadrature))
    position, refined = with_hessian(position), _refine(position)
    for round_ in range(MAX_ROUNDS):
        progress(0.3)
        before, position = position.here, _climb(_with_points(position, refined.points), FINE_GAIN)
        if round_ and abs(position.here.parameters - before.parameters).max() < SMALL_MOVE:
            break
        refined = _refine(position, refined.points)
        if abs(refined.change) < TOTAL_ERROR:
            break
    return position, refined.error


def maximise(
    density: Model, start: Floats, points: int | None, progress: Progress, restarts: Sequence[Floats] = ()
) -> Maximum[Model]:
    """With that many Gauss-Hermite `points` per effect or, if None, as many for each subject as make a difference."""
    points, error = points if density.n_effects else 1, 0.0
    refuse_too_many_nodes(points or 1, density.n_effects)
    rough = _rough_points(density, bool(len(restarts)))
    rough = min(points or rough, rough)
    position = _approach(Quadrature(density, rough), start, restarts, points)
    progress(0.2)
    if points is None:
        if is_tiny(density):
            position.quadrature.density.refuse_degenerate(position.here.parameters)
        position, error = _with_enough_points(position, progress)
    elif points != rough:
        position = _climb(_with_points(with_hessian(position), points, gauss_hermite=True), FINE_GAIN)
    progress(0.6)
    quadrature = position.quadrature
    optimum, here = certify(quadrature, position.here)
    return Maximum(cast(Model, quadrature.density), here, optimum, position.steps, quadrature.points, error)
