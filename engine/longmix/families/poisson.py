"""The Poisson distribution, with variance μ."""

import numpy as np
from scipy.special import gammainc, gammaincc, gammaln

from longmix.arrays import Floats, Integers, Mask
from longmix.families.family import Family, Kernel
from longmix.families.links import LOG


class PoissonKernel(Kernel):
    """Measured from the mean c = max(y, 1), so that the rounding of a large count does not swamp it."""

    def __init__(self, response: Floats, predictor: Floats) -> None:
        self.response, centre = response, np.maximum(response, 1)
        log_ratio = predictor - np.log(centre)
        excess = centre * np.expm1(log_ratio)
        self.value = response * log_ratio - excess
        self.first = (response - centre) - excess

    def second(self) -> Floats:
        return np.asarray(self.first - self.response)

    third = second


class Poisson(Family):
    words = "Poisson, with variance μ"
    link = LOG
    support = "counts: 0, 1, 2 and so on. For a rate, give the count and add offset(log(exposure)) to the formula"
    discrete = True

    def supports(self, response: Floats) -> Mask:
        return np.asarray((response >= 0) & (response == np.rint(response)))

    def variance(self, mean: Floats) -> Floats:
        return mean

    def kernel(self, response: Floats, predictor: Floats) -> Kernel:
        return PoissonKernel(response, predictor)

    def constant(self, response: Floats) -> tuple[Floats, Floats]:
        centre = np.maximum(response, 1)
        return response * np.log(centre) - centre - gammaln(response + 1), np.zeros(response.shape)

    def at_most(self, response: Floats, predictor: Floats) -> Floats:
        return np.asarray(gammaincc(response + 1, np.exp(predictor)))

    def above(self, response: Floats, predictor: Floats) -> Floats:
        return np.asarray(gammainc(response + 1, np.exp(predictor)))

    def starting_mean(self, response: Floats) -> Floats:
        return response + 0.5

    def open_side(self, response: Floats) -> Integers:
        return np.where(response == 0, -1, 0)
