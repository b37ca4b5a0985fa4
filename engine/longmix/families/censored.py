"""Normal rows of which some are known only to lie beyond a limit (Tobin, 1958).

A censored row has the density Φ(t), with t = side × (η − limit)/σ and side −1 below the limit, 1 above it.
"""

from functools import cached_property

import numpy as np
from scipy.special import log_ndtr

from longmix.arrays import Floats, Integers
from longmix.families.family import Family, Kernel
from longmix.families.gaussian import GaussianKernel

LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


class CensoredKernel(GaussianKernel):
    def __init__(self, response: Floats, predictor: Floats, variance: float, censoring: Integers) -> None:
        super().__init__(response, predictor, variance)
        self.rows = (censoring != 0).nonzero()[0]
        self.rate = censoring[self.rows] / np.sqrt(variance)
        self.t = self.first[..., self.rows] * (-variance * self.rate)
        log_probability = log_ndtr(self.t)
        self.hazard = np.exp(self.t * self.t / -2 - LOG_ROOT_TWO_PI - log_probability)
        self.value[..., self.rows], self.first[..., self.rows] = log_probability, self.rate * self.hazard

    @cached_property
    def hazard_slopes(self) -> tuple[Floats, Floats]:
        """Its first two derivatives in t. The clip removes the rounding of t + hazard far on the wrong side."""
        first = np.clip(-self.hazard * (self.t + self.hazard), -1, 0)
        return first, -first * (self.t + 2 * self.hazard) - self.hazard

    def _where_censored(self, measured: Floats, censored: Floats) -> Floats:
        measured[..., self.rows] = censored
        return measured

    def second(self) -> Floats:
        return self._where_censored(super().second(), self.hazard_slopes[0] / self.variance)

    def third(self) -> Floats:
        return self._where_censored(super().third(), self.hazard_slopes[1] * self.rate / self.variance)

    def value_by_dispersion(self) -> Floats:
        return self._where_censored(super().value_by_dispersion(), self.hazard * self.t / (-2 * self.variance))

    def slopes_by_dispersion(self) -> tuple[Floats, Floats]:
        (of_first, of_second), (first, second) = super().slopes_by_dispersion(), self.hazard_slopes
        return (
            self._where_censored(of_first, (first * self.t + self.hazard) * self.rate / (-2 * self.variance)),
            self._where_censored(of_second, (second * self.t + 2 * first) / (-2 * self.variance**2)),
        )


def censored_kernel(family: Family, response: Floats, predictor: Floats, censoring: Integers | None) -> Kernel:
    """`censoring` is as in a design. Only the Gaussian family may have any."""
    if censoring is None:
        return family.kernel(response, predictor)
    return CensoredKernel(response, predictor, family.dispersion, censoring)


def censored_constant(family: Family, response: Floats, censoring: Integers | None) -> tuple[Floats, Floats]:
    value, slope = family.constant(response)
    return (value, slope) if censoring is None else (value * (censoring == 0), slope * (censoring == 0))
