"""Cluster-robust covariances of the coefficients. Notation is as in `leverage`.

The covariance is Σ_i u_i u_i' with u_i = (I − M_i)^(−a) Q_i'e_i, for whitened residuals e: a is 0 for `cr0`, 1/2 for
`cr2` and 1 for `cr3`. As in the R package mmrm, the correction acts on whitened rows, so it does not depend on which
root of V whitened them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longmix.arrays import Floats, Integers, Mask
from longmix.errors import InputError
from longmix.estimation.leverage import ClusterDf, QuarticDf, leverage_axes
from longmix.estimation.working import triangle
from longmix.schemas.spec import Sandwich

POWERS = {"cr0": 0.0, "cr2": 0.5, "cr3": 1.0}
# Along an axis with leverage this close to 1 the cluster is fitted exactly, and its residual is rounding error.
EXACT_FIT = 1e-7
# Beyond this share of a variance, its part that no residual shows makes up over a tenth of the standard error.
UNSEEN_SHARE = 0.2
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
        return self.basis @ triangle(np.concatenate([scores, self._unseen_scores()]).T).T

    @cached_property
    def _exact_axes(self) -> Floats:
        """(k, r) the axes along which one cluster is fitted exactly, so that no residual shows the error."""
        leverages = np.add.reduceat(np.einsum("rn,rn->n", self.orthonormal, self.orthonormal), self.starts[:-1])
        if leverages.max() < 1 - EXACT_FIT:
            return np.zeros((0, len(self.orthonormal)))
        return np.asarray(self._clusters.axes[self._clusters.inflation == 0])

    def _unseen_scores(self) -> Floats:
        """Rows that give the exact axes the variance that the other residuals show, within and between clusters.

        The plain sandwich would take an effect seen in one subject as certain. The model's own variance would not do
        either: a working independence leaves out how much one subject differs from another.
        """
        axes, first, sizes = self._exact_axes, self.starts[:-1], np.diff(self.starts)
        if not len(axes):
            return axes
        totals = np.add.reduceat(self.orthonormal, first, axis=1).T
        # The share of each cluster's mean that is left to its residuals.
        free = np.maximum(1 - (totals * totals).sum(axis=1) / sizes, 0)
        of_means = (np.add.reduceat(self.residuals, first) ** 2 / sizes).sum()
        within_df = len(self.residuals) - len(self.orthonormal) - free.sum()
        within = max(self.residuals @ self.residuals - of_means, 0) / max(within_df, 1)
        between = max(of_means - within * free.sum(), 0) / max(free @ sizes, 1)
        return np.concatenate([np.sqrt(within) * axes, np.sqrt(between) * totals @ axes.T @ axes])

    def decided_by_one_cluster(self) -> Mask:
        """(p,) the coefficients whose error lies largely along the exact axes."""
        unseen = ((self.basis @ self._exact_axes.T) ** 2).sum(axis=1)
        return np.asarray(unseen > UNSEEN_SHARE * (self.basis**2).sum(axis=1))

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
