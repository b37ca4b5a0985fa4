"""Orthonormal working coordinates for X, y and Z.

Cross-products square the condition number, and time may arrive in epoch seconds. In these coordinates the fit sees
the same numbers whatever the units or origin of a column.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg.lapack import dgeqrf, dtrtri

from longmix.arrays import Floats, Integers, Mask
from longmix.errors import InputError

# A column is aliased when what earlier ones leave of it is rounding error beside its size, or negligible beside its
# variation. R's single rule, 1e-7 of its size, would drop the square of a time in epoch seconds.
ROUNDING_SHARE = 1e-13
NEGLIGIBLE_SHARE = 1e-9
# Rows are factorised in runs that stay in the processor's cache.
RUN_LENGTH = 2048
# Squares of larger or smaller values leave the range of a double.
LARGEST_SCALE = 1e140


def triangle(columns: Floats) -> Floats:
    """The (m, m) R of a QR factorisation of the (m, n) columns."""
    m, n = columns.shape
    run = max(RUN_LENGTH, 8 * m)
    if n > run:
        return triangle(np.concatenate([triangle(columns[:, at : at + run]) for at in range(0, n, run)]).T)
    upper = np.zeros((m, m))
    if m:
        upper[:n] = dgeqrf(columns.T)[0][:m]
    return upper * _upper_part(m)


@lru_cache(4)
def _upper_part(size: int) -> Mask:
    return np.tri(size, dtype=bool).T


def _inverse(upper: Floats) -> Floats:
    return np.asarray(dtrtri(upper)[0]) if len(upper) else upper


def independent_columns(upper: Floats, has_intercept: bool) -> tuple[Integers, Floats]:
    """The columns that earlier ones do not determine, and the R of those alone."""
    squares = upper**2
    variation = squares[int(has_intercept) :].sum(axis=0)
    floor = np.maximum(ROUNDING_SHARE**2 * squares.sum(axis=0), NEGLIGIBLE_SHARE**2 * variation)
    kept = np.arange(len(upper))
    while np.count_nonzero(aliased := upper.diagonal() ** 2 <= floor[kept]):
        kept, upper = np.delete(kept, aliased.argmax()), triangle(np.delete(upper, aliased.argmax(), axis=1).T)
    return kept, upper


@dataclass(frozen=True)
class FixedBasis:
    """X × to_fixed is orthonormal, and y = X × least_squares + scale × the working response."""

    kept: Integers
    """The columns of X that are not aliased; r of them."""
    to_fixed: Floats
    """(p, r), with zero rows for aliased columns."""
    least_squares: Floats
    """(p,)."""
    scale: float
    log_determinant: float
    """log |X'X| minus its value in working coordinates."""
    null_space: Floats
    """(p, p − r) combinations of the columns of X that are zero in every row."""

    @property
    def aliased(self) -> tuple[int, ...]:
        return tuple(sorted(set(range(len(self.to_fixed))).difference(self.kept.tolist())))


def orthonormal_columns(fixed: Floats, response: Floats, has_intercept: bool) -> tuple[Floats, FixedBasis]:
    """[X y] as (r + 1, n) working columns with unit mean square, and the way back."""
    n, p = fixed.shape
    columns = np.empty((p + 1, n))
    columns[:p], columns[p] = fixed.T, response
    full = triangle(columns) / np.sqrt(n)
    sizes = abs(full).max(axis=0)
    if not all(size == 0 or 1 / LARGEST_SCALE < size < LARGEST_SCALE for size in sizes.tolist()):
        raise InputError("out_of_range", "A column holds values too large or too small to square. Rescale it.")
    kept, upper = independent_columns(full, has_intercept)
    if p not in kept:
        raise InputError(
            "not_identifiable",
            f"The fixed effects reproduce the response exactly in all {n} rows, which leaves no variance to estimate. "
            "Check that the response is not among the covariates, and that there are more rows than terms.",
        )
    transform = np.zeros((p + 1, len(kept)))
    transform[kept] = _inverse(upper)
    for at in range(0, n, RUN_LENGTH):
        columns[: len(kept), at : at + RUN_LENGTH] = transform.T @ columns[:, at : at + RUN_LENGTH]

    to_fixed, scale = transform[:p, :-1], float(upper[-1, -1])
    null_space = np.zeros((p, 0))
    if len(kept) <= p:
        aliased = np.setdiff1d(np.arange(p), kept)
        null_space = np.eye(p)[:, aliased] - to_fixed @ (full[:, :p] @ to_fixed).T @ full[:, aliased]
        # Rounding leaves a trace in columns that take no part, which would make them look inestimable.
        parts = abs(null_space) * sizes[:p, None]
        null_space[parts < NEGLIGIBLE_SHARE * parts.max(axis=0)] = 0
    log_determinant = 2 * float(np.log(abs(upper.diagonal()[:-1])).sum())
    basis = FixedBasis(kept[:-1], to_fixed, -scale * transform[:p, -1], scale, log_determinant, null_space)
    return columns[: len(kept)], basis


def orthonormal_random(random: Floats, blocks: Sequence[Sequence[int]], names: Sequence[str]) -> tuple[Floats, Floats]:
    """Working columns Z T as (q, n), orthonormal within each block of correlated effects, and T."""
    transform = np.zeros((len(names), len(names)))
    full = triangle(random.T) / np.sqrt(len(random))
    for block in map(np.array, blocks):
        own = full if len(blocks) == 1 else triangle(full[:, block].T)
        kept, upper = independent_columns(own, has_intercept=names[block[0]] == "Intercept")
        if len(kept) < len(block):
            raise InputError(
                "not_identifiable",
                f"The random effect '{names[np.delete(block, kept)[0]]}' is constant or determined by the other "
                "random effects in these rows. Remove it.",
            )
        transform[block[:, None], block] = _inverse(upper)
    return transform.T @ random.T, transform
