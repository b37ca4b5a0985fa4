"""Relations between columns that hold whatever they are called and however they are coded."""

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.estimation.working import independent_columns, triangle

# Differences of times, and bases such as splines, are equal only to this share of their range.
SAME_SHARE = 1e-9


def _independent(columns: Floats) -> Integers:
    if not columns.size:
        return np.zeros(0, dtype=int)
    return independent_columns(triangle(columns.T), has_intercept=bool(np.ptp(columns[:, 0]) == 0))[0]


def rank(columns: Floats) -> int:
    return len(_independent(columns))


def spans(basis: Floats, columns: Floats) -> bool:
    """Whether each of the (n, c) columns is a combination of those of `basis`, by the rule that finds aliasing."""
    return bool((_independent(np.column_stack([basis, columns])) < basis.shape[1]).all())


def determines(codes: Integers, values: Floats) -> bool:
    """Whether rows with the same code have the same values, up to rounding."""
    _, first, level = np.unique(codes, return_index=True, return_inverse=True)
    return bool((abs(values - values[first][level]) <= SAME_SHARE * np.ptp(values, axis=0)).all())


def same_partition(first: Integers, second: Integers) -> bool:
    return len(np.unique(first)) == len(np.unique(second)) == len(np.unique(first * (second.max() + 1) + second))
