"""Best linear prediction of subjects' effects, with the covariance parameters held.

The effects are b = L u with u standard normal, so that a singular D needs no special case. Conditioning is linear in
the data: applied to the residuals y − Xβ it gives the effects, and applied to X it gives their dependence on β.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from longmix.arrays import Floats, Integers
from longmix.design.record import Design
from longmix.estimation.whitening import without_effects
from longmix.likelihood.batched import eliminate, subject_products
from longmix.residuals.covariance import ResidualCovariance


@dataclass(frozen=True)
class Posterior:
    design: Design
    loadings: Floats
    """(q, n) Z L."""
    columns: Floats
    """(c, n) the residuals y − Xβ, then whatever else was conditioned."""
    effects: Floats
    """(N, q, c) the prediction of u from each column."""
    root: Floats
    """(N, q, q) G, with G'G the conditional covariance of u."""

    @staticmethod
    def of(design: Design, residual: ResidualCovariance, loadings: Floats, columns: Floats) -> "Posterior":
        whitened = residual.whiten(design, np.concatenate([loadings, columns]))
        solved = _of_one(whitened, len(loadings)) if design.n_subjects == 1 else None
        return Posterior(design, loadings, columns, *(solved or _of_each(whitened, len(loadings), design.starts)))

    @property
    def shift(self) -> Floats:
        """(n,) z'b at each measured row."""
        return np.asarray(np.einsum("in,ni->n", self.loadings, self.effects[self.design.owner, :, 0]))

    def normalised(self, residual: ResidualCovariance) -> Floats:
        """(n,) the residuals times a root of V⁻¹, which leaves them independent with variance 1.

        With R whitened away, the root is the symmetric one, which keeps each result closest to its own row.
        """
        whitened = residual.whiten(self.design, np.concatenate([self.loadings, self.columns[:1]]))
        return np.asarray(without_effects(whitened[:-1], whitened[-1:], self.design.starts)[0])


def _of_each(whitened: Floats, q: int, starts: Integers) -> tuple[Floats, Floats]:
    """`effects` and `root`, from the q loadings and then the columns, with R whitened away."""
    identity = _identity(q)[:, :, None].repeat(len(starts) - 1, axis=2)
    augmented = np.concatenate([subject_products(whitened[:q], whitened, starts), identity], axis=1)
    augmented[:, :q] += identity
    eliminate(augmented)
    root, scores = augmented[:, len(whitened) :], augmented[:, q : len(whitened)]
    return np.einsum("kin,kcn->nic", root, scores), root.transpose(2, 0, 1)


def _of_one(whitened: Floats, q: int) -> tuple[Floats, Floats] | None:
    """The same by LAPACK, which for one subject takes a third of the time. None where it cannot."""
    products = whitened[:q].dot(whitened.T)
    factor, has_failed = dpotrf(products[:, :q] + _identity(q), True) if q else (None, True)
    if has_failed:
        return None
    root = dtrtri(factor, True)[0]
    return root.T.dot(root.dot(products[:, q:]))[None], root[None]


@cache
def _identity(q: int) -> Floats:
    return np.eye(q)


@dataclass(frozen=True)
class Predictor:
    """What predictions need of a posterior."""

    gains: Floats
    """(N + 1, q, c + q) each subject's `effects` beside G'. A last entry, the prior, serves the subject -1."""
    rows: Posterior | None
    """Kept only where the measured rows say more than the effects do: of nearby residuals, or of new sites."""

    @staticmethod
    def of(posterior: Posterior, keep_rows: bool) -> "Predictor":
        n_subjects, q, c = posterior.effects.shape
        gains = np.zeros((n_subjects + 1, q, c + q))
        gains[:-1, :, :c], gains[:-1, :, c:], gains[-1, :, c:] = posterior.effects, posterior.root.mT, _identity(q)
        return Predictor(gains, posterior if keep_rows else None)
