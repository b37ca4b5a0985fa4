"""Each cluster's leverage, and the Bell-McCaffrey degrees of freedom that follow from it.

Q is the whitened X made orthonormal, with r columns. Cluster i has M_i = Q_i'Q_i = Σ_k w_k w_k', with orthogonal
*axes* w_k and leverages λ_k = |w_k|². A sandwich multiplies the cluster's score along each axis by f(λ_k).

The sandwich variance of a combination c is a quadratic form in the errors, and matching two moments gives
df = (tr G)² / tr G² (Bell and McCaffrey 2002), where G_ii = c'E_i c and G_ij = −c'K_i K_j c, with K_i = M_i f(M_i)
and E_i = M_i f(M_i)² (I − M_i). An axis with leverage 1 has f = 0: its variance is pooled from the N clusters, and
counts as a further independent term with N − 1 df.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.records import Record, StoredArray

# Arrays over clusters are built in runs of about this many numbers.
RUN_CELLS = 2_000_000
# The quartic form takes r⁴ numbers to build.
MAX_QUARTIC_RANK = 40


def leverage_axes(orthonormal: Floats, starts: Integers) -> tuple[Floats, Integers]:
    """The (m, r) axes of the (r, n) Q, and where each cluster's begin. A cluster has min(rows, r) of them."""
    rank, sizes, rows = len(orthonormal), np.diff(starts), np.ascontiguousarray(orthonormal.T)
    bounds = np.append(0, np.minimum(sizes, rank).cumsum())
    axes = np.empty((bounds[-1], rank))
    for size, members in _alike(sizes, rank):
        own = rows[starts[members, None] + np.arange(size)]
        if size < rank:
            found = np.linalg.eigh(own @ own.mT)[1].mT @ own
        else:
            values, vectors = np.linalg.eigh(own.mT @ own)
            found = np.sqrt(np.maximum(values, 0))[:, :, None] * vectors.mT
        axes[bounds[members, None] + np.arange(found.shape[1])] = found
    return axes, bounds


def _alike(sizes: Integers, rank: int) -> Iterator[tuple[int, Integers]]:
    """Runs of clusters with the same size."""
    order = np.argsort(sizes, kind="stable")
    distinct, first = np.unique(sizes[order], return_index=True)
    for size, members in zip(distinct.tolist(), np.split(order, first[1:]), strict=True):
        run = max(1, RUN_CELLS // (max(size, rank) * rank))
        for at in range(0, len(members), run):
            yield size, members[at : at + run]


def _ratio(trace: Floats, square_trace: Floats) -> Floats:
    return np.asarray(trace**2 / np.where(square_trace > 0, square_trace, np.nan))


class QuarticDf(Record):
    """Bell-McCaffrey df as polynomials in c, whose size does not grow with the data."""

    rule: Literal["quartic"] = "quartic"
    basis: StoredArray
    """(p, r) takes weights on the coefficients to c."""
    trace: StoredArray
    """(s,) tr G is linear in the s distinct products of c's entries."""
    square_trace: StoredArray
    """(s, s) and tr G² is quadratic in them."""

    def of(self, weights: Floats) -> Floats:
        combinations = weights @ self.basis
        row, column = np.triu_indices(self.basis.shape[1])
        products = combinations[:, row] * combinations[:, column] * np.where(row == column, 1, 2)
        return _ratio(products @ self.trace, ((products @ self.square_trace) * products).sum(axis=1))


class ClusterDf(Record):
    """Bell-McCaffrey df from every cluster's axes."""

    rule: Literal["clusters"] = "clusters"
    basis: StoredArray
    """(p, r) takes weights on the coefficients to c."""
    axes: StoredArray
    inflation: StoredArray
    """(m,) f(λ)."""
    bounds: StoredArray
    """(N + 1,) cluster i owns axes bounds[i] to bounds[i + 1]."""

    def _left(self) -> Floats:
        """(m,) 1 − λ."""
        return np.asarray(np.maximum(1 - (self.axes * self.axes).sum(axis=1), 0))

    def _pooled(self) -> tuple[Floats, int]:
        """The axes whose variance is pooled, and its df."""
        return self.axes[self.inflation == 0], len(self.bounds) - 2

    def of(self, weights: Floats) -> Floats:
        first, left = self.bounds[:-1].astype(np.intp), self._left()
        trace, square_trace = np.empty((2, len(weights)))
        for at, combination in enumerate(weights @ self.basis):
            along = self.inflation * (self.axes @ combination)
            diagonal = np.add.reduceat(along * along * left, first)
            shared = np.add.reduceat(self.axes * along[:, None], first)
            off_diagonal = ((shared.T @ shared) ** 2).sum() - ((shared * shared).sum(axis=1) ** 2).sum()
            trace[at], square_trace[at] = diagonal.sum(), diagonal @ diagonal + max(off_diagonal, 0)
        exact, pooled_df = self._pooled()
        pooled = ((weights @ self.basis @ exact.T) ** 2).sum(axis=1)
        return _ratio(trace + pooled, square_trace + pooled**2 / pooled_df)

    def smallest_form(self) -> "ClusterDf | QuarticDf":
        rank = self.axes.shape[1]
        row, column = np.triu_indices(rank)
        if rank > MAX_QUARTIC_RANK or len(row) ** 2 > self.axes.size:
            return self
        bounds, left = self.bounds.astype(np.intp), self._left()
        scalings = self.inflation, self.inflation**2 * left, self.inflation**2 * (1 - left)
        trace, (square_trace, pairs) = np.zeros(len(row)), np.zeros((2, len(row), len(row)))
        for size, members in _alike(np.diff(bounds), rank):
            index = bounds[members, None] + np.arange(size)
            own = self.axes[index]
            shared, diagonal, squared = (((own.mT * scale[index][:, None]) @ own)[:, row, column] for scale in scalings)
            trace += diagonal.sum(axis=0)
            square_trace += diagonal.T @ diagonal - squared.T @ squared
            pairs += shared.T @ shared
        # Σ_ij (c'K_i K_j c)² is the sum of squares of the entries of Σ_i K_i c c'K_i.
        place = np.zeros((rank, rank), dtype=np.intp)
        place[row, column] = place[column, row] = np.arange(len(row))
        entries = pairs[place[:, None, row], place[None, :, column]]
        entries = (entries + entries.swapaxes(0, 1)).reshape(rank * rank, len(row)) / 2
        exact, pooled_df = self._pooled()
        pooled = (exact.T @ exact)[row, column]
        square_trace += entries.T @ entries + np.outer(pooled, pooled) / pooled_df
        return QuarticDf(basis=self.basis, trace=trace + pooled, square_trace=square_trace)
