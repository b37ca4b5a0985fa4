"""AR(1) by visit: the correlation of visits k positions apart is φ^k."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from longmix.arrays import Floats
from longmix.design.record import Design
from longmix.intervals import wald_limits
from longmix.residuals.correlation import declared_correlations, near_perfect
from longmix.residuals.markov import Markov
from longmix.schemas.declaration import DeclaredResidual
from longmix.schemas.summary import ResidualParameter

# Positive ones first: when every gap is even the sign is unknown, and a tie goes to the earlier start.
START_CORRELATIONS = (0.2, 0.6, 0.9, -0.3)


class Autoregressive(Markov):
    """`theta` is Fisher's z of φ."""

    name: Literal["ar1"] = "ar1"
    words = "correlated by phi to the power of the number of visits between them"

    @classmethod
    def learn(cls, design: Design, visits: Sequence[str], residuals: Floats) -> tuple[Self, list[Floats]]:
        return cls(), [np.arctanh([rho]) for rho in START_CORRELATIONS]

    @classmethod
    def declare(cls, given: DeclaredResidual, visits: Sequence[str]) -> tuple[Self, Floats]:
        return cls(), np.arctanh(declared_correlations(given, 1))

    def positions(self, design: Design) -> Floats:
        assert design.visit is not None
        return design.visit

    def decay(self, theta: Floats, gaps: Floats) -> tuple[Floats, Floats, Floats]:
        phi = np.tanh(theta[0])
        phi_slope = 1 - phi**2
        lags = np.arange(gaps.max(initial=0) + 1)
        first = lags * phi ** np.maximum(lags - 1, 0)
        second = lags * (lags - 1) * phi ** np.maximum(lags - 2, 0)
        return (phi**lags)[gaps], (first * phi_slope)[gaps], ((second * phi_slope - 2 * phi * first) * phi_slope)[gaps]

    def report(self, theta: Floats, deviations: Floats, level: float) -> list[ResidualParameter]:
        return wald_limits(theta, deviations, level, np.tanh).named(["phi"])

    def boundary(self, theta: Floats) -> str | None:
        return near_perfect(np.tanh(theta))
