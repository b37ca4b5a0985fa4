"""What their rows say about subjects' standard normal effects u, with the model's parameters held."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.design.record import Design
from longmix.families.censored import censored_kernel
from longmix.families.family import Family
from longmix.families.quantile_residuals import quantile_residuals
from longmix.generalized.density import RowDensity, Rows
from longmix.integration.density import rows_of
from longmix.integration.modes import Modes
from longmix.integration.posterior import Moments, draw, modes_of, moments, name_ranks, weighted_nodes
from longmix.likelihood.batched import subject_products
from longmix.likelihood.parameters import Pattern

# Unlike any seed that a user would simulate the data with, since the same stream would tie the two together.
EFFECT_SEED, ROW_SEED = 0x5EED_EFFEC7, 0x5EED_D1CE


@dataclass(frozen=True)
class Conditional:
    design: Design
    family: Family
    density: RowDensity
    parameters: Floats
    modes: Modes

    @staticmethod
    def of(design: Design, family: Family, predictor: Floats, factor: Floats) -> "Conditional":
        """`predictor` is η at u = 0, and `factor` the L of D."""
        assert design.response is not None
        response, offset, q = design.response, predictor, len(factor)
        if family.link.name == "identity":
            response, offset = response - predictor, np.zeros(design.n_rows)
        loadings = factor.T @ design.random.T
        rows = Rows(response, offset, design.censoring, np.zeros((0, design.n_rows)), loadings, design.sizes)
        density = RowDensity(rows, type(family), Pattern.of([[at] for at in range(q)]), factor)
        parameters = np.array([1.0] * q + ([family.coordinate] if family.parameter else []))
        return Conditional(design, family, density, parameters, modes_of(density, parameters))

    @cached_property
    def moments(self) -> Moments:
        return moments(self.density, self.parameters, self.modes)

    @property
    def _reports_mean(self) -> bool:
        """A censored normal model reports the mean, as a linear one does; other families the mode, as lme4 does."""
        return self.family.link.name == "identity"

    @property
    def estimate(self) -> Floats:
        """(q, N)."""
        return self.moments.mean if self._reports_mean else self.modes.effects

    @property
    def covariance(self) -> Floats:
        """(q, q, N) the one that goes with `estimate`."""
        return self.moments.covariance if self._reports_mean else self.modes.covariance

    def shift(self, effects: Floats) -> Floats:
        """(n,) what the (q, N) effects add to η."""
        rows = self.density.rows
        return np.asarray(np.einsum("in,in->n", rows.random, rows.spread(effects)))

    @cached_property
    def by_coefficients(self) -> Floats:
        """(q, p, N) the derivative of the mode in β."""
        second = self.density.at(self.parameters).kernel(self.modes.effects).second()
        products = subject_products(self.density.rows.random * second, self.design.fixed.T, self.design.starts)
        return np.asarray(np.einsum("ijn,jpn->ipn", self.modes.covariance, products))

    def row_slopes(self) -> tuple[Floats, Floats]:
        """(n,) the conditional means of each row's score in η, and of its information."""
        rows = self.density.rows
        sums = np.zeros((3, len(rows.response)))
        with np.errstate(all="ignore"):
            for block in weighted_nodes(self.density, self.parameters, self.modes):
                own, part = rows_of(rows.sizes, block.subjects), rows.take(block.subjects)
                predictor = part.offset + np.einsum("in,ikn->kn", part.random, part.spread(block.effects))
                kernel = censored_kernel(self.family, part.response, predictor, part.censoring)
                weights = part.spread(block.weights)
                terms = weights, weights * kernel.first, weights * -kernel.second()
                sums[:, own] += np.where(weights > 0, terms, 0).sum(axis=1)
        return sums[1] / sums[0], np.maximum(sums[2] / sums[0], 0)

    @cached_property
    def _rank(self) -> Integers:
        """Random numbers go to subjects by name and to rows by content, so the table's order has no effect."""
        return name_ranks(self.design.subjects)

    @cached_property
    def drawn_effects(self) -> Floats:
        """(q, N) one seeded draw. Under a right model it is distributed as the true effects are."""
        return draw(self.density, self.parameters, self.modes, np.random.default_rng(EFFECT_SEED), self._rank)

    def residuals(self, predictor: Floats) -> Floats:
        """Quantile residuals at the drawn effects, which are independent and standard normal (Waagepetersen, 2006)."""
        design, rows, rank = self.design, self.density.rows, self._rank[self.design.owner]
        content = [key for key in (predictor, design.censoring, design.response, design.time) if key is not None]
        # Without random effects the subjects may be mere row numbers, so they only break ties.
        order = np.lexsort([*content, rank] if self.density.n_effects else [rank, *content])
        uniform = np.empty(design.n_rows)
        uniform[order] = np.random.default_rng(ROW_SEED).random(design.n_rows)
        drawn = rows.offset + self.shift(self.drawn_effects)
        return quantile_residuals(self.family, rows.response, drawn, rows.censoring, uniform)
