"""What subjects' rows say about their effects: the d of the curve, then the q additive ones, all standard normal."""

from functools import cached_property

import numpy as np

from longmix.arrays import Floats
from longmix.curves.curve import Curve
from longmix.curves.density import CurveDensity
from longmix.curves.individual import Parameters, at_rows
from longmix.curves.noise import CensoredNoise
from longmix.curves.paths import Paths
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.families.gaussian import Gaussian
from longmix.families.quantile_residuals import quantile_residuals
from longmix.integration.normal_nodes import every_combination, hermite_rule
from longmix.integration.posterior import draw, modes_of, name_ranks
from longmix.integration.rules import pieces
from longmix.linear.posterior import Posterior

HELD = np.zeros(0)
"""The coordinates of a density whose parameters are known."""
RESIDUAL_SEED = 1996
# Points per effect for expectations, by the number of effects. More effects would take too many nodes.
EXPECTATION_POINTS = (1, 21, 11, 7, 5, 3, 3, 3)


def refuse_too_many_effects(n_effects: int) -> None:
    if n_effects >= len(EXPECTATION_POINTS):
        raise InputError(
            "too_many_nodes",
            f"With censored values a curve may have {len(EXPECTATION_POINTS) - 1} random effects in all, and this one "
            f"has {n_effects}. Remove some from the formula.",
        )


def expectation_points(n_effects: int) -> int:
    refuse_too_many_effects(n_effects)
    return EXPECTATION_POINTS[n_effects]


def prior_nodes(n_effects: int) -> tuple[Floats, Floats]:
    """(effects, K) standard normal nodes and their (K,) weights."""
    nodes, weights = hermite_rule(expectation_points(n_effects))
    return every_combination(nodes, n_effects), every_combination(weights, n_effects).prod(axis=0)


class Conditional:
    def __init__(self, curve: Curve, parameters: Parameters, design: Design) -> None:
        self.design, self.paths = design, Paths(curve, parameters, design)
        self.density = CurveDensity.of(curve, design, lambda _: (parameters, np.zeros((0, 0))))
        self.modes, self.noise = modes_of(self.density, HELD), self.density.integrand(HELD).noise
        self.effects = self.completed(self.modes.effects[:, None])[:, 0]
        """(d + q, N) the most likely."""
        self.tangent = self.paths.tangent(self.effects)
        self.latent, self.scales = self.tangent.value, parameters.residual.scales(design)

    def completed(self, integrated: Floats) -> Floats:
        """(d + q, K, N) from the effects that the integrator handles, with the conditional means of any others."""
        spreads = self.paths.parameters.spreads
        of_curve, given = np.split(integrated, [len(spreads)])
        mean = self.paths.individuals.mean(spreads[:, None, None] * of_curve, ()).value
        return np.concatenate([of_curve, self.noise.about(mean, given).additive])

    def along_tangent(self, columns: Floats) -> Posterior:
        """The linear mixed model that touches this one at the modes, conditioned on (c, n) columns.

        A censored row has only a share of a measurement's weight.
        """
        noise = self.noise
        weight = np.sqrt(-noise.kernel(self.latent).second()) if isinstance(noise, CensoredNoise) else 1
        return Posterior.of(
            self.design, self.paths.parameters.residual, weight * self.tangent.loadings, weight * columns
        )

    def normalised(self) -> Floats:
        """(n,) residuals along the tangent, whitened. Under censoring, quantile residuals at a draw of the effects."""
        design, scales = self.design, self.scales
        assert design.response is not None
        if design.censoring is None:
            marginal = (
                design.response - self.latent + (self.tangent.loadings * at_rows(design, self.effects)).sum(axis=0)
            )
            return self.along_tangent(marginal[None]).normalised(self.paths.parameters.residual)
        generator = np.random.default_rng(RESIDUAL_SEED)
        rank = name_ranks(design.subjects)
        drawn = self.paths.at(draw(self.density, HELD, self.modes, generator, rank)[:, None])[0]
        # Random numbers go to rows by their content, so that the table's order has no effect.
        uniform = generator.random(design.n_rows)[np.lexsort([design.response, drawn]).argsort()]
        return quantile_residuals(Gaussian(1.0), design.response / scales, drawn / scales, design.censoring, uniform)

    @cached_property
    def nodes(self) -> tuple[Floats, Floats]:
        """The (effects, K, N) nodes of a rule for expectations, and their (K, N) weights, which sum to 1."""
        n_effects, n_subjects = self.modes.effects.shape
        points = expectation_points(n_effects)
        effects = self.modes.effects[:, None].repeat(points**n_effects, axis=1)
        weights = np.zeros(effects.shape[1:])
        with np.errstate(all="ignore"):
            for piece in pieces(self.density, np.arange(n_subjects), points):
                # A rule may leave out nodes that cannot matter. Their places keep a weight of 0.
                first = 0
                for block in piece.blocks(HELD, self.modes):
                    own, first = slice(first, first + len(block.weights)), first + len(block.weights)
                    effects[:, own, piece.subjects], weights[own, piece.subjects] = block.effects, block.weights
        return effects, weights / weights.sum(axis=0)
