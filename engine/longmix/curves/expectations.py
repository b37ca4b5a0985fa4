"""Means and moments of trajectories over the distribution of their effects."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.curves.conditional import Conditional, prior_nodes
from longmix.curves.curve import Mean
from longmix.curves.individual import at_rows
from longmix.curves.paths import Paths, Tangent
from longmix.design.record import Design
from longmix.fitted.state import Band
from longmix.integration.skewed import Skewed

Nearby: TypeAlias = Callable[[Floats], Floats]
"""From the known subjects' effects at K nodes to the (K, n) residuals that their rows then imply at the new ones."""

# Rows × nodes at a time.
RUN_CELLS = 100_000


def node_runs(n_nodes: int, n_rows: int) -> Iterator[slice]:
    size = max(1, RUN_CELLS // n_rows)
    return (slice(first, first + size) for first in range(0, n_nodes, size))


def prior_means(paths: Paths) -> Iterator[tuple[Floats, Mean]]:
    """Over the curve's effects, in runs of K nodes: (K, 1) weights, and the mean with its derivatives."""
    spreads = paths.parameters.spreads
    nodes, weights = prior_nodes(len(spreads))
    for run in node_runs(len(weights), paths.design.n_rows):
        yield (
            weights[run, None],
            paths.individuals.mean((spreads[:, None] * nodes[:, run])[..., None], paths.curve.free),
        )


@dataclass(frozen=True)
class Forecast:
    """Some rows' values at the most likely effects, and the first three moments of their distribution."""

    estimate: Floats
    mean: Floats
    variance: Floats
    third: Floats

    def band(self, quantile: Floats) -> Band:
        return Skewed.of(self.mean, self.variance, self.third).band(self.estimate, quantile)


@dataclass(frozen=True)
class Forecaster:
    """Each row to predict has a subject in `known`, or -1 for the prior.

    The uncertainty of the effects comes from quadrature. That of the coefficients is Henderson's, along the tangent.
    """

    paths: Paths
    known: Conditional | None
    subject: Integers
    coefficient_root: Floats

    def _of_subjects(self, values: Floats, otherwise: Floats | float) -> Floats:
        """From the known subjects on the last axis to the design's."""
        subject = self.subject[self.paths.design.starts[:-1]]
        return np.where(subject >= 0, values[..., subject], otherwise)

    @cached_property
    def tangent(self) -> Tangent:
        prior = np.zeros((self.paths.n_effects, 1))
        return self.paths.tangent(self._of_subjects(self.known.effects, prior) if self.known else prior)

    @cached_property
    def latent(self) -> Forecast:
        return self._forecast(self.tangent, None)

    def observed(self, weighted: Design) -> Forecast:
        """Of a further measurement. `weighted` is the design with its variance covariate filled in."""
        known, residual, tangent = self.known, self.paths.parameters.residual, self.tangent
        if known is None or not len(residual.theta):
            return replace(self.latent, variance=self.latent.variance + residual.variances(weighted))
        # Nearby residuals shift the mean, and change how it depends on the coefficients and the effects.
        interpolate = partial(residual.interpolate, known.design, new=weighted, subject=self.subject)
        shift, left = interpolate((known.design.response - known.latent)[None])
        shifted = Tangent(
            tangent.value + shift[0],
            tangent.gradient - interpolate(known.tangent.gradient.T)[0].T,
            tangent.loadings - interpolate(known.tangent.loadings)[0],
        )
        forecast = self._forecast(shifted, lambda own: interpolate(known.design.response - known.paths.at(own))[0])
        return replace(forecast, variance=forecast.variance + left)

    def _forecast(self, tangent: Tangent, nearby: Nearby | None) -> Forecast:
        moments = np.zeros((3, len(tangent.value)))
        for weights, values in self._nodes(nearby):
            moments += (weights * np.cumprod([values - tangent.value] * 3, axis=0)).sum(axis=1)
        first, second, third = moments
        variance = np.maximum(second - first**2, 0) + self._normal_variance(tangent)
        return Forecast(tangent.value, tangent.value + first, variance, third - 3 * first * second + 2 * first**3)

    def _nodes(self, nearby: Nearby | None) -> Iterator[tuple[Floats, Floats]]:
        """In runs of K nodes: (K, n) weights and values, with the effects that need no nodes at their mean."""
        paths, known = self.paths, self.known
        n_effects = known.density.n_effects if known else len(paths.parameters.spreads)
        nodes, weights = prior_nodes(n_effects)
        prior = np.pad(nodes, ((0, paths.n_effects - n_effects), (0, 0)))[..., None]
        for run in node_runs(len(weights), max(paths.design.n_rows, known.design.n_rows if known else 0)):
            if known is None:
                yield weights[run, None], paths.at(prior[:, run])
                continue
            own = known.completed(known.nodes[0][:, run])
            values = paths.at(self._of_subjects(own, prior[:, run])) + (nearby(own) if nearby else 0)
            yield at_rows(paths.design, self._of_subjects(known.nodes[1][run], weights[run, None])), values

    def _normal_variance(self, tangent: Tangent) -> Floats:
        """What the nodes leave out: the error of the coefficients, and of additive effects that have no nodes."""
        known, errors = self.known, tangent.gradient @ self.coefficient_root
        additive = tangent.loadings[len(self.paths.parameters.spreads) :]
        if known is not None:
            gain = known.along_tangent((known.tangent.gradient @ self.coefficient_root).T).effects
            errors -= np.einsum("in,nic->nc", tangent.loadings * (self.subject >= 0), gain[self.subject])
            prior_root = np.eye(len(additive))[:, :, None] * (known.design.censoring is None)
            additive = (at_rows(self.paths.design, self._of_subjects(known.noise.root, prior_root)) * additive).sum(1)
        return np.asarray((errors**2).sum(axis=1) + (additive**2).sum(axis=0))
