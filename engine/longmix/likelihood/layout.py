"""How the columns held for a subject map to the columns of A.

Usually they are the same. With further grouping columns, A begins with one column per site or plate effect, of which
a subject touches few. Those few are held in *slots*, so that no array has both a subject and a site axis.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.likelihood.batched import eliminate
from longmix.residuals.precision import Precision

# For so few columns, of a length that stays in the cache, dot products beat BLAS's matrix product by a third or more.
THIN_COLUMNS = 8
THIN_LENGTHS = range(100, 60_000)


@dataclass(frozen=True)
class Mixer:
    """Applies M' to held columns: by subject, (B, q, m, N) to (B, q, c, N), or by row, (m, n) to (c, n)."""

    subjects: Callable[[Floats], Floats]
    rows: Callable[[Floats], Floats]


class Layout:
    def total(self, left: Floats, right: Floats) -> Floats:
        """Σ over subjects of left × right', for arrays (..., m, N)."""
        if left.shape[-2] <= THIN_COLUMNS and left.shape[-1] in THIN_LENGTHS:
            return np.asarray(np.vecdot(left[..., None, :], right[..., None, :, :]))
        return left @ right.mT

    def row_total(self, left: Floats, right: Floats) -> Floats:
        """The same over rows, for arrays (..., m, n)."""
        return self.total(left, right)

    def forms(self, precision: Precision, rows: Floats) -> Floats:
        return precision.forms(rows)

    def mixer(self, mixture: Floats) -> Mixer:
        """For a (B, m, c) M. One with more columns than are held may be replaced by another with the same M M'."""
        return Mixer(lambda values: mixture.mT[:, None] @ values, lambda rows: mixture[0].T @ rows)


DENSE = Layout()


class SlotLayout(Layout):
    """Slot s of subject i is column `slots[s, i]` of the first `width`. Held columns after the slots are dense."""

    def __init__(self, slots: Integers, width: int, sizes: Integers) -> None:
        self.slots, self.width, self.sizes = slots, width, sizes

    def _total(self, left: Floats, right: Floats, slots: Integers) -> Floats:
        from scipy.sparse import csc_array

        def split(values: Floats) -> tuple[csc_array, Floats]:
            return csc_array((values[:count].T.ravel(), indices, pointers), shape=(self.width, length)), values[count:]

        (count, length), indices = slots.shape, slots.T.ravel()
        pointers = np.arange(length + 1) * count
        left, right = np.broadcast_arrays(left, right)
        size = self.width + left.shape[-2] - count
        totals = np.empty((*left.shape[:-2], size, size))
        for index in np.ndindex(left.shape[:-2]):
            (left_sparse, left_dense), (right_sparse, right_dense) = split(left[index]), split(right[index])
            totals[index] = np.block(
                [
                    [(left_sparse @ right_sparse.T).toarray(), left_sparse @ right_dense.T],
                    [(right_sparse @ left_dense.T).T, left_dense @ right_dense.T],
                ]
            )
        return totals

    def total(self, left: Floats, right: Floats) -> Floats:
        return self._total(left, right, self.slots)

    def row_total(self, left: Floats, right: Floats) -> Floats:
        return self._total(left, right, self.slots.repeat(self.sizes, axis=1))

    def forms(self, precision: Precision, rows: Floats) -> Floats:
        units = np.eye(len(precision.gradient))
        forms = [self.row_total(precision.derivatives(rows, unit[None])[0], rows) for unit in units]
        size = self.width + len(rows) - len(self.slots)
        return np.array(forms).reshape(len(units), size, size)

    def mixer(self, mixture: Floats) -> Mixer:
        dense = np.arange(self.width, mixture.shape[1])[:, None].repeat(len(self.sizes), axis=1)
        held = np.concatenate([self.slots, dense])
        if mixture.shape[2] > len(held):
            own = (mixture[0] @ mixture[0].T)[held[:, None], held]
            eliminate(own)
        else:
            own = mixture[0].T[:, held]
        return Mixer(
            lambda values: np.einsum("cmn,...mn->...cn", own, values),
            lambda rows: np.array([np.einsum("mn,mn->n", weights.repeat(self.sizes, axis=1), rows) for weights in own]),
        )
