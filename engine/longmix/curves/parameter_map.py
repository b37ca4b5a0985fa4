"""The coordinates ψ in which an integrated likelihood is climbed. A step of 1 in any of them is substantial.

A *point* continues that of `CurveProblem` with the spreads of the curve's effects, the free entries of a triangular
factor of the additive effects, log σ and the parameters of R. ψ is the point without its held entries, each over its
unit. The amplitude and its spread are measured by their effect at the largest exposure, which straightens the ridge
of a curve without a plateau.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from longmix.arrays import Floats, Mask
from longmix.curves.additive import AdditiveOptimum
from longmix.curves.curve import BASELINE
from longmix.curves.individual import Parameters
from longmix.curves.problem import CurveProblem
from longmix.curves.space import Space
from longmix.likelihood.parameters import Pattern
from longmix.residuals.covariance import ResidualCovariance

# A coefficient of variation of 30% is usual in pharmacodynamics.
START_SPREAD = 0.3
# An additive effect starts at no less than this share of σ, since at 0 its gradient vanishes.
SMALLEST_START = 0.2


@dataclass(frozen=True)
class ParameterMap:
    space: Space
    origin: Floats
    """The first start. Held entries keep their value from here."""
    units: Floats
    held: Mask
    pattern: Pattern
    to_factor: Floats
    """(q, q) T, with L = T × the triangular factor."""
    residual: ResidualCovariance

    @staticmethod
    def around(problem: CurveProblem, additive: AdditiveOptimum) -> "ParameterMap":
        """From a fit that leaves the curve's random effects out."""
        curve, found, scale = problem.curve, additive.covariance, abs(problem.basis.scale)
        pattern, sigma, own = found.problem.pattern, np.sqrt(found.residual.variance), problem.space.own
        baseline = max(np.sqrt(np.mean(problem.baseline(additive.point) ** 2)), scale)
        amplitude = curve.values(additive.point[own])[curve.amplitude][0]
        size = abs(problem.space.unit_effect(additive.point).value[0]) or 1
        effect = max(abs(amplitude) * size, scale / (baseline if curve.delay.relative else 1))
        spread_units = {curve.amplitude: effect, BASELINE: scale / baseline}
        spreads = np.array([spread_units.get(name, 1) for name in curve.spec.random])
        scales = np.maximum(found.scales, SMALLEST_START)
        entries, rest = np.hypot(scales, 1)[pattern.row], [np.log(sigma), *found.residual.parameters]
        units = np.concatenate(
            [np.full(own.start, scale), np.where(curve.positive, 1, effect), spreads, entries, np.ones(len(rest))]
        )
        spreads = START_SPREAD * spreads / [size if name == curve.amplitude else 1 for name in curve.spec.random]
        origin = np.concatenate([additive.point, spreads, np.diag(scales)[pattern.row, pattern.column], rest])
        to_factor = sigma * found.problem.to_random @ found.optimum.point.rotation[0]
        return ParameterMap(
            problem.space, origin, units, np.zeros(len(units), bool), pattern, to_factor, found.residual
        )

    def holding(self, position: int, value: float) -> "ParameterMap":
        at = np.arange(len(self.origin)) == position
        return replace(self, origin=np.where(at, value, self.origin), held=self.held | at)

    @cached_property
    def spreads(self) -> slice:
        return slice(self.space.own.stop, self.space.own.stop + len(self.space.curve.spec.random))

    @cached_property
    def entries(self) -> slice:
        return slice(self.spreads.stop, self.spreads.stop + len(self.pattern.row))

    @cached_property
    def by_effect(self) -> Mask:
        """The entries that are measured by their effect."""
        curve, chosen = self.space.curve, np.zeros(len(self.origin), dtype=bool)
        chosen[self.space.own.start : self.spreads.stop] = [
            name == curve.amplitude for name in (*curve.free, *curve.spec.random)
        ]
        return chosen & ~self.held

    @cached_property
    def _walls(self) -> tuple[Floats, Floats]:
        """Beyond them the likelihood is taken as level. The amplitude's bound is the search's concern."""
        space, positive = self.space.widened(), self.space.curve.positive
        return np.where(positive, space.lowest[space.own], -np.inf), space.highest[space.own]

    def _effect(self, point: Floats) -> tuple[float, Floats]:
        """The effect of a unit amplitude at the largest exposure, and the derivatives of its logarithm."""
        curve, effect = self.space.curve, self.space.unit_effect(point)
        size = max(abs(effect.value[0]), np.finfo(float).tiny ** 0.25)
        shaping = curve.shape.parameters[1:]
        return size, np.array([effect.slopes[name]()[0] / size if name in shaping else 0 for name in curve.free])

    def coordinates(self, point: Floats) -> Floats:
        return np.asarray(point * np.where(self.by_effect, self._effect(point)[0], 1) / self.units)[~self.held]

    def point(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """And its derivative in the coordinates."""
        own, point, jacobian = self.space.own, self.origin.copy(), np.diag(self.units)
        point[~self.held] = coordinates * self.units[~self.held]
        inside = point[own].clip(*self._walls)
        jacobian[own] *= (inside == point[own])[:, None]
        point[own] = inside
        size, log_slopes = self._effect(point)
        point[self.by_effect] /= size
        jacobian[self.by_effect] = jacobian[self.by_effect] / size - np.outer(
            point[self.by_effect], log_slopes @ jacobian[own]
        )
        return point, jacobian[:, ~self.held]

    def triangle(self, values: Floats) -> Floats:
        """(..., q, q) the triangular factor, from (..., k) points or changes in them."""
        triangle = np.zeros((*values.shape[:-1], *self.to_factor.shape))
        triangle[..., self.pattern.row, self.pattern.column] = values[..., self.entries]
        return triangle

    def parameters(self, point: Floats) -> Parameters:
        own, log_sigma = self.space.own, self.entries.stop
        residual = self.residual.at(point[log_sigma + 1 :], float(np.exp(2 * point[log_sigma])))
        factor = self.to_factor @ self.triangle(point)
        return Parameters(point[: own.start], point[own], point[self.spreads], factor, residual)

    def locate(self, coordinates: Floats) -> tuple[Parameters, Floats]:
        """A `density.Locate`."""
        point, jacobian = self.point(coordinates)
        of_factor = (self.to_factor @ self.triangle(jacobian.T)).reshape(len(coordinates), self.to_factor.size).T
        rows = [jacobian[: self.entries.start], of_factor, jacobian[self.entries.stop :]]
        return self.parameters(point), np.vstack(rows)
