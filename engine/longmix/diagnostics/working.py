"""A linear model that stands in for the fitted one near its estimates. Every test is a score test in it.

Rows are whitened by the residual covariance R, so that a subject's marginal residuals e have covariance I + A'A, with
A = (Z L)' whitened. Its inverse is C = I − H'H, and c = C e are the conditional residuals. Their covariance is
C − G'G, where G accounts for the estimated coefficients. Arrays of several columns are (columns, n).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from longmix.arrays import Floats, Mask
from longmix.design.record import Design
from longmix.likelihood.batched import subject_products
from longmix.likelihood.inverse_roots import conditional_roots

# Of a direction of unit length, less information than this is left only by rounding: the model already holds it.
NO_INFORMATION = 1e-9
# A singular value this small beside the largest is rounding error. Time in epoch seconds stays far above it.
DEPENDENT_COLUMNS = 1e-12


class MeanBasis(NamedTuple):
    """The mean's directions, made orthonormal under C."""

    to_coefficients: Floats
    """(p, r) the change in the coefficients along each."""
    rows: Floats
    """(r, n), whitened."""
    solved: Floats
    """(r, n) G, which is `rows` times C."""


def inverse_root(information: Floats) -> Floats:
    """(k, r) T with T' `information` T = I, without the directions that hold no information."""
    values, vectors = np.linalg.eigh(information)
    kept = values > NO_INFORMATION
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))


def lengths(rows: Floats) -> Floats:
    """(k, 1) divisors that give each row unit length, and leave a row of zeros alone."""
    norms = np.sqrt(np.einsum("kn,kn->k", rows, rows))
    return np.where(norms > 0, norms, 1)[:, None]


@dataclass(frozen=True)
class WorkingModel:
    design: Design
    conditional: Floats
    """(n,) c."""
    loadings: Floats
    """(q, n) A."""
    gradient: Floats
    """(p, n) the derivative of the mean in the coefficients, not whitened."""
    whiten: Callable[[Floats], Floats]
    scales: Floats
    """(n,) the residual standard deviation, in the units of the mean."""

    def sums(self, rows: Floats) -> Floats:
        """(..., N) totals by subject."""
        return np.add.reduceat(rows, self.design.starts[:-1], axis=-1)

    def products(self, left: Floats, right: Floats) -> Floats:
        """(a, b, N) inner products by subject."""
        return subject_products(left, right, self.design.starts)

    def at_rows(self, by_subject: Floats) -> Floats:
        return by_subject.repeat(self.design.sizes, axis=-1)

    @cached_property
    def absorbed(self) -> Floats:
        """(q, n) H."""
        roots = conditional_roots(self.products(self.loadings, self.loadings))
        absorbed = np.zeros_like(self.loadings)
        for effect, loading in enumerate(self.loadings):
            absorbed[effect:] += self.at_rows(roots[effect:, effect]) * loading
        return absorbed

    def solve(self, rows: Floats) -> Floats:
        """Whitened rows times C."""
        solved = rows.copy()
        for absorbed, amounts in zip(self.absorbed, self.products(self.absorbed, rows), strict=True):
            solved -= absorbed * self.at_rows(amounts)
        return solved

    def information(self, rows: Floats) -> tuple[Floats, Floats]:
        """Of whitened rows: their (k, k) products under C − G'G, and their (k, r) coordinates in the mean's basis."""
        absorbed, coordinates = self.products(self.absorbed, rows), rows @ self.basis.solved.T
        return rows @ rows.T - (absorbed @ absorbed.mT).sum(axis=0) - coordinates @ coordinates.T, coordinates

    @cached_property
    def basis(self) -> MeanBasis:
        if not len(self.gradient):
            return MeanBasis(np.zeros((0, 0)), self.gradient, self.gradient)
        whitened = self.whiten(self.gradient)
        norms = lengths(whitened)
        # QR comes first because cross-products would square the condition number.
        _, values, vectors = np.linalg.svd(np.linalg.qr(whitened.T, mode="r") / norms.T, full_matrices=False)
        kept = values > DEPENDENT_COLUMNS * values[0]
        to_orthonormal = vectors[kept].T / values[kept] / norms
        rows = to_orthonormal.T @ whitened
        solved = self.solve(rows)
        root = inverse_root(rows @ solved.T)
        return MeanBasis(to_orthonormal @ root, root.T @ rows, root.T @ solved)

    @cached_property
    def subject_scores(self) -> Floats:
        """(r, N) each subject's score along the mean's basis."""
        return np.asarray(self.products(self.conditional[None], self.basis.rows)[0])

    @cached_property
    def variances(self) -> Floats:
        """(n,) of the conditional residuals."""
        taken = np.einsum("qn,qn->n", self.absorbed, self.absorbed)
        return np.asarray(1 - taken - np.einsum("rn,rn->n", self.basis.solved, self.basis.solved))

    @cached_property
    def informative(self) -> Mask:
        """(n,) false for a row that the fit passes through whatever its value."""
        return np.asarray(self.variances > NO_INFORMATION)

    @cached_property
    def rescaled(self) -> Floats:
        """(n,) c with its variance estimated afresh, since maximum likelihood and a faulty mean both misjudge it."""
        total = self.conditional @ self.conditional
        return np.asarray(self.conditional * np.sqrt(max(self.variances.sum(), 0) / (total or np.inf)))

    @cached_property
    def standardised(self) -> Floats:
        """(n,) each row's error of prediction from all the other rows, over its standard deviation."""
        return np.asarray(self.rescaled / np.sqrt(np.where(self.informative, self.variances, np.inf)))

    @cached_property
    def solved_loadings(self) -> Floats:
        """(q, n) A C."""
        return self.solve(self.loadings)

    @cached_property
    def reliability(self) -> Floats:
        """(q, q, N) A C A': how much of the standard normal effects u a subject's rows reveal."""
        return self.products(self.loadings, self.solved_loadings)

    @cached_property
    def effects(self) -> tuple[Floats, Floats]:
        """The (q, N) predictions of u, and their (q, q, N) covariance over repeated studies."""
        shared = self.products(self.loadings, self.basis.solved)
        covariance = self.reliability - np.einsum("arn,brn->abn", shared, shared)
        return self.products(self.rescaled[None], self.loadings)[0], covariance

    def extended(self, directions: Floats) -> "WorkingModel":
        """Refitted with further (k, n) columns in the mean, and the covariance held."""
        wider = replace(self, gradient=np.concatenate([self.gradient, directions]))
        vars(wider)["absorbed"] = self.absorbed
        refitted = replace(wider, conditional=self.conditional - wider.subject_scores.sum(axis=1) @ wider.basis.solved)
        # Neither depends on the residuals, and they are most of the work.
        vars(refitted).update(absorbed=self.absorbed, basis=wider.basis)
        return refitted
