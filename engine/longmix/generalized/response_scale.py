"""Predictions with the link and the response's transformation undone."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from longmix.arrays import Floats
from longmix.design.encoding import Encoding
from longmix.design.response import response_transformation
from longmix.families.family import Family
from longmix.fitted.state import Band, Trajectories
from longmix.generalized.marginal import variance_effect
from longmix.generalized.predictive import measurement_band
from longmix.integration.skewed import Skewed
from longmix.linear.back_transform import average, invertible_transformation, on_response_scale, undo, undo_link


@dataclass(frozen=True)
class Population:
    """η over subjects at each row, with the (J, n) deviations of its mean and variance."""

    mean: Floats
    variance: Floats
    mean_deviations: Floats
    variance_deviations: Floats
    quantile: Floats
    """Standard errors from an estimate to the ends of its interval."""

    def band(self, function: Callable[[Floats], Floats]) -> Band:
        """For the mean of η, widened to carry the error of the variance into the average of `function` as well."""
        effect = variance_effect(function, Skewed.of(self.mean, self.variance))
        error = np.linalg.norm(self.mean_deviations + effect * self.variance_deviations, axis=0)
        return Band.around(self.mean, error, self.quantile)


def of_normal(bands: Trajectories, encoding: Encoding, population: Population) -> Trajectories:
    """`population` includes the residual variance."""
    undone = on_response_scale(bands, encoding, population.variance)
    if undone.population_average is None:
        return undone
    transformation = invertible_transformation(encoding)
    band = population.band(transformation.inverse)
    return replace(undone, population_average=average(band, transformation, population.variance))


def _average(family: Family, population: Population) -> Band:
    link, band = family.link, population.band(family.link.inverse)
    centre, lower, upper = (Skewed.of(mean, population.variance) for mean in (band.estimate, band.lower, band.upper))
    error = band.std_error * centre.expect(link.slope)
    return Band(centre.expect(link.inverse), error, lower.expect(link.inverse), upper.expect(link.inverse))


def of_family(
    bands: Trajectories, encoding: Encoding, family: Family, population: Population, own: Skewed, level: float
) -> Trajectories:
    """`own` is the distribution of each row's η given what is known of its subject."""
    assert bands.latent is not None
    typical, latent = undo_link(bands.population, family.link), undo_link(bands.latent, family.link)
    with np.errstate(all="ignore"):
        observed, overall = measurement_band(family, own, level), _average(family, population)
    transformation, name = response_transformation(encoding), encoding.response_name
    if transformation is not None and transformation.steps:
        typical, latent, observed = (undo(band, transformation) for band in (typical, latent, observed))
        if not transformation.is_linear:
            meaning = f"Means of {name}, taken back to the units of {transformation.column}."
            return Trajectories(typical, latent, observed, None, meaning)
        overall, name = undo(overall, transformation), transformation.column
    what = f"Means of {name}"
    if encoding.spec.family == "binomial":
        what = f"Probabilities that {name} is {encoding.response_levels[1] if encoding.response_levels else 1}"
    meaning = f"{what}; `population` is the typical subject's, and `population_average` the mean over subjects."
    return Trajectories(typical, latent, observed, overall, meaning)
