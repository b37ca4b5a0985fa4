"""Means and moments of trajectories over the distribution of their effects."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.curves.conditional import Conditional, Paths, Tangent, expectation_points, prior_nodes
from longmix.curves.curve import Mean
from longmix.generalized.predictive import Skewed

# Rows × nodes at a time.
RUN_CELLS = 100_000


def node_runs(n_nodes: int, n_rows: int) -> Iterator[slice]:
    size = max(1, RUN_CELLS // n_rows)
    return (slice(first, first + size) for first in range(0, n_nodes, size))


def prior_means(paths: Paths) -> Iterator[tuple[Floats, Mean]]:
    """Over the curve's effects, in runs of K nodes: (K, 1) weights, and the mean with its derivatives."""
    spreads = paths.parameters.spreads
    nodes, weights = prior_nodes(len(spreads), expectation_points(len(spreads)))
    for run in node_runs(len(weights), paths.design.n_rows):
        yield (
            weights[run, None],
            paths.individuals.mean((spreads[:, None] * nodes[:, run])[..., None], paths.curve.free),
        )


@dataclass(frozen=True)
class Forecast:
    """Some rows' trajectories at the most likely effects, and their distribution."""

    estimate: Floats
    spread: Skewed


@dataclass(frozen=True)
class Forecaster:
    """Each row to predict has a subject in `known`, or -1 for the prior."""

    paths: Paths
    known: Conditional | None
    subject: Integers
    coefficient_root: Floats

    def _of_subjects(self, values: Floats, otherwise: Floats | float) -> Floats:
        """From the known subjects on the last axis to the design's."""
        subject = self.subject[self.paths.design.starts[:-1]]
        return np.where(subject >= 0, values[..., subject], otherwise)

    def tangent(self) -> Tangent:
        if self.known is not None:
            return self.paths.tangent(self._of_subjects(self.known.effects, 0))
        return self.paths.tangent(np.zeros((len(self.paths.parameters.spreads) + len(self.paths.additive_loadings), 1)))

    def _nearby(self, rows: Floats) -> tuple[Floats, Floats]:
        assert self.known is not None
        return self.paths.parameters.residual.interpolate(self.known.design, rows, self.paths.design, self.subject)

    def _nodes(self, correlated: bool) -> Iterator[tuple[Floats, Floats]]:
        """In runs of K nodes: (K, n) weights and trajectories, with the effects that need no nodes at their mean."""
        paths, known, sizes = self.paths, self.known, self.paths.design.sizes
        n_effects = known.density.n_effects if known else len(paths.parameters.spreads)
        nodes, weights = prior_nodes(n_effects, expectation_points(n_effects))
        padded = np.zeros((len(paths.parameters.spreads) + len(paths.additive_loadings), len(weights), 1))
        padded[:n_effects, :, 0] = nodes
        for run in node_runs(len(weights), max(paths.design.n_rows, known.design.n_rows if known else 0)):
            if known is None:
                yield weights[run, None], paths.at(padded[:, run])
                continue
            own = known.completed(known.nodes[0][:, run])
            values = paths.at(self._of_subjects(own, padded[:, run]))
            if correlated:
                values += self._nearby(known.design.response - known.paths.at(own))[0]
            yield self._of_subjects(known.nodes[1][run], weights[run, None]).repeat(sizes, axis=1), values

    def forecast(self, tangent: Tangent, measurement: bool) -> Forecast:
        """Of the latent trajectory, or of a further measurement.

        The effects' own uncertainty comes from quadrature. That of the coefficients is Henderson's, along the tangent.
        """
        known, residual = self.known, self.paths.parameters.residual
        estimate, errors, loadings = tangent.value, tangent.gradient @ self.coefficient_root, tangent.loadings
        variance = residual.variances(self.paths.design) if measurement else np.zeros(len(estimate))
        correlated = measurement and known is not None and len(residual.theta) > 0
        additive = slice(len(self.paths.parameters.spreads), None)
        if known is not None:
            own_errors, own_loadings = (known.tangent.gradient @ self.coefficient_root).T, known.tangent.loadings
            if correlated:
                nearby, variance = self._nearby(
                    np.vstack([known.design.response - known.latent, own_loadings, own_errors])
                )
                of_mean, of_loadings, of_errors = np.split(nearby, [1, 1 + len(loadings)])
                estimate, loadings, errors = estimate + of_mean[0], loadings - of_loadings, errors - of_errors.T
            gain = known.along_tangent(own_errors).effects
            errors = errors - np.einsum("in,nic->nc", loadings * (self.subject >= 0), gain[self.subject])
            # Where nodes stand for the additive effects too, nothing of them is left over.
            prior_root = np.eye(len(known.noise.root))[:, :, None] * (known.design.censoring is None)
            root = self._of_subjects(known.noise.root, prior_root)[..., self.paths.design.owner]
            loadings = np.vstack([loadings[: additive.start], (root * loadings[additive]).sum(axis=1)])
        variance = variance + (errors**2).sum(axis=1) + (loadings[additive] ** 2).sum(axis=0)

        moments = np.zeros((3, len(estimate)))
        for weights, values in self._nodes(correlated):
            moments += (weights * np.cumprod([values - estimate] * 3, axis=0)).sum(axis=1)
        first, second, third = moments
        variance += np.maximum(second - first**2, 0)
        return Forecast(estimate, Skewed.of(estimate + first, variance, third - 3 * first * second + 2 * first**3))
