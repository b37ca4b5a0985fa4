"""A fitted linear mixed model, and its answers."""

import numpy as np

from longmix.arrays import Floats
from longmix.design.record import Design
from longmix.fitted.state import Band, Effects, FittedState, Occasions, RowFit, Trajectories
from longmix.linear.back_transform import on_response_scale
from longmix.linear.groups import GroupEffects, refuse_unstated_groups
from longmix.linear.posterior import Posterior, Predictor
from longmix.linear.reweighting import MAX_REWEIGHTINGS, SETTLED_SHARE, at_fitted, depends_on_fitted
from longmix.records import StoredArray
from longmix.residuals.covariance import ResidualCovariance

# With more numbers than this for each subject, a page's predictor would outweigh the page, in memory and in time.
MOST_BULK_CELLS = 96


class LinearState(FittedState[Predictor]):
    kind: str = "linear"
    random_factor: StoredArray
    """(q, q) L, with D = L L'."""
    residual: ResidualCovariance
    groups: GroupEffects | None = None

    def mean(self, design: Design) -> tuple[Floats, Floats]:
        """The (n,) population mean, and its (n, p) derivative in the coefficients."""
        return design.predictor(self.coefficients.estimate), design.fixed

    def covariance_needs_mean(self) -> bool:
        return depends_on_fitted(self.encoding.spec)

    def _known_part(self, design: Design, mean: Floats, gradient: Floats, with_errors: bool) -> tuple[Floats, Floats]:
        """The (n,) mean given fitted sites and plates, and an (n, c) root of its error, those of the sites first."""
        errors = gradient.dot(self.coefficients.root) if with_errors else np.zeros((design.n_rows, 0))
        if groups := self.groups:
            mean = mean + groups.at_rows(design, groups.estimate)
            if with_errors:
                errors += groups.at_rows(design, groups.gain) @ self.coefficients.root
                errors = np.concatenate([groups.at_rows(design, groups.root), errors], axis=1)
        return mean, errors

    def _loadings(self, design: Design, measured: Design | None) -> Floats:
        """(q, n) Z L, followed by that of each new site or plate among the measured rows."""
        loadings = self.random_factor.T.dot(design.random.T)
        return np.concatenate([loadings, self.groups.loadings(design, measured)]) if self.groups else loadings

    def _condition(self, measured: Design, with_errors: bool) -> Posterior:
        assert measured.response is not None
        refuse_unstated_groups(self.encoding, measured)
        mean, errors = self._known_part(measured, *self.mean(measured), with_errors)
        columns = np.concatenate([(measured.response - mean)[None], errors.T])
        loadings, fitted = self._loadings(measured, measured), mean
        for _ in range(MAX_REWEIGHTINGS):
            posterior = Posterior.of(at_fitted(self.encoding.spec, measured, fitted), self.residual, loadings, columns)
            if not self.covariance_needs_mean():
                break
            previous, fitted = fitted, mean + posterior.shift
            if (abs(fitted - previous) < SETTLED_SHARE * self.residual.scales(posterior.design)).all():
                break
        return posterior

    def _needs_measured_rows(self) -> bool:
        return len(self.residual.theta) > 0 or self.groups is not None

    def conditions_in_bulk(self) -> bool:
        p, q = len(self.coefficients.names), len(self.random_factor)
        is_narrow = (q + 1) * (p + q) <= MOST_BULK_CELLS
        return is_narrow and not (self._needs_measured_rows() or self.covariance_needs_mean())

    def condition(self, measured: Design) -> Predictor:
        return Predictor.of(self._condition(measured, with_errors=True), self._needs_measured_rows())

    def trajectories(self, occasions: Occasions[Predictor]) -> Trajectories:
        design = occasions.design
        mean, gradient = self.mean(design)
        estimates = self.coefficients.combine(gradient)
        quantile = estimates.quantile(occasions.level)
        own = self._own(occasions, *self._known_part(design, mean, gradient, with_errors=True))
        latent, observed = [Band.around(value, np.sqrt(variance), quantile) for value, variance in own]
        bands = Trajectories(Band.around(mean, estimates.std_error, quantile), latent, observed)
        if occasions.scale == "model":
            return bands
        variance = ((design.random @ self.random_factor) ** 2).sum(axis=1) + self.residual.variances(
            at_fitted(self.encoding.spec, design, mean)
        )
        return on_response_scale(
            bands, self.encoding, variance + (self.groups.variances(design).sum(axis=0) if self.groups else 0)
        )

    def _own(self, occasions: Occasions[Predictor], mean: Floats, errors: Floats) -> list[tuple[Floats, Floats]]:
        """The latent value and a further measurement, each with Henderson's prediction error variance."""
        design, posterior = occasions.design, occasions.posterior.rows if occasions.posterior else None
        measured = posterior.design if posterior else None
        loadings = self._loadings(design, measured).T
        if occasions.given_effects is not None:
            mean, loadings = mean + design.random @ occasions.given_effects, loadings[:, :0]
        latent, variance = _predict(occasions, mean, errors, loadings)
        design = at_fitted(self.encoding.spec, design, latent)
        if posterior is None or not len(self.residual.theta):
            observed, further = latent, variance + self.residual.variances(design)
        else:
            # Nearby residuals are y − Xβ − Zb, so they shift the mean, and change how it depends on β and b.
            rows, q = np.concatenate([posterior.loadings, posterior.columns]), loadings.shape[1]
            nearby, left = self.residual.interpolate(posterior.design, rows, design, occasions.subject)
            observed, further = _predict(
                occasions, mean + nearby[q], errors - nearby[q + 1 :].T, loadings - nearby[:q].T
            )
            further += left
        if self.groups:
            unknown_site, unknown_plate = self.groups.prior_variances(self.encoding, design, measured)
            variance, further = variance + unknown_site, further + unknown_site + unknown_plate
        return [(latent, variance), (observed, further)]

    def covariance_parts(self, occasions: Design) -> tuple[Floats, Floats]:
        if self.covariance_needs_mean():
            occasions = at_fitted(self.encoding.spec, occasions, self.mean(occasions)[0])
        loadings = occasions.random @ self.random_factor
        of_groups = self.groups.covariance(self.encoding, occasions) if self.groups else 0
        return loadings @ loadings.T + of_groups, self.residual.matrix(occasions)

    def effects(self, measured: Design) -> Effects:
        posterior = self._condition(measured, with_errors=self.groups is not None)
        # As in lme4, the error of the sites' effects counts and that of β does not.
        through_groups = posterior.effects[:, :, 1 : 1 + len(self.groups.estimate) if self.groups else 1].mT
        spread = np.concatenate([posterior.root, through_groups], axis=1) @ self.random_factor.T
        estimate = posterior.effects[:, :, 0] @ self.random_factor.T
        return Effects(measured.subjects, self.effect_names, estimate, np.linalg.norm(spread, axis=1))

    def group_effects(self, position: int) -> Effects:
        assert self.groups is not None
        group, groups = self.encoding.groups[position], self.groups
        estimate, std_error = (
            list(groups.by_group(values))[position] for values in (groups.estimate, np.linalg.norm(groups.root, axis=1))
        )
        return Effects(group.levels, group.effect_names, estimate, std_error)

    def row_fit(self, measured: Design) -> RowFit:
        assert measured.response is not None
        posterior = self._condition(measured, with_errors=False)
        latent = measured.response - posterior.columns[0] + posterior.shift
        return RowFit(self.mean(measured)[0], latent, posterior.normalised(self.residual))


def _predict(occasions: Occasions[Predictor], mean: Floats, errors: Floats, loadings: Floats) -> tuple[Floats, Floats]:
    """mean + loadings × u, and its error variance, where `errors` is a root of that of the mean."""
    if occasions.posterior is None:
        return mean, np.vecdot(loadings, loadings) + np.vecdot(errors, errors)
    explained = np.vecmat(loadings, occasions.posterior.gains[occasions.subject])
    remaining = explained[:, 1:]
    remaining[:, : errors.shape[1]] -= errors
    return mean + explained[:, 0], np.vecdot(remaining, remaining)
