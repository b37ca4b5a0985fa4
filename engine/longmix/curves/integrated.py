"""The optimum of a curve whose likelihood needs quadrature, from that of the same curve with additive effects."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from longmix.arrays import Floats, Mask
from longmix.curves.conditional import Conditional
from longmix.curves.density import CurveDensity
from longmix.curves.individual import Parameters
from longmix.curves.parameter_map import ParameterMap
from longmix.curves.profile import PROFILE_GAIN, WELL_KNOWN, Profile
from longmix.curves.shortcut import sharp_maximum
from longmix.curves.space import Extent
from longmix.design.record import Design
from longmix.fitted.state import Progress
from longmix.integration.ascent import Position, ascend
from longmix.integration.maximise import COMPARABLE_GAIN, Maximum, maximise
from longmix.integration.quadrature import Quadrature

# A further start is followed to the end only if it gains this much deviance.
RIVAL_GAIN = 0.02
# Spreads start at this share of the usual to stay by the additive optimum. At 0 they could not leave it.
FAINT_SPREAD = 1e-3
# By the number of effects, the most points for comparing nearby optima. Their errors are alike, and mostly cancel.
ROUGH_POINTS = (1, 11, 5, 3)


@dataclass(frozen=True)
class IntegratedOptimum:
    mapping: ParameterMap
    maximum: Maximum[CurveDensity]

    @cached_property
    def point(self) -> Floats:
        return self.mapping.point(self.maximum.at.parameters)[0]

    @cached_property
    def parameters(self) -> Parameters:
        return self.mapping.parameters(self.point)

    @cached_property
    def deviations(self) -> Floats:
        """(J, k) of the point."""
        return np.asarray(self.maximum.deviations @ self.mapping.point(self.maximum.at.parameters)[1].T)

    @cached_property
    def on_flat_axis(self) -> Mask:
        """(k,) whether each entry of the point has no usable standard error."""
        flat = self.mapping.held.copy()
        flat[~self.mapping.held] = self.maximum.on_flat_axis
        return flat

    @property
    def curve_errors(self) -> Floats:
        """With the amplitude on its bound, the others' errors take it as known, so none is to be trusted."""
        errors = np.where(self.on_flat_axis | self.mapping.held.any(), np.inf, np.linalg.norm(self.deviations, axis=0))
        return errors[self.mapping.space.own]

    @property
    def doubtful(self) -> bool:
        weak = self.curve_errors[self.mapping.space.curve.positive] > WELL_KNOWN
        return bool(weak.any()) or not self.maximum.optimum.converged

    @cached_property
    def conditional(self) -> Conditional:
        density = self.maximum.density
        return Conditional(density.curve, self.parameters, density.design)

    @property
    def latent(self) -> Floats:
        return self.conditional.latent

    @property
    def scales(self) -> Floats:
        return self.conditional.scales


def _below_bound(mapping: ParameterMap, point: Floats) -> ParameterMap | None:
    """The mapping that holds the amplitude on its bound, if the point is beyond it."""
    curve, position = mapping.space.curve, mapping.space.own.start
    if curve.amplitude in curve.free and not mapping.held[position] and point[position] < curve.lowest_amplitude:
        return mapping.holding(position, curve.lowest_amplitude)
    return None


@dataclass(frozen=True)
class IntegratedSearch:
    mapping: ParameterMap
    design: Design
    """With the orthonormal basis as its X."""
    points: int | None
    progress: Progress

    def _density(self, mapping: ParameterMap) -> CurveDensity:
        return CurveDensity.of(mapping.space.curve, self.design, mapping.locate)

    def climb(self, start: Floats) -> IntegratedOptimum:
        mapping, density, coordinates = self.mapping, self._density(self.mapping), self.mapping.coordinates(start)
        # Weights that depend on the fit settle only if each refit is more exact than the shortcut's.
        plain = self.points is None and self.design.variance_covariate is None
        maximum = sharp_maximum(density, coordinates) if plain else None
        found = IntegratedOptimum(mapping, maximum or maximise(density, coordinates, self.points, self.progress))
        bounded = _below_bound(mapping, found.point)
        return replace(self, mapping=bounded).climb(start) if bounded else found

    def approach(self, mapping: ParameterMap, start: Floats, like: IntegratedOptimum) -> tuple[float, Floats]:
        """The deviance and the point of a nearby optimum, roughly, under a cheaper form of another optimum's rule."""
        density = self._density(mapping)
        most = ROUGH_POINTS[min(density.n_effects, len(ROUGH_POINTS) - 1)]
        quadrature = Quadrature(density, np.minimum(like.maximum.points, most))
        here = quadrature.evaluate(mapping.coordinates(np.where(mapping.held, mapping.origin, start)), like.maximum.at)
        if here is None:
            return np.inf, start
        end = ascend(Position.first(quadrature, here), PROFILE_GAIN).here
        point = mapping.point(end.parameters)[0]
        bounded = _below_bound(mapping, point)
        return self.approach(bounded, start, like) if bounded else (-2 * end.log_likelihood, point)

    def run(self, ranges: list[Extent], others: list[Floats]) -> IntegratedOptimum:
        """`others` are further starts for the baseline and the curve."""
        best, origin = self.climb(self._within(self.mapping.origin, ranges)), self.mapping.origin
        if not best.doubtful:
            return best
        starts = [best.point, origin, *(np.append(start, origin[len(start) :]) for start in others)]
        own, *rivals = (self.approach(self.mapping, start, best) for start in starts)
        deviance, point = min(rivals, key=lambda rival: rival[0])
        if deviance < own[0] - RIVAL_GAIN:
            best = self._better(best, point)
        return self._at_least_additive(best) if self.mapping.space.curve.spec.random else best

    def _better(self, best: IntegratedOptimum, start: Floats) -> IntegratedOptimum:
        return max(best, self.climb(start), key=lambda found: found.maximum.at.log_likelihood)

    def _at_least_additive(self, best: IntegratedOptimum) -> IntegratedOptimum:
        """The model holds the additive one. The usual spreads can blur a steep curve until its optimum is lost."""
        start = self.mapping.origin.copy()
        start[self.mapping.spreads] *= FAINT_SPREAD
        here = Quadrature(self._density(self.mapping), 1).evaluate(self.mapping.coordinates(start))
        beaten = here and here.log_likelihood > best.maximum.at.log_likelihood + COMPARABLE_GAIN
        return self._better(best, start) if beaten else best

    def _within(self, point: Floats, ranges: list[Extent]) -> Floats:
        """Far from the data the likelihood is level, and a start there would never move."""
        space, coordinates = self.mapping.space, self.mapping.coordinates(point)
        for position, extent in enumerate(ranges, space.own.start):
            if space.curve.positive[position - space.own.start]:
                coordinates[position] = coordinates[position].clip(extent.starts.min() - 1, extent.starts.max() + 1)
        return self.mapping.point(coordinates)[0]

    def profile(self, best: IntegratedOptimum) -> Profile:
        mapping, first = self.mapping, self.mapping.space.own.start
        least = cache(lambda: self.approach(mapping, best.point, best)[0])

        def refit(position: int, value: float, near: Floats) -> tuple[float, Floats]:
            deviance, point = self.approach(mapping.holding(position, value), near, best)
            return deviance - least(), point

        size = abs(mapping.space.unit_effect(best.point).value[0]) or 1
        error = mapping.units[first] / size / np.sqrt(self.design.n_rows)
        return Profile(mapping.space, best.point, best.curve_errors, error, refit)
