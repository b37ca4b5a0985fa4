"""All that GEE takes from a family: its link and its variance function."""

from dataclasses import replace

import numpy as np

from longmix.arrays import Floats
from longmix.families.family import Family
from longmix.families.negative_binomial import NegativeBinomial

# Beyond a logit of 37, 1 − μ rounds to zero, and beyond a log of 350, μ² overflows. Either would leave no variance.
LARGEST_PREDICTOR = {"logit": 30.0, "log": 330.0}
# As a share of 1/k. Newton's method closes quadratically, so the next step would be rounding error.
DISPERSION_TOLERANCE = 1e-10
MAX_DISPERSION_STEPS = 100


def pearson_rows(family: Family, response: Floats, predictor: Floats) -> tuple[Floats, Floats]:
    """dμ/dη and y − μ, each over the root of the variance function."""
    if limit := LARGEST_PREDICTOR.get(family.link.name):
        predictor = predictor.clip(-limit, limit)
    mean = family.link.inverse(predictor)
    sd = np.sqrt(family.variance(mean))
    return family.link.slope(predictor) / sd, (response - mean) / sd


def matched_family(family: Family, response: Floats, predictor: Floats) -> Family:
    """The negative binomial's k shapes its variance function, and is set so that the scale is 1 (Breslow 1984).

    Counts that vary less than Poisson's get an infinite k. In other families, the scale is the only dispersion.
    """
    if not isinstance(family, NegativeBinomial):
        return family
    mean, dispersion = family.link.inverse(predictor), 0.0
    squares = (response - mean) ** 2 / mean
    # The reciprocal of the scale is concave in 1/k, so Newton's method rises to the root without passing it.
    for _ in range(MAX_DISPERSION_STEPS):
        share = 1 / (1 + dispersion * mean)
        scale, fall = (squares * share).mean(), (squares * mean * share * share).mean()
        step = scale * (scale - 1) / fall
        if step <= DISPERSION_TOLERANCE * dispersion:
            break
        dispersion += step
    return replace(family, dispersion=dispersion)
