"""The negative binomial distribution, with variance μ + φ μ² and k = 1/φ.

Everything is written to stay accurate as φ goes to 0, where the distribution is Poisson. The optimiser's coordinate is
√φ, so that this boundary is an ordinary point.
"""

from typing import Self

import numpy as np
from scipy.special import betainc, digamma, expit, gammaln

from longmix.arrays import Floats
from longmix.families.family import Kernel
from longmix.families.poisson import Poisson

# Stands for 0: no count can tell the difference, and its square is still an ordinary number.
SMALLEST_DISPERSION = 1e-100
# Below this φ, rounding in the distribution function (1e-6) outweighs its difference from the Poisson one.
NEARLY_POISSON = 1e-10
# Below this, three terms of a series are as accurate (1e-12) as the difference that they replace.
SERIES_BELOW = 1e-4
# Below this 1/x, three terms of Stirling's series for log Γ(x) are exact to rounding.
STIRLING_BELOW = 0.02
STIRLING = np.polynomial.Polynomial([0, 1 / 12, 0, -1 / 360, 0, 1 / 1260])
STIRLING_SLOPE = STIRLING.deriv()
# These keep the kernel finite at means so far from the count that the density is zero either way.
SMALLEST_MEAN = 1e-250
ABOVE_MINUS_ONE = float(np.nextafter(-1, 0))


def _excess(count: Floats, dispersion: float) -> Floats:
    """(log(1 + t) − t / (1 + t)) / φ² for t = φ × count."""
    t = np.maximum(dispersion * count, ABOVE_MINUS_ONE)
    series = count * count * (1 / 2 - t * (2 / 3 - t * 3 / 4))
    return np.asarray(np.where(abs(t) < SERIES_BELOW, series, (np.log1p(t) - t / (1 + t)) / dispersion**2))


def _stirling_error(inverse: Floats) -> tuple[Floats, Floats]:
    """What Stirling's formula misses of log Γ(x), and its derivative in 1/x."""
    error, slope, direct = STIRLING(inverse), STIRLING_SLOPE(inverse), inverse > STIRLING_BELOW
    x = 1 / inverse[direct]
    error[direct] = gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2
    slope[direct] = x * x * (np.log(x) - digamma(x)) - x / 2
    return error, slope


class NegativeBinomialKernel(Kernel):
    """Measured from the mean c = max(y, 1), as Poisson's is. Its two terms are then small however large the count."""

    def __init__(self, response: Floats, predictor: Floats, dispersion: float) -> None:
        self.response, self.dispersion = response, dispersion
        self.mean, centre = np.maximum(np.exp(predictor), SMALLEST_MEAN), np.maximum(response, 1)
        self.share = 1 / (1 + dispersion * self.mean)
        self.gap = (self.mean - centre) / (1 + dispersion * centre)
        of_count, of_size = (
            np.log1p(np.maximum(ratio, ABOVE_MINUS_ONE)) for ratio in (-self.gap / self.mean, dispersion * self.gap)
        )
        self.value = -response * of_count - of_size / dispersion
        self.first = (response - self.mean) * self.share

    def second(self) -> Floats:
        return np.asarray(self.mean * self.share**2 * (-1 - self.dispersion * self.response))

    def third(self) -> Floats:
        return np.asarray(self.second() * (2 * self.share - 1))

    def value_by_dispersion(self) -> Floats:
        return np.asarray(_excess(self.gap, self.dispersion) + (self.response == 0) * self.gap * self.share)

    def slopes_by_dispersion(self) -> tuple[Floats, Floats]:
        damped = self.mean * self.share
        return -damped * self.first, -damped * (self.response * self.share + 2 * self.second())


class NegativeBinomial(Poisson):
    words = "negative binomial, with variance μ + μ²/k"
    parameter = "k"

    def variance(self, mean: Floats) -> Floats:
        return mean + self.dispersion * mean * mean

    def kernel(self, response: Floats, predictor: Floats) -> Kernel:
        return NegativeBinomialKernel(response, predictor, self.dispersion)

    def constant(self, response: Floats) -> tuple[Floats, Floats]:
        """The log density at the mean c, written as Poisson's plus terms that do not grow with the count."""
        dispersion = np.array([self.dispersion])
        share = 1 / (1 + dispersion * response)
        (own, own_slope), (of_size, size_slope) = _stirling_error(dispersion * share), _stirling_error(dispersion)
        value = own - of_size - np.log1p(dispersion * response) / 2
        slope = own_slope * share**2 - size_slope - response * share / 2
        value = np.where(response == 0, 1 - np.log1p(dispersion) / dispersion, value)
        slope = np.where(response == 0, _excess(np.ones(1), self.dispersion), slope)
        return super().constant(response)[0] + value, slope

    def at_most(self, response: Floats, predictor: Floats) -> Floats:
        if self.dispersion < NEARLY_POISSON:
            return super().at_most(response, predictor)
        return np.asarray(betainc(1 / self.dispersion, response + 1, expit(-predictor - np.log(self.dispersion))))

    def above(self, response: Floats, predictor: Floats) -> Floats:
        if self.dispersion < NEARLY_POISSON:
            return super().above(response, predictor)
        return np.asarray(betainc(response + 1, 1 / self.dispersion, expit(predictor + np.log(self.dispersion))))

    @classmethod
    def at(cls, coordinate: float) -> tuple[Self, float]:
        return cls(max(coordinate**2, SMALLEST_DISPERSION)), 2 * coordinate

    @property
    def coordinate(self) -> float:
        return float(np.sqrt(self.dispersion))
