"""A model fitted by GEE, and its answers. All are about the mean over subjects."""

from dataclasses import replace

from longmix.arrays import Floats
from longmix.design.record import Design
from longmix.families.catalogue import FAMILIES
from longmix.families.family import Family
from longmix.fitted.state import Band, FittedState, Occasions, RowFit, Trajectories
from longmix.gee.moments import pearson_rows
from longmix.linear.back_transform import undo_link, without_average
from longmix.residuals.covariance import ResidualCovariance
from longmix.schemas.base import Notice

POPULATION_ONLY = Notice(
    code="population_only",
    message="GEE estimates the mean over subjects and no subject's own trajectory, so `latent` and `observed` are "
    "null. Fit a mixed model for those.",
)


class GeeState(FittedState[None]):
    follows_subjects = False

    kind: str = "gee"
    working: ResidualCovariance
    """Its variance is the scale."""
    dispersion: float
    """That of `family`, whose variance the scale multiplies."""

    @property
    def family(self) -> Family:
        return FAMILIES[self.encoding.spec.family](self.dispersion)

    @property
    def effect_names(self) -> list[str]:
        return []

    def _predictor(self, design: Design) -> Floats:
        return design.predictor(self.coefficients.estimate)

    def condition(self, measured: Design) -> None:
        return None

    def trajectories(self, occasions: Occasions[None]) -> Trajectories:
        estimates, link = self.coefficients.combine(occasions.design.fixed), self.family.link
        quantile = estimates.quantile(occasions.level)
        band = Band.around(self._predictor(occasions.design), estimates.std_error, quantile)
        bands = Trajectories(band, None, None, notices=(POPULATION_ONLY,))
        if occasions.scale == "model":
            return bands
        if link.name == "identity":
            return without_average(bands, self.encoding)
        mean = undo_link(band, link)
        meaning = f"Means of {self.encoding.response_name} over subjects, not those of a typical subject."
        return replace(bands, population=mean, population_average=mean, meaning=meaning)

    def row_fit(self, measured: Design) -> RowFit:
        """The normalised residuals are Pearson's, whitened by the working correlation."""
        assert measured.response is not None
        predictor = self._predictor(measured)
        _, pearson = pearson_rows(self.family, measured.response, predictor)
        mean = self.family.link.inverse(predictor)
        return RowFit(mean, mean, self.working.whiten(measured, pearson[None])[0])
