"""Tests of whether values that should be independent and normal look it."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr

from longmix.arrays import Floats

# The approximation for kurtosis holds from here on.
FEWEST_VALUES = 20
# A gamma distribution of shape 25 is this skewed, and a t distribution with 11 df has about this excess kurtosis.
# Normal intervals keep their coverage to within a point up to there.
NOTABLE_SKEWNESS = 0.4
NOTABLE_KURTOSIS = 0.8


class Moment(NamedTuple):
    value: float
    deviate: float
    """Standard normal for a normal sample."""
    notable: bool
    words: str
    """Completes "The values ..."."""


def two_sided(deviate: float) -> float:
    return float(2 * ndtr(-abs(deviate)))


def shape(values: Floats, purity: float = 1) -> tuple[Moment, Moment]:
    """Skewness (D'Agostino 1970) and excess kurtosis (Anscombe and Glynn 1983).

    Where only the share `purity` of each value's variance is its own, mixing has drawn both towards zero. The
    estimates allow for that; the tests need not.
    """
    n, centred = len(values), values - values.mean()
    squares = centred * centred
    variance = squares.mean() or math.inf
    skewness, excess = squares @ centred / n / variance**1.5, squares @ squares / n / variance**2 - 3
    deviates = _skewness_deviate(skewness, n), _kurtosis_deviate(excess + 3, n)
    skewness, excess = skewness / purity**1.5, max(excess / purity**2, -2)
    skewed = f"are skewed to the {'right' if skewness > 0 else 'left'} (skewness {skewness:.2f})"
    tailed = f"have {'heavy' if excess > 0 else 'light'} tails (excess kurtosis {excess:.2f})"
    return (
        Moment(skewness, deviates[0], abs(skewness) > NOTABLE_SKEWNESS, skewed),
        Moment(excess, deviates[1], abs(excess) > NOTABLE_KURTOSIS, tailed),
    )


def _skewness_deviate(skewness: float, n: int) -> float:
    standardised = skewness * math.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    own_kurtosis = 3 * (n * n + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    stretch = math.sqrt(2 * (own_kurtosis - 1)) - 1
    return math.asinh(standardised * math.sqrt((stretch - 1) / 2)) / math.sqrt(math.log(stretch) / 2)


def _kurtosis_deviate(kurtosis: float, n: int) -> float:
    mean, variance = 3 * (n - 1) / (n + 1), 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    own_skewness = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9))
    own_skewness *= math.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    df = 6 + 8 / own_skewness * (2 / own_skewness + math.sqrt(1 + 4 / own_skewness**2))
    shifted = 1 + (kurtosis - mean) / math.sqrt(variance) * math.sqrt(2 / (df - 4))
    if shifted <= 0:
        # Lighter tails than the approximating distribution can produce.
        return -math.inf
    return (1 - 2 / (9 * df) - math.cbrt((1 - 2 / df) / shifted)) / math.sqrt(2 / (9 * df))


def outlier_p_values(values: Floats, df: float) -> Floats:
    """Two-sided, for values whose standard deviation was estimated with their help, on `df` degrees of freedom."""
    squares = values * values
    rest = df - squares
    ratio = np.divide(squares * (df - 1), rest, out=np.full(len(values), np.inf), where=rest > 0)
    return np.asarray(2 * stdtr(df - 1, -np.sqrt(ratio)))
