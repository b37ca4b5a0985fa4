"""Wald intervals for covariance parameters, on scales that respect their range.

Sampling error travels as *deviations*: J arrays, each the change in a quantity caused by one of J independent
standard normal errors. A variance is then a sum of squares over the first axis, and the delta method a chain rule.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from longmix.arrays import Floats
from longmix.schemas.base import defined_list
from longmix.schemas.summary import ResidualParameter

# Rounding leaves a correlation on the boundary a few ulps short of ±1.
PERFECT_CORRELATION = 1 - 1e-12
SIDES = np.array([0, -1, 1])


class Limits(NamedTuple):
    """Estimates with interval ends of the same shape; NaN where there is no interval."""

    estimate: Floats
    lower: Floats
    upper: Floats

    def named(self, names: list[str]) -> list[ResidualParameter]:
        columns = (defined_list(values.ravel()) for values in self)
        return [
            ResidualParameter(name=name, estimate=estimate, lower=lower, upper=upper)
            for name, estimate, lower, upper in zip(names, *columns, strict=True)
        ]

    def at(self, index: tuple[Floats, ...]) -> "Limits":
        return Limits(self.estimate[index], self.lower[index], self.upper[index])


@lru_cache(8)
def _scores(level: float) -> Floats:
    return np.asarray(ndtri(0.5 + level / 2) * SIDES)


def _either_side(deviations: Floats, level: float) -> Floats:
    """(3, ...) what to add to an estimate for itself and for the ends of its interval."""
    std_error = np.sqrt(np.add.reduce(deviations * deviations))
    offsets: Floats = np.multiply.outer(_scores(level), np.where(std_error > 0, std_error, np.nan))
    offsets[0] = 0
    return offsets


def wald_limits(
    value: Floats, deviations: Floats, level: float, back: Callable[[Floats], Floats] = np.asarray
) -> Limits:
    """A symmetric interval for `value`, taken through the monotone function `back`."""
    with np.errstate(all="ignore"):
        estimate, *ends = back(value + _either_side(deviations, level))
    return Limits(estimate, np.minimum(*ends), np.maximum(*ends))


def covariance_limits(covariance: Floats, deviations: Floats, level: float) -> tuple[Limits, Limits]:
    """Intervals for a covariance matrix and its correlations: log scale for variances, Fisher's z for correlations."""
    variance, entries = covariance.diagonal(), _either_side(deviations, level)
    with np.errstate(all="ignore"):
        scale = np.sqrt(variance[:, None]) * np.sqrt(variance)
        correlation = np.minimum(np.maximum(covariance / scale, -1), 1)
        log_sd = deviations.diagonal(axis1=1, axis2=2) / (2 * variance)
        change = deviations / scale - correlation * (log_sd[:, :, None] + log_sd[:, None, :])
        fisher = np.where(abs(correlation) < PERFECT_CORRELATION, change / (1 - correlation**2), np.nan)
        _, low, high = np.tanh(np.arctanh(correlation) + _either_side(fisher, level))
        _, *ends = np.where(
            np.eye(len(variance), dtype=bool), variance * np.exp(entries / variance), covariance + entries
        )
    return Limits(covariance, *ends), Limits(correlation, low, high)
