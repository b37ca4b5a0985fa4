"""A fitted curve with random parameters or a censored response, and its answers."""

from dataclasses import replace
from functools import partial

import numpy as np

from longmix.arrays import Floats
from longmix.curves.conditional import Conditional
from longmix.curves.curve import Curve, Mean
from longmix.curves.expectations import Forecaster, prior_means
from longmix.curves.individual import Parameters
from longmix.curves.paths import Paths
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.fitted.coefficients import Estimates
from longmix.fitted.state import Band, Effects, FittedState, Occasions, RowFit, Trajectories
from longmix.linear import back_transform
from longmix.linear.reweighting import at_fitted, depends_on_fitted, settle_weights
from longmix.records import StoredArray
from longmix.residuals.covariance import ResidualCovariance


def _band(estimates: Estimates, quantile: Floats) -> Band:
    return Band.around(estimates.estimate, estimates.std_error, quantile)


class RandomCurveState(FittedState[Conditional]):
    kind: str = "random_curve"
    random_factor: StoredArray
    """(q, q) L of the additive effects."""
    spreads: StoredArray
    """(d,) the standard deviations of the curve's effects."""
    residual: ResidualCovariance

    @property
    def curve(self) -> Curve:
        return Curve.of(self.encoding)

    @property
    def parameters(self) -> Parameters:
        beta, natural = np.split(self.coefficients.estimate, [len(self.encoding.fixed_names)])
        return Parameters(beta, self.curve.working(natural), self.spreads, self.random_factor, self.residual)

    @property
    def effect_names(self) -> list[str]:
        return [*self.encoding.random_names, *self.curve.spec.random]

    @property
    def effect_factor(self) -> Floats:
        """(q + d, d + q): the effects in `effect_names`, in terms of the standard normal ones of `Conditional`."""
        d, q = len(self.spreads), len(self.random_factor)
        return np.block([[np.zeros((q, d)), self.random_factor], [np.diag(self.spreads), np.zeros((d, q))]])

    def condition(self, measured: Design) -> Conditional:
        if measured.censoring is not None and len(self.residual.theta):
            raise InputError("not_applicable", "This model has correlated residuals, so `history` cannot be censored.")
        solve = partial(Conditional, self.curve, self.parameters)
        if not depends_on_fitted(self.encoding.spec):
            return solve(measured)
        return settle_weights(measured, self.curve.typical(measured, self.coefficients.estimate)[0], solve)[0]

    def _with_errors(self, value: Floats, gradient: Floats) -> Estimates:
        return replace(self.coefficients.combine(gradient), estimate=value)

    def trajectories(self, occasions: Occasions[Conditional]) -> Trajectories:
        paths = Paths(self.curve, self.parameters, occasions.design)
        typical = self._with_errors(*self.curve.typical(occasions.design, self.coefficients.estimate))
        quantile = typical.quantile(occasions.level)
        own = self._own if occasions.given_effects is None else self._given
        population, (latent, observed) = _band(typical, quantile), own(paths, occasions, quantile)
        if occasions.scale == "model":
            average = _band(self._average(paths, as_measured=False), quantile) if len(self.spreads) else None
            return Trajectories(population, latent, observed, average)
        transformation = back_transform.invertible_transformation(self.encoding)
        return replace(
            back_transform.undo_all(Trajectories(population, latent, observed), transformation),
            population_average=_band(self._average(paths, as_measured=True), quantile),
            meaning=f"Values of {transformation.column}: `population` is the typical subject's median, and "
            "`population_average` the arithmetic mean over subjects.",
        )

    def _own(self, paths: Paths, occasions: Occasions[Conditional], quantile: Floats) -> tuple[Band, Band]:
        forecaster = Forecaster(paths, occasions.posterior, occasions.subject, self.coefficients.root)
        weighted = at_fitted(self.encoding.spec, paths.design, forecaster.tangent.value)
        return forecaster.latent.band(quantile), forecaster.observed(weighted).band(quantile)

    def _given(self, paths: Paths, occasions: Occasions[Conditional], quantile: Floats) -> tuple[Band, Band]:
        assert occasions.given_effects is not None
        additive, of_curve = np.split(occasions.given_effects[:, None], [len(self.random_factor)])
        tangent = paths.tangent_given(of_curve, additive)
        latent = self._with_errors(tangent.value, tangent.gradient)
        weighted = at_fitted(self.encoding.spec, paths.design, tangent.value)
        further = latent.std_error**2 + self.residual.variances(weighted)
        return _band(latent, quantile), Band.around(latent.estimate, np.sqrt(further), quantile)

    def _average(self, paths: Paths, as_measured: bool) -> Estimates:
        """The mean over subjects, with the error of the coefficients; the covariances are taken as known."""
        design, working = paths.design, paths.parameters.working
        value, gradient = np.zeros(design.n_rows), np.zeros((design.n_rows, len(self.coefficients.names)))
        for weights, mean in prior_means(paths):
            own, slope = (
                self._as_measured(paths, mean.value) if as_measured else (mean.value, np.ones(mean.value.shape))
            )
            value += (weights * own).sum(axis=0)
            by_baseline, *slopes = ((weights * slope * part).sum(axis=0) for part in (mean.by_baseline, *mean.slopes))
            gradient += self.curve.jacobian(Mean(value, by_baseline, slopes), design.fixed, working)
        return self._with_errors(value, gradient)

    def _as_measured(self, paths: Paths, means: Floats) -> tuple[Floats, Floats]:
        """For (K, n) means: the mean of a measurement in its own units, and the size of its derivative."""
        transformation, ones = back_transform.invertible_transformation(self.encoding), np.ones(means.shape[1])
        between, bands = (paths.additive_loadings**2).sum(axis=0), []
        for mean in means:
            variance = between + self.residual.variances(at_fitted(self.encoding.spec, paths.design, mean))
            bands.append(back_transform.average(Band(mean, ones, mean, mean), transformation, variance))
        return np.array([band.estimate for band in bands]), np.array([band.std_error for band in bands])

    def covariance_needs_mean(self) -> bool:
        return bool(len(self.spreads)) or depends_on_fitted(self.encoding.spec)

    def covariance_parts(self, occasions: Design) -> tuple[Floats, Floats]:
        paths = Paths(self.curve, self.parameters, occasions)
        between = paths.additive_loadings.T @ paths.additive_loadings
        if not self.covariance_needs_mean():
            return between, self.residual.matrix(occasions)
        weights, means = map(np.vstack, zip(*((own, mean.value) for own, mean in prior_means(paths)), strict=True))
        average = (weights * means).sum(axis=0)
        between += (means - average).T @ (weights * (means - average))
        return between, self.residual.matrix(at_fitted(self.encoding.spec, occasions, average))

    def effects(self, measured: Design) -> Effects:
        """The modes, with conditional standard deviations from the tangent there."""
        known, factor = self.condition(measured), self.effect_factor
        errors = np.linalg.norm(known.along_tangent(np.zeros((0, measured.n_rows))).root @ factor.T, axis=1)
        return Effects(measured.subjects, self.effect_names, (factor @ known.effects).T, errors)

    def row_fit(self, measured: Design) -> RowFit:
        known = self.condition(measured)
        return RowFit(self.curve.typical(measured, self.coefficients.estimate)[0], known.latent, known.normalised())
