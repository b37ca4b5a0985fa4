"""The normal distribution, with variance φ."""

import numpy as np
from scipy.special import ndtr

from longmix.arrays import Floats, Mask
from longmix.families.family import Family, Kernel
from longmix.families.links import IDENTITY


class GaussianKernel(Kernel):
    def __init__(self, response: Floats, predictor: Floats, variance: float) -> None:
        self.variance = variance
        self.first = (response - predictor) / variance
        self.value = self.first * self.first * (-variance / 2)

    def second(self) -> Floats:
        return np.full(self.value.shape, -1 / self.variance)

    def third(self) -> Floats:
        return np.zeros(self.value.shape)

    def value_by_dispersion(self) -> Floats:
        return self.value / -self.variance

    def slopes_by_dispersion(self) -> tuple[Floats, Floats]:
        return self.first / -self.variance, self.second() / -self.variance


class Gaussian(Family):
    words = "normal"
    link = IDENTITY
    support = "finite numbers"
    parameter = "variance"

    def supports(self, response: Floats) -> Mask:
        return np.asarray(np.isfinite(response))

    def variance(self, mean: Floats) -> Floats:
        return np.full(np.shape(mean), self.dispersion)

    def kernel(self, response: Floats, predictor: Floats) -> Kernel:
        return GaussianKernel(response, predictor, self.dispersion)

    def constant(self, response: Floats) -> tuple[Floats, Floats]:
        ones = np.ones(response.shape)
        return ones * (-np.log(2 * np.pi * self.dispersion) / 2), ones / (-2 * self.dispersion)

    def at_most(self, response: Floats, predictor: Floats) -> Floats:
        return np.asarray(ndtr((response - predictor) / np.sqrt(self.dispersion)))

    def above(self, response: Floats, predictor: Floats) -> Floats:
        return self.at_most(-response, -predictor)

    def link_variance(self) -> float:
        return self.dispersion

    @staticmethod
    def reported(dispersion: Floats) -> Floats:
        return dispersion
