"""Moment estimates of the working correlation, from Pearson residuals r with a mean square of 1.

A correlation is the mean of r_j r_k over the pairs that share it, as in geepack (Halekoh, Højsgaard and Yan 2006).
Nothing keeps such means within a valid matrix. Each estimator raises LinAlgError when they are not.
"""

from functools import singledispatch

import numpy as np

from longmix.arrays import Floats
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.residuals.antedependence import Antedependence
from longmix.residuals.by_visit import residual_grid
from longmix.residuals.compound_symmetry import CompoundSymmetry
from longmix.residuals.correlation import BOUNDARY_DISTANCE, Correlation
from longmix.residuals.covariance import ResidualCovariance
from longmix.residuals.independent import Independent
from longmix.residuals.markov import Markov
from longmix.residuals.precision import Precision
from longmix.residuals.toeplitz import Toeplitz
from longmix.residuals.unstructured import Unstructured


def _within_range(correlations: Floats, lowest: float = -1) -> Floats:
    margins = np.minimum(1 - correlations, 1 - correlations / lowest)
    if (margins < BOUNDARY_DISTANCE).any():
        raise np.linalg.LinAlgError(f"{correlations[margins.argmin()]:.4g} is not between {lowest:.3g} and 1")
    return correlations


def _positive_definite(matrix: Floats) -> Floats:
    _within_range(matrix[np.triu_indices(len(matrix), 1)])
    if np.linalg.eigvalsh(matrix)[0] < BOUNDARY_DISTANCE:
        raise np.linalg.LinAlgError("its matrix is not positive definite")
    return matrix


def _pair_sums(design: Design, residuals: Floats) -> tuple[Floats, Floats]:
    """(T, T) over the visits: the sum of the products, and their number."""
    _, grid, seen = residual_grid(design, residuals)
    return grid.T @ grid, seen.T.astype(float) @ seen


@singledispatch
def _moments(correlation: Correlation, previous: Floats, design: Design, residuals: Floats) -> Floats:
    """The structure's theta. One without an estimator below is refused, and not left at its starting value."""
    raise InputError("invalid_spec", f"The method 'gee' cannot estimate residuals that are {correlation.words}.")


@_moments.register
def _nothing(correlation: Independent, previous: Floats, design: Design, residuals: Floats) -> Floats:
    return previous


@_moments.register
def _exchangeable(correlation: CompoundSymmetry, previous: Floats, design: Design, residuals: Floats) -> Floats:
    sums = np.add.reduceat(residuals, design.starts[:-1])
    phi = (sums @ sums - residuals @ residuals) / (design.sizes @ (design.sizes - 1))
    return correlation.theta_of(_within_range(np.array([phi]), correlation.lowest))


@_moments.register
def _serial(correlation: Markov, previous: Floats, design: Design, residuals: Floats) -> Floats:
    # Imported here because scipy.optimize is slow to load.
    from longmix.gee.serial import serial_theta

    theta = serial_theta(correlation, previous, design, residuals)
    gaps = np.diff(correlation.positions(design))[np.diff(design.owner) == 0]
    _within_range(correlation.decay(theta, gaps.max(keepdims=True))[0])
    return theta


@_moments.register
def _by_lag(correlation: Toeplitz, previous: Floats, design: Design, residuals: Floats) -> Floats:
    products, counts = (np.tensordot(correlation.pairs(), sums) for sums in _pair_sums(design, residuals))
    theta = np.arctanh(_within_range(products / counts))
    _positive_definite(correlation.over_visits(theta))
    return np.asarray(theta)


@_moments.register
def _adjacent(correlation: Antedependence, previous: Floats, design: Design, residuals: Floats) -> Floats:
    products, counts = (sums.diagonal(1) for sums in _pair_sums(design, residuals))
    if not counts.all():
        earlier, later = correlation.labels[counts.argmin() :][:2]
        raise InputError("not_identifiable", f"No subject attended both '{earlier}' and '{later}'. Use 'ar1'.")
    return np.asarray(np.arctanh(_within_range(products / counts)))


@_moments.register
def _every_pair(correlation: Unstructured, previous: Floats, design: Design, residuals: Floats) -> Floats:
    products, counts = _pair_sums(design, residuals)
    return correlation.theta_of(_positive_definite(np.where(np.eye(len(counts), dtype=bool), 1, products / counts)))


def working_correlation(
    previous: ResidualCovariance, design: Design, pearson: Floats
) -> tuple[ResidualCovariance, Precision]:
    """The scale and the correlation that the Pearson residuals show, and the inverse of that correlation."""
    scale, correlation = float(pearson @ pearson) / len(pearson), previous.correlation
    try:
        working = previous.at(_moments(correlation, previous.theta, design, pearson / np.sqrt(scale)), scale)
        return working, working.precision(design)
    except np.linalg.LinAlgError as reason:
        raise InputError(
            "invalid_working_correlation",
            f"The estimated '{correlation.name}' working correlation is invalid: {reason}. Visits may differ in "
            "variance or be too sparse for it. Use a simpler `residual.correlation`; 'independent' is always valid.",
        ) from None
