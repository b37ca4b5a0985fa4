"""log |V| and S for a residual covariance with parameters, whose derivatives need the rows. One problem at a time.

With K = R⁻¹, a subject's effects have conditional covariance H = D − D Z'W Z D, and W A = K Ã, where
Ã = A − Z D Z'W A is what their best prediction leaves. So the derivative of S in a parameter of R is Ã'K_a Ã, and
that of log |V| is the derivative of log |R| plus tr(H Z'K_a Z).
"""

from dataclasses import dataclass

import numpy as np
from propcache.api import cached_property

from longmix.arrays import Floats, Integers
from longmix.likelihood.batched import eliminate, subject_products
from longmix.likelihood.layout import Layout
from longmix.likelihood.parameters import Pattern, Point
from longmix.likelihood.random_terms import RandomTerms
from longmix.likelihood.reduction import Reduction
from longmix.residuals.precision import Precision


@dataclass(frozen=True)
class Rows:
    random: Floats
    """(q, n) Z."""
    columns: Floats
    """(m, n) A, as `layout` holds it."""
    starts: Integers
    layout: Layout

    def reduce(self, precision: Precision) -> Reduction:
        return Reduction.of(precision.whiten(self.random), precision.whiten(self.columns), self.starts, self.layout)


class RowTerms:
    """The parameters are the entries of D and then those of R."""

    def __init__(self, rows: Rows, precision: Precision, pattern: Pattern, point: Point) -> None:
        self.rows, self.precision, self.pattern, self.point = rows, precision, pattern, point
        self.random = point.rotation[0].T @ rows.random
        self.variances = point.scales[0, :, None, None] ** 2
        self.reduction = rows.reduce(precision)
        self.inner = RandomTerms(self.reduction, pattern, point)
        self.log_determinant = self.inner.log_determinant + precision.log_determinant
        self.gram = self.inner.gram

    def _by_row(self, random: Floats, effects: Floats) -> Floats:
        """(c, n): each row of Z times its subject's (q, c, N) effects."""
        return np.asarray(np.einsum("in,icn->cn", random, effects.repeat(np.diff(self.rows.starts), axis=2)))

    @cached_property
    def _remainder(self) -> Floats:
        """(m, n) Ã."""
        if not self.pattern.size:
            return self.rows.columns
        return self.rows.columns - self._by_row(self.random, self.variances * self.inner.scores[0])

    @cached_property
    def _conditional_root(self) -> Floats:
        """(q, q, N) G, with H = G'G."""
        loadings = self.point.factor[0].T @ self.reduction.triangle[0]
        identity = np.broadcast_to(np.eye(self.pattern.size)[:, :, None], loadings.shape)
        information = identity + np.einsum("kin,kjn->ijn", loadings, loadings)
        augmented = np.concatenate([information, identity * self.point.scales[0, :, None]], axis=1)
        eliminate(augmented)
        return augmented[:, self.pattern.size :]

    @cached_property
    def _changes(self) -> tuple[Floats, Floats]:
        """Z'K_a Z as (k, q, q, N), and Z'K_a Ã as (k, q, m, N)."""
        k, q = len(self.precision.gradient), self.pattern.size
        changed = self.precision.derivatives(self.random, np.eye(k)).reshape(k * q, self.random.shape[1])
        own, other = (subject_products(changed, right, self.rows.starts) for right in (self.random, self._remainder))
        return own.reshape(k, q, *own.shape[1:]), other.reshape(k, q, *other.shape[1:])

    def slopes(self) -> tuple[Floats, Floats]:
        entry_traces, entry_forms = self.inner.slopes()
        traces = self.precision.gradient
        if self.pattern.size:
            root = self._conditional_root
            traces = traces + np.tensordot(self._changes[0], np.einsum("kin,kjn->ijn", root, root), 3)
        forms = self.rows.layout.forms(self.precision, self._remainder)
        return np.concatenate([entry_traces, traces[None]], axis=1), np.concatenate([entry_forms, forms[None]], axis=1)

    def curvature(self, mixture: Floats) -> Floats:
        mixer = self.rows.layout.mixer(mixture)
        mixed = mixer.rows(self._remainder)
        if not self.pattern.size:
            return self.precision.curvature(mixed)[None]
        root, k = self._conditional_root, len(self.precision.gradient)
        own, other, scores = self._changes[0], mixer.subjects(self._changes[1]), mixer.subjects(self.inner.scores)

        rooted_own = np.einsum("ijn,ajln->ailn", root, np.einsum("ajkn,lkn->ajln", own, root)).reshape(k, -1)
        rooted_other = np.einsum("ijn,ajcn->aicn", root, other).reshape(k, -1)
        residual = self.precision.curvature(np.concatenate([mixed, self._by_row(self.random, root.swapaxes(0, 1))]))
        residual = residual - rooted_own @ rooted_own.T - 2 * rooted_other @ rooted_other.T

        # Z'W A changes by J'Z'K_a Ã, with J = I − D Z'W Z.
        shrinkage = np.eye(self.pattern.size)[:, :, None] - self.variances * self.inner.information[0]
        changed = np.einsum("aikn,kjn->aijn", own, shrinkage) - 2 * np.einsum("aicn,jcn->aijn", other, scores[0])
        cross = np.einsum("aij,eij->ae", np.einsum("kin,akjn->aij", shrinkage, changed), self.pattern.directions)
        return np.block([[self.inner.mixed_curvature(scores)[0], cross.T], [cross, residual]])[None]

    @cached_property
    def _whitened_random(self) -> Floats:
        return self.precision.whiten(self.rows.random)

    def variation(self, direction: Floats, mixture: Floats) -> Floats:
        """(c, n) whitened rows of V' W A M, for an (m, c) M, where V' is the derivative of V along `direction`."""
        entries, mixer = len(self.pattern.row), self.rows.layout.mixer(mixture[None])
        changed = self.precision.derivatives(mixer.rows(self._remainder), direction[None, entries:])[0]
        rows = -self.precision.colour(changed)
        if entries:
            along = self.point.rotation[0] @ np.tensordot(direction[:entries], self.pattern.directions, 1)
            rows += self._by_row(self._whitened_random, np.tensordot(along, mixer.subjects(self.inner.scores)[0], 1))
        return rows

    def weighted_gram(self, whitened: Floats) -> Floats:
        """Y'W Y, from the whitened rows of Y as the layout holds them."""
        reduction = Reduction.of(self._whitened_random, whitened, self.rows.starts, self.rows.layout)
        return np.asarray(RandomTerms(reduction, self.pattern, self.point).gram[0])
