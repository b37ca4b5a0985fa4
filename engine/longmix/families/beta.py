"""The beta distribution, with variance φ μ(1 − μ) and precision P = 1/φ − 1. Its shapes are a = μP and b = P − a."""

from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import betainc, digamma, expit, gammaln, logit, zeta

from longmix.arrays import Floats, Mask
from longmix.families.family import Family, Kernel
from longmix.families.links import LOGIT


class BetaKernel(Kernel):
    def __init__(self, response: Floats, predictor: Floats, precision: float) -> None:
        self.precision, self.precision_slope = precision, -((1 + precision) ** 2)
        self.a, self.b = precision * expit(predictor), precision * expit(-predictor)
        self.rate = self.a * self.b / precision
        self.tilt = (self.b - self.a) / precision
        self.digamma_b = digamma(self.b)
        self.residual = logit(response) - digamma(self.a) + self.digamma_b
        self.value = self.a * logit(response) - gammaln(self.a) - gammaln(self.b)
        self.first = self.rate * self.residual

    @cached_property
    def trigammas(self) -> tuple[Floats, Floats]:
        return zeta(2, self.a), zeta(2, self.b)

    @cached_property
    def tetragammas(self) -> tuple[Floats, Floats]:
        return -2 * zeta(3, self.a), -2 * zeta(3, self.b)

    @cached_property
    def information(self) -> Floats:
        return np.asarray(self.rate**2 * sum(self.trigammas))

    def second(self) -> Floats:
        return np.asarray(self.tilt * self.first - self.information)

    def third(self) -> Floats:
        of_a, of_b = self.tetragammas
        of_tilt = -2 * self.rate / self.precision * self.first
        return np.asarray(of_tilt + self.tilt * (self.second() - 2 * self.information) - self.rate**3 * (of_a - of_b))

    def value_by_dispersion(self) -> Floats:
        return np.asarray(self.precision_slope * (self.a / self.precision * self.residual - self.digamma_b))

    def slopes_by_dispersion(self) -> tuple[Floats, Floats]:
        first = self.first + self.rate * (self.b * self.trigammas[1] - self.a * self.trigammas[0])
        second = self.tilt * first - 2 * self.information
        second -= self.rate**2 * (self.a * self.tetragammas[0] + self.b * self.tetragammas[1])
        return first * (self.precision_slope / self.precision), second * (self.precision_slope / self.precision)


class Beta(Family):
    words = "beta, with variance μ(1 − μ)/(1 + precision)"
    link = LOGIT
    support = "values strictly between 0 and 1. Write a percentage as I(y/100), and move exact 0s and 1s inwards"
    parameter = "precision"

    @property
    def precision(self) -> float:
        return 1 / self.dispersion - 1

    def supports(self, response: Floats) -> Mask:
        return (response > 0) & (response < 1)

    def variance(self, mean: Floats) -> Floats:
        return np.asarray(self.dispersion * mean * (1 - mean))

    def kernel(self, response: Floats, predictor: Floats) -> Kernel:
        return BetaKernel(response, predictor, self.precision)

    def constant(self, response: Floats) -> tuple[Floats, Floats]:
        precision, log_rest = self.precision, np.log1p(-response)
        value = gammaln(precision) + (precision - 1) * log_rest - np.log(response)
        return value, -(digamma(precision) + log_rest) / self.dispersion**2

    def at_most(self, response: Floats, predictor: Floats) -> Floats:
        return np.asarray(betainc(self.precision * expit(predictor), self.precision * expit(-predictor), response))

    def above(self, response: Floats, predictor: Floats) -> Floats:
        return self.at_most(1 - response, -predictor)

    @classmethod
    def at(cls, coordinate: float) -> tuple[Self, float]:
        dispersion = expit(coordinate)
        return cls(dispersion), dispersion * (1 - dispersion)

    @property
    def coordinate(self) -> float:
        return float(logit(self.dispersion))

    @staticmethod
    def reported(dispersion: Floats) -> Floats:
        return 1 / dispersion - 1
