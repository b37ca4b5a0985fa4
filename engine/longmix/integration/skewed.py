"""Distributions known by their first three moments: quantiles, and means of functions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.fitted.state import Band

# The trapezoid rule on this grid is exact to 1e-6 for exp(x) with an SD up to 7, and for a logistic with one up to 10.
GRID = np.linspace(-12, 12, 193)
GRID_WEIGHTS = np.exp(-(GRID**2) / 2) / np.exp(-(GRID**2) / 2).sum()
# The cubic below describes the body of a skewed distribution. Beyond this many SDs it is continued as a line.
BODY = 4.0
# The skewness of an exponential distribution, which no log-concave one exceeds.
LARGEST_SKEWNESS = 2.0
ROWS_AT_A_TIME = 2048


@dataclass(frozen=True)
class Skewed:
    """(n,) distributions known by three moments, taken as shifted gammas in Wilson and Hilferty's (1931) form."""

    mean: Floats
    sd: Floats
    skewness: Floats

    @staticmethod
    def of(mean: Floats, variance: Floats, third: Floats | float = 0.0) -> "Skewed":
        skewness = np.divide(third, variance**1.5, out=np.zeros(len(mean)), where=variance**1.5 > 0)
        return Skewed(mean, np.sqrt(variance), np.clip(skewness, -LARGEST_SKEWNESS, LARGEST_SKEWNESS))

    def take(self, rows: Integers | slice) -> "Skewed":
        return Skewed(self.mean[rows], self.sd[rows], self.skewness[rows])

    def at(self, score: Floats | float) -> Floats:
        """The quantiles at standard normal scores."""
        body = np.clip(score, -BODY, BODY)
        c = body / 6 - self.skewness / 36
        bent = self.skewness * c
        standard = 2 * c * (3 + bent * (3 + bent)) + (1 + bent) ** 2 * (score - body)
        return np.asarray(self.mean + self.sd * standard)

    def score(self, value: Floats) -> Floats:
        """The inverse of `at`, within the body."""
        standard = (value - self.mean) / self.sd
        root = np.cbrt(1 + self.skewness * standard / 2)
        return np.asarray(3 * standard / (root * root + root + 1) + self.skewness / 6)

    def expect(self, function: Callable[[Floats], Floats], weights: Floats = GRID_WEIGHTS) -> Floats:
        """The (n,) means of a function of the values; for (m, grid) `weights`, m such sums."""
        starts = range(0, len(self.mean), ROWS_AT_A_TIME)
        parts = (self.take(slice(first, first + ROWS_AT_A_TIME)).at(GRID[:, None]) for first in starts)
        return np.concatenate([weights @ function(part) for part in parts], axis=-1)

    def band(self, estimate: Floats, score: Floats) -> Band:
        """The interval lies between the quantiles at ±`score`. The error is the root mean square one of `estimate`."""
        return Band(estimate, np.hypot(self.sd, self.mean - estimate), self.at(-score), self.at(score))
