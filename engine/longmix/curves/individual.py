"""The mean of subjects who have their own curve parameters. There are d such effects, and K nodes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats
from longmix.curves.curve import BASELINE, STEEPEST_HILL, Curve, Mean
from longmix.curves.delays import Delay
from longmix.design.record import Design
from longmix.residuals.covariance import ResidualCovariance

# A search may try absurd effects. Cutting them at exp of this keeps every product finite.
LARGEST_LOG_EFFECT = 40.0


@dataclass(frozen=True)
class Parameters:
    beta: Floats
    working: Floats
    """The curve's free parameters."""
    spreads: Floats
    """(d,) the standard deviations of the curve's effects, up to their signs."""
    factor: Floats
    """(q, q) L, with L L' the covariance of the additive effects."""
    residual: ResidualCovariance


def at_rows(design: Design, values: Floats) -> Floats:
    """From subjects on the last axis to their rows. A value that they all share stays as it is."""
    return values if values.shape[-1] == 1 else values.repeat(design.sizes, axis=-1)


class Individuals:
    def __init__(self, curve: Curve, design: Design, system: Delay, parameters: Parameters) -> None:
        self.curve, self.design, self.system = curve, design, system
        self.baseline, self.values = design.predictor(parameters.beta), curve.values(parameters.working)

    def mean(self, effects: Floats, wanted: Sequence[str]) -> Mean:
        """With (d, K, N) effects on the working parameters: (K, n), or (1, n) if d is 0. `wanted` may name B."""
        curve, values, scaling = self.curve, dict(self.values), None
        for name, effect in zip(curve.spec.random, effects, strict=True):
            own = (
                effect
                if name == curve.amplitude
                else np.minimum(np.maximum(effect, -LARGEST_LOG_EFFECT), LARGEST_LOG_EFFECT)
            )
            if name == BASELINE:
                scaling = at_rows(self.design, np.exp(own))
            else:
                values[name] = values[name] + own
        if "hill" in curve.spec.random:
            values["hill"] = np.minimum(values["hill"], np.log(STEEPEST_HILL))
        baseline = self.baseline if scaling is None else self.baseline * scaling
        value, factor, slopes = curve.mean(self.system, baseline, values, [name for name in wanted if name != BASELINE])
        if BASELINE in wanted:
            slopes.insert(wanted.index(BASELINE), baseline * factor)
        return Mean(np.atleast_2d(value), factor if scaling is None else factor * scaling, slopes)
