"""The density of each subject's rows about a given mean, for curves that need quadrature.

Additive effects are b = L v with v standard normal, and Λ = (Z L)' are their (q, n) loadings. There are K nodes.
Scores are those of the q² entries of L, of log σ and of the parameters of R, in that order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.design.record import Design
from longmix.families.censored import LOG_ROOT_TWO_PI, CensoredKernel
from longmix.likelihood.inverse_roots import conditional_roots
from longmix.residuals.covariance import ResidualCovariance
from longmix.residuals.precision import Precision


@dataclass(frozen=True)
class AboutMean:
    value: Floats
    """(K, N)."""
    pull: Floats
    """(K, n) its derivative in the mean."""
    additive: Floats
    """(q, K, N) v: as it was given or, if it was integrated, its conditional mean."""
    slope: Floats
    """(effects given, K, N) the derivative in them."""
    scores: Callable[[Floats], Floats]
    """From (K, N) weights to (parameters, N) sums."""


def by_subject(design: Design, rows: Floats) -> Floats:
    return np.asarray(np.add.reduceat(rows, design.starts[:-1], axis=-1))


@dataclass(frozen=True)
class Part:
    """Where some subjects lie in the whole study."""

    subjects: Integers
    rows: Integers


def _forms(design: Design, precision: Precision, rows: Floats) -> Floats:
    """(k, c, N) the derivatives of x'P x in the parameters of R, for (c, n) rows x."""
    k = len(precision.gradient)
    if not k or not len(rows):
        return np.zeros((k, len(rows), design.n_subjects))
    return by_subject(design, precision.derivatives(rows, np.eye(k)) * rows)


class Marginal:
    """What the exact integral over the additive effects needs at any mean, worked out once for the whole study.

    With P = R⁻¹, v has the conditional precision M = I + Λ P Λ'. A structure gives log |R| only in total, so every row
    carries an equal share of it.
    """

    def __init__(self, design: Design, factor: Floats, residual: ResidualCovariance) -> None:
        self.design, self.residual, self.precision = design, residual, residual.precision(design)
        self.loadings = factor.T @ design.random.T
        weighted = self.precision.solve(self.loadings) / residual.variance
        self.root = conditional_roots(by_subject(design, self.loadings[:, None] * weighted))
        """(q, q, N) G, with G'G = M⁻¹."""
        self.inverse = np.einsum("kin,kjn->ijn", self.root, self.root)
        self.gain = (self.inverse.repeat(design.sizes, axis=2) * weighted).sum(axis=1)
        """(q, n) M⁻¹ Λ P."""
        each_row = LOG_ROOT_TWO_PI + (np.log(residual.variance) + self.precision.log_determinant / design.n_rows) / 2
        self.constant = np.log(np.einsum("iin->in", self.root)).sum(axis=0) - design.sizes * each_row

    @cached_property
    def constant_scores(self) -> Floats:
        design, q = self.design, len(self.loadings)
        of_factor = -by_subject(design, design.random.T[:, None] * self.gain).reshape(q * q, design.n_subjects)
        of_scale = q - np.einsum("iin->n", self.inverse) - design.sizes
        rooted = (self.root.repeat(design.sizes, axis=2) * self.loadings).sum(axis=1)
        of_structure = _forms(design, self.precision, rooted).sum(axis=1) / self.residual.variance
        of_structure += np.outer(self.precision.gradient, design.sizes / design.n_rows)
        return np.vstack([of_factor, of_scale, of_structure / -2])


class NormalNoise:
    """The additive effects are integrated exactly, so they cost no nodes and R may have any structure.

    What the conditional mean of v leaves of a residual r is ρ, and V⁻¹r = P ρ.
    """

    def __init__(self, design: Design, whole: Marginal, part: Part | None) -> None:
        self.design, self.whole, self.variance = design, whole, whole.residual.variance
        self.subjects: Integers | slice = part.subjects if part else slice(None)
        rows = part.rows if part else slice(None)
        self.precision = whole.residual.precision(design) if part else whole.precision
        self.loadings, self.gain = whole.loadings[:, rows], whole.gain[:, rows]
        self.root, self.constant = whole.root[..., self.subjects], whole.constant[self.subjects]

    def about(self, mean: Floats, given: Floats) -> AboutMean:
        design, remainder = self.design, self.design.response - mean
        additive = by_subject(design, self.gain[:, None] * remainder)
        for loading, own in zip(self.loadings, additive, strict=True):
            remainder -= loading * own.repeat(design.sizes, axis=1)
        pull = self.precision.solve(remainder) * (1 / self.variance)
        squares = by_subject(design, remainder * pull)

        def scores(weights: Floats) -> Floats:
            total, entries = self.whole.constant_scores[:, self.subjects] * weights.sum(axis=0), len(additive) ** 2
            total[:entries] += _of_factor(design, pull, additive * weights)
            total[entries] += np.einsum("kn,kn->n", squares, weights)
            if len(self.precision.gradient):
                total[entries + 1 :] -= (_forms(design, self.precision, remainder) * weights).sum(1) / 2 / self.variance
            return np.asarray(total)

        value = self.constant - (squares + np.einsum("ikn,ikn->kn", additive, additive)) / 2
        return AboutMean(value, pull, additive, given, scores)


def _of_factor(design: Design, pull: Floats, weighted_effects: Floats) -> Floats:
    """(q², N) the scores of L through the mean."""
    products = np.einsum("akn,bkn->abn", by_subject(design, design.random.T[:, None] * pull), weighted_effects)
    return np.asarray(products).reshape(len(products) ** 2, design.n_subjects)


class CensoredNoise:
    """Independent rows, some known only to lie beyond a limit. The additive effects need nodes of their own."""

    def __init__(self, design: Design, factor: Floats, residual: ResidualCovariance) -> None:
        assert design.response is not None and design.censoring is not None
        self.design, self.response, self.censoring = design, design.response, design.censoring
        self.loadings, self.scales = factor.T @ design.random.T, residual.scales(design)
        self.root = np.zeros((len(factor), len(factor), design.n_subjects))
        self.covariates = np.ones((1, design.n_rows))
        """The derivatives of each row's log SD."""
        if residual.function is not None and design.variance_covariate is not None:
            self.covariates = np.vstack([self.covariates, residual.function.covariates(design.variance_covariate)])
        self.constant = -by_subject(design, (self.censoring == 0) * (LOG_ROOT_TWO_PI + np.log(self.scales)))

    def kernel(self, latent: Floats) -> CensoredKernel:
        return CensoredKernel(self.response / self.scales, latent / self.scales, 1.0, self.censoring)

    def about(self, mean: Floats, given: Floats) -> AboutMean:
        design = self.design
        kernel = self.kernel(mean + (self.loadings[:, None] * given.repeat(design.sizes, axis=2)).sum(axis=0))
        pull = kernel.first / self.scales

        def scores(weights: Floats) -> Floats:
            of_log_sd = (2 * kernel.value_by_dispersion() - (self.censoring == 0)) * weights.repeat(design.sizes, 1)
            return np.vstack(
                [_of_factor(design, pull, given * weights), by_subject(design, self.covariates * of_log_sd.sum(axis=0))]
            )

        slope = by_subject(design, self.loadings[:, None] * pull)
        return AboutMean(self.constant + by_subject(design, kernel.value), pull, given, slope, scores)
