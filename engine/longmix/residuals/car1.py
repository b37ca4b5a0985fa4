"""Continuous-time AR(1): the correlation across a time gap is φ^gap."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from longmix.arrays import Floats
from longmix.design.record import Design
from longmix.intervals import wald_limits
from longmix.residuals.correlation import BOUNDARY_DISTANCE, declared_correlations, near_perfect
from longmix.residuals.markov import Markov
from longmix.schemas.declaration import DeclaredResidual
from longmix.schemas.summary import ResidualParameter

START_CORRELATIONS = (0.05, 0.4, 0.85)
FAR_SHORTER = 20
# exp(-745) is the smallest double, so a larger exponent changes nothing and only risks inf × 0.
LARGEST_EXPONENT = 800.0


class ContinuousAutoregressive(Markov):
    """`theta` is the log of the decay rate per typical gap, so it does not depend on the unit of time."""

    name: Literal["car1"] = "car1"
    words = "correlated in continuous time, by phi to the power of the time gap"
    typical_gap: float
    shortest_gap: float

    @classmethod
    def learn(cls, design: Design, visits: Sequence[str], residuals: Floats) -> tuple[Self, list[Floats]]:
        assert design.time is not None
        gaps = np.diff(design.time)[np.diff(design.owner) == 0]
        layout = cls(typical_gap=np.median(gaps), shortest_gap=gaps.min())
        rates = [-np.log(rho) for rho in START_CORRELATIONS]
        if layout.shortest_gap < layout.typical_gap / FAR_SHORTER:
            # Replicates may be alike when visits are not, which is a separate optimum.
            rates.append(layout.typical_gap / np.median(gaps[gaps < FAR_SHORTER * layout.shortest_gap]))
        return layout, [np.log([rate]) for rate in rates]

    @classmethod
    def declare(cls, given: DeclaredResidual, visits: Sequence[str]) -> tuple[Self, Floats]:
        with np.errstate(divide="ignore"):
            return cls(typical_gap=1, shortest_gap=1), np.log(-np.log(declared_correlations(given, 1, lowest=0)))

    def positions(self, design: Design) -> Floats:
        assert design.time is not None
        return design.time

    def decay(self, theta: Floats, gaps: Floats) -> tuple[Floats, Floats, Floats]:
        rate = min(np.exp(theta[0]) / self.typical_gap, np.finfo(float).max)
        with np.errstate(over="ignore"):
            exponent = np.minimum(rate * gaps, LARGEST_EXPONENT)
        rho = np.exp(-exponent)
        return rho, -exponent * rho, exponent * (exponent - 1) * rho

    def report(self, theta: Floats, deviations: Floats, level: float) -> list[ResidualParameter]:
        log_rate = theta - np.log(self.typical_gap)
        phi = wald_limits(log_rate, deviations, level, lambda value: np.exp(-np.exp(value)))
        # φ rounds to 0 or 1 when the unit of time is far from the correlation's own; the half-life never does.
        half_life = wald_limits(log_rate, deviations, level, lambda value: np.log(2) * np.exp(-value))
        return phi.named(["phi"]) + half_life.named(["half_life"])

    def boundary(self, theta: Floats) -> str | None:
        strongest, typical = self.decay(theta, np.array([self.shortest_gap, self.typical_gap]))[0]
        if strongest < BOUNDARY_DISTANCE:
            return "The serial correlation is zero. Use independent residuals."
        return near_perfect(np.array([typical]))
