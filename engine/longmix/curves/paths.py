"""Subjects' trajectories as functions of their effects: the d of the curve, then the q additive ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longmix.arrays import Floats
from longmix.curves.curve import Curve
from longmix.curves.individual import Individuals, Parameters, at_rows
from longmix.design.record import Design


@dataclass(frozen=True)
class Tangent:
    """A trajectory at given effects, with its derivatives."""

    value: Floats
    """(n,)."""
    gradient: Floats
    """(n, p) in the coefficients."""
    loadings: Floats
    """(d + q, n) in the standard normal effects."""


@dataclass(frozen=True)
class Paths:
    """The trajectories m + z'b that a design's subjects may follow."""

    curve: Curve
    parameters: Parameters
    design: Design

    @cached_property
    def individuals(self) -> Individuals:
        return Individuals(self.curve, self.design, self.curve.delay(self.design), self.parameters)

    @cached_property
    def additive_loadings(self) -> Floats:
        return np.asarray(self.parameters.factor.T @ self.design.random.T)

    @property
    def n_effects(self) -> int:
        return len(self.parameters.spreads) + len(self.parameters.factor)

    def at(self, effects: Floats) -> Floats:
        """(K, n) for (d + q, K, N) effects."""
        spreads = self.parameters.spreads
        additive = self.additive_loadings[:, None] * at_rows(self.design, effects[len(spreads) :])
        mean = self.individuals.mean(spreads[:, None, None] * effects[: len(spreads)], ())
        return np.asarray(mean.value + additive.sum(axis=0))

    def tangent(self, effects: Floats) -> Tangent:
        """At (d + q, N) effects."""
        d = len(self.parameters.spreads)
        return self.tangent_given(self.parameters.spreads[:, None] * effects[:d], self.parameters.factor @ effects[d:])

    def tangent_given(self, of_curve: Floats, additive: Floats) -> Tangent:
        """At (d, N) and (q, N) effects in their own units."""
        curve, design, n_free = self.curve, self.design, len(self.curve.free)
        mean = self.individuals.mean(of_curve[:, None], curve.varying)
        slopes = [slope.reshape(design.n_rows) for slope in mean.slopes]
        typical = mean._replace(by_baseline=mean.by_baseline.ravel(), slopes=slopes[:n_free])
        pairs = zip(curve.spec.random, self.parameters.spreads, strict=True)
        return Tangent(
            mean.value[0] + (design.random.T * at_rows(design, additive)).sum(axis=0),
            curve.jacobian(typical, design.fixed, self.parameters.working),
            np.vstack(
                [*(spread * slopes[curve.varying.index(name)] for name, spread in pairs), self.additive_loadings]
            ),
        )
