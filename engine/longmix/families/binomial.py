"""A binary response, with variance μ(1 − μ)."""

import numpy as np
from scipy.special import expit

from longmix.arrays import Floats, Integers, Mask
from longmix.families.family import Family, Kernel
from longmix.families.links import LOGIT

# exp() overflows just beyond this, where a row's probability is 1e-304 anyway.
LARGEST_EXPONENT = 700.0


class BinomialKernel(Kernel):
    def __init__(self, response: Floats, predictor: Floats) -> None:
        self.sign = 2 * response - 1
        odds_against = np.exp(np.minimum(-self.sign * predictor, LARGEST_EXPONENT))
        self.observed = 1 / (1 + odds_against)
        self.other = odds_against * self.observed
        self.value = np.log(self.observed)
        self.first = self.sign * self.other

    def second(self) -> Floats:
        return np.asarray(-self.observed * self.other)

    def third(self) -> Floats:
        return np.asarray(self.first * self.observed * (self.observed - self.other))


class Binomial(Family):
    words = "binary, with variance μ(1 − μ)"
    link = LOGIT
    support = "0 and 1, or two labels, with one row for each trial. For a proportion, use `family` beta"
    discrete = True

    def supports(self, response: Floats) -> Mask:
        return np.asarray((response == 0) | (response == 1))

    def variance(self, mean: Floats) -> Floats:
        return np.asarray(mean * (1 - mean))

    def kernel(self, response: Floats, predictor: Floats) -> Kernel:
        return BinomialKernel(response, predictor)

    def constant(self, response: Floats) -> tuple[Floats, Floats]:
        return np.zeros(response.shape), np.zeros(response.shape)

    def at_most(self, response: Floats, predictor: Floats) -> Floats:
        return np.asarray(np.interp(response, [-1, 0], [0, 1]) - self._middle(response) * expit(predictor))

    def above(self, response: Floats, predictor: Floats) -> Floats:
        return np.asarray(np.interp(response, [-1, 0], [1, 0]) + self._middle(response) * expit(predictor))

    @staticmethod
    def _middle(response: Floats) -> Floats:
        return np.asarray(np.interp(response, [-1, 0, 1], [0, 1, 0]))

    def starting_mean(self, response: Floats) -> Floats:
        return (response + 0.5) / 2

    def open_side(self, response: Floats) -> Integers:
        return np.where(response == 0, -1, 1)

    def link_variance(self) -> float:
        """That of the logistic variable whose sign is the response."""
        return np.pi**2 / 3
