"""Predictions of a transformed response or of a link, in the units that were measured."""

from dataclasses import replace

import numpy as np

from longmix.arrays import Floats
from longmix.design.encoding import Encoding
from longmix.design.response import Transformation, response_transformation
from longmix.errors import InputError
from longmix.families.links import Link
from longmix.fitted.state import Band, Trajectories
from longmix.integration.normal_nodes import hermite_rule

# Exact to rounding for a log response with a variance up to 10.
AVERAGING_NODES = 40


def invertible_transformation(encoding: Encoding) -> Transformation:
    transformation = response_transformation(encoding)
    if transformation is None:
        raise InputError("not_applicable", f"{encoding.response_name} cannot be undone. Ask for the `model` scale.")
    return transformation


def undo(band: Band, transformation: Transformation) -> Band:
    """Quantiles carry over exactly; the standard error is the delta method's."""
    ends = transformation.inverse(band.lower), transformation.inverse(band.upper)
    with np.errstate(all="ignore"):
        std_error = band.std_error / abs(transformation.slope(band.estimate))
    return Band(transformation.inverse(band.estimate), std_error, np.minimum(*ends), np.maximum(*ends))


def undo_all(bands: Trajectories, transformation: Transformation) -> Trajectories:
    """All but `population_average`, since a mean does not carry over."""
    return replace(
        bands,
        population=undo(bands.population, transformation),
        latent=bands.latent and undo(bands.latent, transformation),
        observed=bands.observed and undo(bands.observed, transformation),
        population_average=None,
    )


def undo_link(band: Band, link: Link) -> Band:
    with np.errstate(all="ignore"):
        std_error = band.std_error * link.slope(band.estimate)
        return Band(link.inverse(band.estimate), std_error, link.inverse(band.lower), link.inverse(band.upper))


def average(band: Band, transformation: Transformation, variance: Floats) -> Band:
    """The mean of the measured value, where the transformed one is normal about `band` with the given variance."""
    nodes, weights = hermite_rule(AVERAGING_NODES)
    spread = np.sqrt(variance)[:, None] * nodes

    def mean(centre: Floats) -> Floats:
        return np.asarray(transformation.inverse(centre[:, None] + spread) @ weights)

    with np.errstate(all="ignore"):
        ends = mean(band.lower), mean(band.upper)
        # Stein's identity gives the derivative of the mean from the same nodes.
        slope = transformation.inverse(band.estimate[:, None] + spread) @ (weights * nodes) / np.sqrt(variance)
        return Band(mean(band.estimate), band.std_error * abs(slope), np.minimum(*ends), np.maximum(*ends))


def meaning(transformation: Transformation) -> str:
    if transformation.is_linear:
        return f"Means of {transformation.column}."
    typical = "Geometric means (medians)" if transformation.log_factor is not None else "Medians"
    return f"{typical} of {transformation.column}; `population_average` is the arithmetic mean."


def on_response_scale(bands: Trajectories, encoding: Encoding, variance: Floats) -> Trajectories:
    """`variance` is that of a measurement about the population mean."""
    transformation = invertible_transformation(encoding)
    overall = None if transformation.is_linear else average(bands.population, transformation, variance)
    return replace(undo_all(bands, transformation), population_average=overall, meaning=meaning(transformation))


def without_average(bands: Trajectories, encoding: Encoding) -> Trajectories:
    """For a model that assumes no distribution about its fit, on which the arithmetic mean would depend."""
    transformation = invertible_transformation(encoding)
    if transformation.is_linear:
        words = f"Means of {transformation.column}."
    elif transformation.log_factor is not None:
        words = f"Geometric means of {transformation.column}."
    else:
        words = f"Means of {encoding.response_name}, taken back to the units of {transformation.column}."
    return replace(undo_all(bands, transformation), meaning=words)
