"""The density of each subject's rows about a given mean, for curves that need quadrature.

Additive effects are b = L v with v standard normal, and Λ = (Z L)' are their (q, n) loadings. There are K nodes.
Scores are those of the q² entries of L, of log σ and of the parameters of R, in that order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longmix.arrays import Floats
from longmix.design.record import Design
from longmix.families.censored import LOG_ROOT_TWO_PI, CensoredKernel
from longmix.likelihood.batched import eliminate
from longmix.residuals.covariance import ResidualCovariance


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


class NormalNoise:
    """The additive effects are integrated exactly, so they cost no nodes and R may have any structure.

    With P = R⁻¹, v has the conditional precision M = I + Λ P Λ'. What its mean leaves of a residual r is ρ, and
    V⁻¹r = P ρ. A structure gives log |R| only in total, so every row carries an equal share of it: `per_row` is that
    share for the whole study, followed by its derivatives.
    """

    def __init__(self, design: Design, factor: Floats, residual: ResidualCovariance, per_row: Floats) -> None:
        self.design, self.variance, self.per_row = design, residual.variance, per_row
        self.precision, self.loadings = residual.precision(design), factor.T @ design.random.T
        self.weighted = self.precision.solve(self.loadings) / self.variance
        identity = np.eye(len(factor))[:, :, None].repeat(design.n_subjects, axis=2)
        augmented = np.hstack([identity + by_subject(design, self.loadings[:, None] * self.weighted), identity])
        eliminate(augmented)
        self.root = augmented[:, len(factor) :]
        """(q, q, N) G, with G'G = M⁻¹."""
        self.inverse = np.einsum("kin,kjn->ijn", self.root, self.root)
        self.gain = (self.inverse.repeat(design.sizes, axis=2) * self.weighted).sum(axis=1)
        each_row = LOG_ROOT_TWO_PI + (np.log(self.variance) + per_row[0]) / 2
        self.constant = np.log(np.einsum("iin->in", self.root)).sum(axis=0) - design.sizes * each_row

    @cached_property
    def _constant_scores(self) -> Floats:
        design, q = self.design, len(self.loadings)
        of_factor = -by_subject(design, design.random.T[:, None] * self.gain).reshape(q * q, design.n_subjects)
        of_scale = q - np.einsum("iin->n", self.inverse) - design.sizes
        rooted = (self.root.repeat(design.sizes, axis=2) * self.loadings).sum(axis=1)
        of_structure = self._forms(rooted).sum(axis=1) + np.outer(self.per_row[1:], design.sizes)
        return np.vstack([of_factor, of_scale, of_structure / -2])

    def _forms(self, rows: Floats) -> Floats:
        """(k, c, N) the derivatives of x'P x for (c, n) rows x."""
        k = len(self.per_row) - 1
        if not k or not len(rows):
            return np.zeros((k, len(rows), self.design.n_subjects))
        return by_subject(self.design, self.precision.derivatives(rows, np.eye(k)) * rows) / self.variance

    def about(self, mean: Floats, given: Floats) -> AboutMean:
        design, remainder = self.design, self.design.response - mean
        additive = by_subject(design, self.gain[:, None] * remainder)
        for loading, own in zip(self.loadings, additive, strict=True):
            remainder -= loading * own.repeat(design.sizes, axis=1)
        pull = self.precision.solve(remainder) * (1 / self.variance)
        squares = by_subject(design, remainder * pull)

        def scores(weights: Floats) -> Floats:
            of_factor = np.einsum(
                "akn,bkn->abn", by_subject(design, design.random.T[:, None] * pull) * weights, additive
            )
            of_structure = (self._forms(remainder) * weights).sum(axis=1) / -2
            varying = [*of_factor, (squares * weights).sum(axis=0), of_structure]
            return np.asarray(np.vstack(varying) + self._constant_scores * weights.sum(axis=0))

        return AboutMean(self.constant - (squares + (additive**2).sum(axis=0)) / 2, pull, additive, given, scores)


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
            of_factor = np.einsum("akn,bkn->abn", by_subject(design, design.random.T[:, None] * pull) * weights, given)
            of_log_sd = (2 * kernel.value_by_dispersion() - (self.censoring == 0)) * weights.repeat(design.sizes, 1)
            return np.vstack([*of_factor, by_subject(design, self.covariates * of_log_sd.sum(axis=0))])

        slope = by_subject(design, self.loadings[:, None] * pull)
        return AboutMean(self.constant + by_subject(design, kernel.value), pull, given, slope, scores)
