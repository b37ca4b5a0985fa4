"""Where a fit may look for the curve's parameters. Every range comes from the data, so units do not matter."""

from dataclasses import dataclass, replace

import numpy as np

from longmix.arrays import Floats, Mask
from longmix.curves.curve import Curve
from longmix.curves.delays import Delay, Lagging
from longmix.curves.shapes import Effect
from longmix.errors import InputError

# This far beyond the exposures or the time scales of the data, a curve differs from its limit by 1e-4.
FAR = 1e4
# On the log scale.
WIDENING = 50.0
HILL_RANGE = (0.05, 50.0)
HILL_STARTS = (1.0, 2.5, 7.0)
N_STARTS = 8
# Starts ignore the lowest exposures and the shortest gaps, which would spread them thin.
LOW_QUANTILE = 0.1
WIDEST_STARTS = 1e3
# No step multiplies a positive parameter by more than exp of this.
LONGEST_STEP = 1.5


@dataclass(frozen=True)
class Extent:
    """Of a parameter's working values."""

    lowest: float
    highest: float
    starts: Floats


def _around(scales: Floats, largest: float) -> Extent:
    """For a parameter that matters only near some of the given positive scales."""
    low = max(np.quantile(scales, LOW_QUANTILE), largest / WIDEST_STARTS)
    starts = np.linspace(np.log(low / 2), np.log(2 * largest), N_STARTS)
    return Extent(np.log(low / FAR), np.log(largest * FAR), starts)


def extents(curve: Curve, system: Delay) -> list[Extent]:
    """Those of the free parameters."""
    exposures = abs(system.exposures[system.exposures != 0])
    if not len(exposures):
        raise InputError("not_identifiable", f"'{curve.spec.exposure}' is 0 in every row, so its effect is unknown.")
    found = {
        curve.amplitude: Extent(curve.lowest_amplitude, np.inf, np.ones(1)),
        "ec50": _around(exposures, exposures.max()),
        "hill": Extent(np.log(HILL_RANGE[0]), np.log(HILL_RANGE[1]), np.log(HILL_STARTS)),
    }
    if isinstance(system, Lagging):
        lengths = system.pieces.length
        if not lengths.any():
            raise InputError("not_identifiable", "Each subject has rows at one time only, so a delay cannot be seen.")
        times = _around(lengths[lengths > 0], np.bincount(system.pieces.owner, lengths).max())
        found[str(system.rate)] = Extent(-times.highest, -times.lowest, -times.starts)
    return [found[name] for name in curve.free]


@dataclass(frozen=True)
class Space:
    """A box for the coefficients of the baseline and then those of the curve. A point may have further entries."""

    curve: Curve
    own: slice
    """The curve's."""
    lowest: Floats
    highest: Floats
    reach: Floats
    """The longest step in each."""
    reference: float
    """The largest exposure."""

    @staticmethod
    def of(curve: Curve, system: Delay, n_before: int) -> "Space":
        own, ranges = slice(n_before, n_before + len(curve.free)), extents(curve, system)
        highest = np.full(own.stop, np.inf)
        lowest, reach = -highest, highest.copy()
        lowest[own], highest[own] = [extent.lowest for extent in ranges], [extent.highest for extent in ranges]
        reach[own] = np.where(curve.positive, LONGEST_STEP, np.inf)
        return Space(curve, own, lowest, highest, reach, float(system.exposures[abs(system.exposures).argmax()]))

    def holding(self, position: int, value: float) -> "Space":
        at = np.arange(len(self.lowest)) == position
        return replace(self, lowest=np.where(at, value, self.lowest), highest=np.where(at, value, self.highest))

    def widened(self) -> "Space":
        """With room for ec50 and a slow rate to make up for any value of another parameter."""
        lowest, highest, names = self.lowest.copy(), self.highest.copy(), np.array(self.curve.free)
        lowest[self.own] -= WIDENING * (self.curve.positive & (names != "hill"))
        highest[self.own] += WIDENING * (names == "ec50")
        return replace(self, lowest=lowest, highest=highest)

    def on_edge(self, point: Floats) -> Mask:
        """Which of the curve's parameters are."""
        return (point[self.own] <= self.lowest[self.own]) | (point[self.own] >= self.highest[self.own])

    def moved(self, point: Floats, step: Floats) -> Floats:
        """The step bends so that the effect at the largest exposure changes as it would to first order.

        Without a plateau the data fix little else, and straight steps would creep along the curved ridge of equal
        emax / ec50.
        """
        curve, first = self.curve, self.own.start
        floor, ceiling = self.lowest - point, self.highest - point
        target = np.where(step <= floor, self.lowest, np.where(step >= ceiling, self.highest, point + step))
        if curve.amplitude not in curve.free or self.on_edge(target)[0]:
            return target
        old, new = self.unit_effect(point), self.unit_effect(target).value
        moves = dict(zip(curve.free, step[self.own], strict=True))
        drift = sum(old.slopes[name]() * moves.get(name, 0) for name in curve.shape.parameters[1:])
        if new[0]:
            target[first] = max(((target[first] * old.value + point[first] * drift) / new)[0], self.lowest[first])
        return target

    def following(self, point: Floats, position: int, value: float) -> Floats:
        """With one positive parameter changed, and the effect at the largest exposure kept as it was."""
        target = point.copy()
        target[position] = value
        if self.curve.amplitude in self.curve.free and (new := self.unit_effect(target).value[0]):
            target[self.own.start] *= self.unit_effect(point).value[0] / new
        return target

    def unit_effect(self, point: Floats) -> Effect:
        values = self.curve.values(point[self.own]) | {self.curve.amplitude: np.ones(1)}
        return self.curve.shape.effect(np.array([self.reference]), values)
