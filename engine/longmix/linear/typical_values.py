"""Predictions of a transformed response in the measured units, from a model that assumes no distribution."""

from dataclasses import replace

from longmix.design.encoding import Encoding
from longmix.fitted.state import Trajectories
from longmix.linear.back_transform import invertible_transformation, undo


def without_average(bands: Trajectories, encoding: Encoding) -> Trajectories:
    """The arithmetic mean depends on the distribution about the fit, so there is no `population_average`."""
    transformation = invertible_transformation(encoding)
    if transformation.is_linear:
        meaning = f"Means of {transformation.column}."
    elif transformation.log_factor is not None:
        meaning = f"Geometric means of {transformation.column}."
    else:
        meaning = f"Means of {encoding.response_name}, taken back to the units of {transformation.column}."
    return replace(
        bands,
        population=undo(bands.population, transformation),
        latent=bands.latent and undo(bands.latent, transformation),
        observed=bands.observed and undo(bands.observed, transformation),
        meaning=meaning,
    )
