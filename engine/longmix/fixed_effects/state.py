"""A model fitted by the within estimator, and its answers."""

from dataclasses import dataclass, replace

import numpy as np

from longmix.arrays import Floats, Integers, Mask
from longmix.design.record import Design
from longmix.errors import listing
from longmix.estimation.working import NEGLIGIBLE_SHARE
from longmix.fitted.coefficients import Estimates
from longmix.fitted.state import Band, FittedState, Occasions, RowFit, Trajectories
from longmix.fixed_effects.within import net_response, split_by_subject
from longmix.linear.back_transform import without_average
from longmix.schemas.base import Notice

UNKNOWN_INTERCEPT = Notice(
    code="not_estimable",
    message="Under 'fixed_effects' a subject's intercept comes from their own rows alone. `latent` and `observed` are "
    "null in rows with no fitted subject or `history`, and in rows that change an absorbed covariate.",
)


@dataclass(frozen=True)
class SubjectMeans:
    fixed: Floats
    """(N, p)."""
    response: Floats
    """(N,) less the offset."""
    sizes: Integers


def _band(estimates: Estimates, level: float, known: Mask) -> Band:
    estimate, std_error = np.where(known, [estimates.estimate, estimates.std_error], np.nan)
    return Band.around(estimate, std_error, estimates.quantile(level))


class FixedEffectsState(FittedState[SubjectMeans]):
    """The coefficient of the intercept is the mean of the fitted subjects' own."""

    kind: str = "fixed_effects"
    variance: float
    residual_df: int

    @property
    def effect_names(self) -> list[str]:
        return []

    def estimable_rows(self, design: Design) -> Mask:
        """A subject's own trajectory may be known where the population's is not, so `trajectories` decides."""
        return np.ones(design.n_rows, dtype=bool)

    def condition(self, measured: Design) -> SubjectMeans:
        means, _ = split_by_subject(measured, np.vstack([measured.fixed.T, net_response(measured)]))
        return SubjectMeans(means[:-1].T, means[-1], measured.sizes)

    def trajectories(self, occasions: Occasions[SubjectMeans]) -> Trajectories:
        design, level = occasions.design, occasions.level
        offset = 0.0 if design.offset is None else design.offset
        mean, estimable = self.coefficients.combine(design.fixed), self.coefficients.estimable(design.fixed)
        bands = Trajectories(_band(replace(mean, estimate=mean.estimate + offset), level, estimable), None, None)
        notices = [] if estimable.all() else [self._absorbed_notice()]
        if occasions.posterior is not None:
            latent, observed = self._own(occasions, occasions.posterior, offset)
            bands = replace(bands, latent=latent, observed=observed)
        if bands.latent is None or np.isnan(bands.latent.estimate).any():
            notices.append(UNKNOWN_INTERCEPT)
        bands = replace(bands, notices=tuple(notices))
        return bands if occasions.scale == "model" else without_average(bands, self.encoding)

    def _absorbed_notice(self) -> Notice:
        message = (
            f"`population` is null where it depends on {listing(self.summary.aliased)}, which the subjects' intercepts "
            "absorb. Ask for a subject's own trajectory, or fit a mixed model."
        )
        return Notice(code="not_estimable", message=message)

    def _own(self, occasions: Occasions[SubjectMeans], means: SubjectMeans, offset: Floats | float) -> list[Band]:
        """The subject's mean response, moved by the distance of the row from their mean covariates."""
        subject, centre = occasions.subject, means.fixed[occasions.subject]
        distance = occasions.design.fixed - centre
        # An absorbed covariate that was computed may differ from its own mean by rounding.
        aliased = list(self.coefficients.aliased)
        distance[:, aliased] *= abs(distance[:, aliased]) > NEGLIGIBLE_SHARE * abs(centre[:, aliased])
        shift, known = self.coefficients.combine(distance), (subject >= 0) & self.coefficients.estimable(distance)
        estimate, df = means.response[subject] + offset + shift.estimate, np.fmin(shift.df, self.residual_df)
        latent = shift.std_error**2 + self.variance / means.sizes[subject]
        return [
            _band(Estimates(estimate, np.sqrt(variance), df), occasions.level, known)
            for variance in (latent, latent + self.variance)
        ]

    def row_fit(self, measured: Design) -> RowFit:
        """A subject's residuals sum to zero, so the normalised ones have unit variance but are not independent."""
        assert measured.response is not None
        marginal = net_response(measured) - measured.fixed @ self.coefficients.estimate
        (residuals,) = split_by_subject(measured, marginal[None])[1]
        share = np.where(measured.sizes > 1, 1 - 1 / measured.sizes, 1).repeat(measured.sizes)
        normalised = residuals / np.sqrt(self.variance * share)
        return RowFit(measured.response - marginal, measured.response - residuals, normalised)
