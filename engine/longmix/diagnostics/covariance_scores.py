"""Score tests for one more term δ·B in the covariance of the whitened rows.

The score is c'Bc minus its expectation. What the residual variance and D could explain is projected out of it
(Neyman's C(α) test), which is what gives it power when subjects have few rows. Symbols are those of `working`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from longmix.arrays import Floats
from longmix.diagnostics.moments import two_sided
from longmix.diagnostics.working import WorkingModel, inverse_root

# From this many subjects on, the spread of their own scores is a usable guard against heavy tails and other faults.
FEWEST_FOR_EMPIRICAL = 10
# With less than this share of B left once the model has taken what it can, the test would amplify rounding error.
LEAST_SHARE = 1e-6


class Pattern(ABC):
    """A symmetric B that links only rows of one subject."""

    diagonal: Floats
    """(n,)."""
    square_trace: float
    """tr(B B)."""

    @abstractmethod
    def apply(self, rows: Floats) -> Floats: ...

    def expected(self, model: WorkingModel, of_absorbed: Floats) -> Floats:
        """(n,) terms whose total over a subject is the expectation of c'Bc. `of_absorbed` is H B."""
        solved = model.basis.solved
        taken = np.einsum("qn,qn->n", model.absorbed, of_absorbed) + np.einsum("rn,rn->n", solved, self.apply(solved))
        return np.asarray(self.diagonal - taken)


class Diagonal(Pattern):
    """A variance that changes with a covariate."""

    def __init__(self, covariate: Floats) -> None:
        self.diagonal, self.square_trace = covariate, float(covariate @ covariate)

    def apply(self, rows: Floats) -> Floats:
        return np.asarray(rows * self.diagonal)

    def expected(self, model: WorkingModel, of_absorbed: Floats) -> Floats:
        return np.asarray(self.diagonal * model.variances)


class RandomEffect(Pattern):
    """One more random effect, on a whitened column."""

    def __init__(self, model: WorkingModel, column: Floats) -> None:
        self._model, self._column, self.diagonal = model, column, column * column
        self.square_trace = np.square(model.sums(self.diagonal)).sum()

    def apply(self, rows: Floats) -> Floats:
        return np.asarray(self._column * self._model.at_rows(self._model.sums(rows * self._column)))


class Score(NamedTuple):
    deviate: float
    """Standard normal if δ = 0."""
    estimate: float
    """Of δ, after one scoring step."""

    @property
    def p_value(self) -> float:
        return two_sided(self.deviate)


@dataclass(frozen=True)
class CovarianceScores:
    model: WorkingModel
    overlap: Floats
    """(q, q, N) H H'."""
    root: Floats
    """Makes the scores of the residual variance and of D's entries uncorrelated, with information 1."""
    nuisance: Floats
    """Those scores, by subject."""
    df: float
    """How many independent values the conditional residuals are worth: tr(C)² / tr(C C), less the coefficients."""

    @staticmethod
    def of(model: WorkingModel) -> "CovarianceScores":
        overlap, solved = model.products(model.absorbed, model.absorbed), model.solved_loadings
        q, n_rows, (effects, expected) = len(solved), model.design.n_rows, model.effects
        first, second = np.triu_indices(q)
        taken = np.trace(overlap).sum()
        square_trace = n_rows - 2 * taken + np.vdot(overlap, overlap)
        flat = model.reliability.reshape(q * q, model.design.n_subjects)
        pairs = (flat @ flat.T).reshape(q, q, q, q)
        a, b = first[:, None], second[:, None]
        information = np.empty((len(first) + 1,) * 2)
        information[0] = information[:, 0] = [square_trace, *(solved @ solved.T)[first, second]]
        information[1:, 1:] = (pairs[a, first, b, second] + pairs[a, second, b, first]) / 2
        scales = np.sqrt(np.where(information.diagonal() > 0, information.diagonal(), np.inf))
        root = inverse_root(information / np.outer(scales, scales)) / scales[:, None]
        of_variance = model.sums(model.rescaled**2 - model.variances)
        scores = np.vstack([of_variance, effects[first] * effects[second] - expected[first, second]])
        df = (n_rows - taken) ** 2 / square_trace - len(model.basis.rows) if square_trace > 0 else 0
        return CovarianceScores(model, overlap, root, root.T @ scores, df)

    def gain(self, conditional: Floats) -> float:
        """Twice the log-likelihood that one scoring step in D would add, if these were the conditional residuals."""
        model = self.model
        rescaled = conditional * np.sqrt(model.variances.sum() / (conditional @ conditional))
        effects = model.products(rescaled[None], model.loadings)[0]
        of_effects = (effects @ effects.T - model.effects[1].sum(axis=2))[np.triu_indices(len(effects))]
        return float(np.square(of_effects @ self.root[1:]).sum() / 2)

    def test(self, pattern: Pattern) -> Score | None:
        """None if the model's own variance parameters can mimic B."""
        model, solved = self.model, self.model.solved_loadings
        of_absorbed = pattern.apply(model.absorbed)
        inner = model.products(model.absorbed, of_absorbed)
        with_variance = pattern.diagonal.sum() - 2 * np.trace(inner).sum() + np.vdot(inner, self.overlap)
        with_effects = (pattern.apply(solved) @ solved.T)[np.triu_indices(len(solved))]
        shared = np.array([with_variance, *with_effects]) @ self.root
        information = pattern.square_trace - 2 * np.vdot(of_absorbed, of_absorbed) + np.vdot(inner, inner)
        information -= shared @ shared
        if information <= LEAST_SHARE * pattern.square_trace:
            return None
        observed = model.rescaled * pattern.apply(model.rescaled[None])[0]
        scores = model.sums(observed - pattern.expected(model, of_absorbed)) - shared @ self.nuisance
        if len(scores) >= FEWEST_FOR_EMPIRICAL:
            variance = max(2 * information, len(scores) * scores.var(ddof=1))
        else:
            variance = information * max(2, np.mean(model.standardised**4) - 1)
        return Score(scores.sum() / np.sqrt(variance), scores.sum() / information)
