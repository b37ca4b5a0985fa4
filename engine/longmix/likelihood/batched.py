"""Small-matrix operations for every subject at once."""

import numpy as np

from longmix.arrays import Floats, Integers

# A pivot this small beside its diagonal is rounding error: the subject has too few rows to separate that effect.
EMPTY_PIVOT = 1e-13
# Rows are summed in runs that stay in the processor's cache.
RUN_LENGTH = 4_096


def eliminate(augmented: Floats) -> None:
    """Turn each subject's [P | C] into [L' | L⁻¹C] in place, where P = L L' is positive semidefinite.

    The array is (..., q, columns, N). Rows beyond the rank of P become zero.
    """
    for current in range(augmented.shape[-3]):
        row = augmented[..., current, :, :]
        floor = EMPTY_PIVOT * row[..., current, :]
        for earlier in range(current):
            row -= augmented[..., earlier, current : current + 1, :] * augmented[..., earlier, :, :]
        pivot = row[..., current, :]
        row *= 1 / np.sqrt(np.where(pivot > floor, pivot, np.inf))[..., None, :]


def subject_products(left: Floats, right: Floats, starts: Integers) -> Floats:
    """(a, b, N): for each subject, the (a, n) rows `left` times the transpose of the (b, n) rows `right`."""
    n_subjects = len(starts) - 1
    products = np.empty((len(left), len(right), n_subjects))
    run = max(1, RUN_LENGTH * n_subjects // starts[-1])
    for first in range(0, n_subjects, run):
        bounds = starts[first : first + run + 1]
        rows = slice(bounds[0], bounds[-1])
        terms = left[:, None, rows] * right[:, rows]
        np.add.reduceat(terms, bounds[:-1] - bounds[0], axis=2, out=products[:, :, first : first + run])
    return products
