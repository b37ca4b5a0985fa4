"""A fitted mixed model of a non-Gaussian or censored response, and its answers."""

import numpy as np

from longmix.arrays import Floats
from longmix.design.record import Design
from longmix.families.catalogue import FAMILIES
from longmix.families.family import Family
from longmix.fitted.state import Band, Effects, FittedState, Occasions, RowFit, Trajectories
from longmix.generalized import marginal, response_scale
from longmix.generalized.conditional import Conditional
from longmix.generalized.refusals import refuse_unusable_rows
from longmix.generalized.response_scale import Population
from longmix.integration.skewed import Skewed
from longmix.records import StoredArray


class GeneralizedState(FittedState[Conditional]):
    """The first of the J deviations (see `longmix.intervals`) are the columns of the coefficients' root."""

    kind: str = "generalized"
    random_factor: StoredArray
    """(q, q) L, with D = L L'."""
    random_deviations: StoredArray
    """(J, q, q) of D."""
    dispersion: float
    dispersion_deviations: StoredArray

    @property
    def family(self) -> Family:
        return FAMILIES[self.encoding.spec.family](self.dispersion)

    @property
    def _is_normal(self) -> bool:
        return self.encoding.spec.family == "gaussian"

    def predictor(self, design: Design) -> Floats:
        """(n,) η for the typical subject."""
        return design.predictor(self.coefficients.estimate)

    def condition(self, measured: Design) -> Conditional:
        refuse_unusable_rows(self.encoding, measured, self.family)
        return Conditional.of(measured, self.family, self.predictor(measured), self.random_factor)

    def trajectories(self, occasions: Occasions[Conditional]) -> Trajectories:
        design, level = occasions.design, occasions.level
        estimates = self.coefficients.combine(design.fixed)
        quantile = estimates.quantile(level)
        population = Band.around(self.predictor(design), estimates.std_error, quantile)
        estimate, mean, variance, third = self._own(occasions)
        own, observed, meaning = Skewed.of(mean, variance, third), None, None
        if self._is_normal:
            observed = Skewed.of(mean, variance + self.dispersion, third).band(estimate, quantile)
        else:
            meaning = (
                f"The {self.family.link.name} of the mean. For a further measurement, ask for the `response` scale."
            )
        bands = Trajectories(population, own.band(estimate, quantile), observed, meaning=meaning)
        if occasions.scale == "model":
            return bands
        if self._is_normal:
            return response_scale.of_normal(bands, self.encoding, self._population(design, quantile))
        return response_scale.of_family(
            bands, self.encoding, self.family, self._population(design, quantile), own, level
        )

    def _own(self, occasions: Occasions[Conditional]) -> tuple[Floats, Floats, Floats, Floats]:
        """Each row's estimate of η, then the mean, variance (with the error of β) and third moment of η."""
        design, posterior = occasions.design, occasions.posterior
        mean, gradient, loadings = self.predictor(design), design.fixed.copy(), design.random @ self.random_factor
        if occasions.given_effects is not None:
            mean, loadings = mean + design.random @ occasions.given_effects, 0 * loadings
        estimate, variance, third = mean.copy(), (loadings * loadings).sum(axis=1), np.zeros(design.n_rows)
        if posterior is not None:
            known = occasions.subject >= 0
            subject, own, moments = occasions.subject[known], loadings[known], posterior.moments
            estimate[known] += np.einsum("ni,in->n", own, posterior.estimate[:, subject])
            mean[known] += np.einsum("ni,in->n", own, moments.mean[:, subject])
            variance[known] = np.einsum("ni,nj,ijn->n", own, own, moments.covariance[..., subject]).clip(0)
            third[known] = np.einsum("ni,nj,nk,ijkn->n", own, own, own, moments.third[..., subject])
            gradient[known] += np.einsum("ni,ipn->np", own, posterior.by_coefficients[..., subject])
        return estimate, mean, variance + self.coefficients.combine(gradient).std_error ** 2, third

    def _population(self, design: Design, quantile: Floats) -> Population:
        """For a normal response, of a measurement and not only of η."""
        variance = ((design.random @ self.random_factor) ** 2).sum(axis=1)
        of_variance = np.einsum("ni,jik,nk->jn", design.random, self.random_deviations, design.random)
        if self._is_normal:
            variance, of_variance = variance + self.dispersion, of_variance + self.dispersion_deviations[:, None]
        of_mean = np.zeros(of_variance.shape)
        of_mean[: self.coefficients.root.shape[1]] = (design.fixed @ self.coefficients.root).T
        return Population(self.predictor(design), variance, of_mean, of_variance, quantile)

    def covariance_needs_mean(self) -> bool:
        return not self._is_normal

    def covariance_parts(self, occasions: Design) -> tuple[Floats, Floats]:
        loadings = occasions.random @ self.random_factor
        predictor = np.zeros(occasions.n_rows) if self._is_normal else self.predictor(occasions)
        with np.errstate(all="ignore"):
            return marginal.covariance_parts(self.family, predictor, loadings @ loadings.T)

    def effects(self, measured: Design) -> Effects:
        posterior, factor = self.condition(measured), self.random_factor
        variance = np.einsum("ai,aj,ijn->na", factor, factor, posterior.covariance)
        return Effects(measured.subjects, self.effect_names, (factor @ posterior.estimate).T, np.sqrt(variance.clip(0)))

    def row_fit(self, measured: Design) -> RowFit:
        posterior, predictor, inverse = self.condition(measured), self.predictor(measured), self.family.link.inverse
        latent = predictor + posterior.shift(posterior.estimate)
        return RowFit(inverse(predictor), inverse(latent), posterior.residuals(predictor))
