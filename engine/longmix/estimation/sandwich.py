"""Cluster-robust covariances of the coefficients. Notation is as in `leverage`.

The covariance is Σ_i u_i u_i' with u_i = (I − M_i)^(−a) Q_i'e_i, for whitened residuals e: a is 0 for `cr0`, 1/2 for
`cr2` and 1 for `cr3`. As in the R package mmrm, the correction acts on whitened rows, so it does not depend on which
root of V whitened them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.errors import InputError
from longmix.estimation.leverage import ClusterDf, QuarticDf, leverage_axes
from longmix.estimation.working import triangle
from longmix.schemas.spec import Sandwich

POWERS = {"cr0": 0.0, "cr2": 0.5, "cr3": 1.0}
# Along an axis with leverage this close to 1 the cluster is fitted exactly, and its residual is rounding error.
EXACT_FIT = 1e-7
DF_METHOD = "bell_mccaffrey"


@dataclass(frozen=True)
class ClusterScores:
    kind: Sandwich
    basis: Floats
    """(p, r) a root of the model-based covariance: the whitened X times it is Q."""
    orthonormal: Floats
    """(r, n) Q."""
    residuals: Floats
    starts: Integers

    @cached_property
    def _clusters(self) -> ClusterDf:
        axes, bounds = leverage_axes(self.orthonormal, self.starts)
        left = 1 - (axes * axes).sum(axis=1)
        inflation = np.where(left > EXACT_FIT, np.maximum(left, EXACT_FIT) ** -POWERS[self.kind], 0)
        return ClusterDf(basis=self.basis, axes=axes, inflation=inflation, bounds=bounds)

    def root(self) -> Floats:
        """(p, r) F, with F F' the sandwich."""
        scores = np.add.reduceat(self.orthonormal * self.residuals, self.starts[:-1], axis=1).T
        if POWERS[self.kind] and scores.size:
            axes, bounds = self._clusters.axes, self._clusters.bounds
            along = (axes * scores.repeat(np.diff(bounds), axis=0)).sum(axis=1)
            leverages = np.maximum((axes * axes).sum(axis=1), np.finfo(float).eps)
            added = along * (self._clusters.inflation - 1) / leverages
            scores = scores + np.add.reduceat(axes * added[:, None], bounds[:-1])
        return self.basis @ triangle(np.concatenate([scores, self._unseen()]).T).T

    def _unseen(self) -> Floats:
        """Rows that give the model-based variance to each axis along which one cluster is fitted exactly.

        No residual shows the error there, so the plain sandwich would take an effect seen in one subject as certain.
        """
        leverages = np.add.reduceat(np.einsum("rn,rn->n", self.orthonormal, self.orthonormal), self.starts[:-1])
        rank, n_rows = self.orthonormal.shape
        if leverages.max() < 1 - EXACT_FIT:
            return np.zeros((0, rank))
        variance = self.residuals @ self.residuals / max(n_rows - rank, 1)
        return np.asarray(np.sqrt(variance) * self._clusters.axes[self._clusters.inflation == 0])

    def df(self) -> ClusterDf | QuarticDf:
        """The Bell-McCaffrey rule, for `Coefficients.df`."""
        return self._clusters.smallest_form()


def sandwich(kind: Sandwich, whitened: Floats, residuals: Floats, starts: Integers, to_fixed: Floats) -> ClusterScores:
    """`whitened` is the (r, n) transpose of V^(−1/2) X × `to_fixed`, of full rank; `residuals` are whitened alike.

    `to_fixed` is (p, r): the identity, or any basis that leaves aliased columns out. A common factor of V cancels.
    Cluster i owns rows starts[i] to starts[i + 1].
    """
    if len(starts) < 3:
        raise InputError("too_few_clusters", f"`vcov` '{kind}' compares independent subjects, and there is only one.")
    to_orthonormal = np.linalg.inv(triangle(whitened))
    return ClusterScores(kind, to_fixed @ to_orthonormal, to_orthonormal.T @ whitened, residuals, starts)
