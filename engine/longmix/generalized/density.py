"""The density of a subject's rows given their effects, where η = offset + x'β + a'u with loadings a = L'z.

The parameters are β, the entries of the lower-triangular L, and the family's coordinate if it has one.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from propcache.api import cached_property

from longmix.arrays import Floats, Integers
from longmix.errors import InputError
from longmix.families.censored import censored_constant, censored_kernel
from longmix.families.family import Family, Kernel
from longmix.integration.density import AtNodes, Density, Integrand, rows_of
from longmix.likelihood.parameters import Pattern, Point

# A Cholesky pivot this small beside the entries after it slows the search, and at zero is a false optimum.
POOR_PIVOT = 0.2
# No assay repeats to 1e-5 of the spread between subjects: a dispersion below the square of that is on its way to zero.
VANISHED = 1e-10
# This is small enough if so few rows are measured that the effects can match them all. Going further is slow, since a
# censored row's density turns into a step.
VANISHING = 1e-6
# On the logit scale, this SD gives nine rows in ten a probability beyond 5% or 95%.
SEPARATING_SPREAD = 30.0


@dataclass(frozen=True)
class Rows:
    response: Floats
    offset: Floats
    censoring: Integers | None
    fixed: Floats
    """(r, n)."""
    random: Floats
    """(q, n)."""
    sizes: Integers

    @cached_property
    def starts(self) -> Integers:
        return np.asarray(self.sizes.cumsum() - self.sizes)

    @cached_property
    def owner(self) -> Integers:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def spread(self, values: Floats) -> Floats:
        """From subjects to their rows, on the last axis."""
        return values.take(self.owner, axis=-1, mode="clip")

    def total(self, values: Floats) -> Floats:
        """From rows to their subjects."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def take(self, subjects: Integers) -> "Rows":
        rows = rows_of(self.sizes, subjects)
        censoring = None if self.censoring is None else self.censoring[rows]
        fixed, random = self.fixed.take(rows, axis=1), self.random.take(rows, axis=1)
        return Rows(self.response[rows], self.offset[rows], censoring, fixed, random, self.sizes[subjects])


@dataclass(frozen=True)
class RowDensity(Density):
    rows: Rows
    family: type[Family]
    pattern: Pattern
    to_random: Floats
    """(q, q) takes L to a factor of D in the user's units."""
    reference_dispersion: float = 0.0
    """That of the rows about the fixed effects alone."""

    @property
    def n_effects(self) -> int:
        return self.pattern.size

    @property
    def sizes(self) -> Integers:
        return self.rows.sizes

    @property
    def entries(self) -> slice:
        """Where L lies among the parameters."""
        return slice(len(self.rows.fixed), len(self.rows.fixed) + len(self.pattern.row))

    def factor(self, parameters: Floats) -> Floats:
        """(..., q, q) L from (..., P) parameters."""
        factor = np.zeros((*parameters.shape[:-1], self.n_effects, self.n_effects))
        factor[..., self.pattern.row, self.pattern.column] = parameters[..., self.entries]
        return factor

    def axes(self, parameters: Floats) -> tuple[Floats, Floats]:
        """U and s, with L L' = U diag(s)² U'."""
        point = Point.of(self.pattern, self.factor(parameters)[None], np.zeros((1, 0)))
        return point.rotation[0], point.scales[0]

    def family_at(self, parameters: Floats) -> tuple[Family, float]:
        return self.family.at(parameters[-1]) if self.family.parameter else (self.family(), 0.0)

    def constants(self, family: Family) -> list[Floats]:
        """For each subject, the part of f that η does not enter, and its derivative in the dispersion."""
        return list(map(self.rows.total, censored_constant(family, self.rows.response, self.rows.censoring)))

    @cached_property
    def fixed_constants(self) -> list[Floats]:
        """Those of a family without a parameter."""
        return self.constants(self.family())

    def take(self, subjects: Integers) -> Self:
        return replace(self, rows=self.rows.take(subjects))

    def at(self, parameters: Floats) -> "RowIntegrand":
        return RowIntegrand(self, parameters)

    @cached_property
    def _has_few_measured(self) -> bool:
        """Whether censoring leaves no more measured rows than the fixed and random effects could match."""
        if self.rows.censoring is None:
            return False
        measured = np.bincount(self.rows.owner[self.rows.censoring == 0])
        return bool(np.maximum(measured - self.n_effects, 0).sum() <= len(self.rows.fixed))

    def refuse_unbounded(self, parameters: Floats) -> None:
        family, least = self.family_at(parameters)[0], VANISHING if self._has_few_measured else VANISHED
        if not family.discrete and family.dispersion < least * self.reference_dispersion:
            raise InputError(
                "not_identifiable",
                "The model reproduces every measured value exactly, which leaves no residual variance to estimate. "
                "Remove a random effect, or check that the rows are not copies of each other.",
            )

    def refuse_degenerate(self, parameters: Floats) -> None:
        binary = self.family.discrete and self.family.link.name == "logit"
        if binary and np.linalg.norm(parameters[self.entries]) > SEPARATING_SPREAD:
            raise InputError(
                "separation",
                "Separation: the random effects of so few subjects predict nearly every row exactly, and their "
                "variance grows without a useful limit. Keep only a random intercept, or use `method` 'gee'.",
            )

    def reparametrised(self, parameters: Floats) -> tuple[Self, Floats] | None:
        factor, pattern = abs(self.factor(parameters)), self.pattern
        if all(
            factor[pivot, pivot] >= POOR_PIVOT * factor[np.ix_(block[at:], block[at:])].max()
            for block in pattern.blocks
            for at, pivot in enumerate(block)
        ):
            return None
        (rotation, scales), parameters = self.axes(parameters), parameters.copy()
        parameters[self.entries] = np.diag(scales)[pattern.row, pattern.column]
        rows = replace(self.rows, random=rotation.T @ self.rows.random)
        return replace(self, rows=rows, to_random=self.to_random @ rotation), parameters


def _weighted_sum(weights: Floats, values: Floats) -> Floats:
    """Over nodes. One so far out that its values overflow has no weight."""
    total = np.einsum("kn,kn->n", weights, values)
    return np.asarray(total if np.isfinite(total.sum()) else np.where(weights != 0, weights * values, 0).sum(axis=0))


class RowIntegrand(Integrand):
    def __init__(self, density: RowDensity, parameters: Floats) -> None:
        self.rows = rows = density.rows
        self.pattern, self.factor = density.pattern, density.factor(parameters)
        self.family, self.dispersion_slope = density.family_at(parameters)
        self.predictor = rows.offset + parameters[: len(rows.fixed)] @ rows.fixed
        self.loadings = np.einsum("ij,in->jn", self.factor, rows.random)
        self.constant, self.constant_slope = (
            density.constants(self.family) if self.family.parameter else density.fixed_constants
        )

    def kernel(self, effects: Floats) -> Kernel:
        """At effects of shape (q, N) or (q, K, N)."""
        rows, predictor = self.rows, self.predictor + np.zeros((*effects.shape[1:-1], 1))
        for loading, effect in zip(self.loadings, effects, strict=True):
            shift = rows.spread(effect)
            shift *= loading
            predictor += shift
        return censored_kernel(self.family, rows.response, predictor, rows.censoring)

    def nodes(self, effects: Floats) -> AtNodes:
        rows, kernel = self.rows, self.kernel(effects)
        by_effect = rows.total(rows.random[:, None] * kernel.first)

        def scores(weights: Floats) -> Floats:
            on_rows, pairs = rows.spread(weights), zip(self.pattern.row, self.pattern.column, strict=True)
            parts = [rows.total(rows.fixed * _weighted_sum(on_rows, kernel.first))]
            parts += [_weighted_sum(weights * effects[column], by_effect[row]) for row, column in pairs]
            if self.family.parameter:
                of_kernel = rows.total(_weighted_sum(on_rows, kernel.value_by_dispersion()))
                parts.append(self.dispersion_slope * (of_kernel + weights.sum(axis=0) * self.constant_slope))
            return np.vstack(parts)

        slope = np.einsum("ij,ikn->jkn", self.factor, by_effect)
        return AtNodes(rows.total(kernel.value) + self.constant, slope, scores)

    def expand(self, effects: Floats) -> "RowExpansion":
        return RowExpansion(self, effects)


class RowExpansion:
    """An exact `Expansion`: with ℓ a row's log density in η, the slope is Σ ℓ' a and the curvature −Σ ℓ'' a a'."""

    def __init__(self, integrand: RowIntegrand, effects: Floats) -> None:
        rows, loadings, q = integrand.rows, integrand.loadings, len(effects)
        self.integrand, self.effects, self.kernel = integrand, effects, integrand.kernel(effects)
        self.second = self.kernel.second()
        self.value = rows.total(self.kernel.value) + integrand.constant
        self.slope = rows.total(self.kernel.first * loadings)
        self.curvature = np.empty((q, q, len(rows.sizes)))
        for at in range(q):
            row = -rows.total(self.second * loadings[at] * loadings[: at + 1])
            self.curvature[at, : at + 1] = self.curvature[: at + 1, at] = row

    @cached_property
    def third(self) -> Floats:
        return self.kernel.third()

    def _forms(self, of_curvature: Floats) -> tuple[Floats, Floats]:
        """S a and a'S a in each row."""
        loadings = self.integrand.loadings
        turned = np.einsum("ijn,jn->in", self.integrand.rows.spread(of_curvature), loadings)
        return turned, np.einsum("in,in->n", turned, loadings)

    def bend(self, of_curvature: Floats) -> Floats:
        return -self.integrand.rows.total(self.third * self._forms(of_curvature)[1] * self.integrand.loadings)

    def scores(self, of_value: Floats, of_slope: Floats, of_curvature: Floats) -> Floats:
        integrand, kernel, rows, pattern = self.integrand, self.kernel, self.integrand.rows, self.integrand.pattern
        weight, direction, (turned, form) = rows.spread(of_value), rows.spread(of_slope), self._forms(of_curvature)
        along = np.einsum("in,in->n", direction, integrand.loadings)
        by_predictor = weight * kernel.first + self.second * along - self.third * form
        by_loading = by_predictor * rows.spread(self.effects) + kernel.first * direction - 2 * self.second * turned
        parts = [
            rows.total(rows.fixed * by_predictor),
            rows.total(rows.random[pattern.row] * by_loading[pattern.column]),
        ]
        if integrand.family.parameter:
            of_first, of_second = kernel.slopes_by_dispersion()
            of_kernel = rows.total(weight * kernel.value_by_dispersion() + of_first * along - of_second * form)
            parts.append(integrand.dispersion_slope * (of_kernel + of_value * integrand.constant_slope))
        return np.vstack(parts)
