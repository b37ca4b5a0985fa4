"""Wald intervals for covariance parameters, on scales that respect their range.

Sampling error travels as *deviations*: J arrays, each the change in a quantity caused by one of J independent
standard normal errors. A variance is then a sum of squares over the first axis, and the delta method a chain rule.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from longmix.arrays import Floats
from longmix.schemas.base import defined_list
from longmix.schemas.summary import ResidualParameter

# Rounding leaves a correlation on the boundary a few ulps short of ±1.
PERFECT_CORRELATION = 1 - 1e-12


@dataclass(frozen=True)
class Limits:
    """Estimates with interval ends of the same shape; NaN where there is no interval."""

    estimate: Floats
    lower: Floats
    upper: Floats

    def named(self, names: list[str]) -> list[ResidualParameter]:
        columns = (defined_list(values.ravel()) for values in (self.estimate, self.lower, self.upper))
        return [
            ResidualParameter(name=name, estimate=estimate, lower=lower, upper=upper)
            for name, estimate, lower, upper in zip(names, *columns, strict=True)
        ]

    def at(self, index: tuple[Floats, ...]) -> "Limits":
        return Limits(self.estimate[index], self.lower[index], self.upper[index])


def wald_limits(
    value: Floats, deviations: Floats, level: float, back: Callable[[Floats], Floats] = np.asarray
) -> Limits:
    """A symmetric interval for `value`, taken through the monotone function `back`."""
    half_width = ndtri(0.5 + level / 2) * np.sqrt((deviations * deviations).sum(axis=0))
    half_width = np.where(half_width > 0, half_width, np.nan)
    with np.errstate(all="ignore"):
        ends = back(value - half_width), back(value + half_width)
        return Limits(back(value), np.minimum(*ends), np.maximum(*ends))


def covariance_limits(covariance: Floats, deviations: Floats, level: float) -> tuple[Limits, Limits]:
    """Intervals for a covariance matrix and its correlations: log scale for variances, Fisher's z for correlations."""
    variance = covariance.diagonal()
    diagonal = np.eye(len(variance), dtype=bool)
    with np.errstate(all="ignore"):
        scale = np.sqrt(variance[:, None] * variance)
        correlation = np.clip(covariance / scale, -1, 1)
        log_variance = deviations.diagonal(axis1=1, axis2=2) / variance
        change = deviations / scale - correlation * (log_variance[:, :, None] + log_variance[:, None, :]) / 2
        fisher = np.where(abs(correlation) < PERFECT_CORRELATION, change / (1 - correlation**2), np.nan)
        correlations = wald_limits(np.arctanh(correlation), fisher, level, np.tanh)
        variances = wald_limits(np.log(variance), log_variance, level, np.exp)
    entries = wald_limits(covariance, deviations, level)
    lower = np.where(diagonal, variances.lower, entries.lower)
    upper = np.where(diagonal, variances.upper, entries.upper)
    return Limits(covariance, lower, upper), Limits(correlation, correlations.lower, correlations.upper)
