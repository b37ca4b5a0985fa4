"""Each subject's most likely effects: Newton's method on h(u) = f(u) − |u|²/2, for all subjects at once."""

from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats
from longmix.integration.density import Expansion, Integrand
from longmix.likelihood.inverse_roots import inverse_roots

# Distances to the mode are in conditional standard deviations. The outer Hessian differences gradients that depend on
# the modes, so they must be far more exact than any reported figure.
SETTLED = 1e-8
# Where rounding keeps a subject from settling, this near is still exact for every purpose.
NEAR = 1e-4
# Within this, a Newton step cannot overshoot, and the rise in h may be too small to measure.
TRUSTED = 0.05
# In prior standard deviations, beyond the distance already travelled.
LONGEST_STEP = 3.0
BACKTRACK = 0.25
SHORTEST_LENGTH = 1e-12
MAX_ITERATIONS = 200


@dataclass(frozen=True)
class Modes:
    effects: Floats
    """(q, N) û."""
    height: Floats
    """(N,) h(û)."""
    root: Floats
    """(q, q, N) the lower-triangular G, with G'G the inverse of the curvature H = −∂²h/∂u²."""

    @property
    def laplace(self) -> Floats:
        """(N,) Laplace's approximation to each log-likelihood."""
        return np.asarray(self.height + np.log(np.einsum("iin->in", self.root)).sum(axis=0))

    @property
    def covariance(self) -> Floats:
        """(q, q, N) H⁻¹."""
        return np.asarray(np.einsum("kin,kjn->ijn", self.root, self.root))

    def solve(self, vectors: Floats) -> Floats:
        """H⁻¹ times the (q, N) vectors."""
        return np.asarray((self.root * (self.root * vectors).sum(axis=1)[:, None]).sum(axis=0))


@dataclass(frozen=True)
class ExpandedModes(Modes):
    expansion: Expansion

    def without_rows(self) -> Modes:
        """The expansion holds several numbers for every row, too many to keep."""
        return Modes(self.effects, self.height, self.root)


def _at(integrand: Integrand, effects: Floats) -> ExpandedModes:
    """Where h is not concave its curvature is replaced by one that still leads uphill."""
    expansion = integrand.expand(effects)
    curvature = expansion.curvature + np.eye(len(effects))[:, :, None]
    root, height = inverse_roots(curvature), expansion.value - (effects * effects).sum(axis=0) / 2
    failed = ~(np.einsum("iin->in", root) > 0).all(axis=0)
    if failed.any():
        finite = np.isfinite(curvature).all(axis=(0, 1))
        values, vectors = np.linalg.eigh(curvature[:, :, failed & finite].T)
        root[:, :, failed & finite] = inverse_roots(((vectors * np.maximum(abs(values), 1)[:, None]) @ vectors.mT).T)
        height = np.where(finite, height, np.nan)
    return ExpandedModes(effects, height, root, expansion)


def find_modes(integrand: Integrand, start: Floats) -> ExpandedModes | None:
    """From the (q, N) `start`, falling back towards 0 where that is impossible. None if some subject has no mode."""
    n_subjects = start.shape[1]
    effects, step, length = np.zeros(start.shape), start, np.ones(n_subjects)
    height, distance = np.full(n_subjects, -np.inf), np.full(n_subjects, np.inf)
    for _ in range(MAX_ITERATIONS):
        trial = _at(integrand, effects + length * step)
        slope = trial.expansion.slope - trial.effects
        newton = trial.solve(slope)
        remaining = np.sqrt(abs((newton * slope).sum(axis=0)))
        accepted = ((trial.height >= height) | (distance < TRUSTED)) & np.isfinite(trial.height + remaining)
        furthest = remaining.max()
        if accepted.all() and (furthest < SETTLED or distance.max() / 2 < furthest < NEAR):
            return trial
        newton /= np.maximum(abs(newton) / (LONGEST_STEP + abs(trial.effects)), 1).max(axis=0, initial=1)
        if accepted.all():
            effects, step, length = trial.effects, newton, np.ones(n_subjects)
            height, distance = trial.height, remaining
            continue
        effects, step = np.where(accepted, trial.effects, effects), np.where(accepted, newton, step)
        height, distance = np.where(accepted, trial.height, height), np.where(accepted, remaining, distance)
        length = np.where(accepted, 1, length * BACKTRACK)
        if length.min() < SHORTEST_LENGTH or not step[:, ~accepted].any(axis=0).all():
            break
    return None
