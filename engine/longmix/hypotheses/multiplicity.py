"""P-values and intervals that hold for a whole family of contrasts at once.

Tukey's and Dunnett's methods need the tail of the largest of the family's |t| statistics. For normal statistics that
tail is one integral, and is tabulated as its *excess*: its ratio to the tail of a single statistic, which is smooth and
lies between 1 and the size of the family. A second integral averages the excess over the error of the standard error.
Working with the ratio keeps very small p-values accurate, and nothing is random.
"""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import log_ndtr, ndtr, softmax, stdtr, stdtrit

from longmix.arrays import Floats
from longmix.fitted.coefficients import Estimates

Excess: TypeAlias = Callable[[Floats], Floats]

# Beyond the last threshold a p-value is below 1e-40, and the excess is taken as constant.
THRESHOLDS = np.linspace(0, 14, 141)
# The trapezoid rule converges geometrically on these smooth integrands once its step resolves their sharpest feature,
# which the largest loading sets.
NORMAL_STEP = 0.04
LARGEST_LOADING = 0.999
NORMAL_NODES = np.arange(-9, 19, NORMAL_STEP)[:, None]
NORMAL_WEIGHTS = NORMAL_STEP * np.exp(-(NORMAL_NODES[:, 0] ** 2) / 2) / np.sqrt(2 * np.pi)
SCALE_NODES = np.linspace(-4.5, 3, 101)
# A t distribution with this many df is the normal one, to more digits than the tables hold.
NORMAL_DF = 1e9
# Both iterations below converge geometrically; this leaves their error far below that of the tables.
SETTLED = 1e-9
MAX_ITERATIONS = 200


def _tabulated(tail: Floats) -> Excess:
    spline = CubicSpline(THRESHOLDS, tail / (2 * ndtr(-THRESHOLDS)))
    return lambda thresholds: spline(np.minimum(thresholds, THRESHOLDS[-1]))


@cache
def tukey_excess(n_means: int) -> Excess:
    """For every difference among equally precise, independent means. The integral is over the largest mean."""
    below = ndtr(NORMAL_NODES)
    with np.errstate(divide="ignore"):
        all_near = (n_means - 1) * np.log1p(-np.minimum(ndtr(NORMAL_NODES - np.sqrt(2) * THRESHOLDS) / below, 1))
    return _tabulated(NORMAL_WEIGHTS @ (n_means * below ** (n_means - 1) * -np.expm1(all_near)))


def _common_loadings(correlation: Floats) -> Floats:
    """λ with λ_i λ_j nearest to the correlations: damped least squares, from their first principal axis."""
    off_diagonal = correlation - np.eye(len(correlation))
    values, vectors = np.linalg.eigh(off_diagonal)
    loadings = np.sqrt(max(values[-1], 0)) * vectors[:, -1]
    for _ in range(MAX_ITERATIONS):
        others = np.maximum(loadings @ loadings - loadings**2, SETTLED)
        best = np.clip(off_diagonal @ loadings / others, -LARGEST_LOADING, LARGEST_LOADING)
        if abs(best - loadings).max() < SETTLED:
            break
        loadings = (loadings + best) / 2
    return np.asarray(best)


def dunnett_excess(correlation: Floats) -> Excess:
    """For statistics that are independent given one common factor, which is fitted to `correlation` (Hsu 1992).

    That is exact when independent groups share a control. The integrand is even, so half its range will do.
    """
    half = NORMAL_NODES[:, 0] > -NORMAL_STEP / 2
    factor, all_inside = NORMAL_NODES[half], np.zeros((half.sum(), len(THRESHOLDS)))
    for loading in _common_loadings(correlation):
        own = np.sqrt(1 - loading**2)
        outside = ndtr((loading * factor - THRESHOLDS) / own) + ndtr((-loading * factor - THRESHOLDS) / own)
        with np.errstate(divide="ignore"):
            all_inside += np.log1p(-np.minimum(outside, 1))
    weights = 2 * NORMAL_WEIGHTS[half]
    weights[0] /= 2
    return _tabulated(weights @ -np.expm1(all_inside))


def _excess_under_t(excess: Excess, statistic: Floats, df: Floats) -> Floats:
    """The mean excess over the log of SE / its true value, given that one |t| exceeds `statistic`."""
    statistic, df = statistic[:, None], np.minimum(df, NORMAL_DF)[:, None]
    log_scale = np.sinh(SCALE_NODES) / np.sqrt(df) - np.log1p(statistic**2 / df) / 2
    thresholds = statistic * np.exp(log_scale)
    log_density = log_ndtr(-thresholds) + df * (log_scale - np.expm1(2 * log_scale) / 2)
    return np.asarray((softmax(log_density + np.log(np.cosh(SCALE_NODES)), axis=1) * excess(thresholds)).sum(axis=1))


def _raw(estimates: Estimates) -> tuple[Floats, Floats]:
    statistic = abs(estimates.estimate / estimates.std_error)
    return statistic, 2 * stdtr(estimates.df, -statistic)


def single_step(estimates: Estimates, excess: Excess, level: float) -> tuple[Floats, Floats]:
    """Adjusted p-values, and the multiples of the standard errors that give simultaneous intervals."""
    (statistic, p_value), df = _raw(estimates), estimates.df
    critical = -stdtrit(df, (1 - level) / 2)
    for _ in range(MAX_ITERATIONS):
        previous, critical = critical, -stdtrit(df, (1 - level) / 2 / _excess_under_t(excess, critical, df))
        if (abs(critical - previous) < SETTLED * critical).all():
            break
    return np.minimum(p_value * _excess_under_t(excess, statistic, df), 1), critical


def holm(estimates: Estimates, level: float) -> tuple[Floats, Floats]:
    """As `single_step`. A step-down test has no intervals of its own, so they are Bonferroni's."""
    p_value = _raw(estimates)[1]
    order, count = np.argsort(p_value), len(p_value)
    p_value[order] = np.maximum.accumulate(p_value[order] * np.arange(count, 0, -1))
    return np.minimum(p_value, 1), -stdtrit(estimates.df, (1 - level) / 2 / count)
