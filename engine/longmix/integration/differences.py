"""The expansion of a density that has only first derivatives, by central differences in the effects."""

from functools import cached_property

import numpy as np

from longmix.arrays import Floats
from longmix.integration.density import AtNodes, Integrand

# In prior standard deviations. Truncation (1e-7) and the rounding of a second difference (1e-10) are both harmless.
STEP = 1e-3


class Differenced:
    """An `Expansion`. Its nodes are the centre, a step forward along each direction, and a step back along each."""

    def __init__(self, integrand: Integrand, effects: Floats) -> None:
        self.integrand, self.effects, q = integrand, effects, len(effects)
        self.on_axes = self._along(np.eye(q))
        slopes = self.on_axes.slope
        self.value, self.slope = self.on_axes.value[0], slopes[:, 0]
        change = (slopes[:, q + 1 :] - slopes[:, 1 : q + 1]) / (2 * STEP)
        self.curvature = (change + change.swapaxes(0, 1)) / 2

    def _along(self, directions: Floats) -> AtNodes:
        steps = STEP * np.hstack([np.zeros((len(directions), 1)), directions, -directions])
        return self.integrand.nodes(self.effects[:, None] + steps[:, :, None])

    @cached_property
    def _with_diagonals(self) -> AtNodes:
        """Along each axis, then along the sum of each pair of axes."""
        axes = np.eye(len(self.effects))
        first, second = np.triu_indices(len(axes), 1)
        return self._along(np.hstack([axes, axes[:, first] + axes[:, second]])) if len(first) else self.on_axes

    def _curvature_weights(self, of_curvature: Floats) -> Floats:
        """Weights on the nodes that turn any F into −tr(S ∂²F/∂u²)."""
        on_axes = 2 * np.einsum("iin->in", of_curvature) - of_curvature.sum(axis=1)
        along = np.concatenate([on_axes, of_curvature[np.triu_indices(len(on_axes), 1)]]) / -(STEP**2)
        return np.concatenate([-2 * along.sum(axis=0, keepdims=True), along, along])

    def bend(self, of_curvature: Floats) -> Floats:
        return np.asarray((self._with_diagonals.slope * self._curvature_weights(of_curvature)).sum(axis=1))

    def scores(self, of_value: Floats, of_slope: Floats, of_curvature: Floats) -> Floats:
        weights, q = self._curvature_weights(of_curvature), len(of_slope)
        back = (len(weights) + 1) // 2
        weights[0] += of_value
        weights[1 : q + 1] += of_slope / (2 * STEP)
        weights[back : back + q] -= of_slope / (2 * STEP)
        return self._with_diagonals.scores(weights)
