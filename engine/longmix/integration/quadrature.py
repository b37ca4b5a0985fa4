"""The log-likelihood by adaptive quadrature, and its exact gradient.

The nodes û + G'z move with ψ, and the gradient follows them: through ∂û/∂ψ = H⁻¹ ∂²f/∂u∂ψ, and through the Cholesky
factor of H. Those terms are all of the difference between Laplace's gradient and ∂f/∂ψ, and fade as points are added.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.integration.density import Density
from longmix.integration.modes import ExpandedModes, Modes, find_modes
from longmix.integration.rules import Piece, pieces

# Pieces are a copy of the rows. For more than this many, they are cut anew for each evaluation.
MAX_KEPT_ROWS = 200_000


@dataclass(frozen=True)
class Evaluation:
    parameters: Floats
    log_likelihood: float
    scores: Floats
    """(P, N) each subject's gradient."""
    modes: Modes

    @property
    def gradient(self) -> Floats:
        return np.asarray(self.scores.sum(axis=1))


class Quadrature:
    """A density with a number of points per effect for each subject."""

    def __init__(self, density: Density, points: Integers | int, gauss_hermite: bool = False) -> None:
        self.gauss_hermite = gauss_hermite
        self.density, self.points = density, np.broadcast_to(points, len(density.sizes))
        self._kept = list(self._pieces()) if density.sizes.sum() <= MAX_KEPT_ROWS else None

    def _pieces(self) -> Iterator[Piece]:
        for count in np.unique(self.points[self.points > 1]).tolist():
            yield from pieces(self.density, np.flatnonzero(self.points == count), count, self.gauss_hermite)

    def evaluate(self, parameters: Floats, near: Evaluation | None = None) -> Evaluation | None:
        """None where the likelihood is not a number. The search for the modes starts from those of `near`."""
        start = near.modes.effects if near else np.zeros((self.density.n_effects, len(self.points)))
        with np.errstate(all="ignore"):
            modes = find_modes(self.density.at(parameters), start)
            if modes is None:
                return None
            values, scores = self._integrate(parameters, modes)
            valid = np.isfinite(values.sum() + scores.sum())
        return Evaluation(parameters, float(values.sum()), scores, modes.without_rows()) if valid else None

    def _integrate(self, parameters: Floats, modes: ExpandedModes) -> tuple[Floats, Floats]:
        (q, n_subjects), root, expansion = modes.effects.shape, modes.root, modes.expansion
        at_mode = (self.points == 1).astype(float)
        mass, scores = at_mode.copy(), np.zeros((len(parameters), n_subjects))
        slope, spread = at_mode * (expansion.slope - modes.effects), np.zeros((q, q, n_subjects))
        for piece in self._pieces() if self._kept is None else self._kept:
            for block in piece.blocks(parameters, modes):
                pull = np.where(block.weights > 0, block.weights * (block.density.slope - block.effects), 0)
                mass[block.subjects] += block.weights.sum(axis=0)
                scores[:, block.subjects] += block.density.scores(block.weights)
                slope[:, block.subjects] += pull.sum(axis=1)
                spread[:, :, block.subjects] += block.standard @ pull

        # By Stein's identity, this vanishes under an exact rule.
        misfit = np.einsum("ikn,kjn->ijn", root, spread / mass) + np.eye(q)[:, :, None]
        misfit = np.where(np.tri(q, dtype=bool)[:, :, None], misfit.swapaxes(0, 1), misfit)
        of_curvature = np.einsum("kin,kjn->ijn", root, np.einsum("kln,ljn->kjn", misfit, root)) / -2
        of_slope = modes.solve(slope / mass + expansion.bend(of_curvature))
        return modes.laplace + np.log(mass), scores / mass + expansion.scores(at_mode, of_slope, of_curvature)
