"""Moments of the response over subjects, whose linear predictors η are normal."""

from collections.abc import Callable

import numpy as np

from longmix.arrays import Floats
from longmix.families.family import Family
from longmix.integration.skewed import GRID, GRID_WEIGHTS, Skewed

# Terms of Mehler's series. For a logistic with an SD of 5, the rest hold 1e-9 of the variance; with 10, 1e-5.
SERIES_TERMS = 150
# Fine enough for the last of those Hermite polynomials, and wide enough for all that they weigh.
SERIES_GRID = np.linspace(-14, 14, 701)


def variance_effect(function: Callable[[Floats], Floats], spread: Skewed) -> Floats:
    """The shift in η that changes the mean of `function` as much as a unit of variance does, by Stein's identity."""
    with np.errstate(all="ignore"):
        first, second = spread.expect(function, GRID_WEIGHTS * np.array([GRID, GRID**2 - 1]))
        return np.asarray(np.nan_to_num(second / (2 * spread.sd * first), posinf=0, neginf=0))


def _logistic_covariance(family: Family, predictor: Floats, covariance: Floats) -> Floats:
    """Mehler's series Σ_k ρ^k c_k c_k', where c_k holds each mean's coefficient on the k-th Hermite polynomial."""
    sd = np.sqrt(covariance.diagonal())
    correlation = np.divide(covariance, np.outer(sd, sd), out=np.zeros(covariance.shape), where=covariance != 0)
    means = family.link.inverse(predictor[:, None] + sd[:, None] * SERIES_GRID)
    previous, current = np.zeros(len(SERIES_GRID)), np.exp(-(SERIES_GRID**2) / 2)
    current /= current.sum()
    total, power = np.zeros(covariance.shape), np.ones(covariance.shape)
    for order in range(1, SERIES_TERMS + 1):
        previous, current = current, (SERIES_GRID * current - np.sqrt(order - 1) * previous) / np.sqrt(order)
        power *= correlation
        coefficients = means @ current
        total += power * np.outer(coefficients, coefficients)
    return total


def covariance_parts(family: Family, predictor: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Cov(μ) and the diagonal E[Var(y | μ)], where η has this mean and covariance."""
    spread = Skewed.of(predictor, covariance.diagonal())
    if family.link.name == "identity":
        return covariance, np.diag(family.variance(predictor))
    if family.link.name == "log":
        mean = np.exp(predictor + covariance.diagonal() / 2)
        between = np.outer(mean, mean) * np.expm1(covariance)
    else:
        mean, between = spread.expect(family.link.inverse), _logistic_covariance(family, predictor, covariance)
    # The variance function is a quadratic, so its mean needs only its curvature and the variance of μ.
    curvature = family.variance(np.array([-1.0, 0.0, 1.0])) @ [0.5, -1, 0.5]
    return between, np.diag(family.variance(mean) + curvature * between.diagonal())
