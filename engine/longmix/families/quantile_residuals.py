"""Randomised quantile residuals (Dunn and Smyth, 1996)."""

import numpy as np
from scipy.special import ndtri

from longmix.arrays import Floats, Integers
from longmix.families.family import Family

# Keeps the residual of an impossible value finite, at about ±37.
SMALLEST_PROBABILITY = 1e-300


def quantile_residuals(
    family: Family, response: Floats, predictor: Floats, censoring: Integers | None, uniform: Floats
) -> Floats:
    """Standard normal given the true η. `uniform` places a count or a censored value within its step of probability."""
    at_most, above = family.at_most(response, predictor), family.above(response, predictor)
    below, at_least = at_most, above
    if family.discrete:
        below, at_least = family.at_most(response - 1, predictor), family.above(response - 1, predictor)
    if censoring is not None:
        below, at_least = np.where(censoring < 0, 0, below), np.where(censoring < 0, 1, at_least)
        at_most, above = np.where(censoring > 0, 1, at_most), np.where(censoring > 0, 0, above)
    lower, upper = below + uniform * (at_most - below), at_least + uniform * (above - at_least)
    return np.asarray(np.sign(upper - lower) * ndtri(np.maximum(np.minimum(lower, upper), SMALLEST_PROBABILITY)))
