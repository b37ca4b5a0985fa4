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
# Below this φ, three terms of Stirling's series for log Γ(k) are exact to rounding.
STIRLING_BELOW = 0.02
STIRLING = np.polynomial.Polynomial([0, 1 / 12, 0, -1 / 360, 0, 1 / 1260])
STIRLING_SLOPE = STIRLING.deriv()


def _excess(count: Floats, dispersion: float) -> Floats:
    """(log(1 + t) − t / (1 + t)) / φ² for t = φ × count."""
    t = dispersion * count
    series = count * count * (1 / 2 - t * (2 / 3 - t * 3 / 4))
    return np.where(t < SERIES_BELOW, series, (np.log1p(t) - t / (1 + t)) / dispersion**2)


class NegativeBinomialKernel(Kernel):
    def __init__(self, response: Floats, predictor: Floats, dispersion: float) -> None:
        self.response, self.dispersion, self.mean = response, dispersion, np.exp(predictor)
        inflation = dispersion * self.mean
        self.share = 1 / (1 + inflation)
        self.value = response * predictor - (response + 1 / dispersion) * np.log1p(inflation)
        self.first = (response - self.mean) * self.share

    def second(self) -> Floats:
        return np.asarray(self.mean * self.share**2 * (-1 - self.dispersion * self.response))

    def third(self) -> Floats:
        return np.asarray(self.second() * (2 * self.share - 1))

    def value_by_dispersion(self) -> Floats:
        return np.asarray(_excess(self.mean, self.dispersion) - self.response * self.mean * self.share)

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
        """log Γ(y + k) − log Γ(k) − y log k − log y!."""
        dispersion, k = self.dispersion, 1 / self.dispersion
        if dispersion > STIRLING_BELOW:
            value = gammaln(response + k) - gammaln(k) - response * np.log(k)
            slope = k * k * (digamma(k) - digamma(response + k)) + k * response
        else:
            share = 1 / (1 + dispersion * response)
            value = (response + k - 0.5) * np.log1p(dispersion * response) - response
            value += STIRLING(dispersion * share) - STIRLING(dispersion)
            slope = response * (response - 0.5) * share - _excess(response, dispersion)
            slope += STIRLING_SLOPE(dispersion * share) * share**2 - STIRLING_SLOPE(dispersion)
        return value - gammaln(response + 1), slope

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
