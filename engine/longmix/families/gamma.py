"""The gamma distribution, with variance φ μ² and shape 1/φ."""

import numpy as np
from scipy.special import digamma, gammainc, gammaincc, gammaln, polygamma

from longmix.arrays import Floats, Mask
from longmix.families.family import Family, Kernel
from longmix.families.links import LOG


class GammaKernel(Kernel):
    """shape × (1 + log r − r) for r = y/μ, which stays small however large the shape is."""

    def __init__(self, response: Floats, predictor: Floats, shape: float) -> None:
        self.shape = shape
        log_ratio = np.log(response) - predictor
        self.first = shape * np.expm1(log_ratio)
        self.value = shape * log_ratio - self.first

    def second(self) -> Floats:
        return -self.third()

    def third(self) -> Floats:
        return self.first + self.shape

    def value_by_dispersion(self) -> Floats:
        return -self.shape * self.value

    def slopes_by_dispersion(self) -> tuple[Floats, Floats]:
        return -self.shape * self.first, self.shape * self.third()


class Gamma(Family):
    words = "gamma, with variance μ²/shape"
    link = LOG
    support = "values above 0. If zeros stand for results below a limit, model the logarithm with `censoring`"
    parameter = "shape"

    def supports(self, response: Floats) -> Mask:
        return response > 0

    def variance(self, mean: Floats) -> Floats:
        return self.dispersion * mean * mean

    def kernel(self, response: Floats, predictor: Floats) -> Kernel:
        return GammaKernel(response, predictor, 1 / self.dispersion)

    def constant(self, response: Floats) -> tuple[Floats, Floats]:
        shape = 1 / self.dispersion
        value = shape * (np.log(shape) - 1) - gammaln(shape) - np.log(response)
        return value, np.full(response.shape, shape * shape * (digamma(shape) - np.log(shape)))

    def at_most(self, response: Floats, predictor: Floats) -> Floats:
        return np.asarray(gammainc(1 / self.dispersion, response * np.exp(-predictor) / self.dispersion))

    def above(self, response: Floats, predictor: Floats) -> Floats:
        return np.asarray(gammaincc(1 / self.dispersion, response * np.exp(-predictor) / self.dispersion))

    def link_variance(self) -> float:
        return float(polygamma(1, 1 / self.dispersion))
