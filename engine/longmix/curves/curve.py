"""A spec's shape and delay together: its parameters, and the mean that they give."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from longmix.arrays import Floats, Mask
from longmix.curves.delays import Change, Delay, Direct, EffectCompartment
from longmix.curves.shapes import SHAPES, Shape, Values
from longmix.curves.turnover import TurnoverLoss, TurnoverProduction
from longmix.design.encoding import Encoding
from longmix.design.record import Design
from longmix.fitted.mean_words import sum_of_terms
from longmix.schemas.spec import DelayName, ExposureResponseSpec

BASELINE = "baseline"
DELAYS: dict[DelayName, type[Delay]] = {
    "none": Direct,
    "effect_compartment": EffectCompartment,
    "turnover_production": TurnoverProduction,
    "turnover_loss": TurnoverLoss,
}
# A steeper curve is a step for any data, and a turnover model would need ever more steps to follow it.
STEEPEST_HILL = 100.0


class Mean(NamedTuple):
    """Arrays broadcast to (..., n)."""

    value: Floats
    by_baseline: Floats
    """The derivative in B."""
    slopes: list[Floats]
    """Derivatives in the working parameters that were asked for."""


@dataclass(frozen=True)
class Curve:
    spec: ExposureResponseSpec

    @staticmethod
    def of(encoding: Encoding) -> "Curve":
        assert encoding.spec.exposure_response is not None
        return Curve(encoding.spec.exposure_response)

    @cached_property
    def shape(self) -> Shape:
        return SHAPES[self.spec.curve]

    @cached_property
    def delay(self) -> type[Delay]:
        return DELAYS[self.spec.delay]

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return (*self.shape.parameters, *filter(None, [self.delay.rate]))

    @cached_property
    def amplitude(self) -> str:
        return self.parameters[0]

    @property
    def lowest_amplitude(self) -> float:
        return self.shape.lowest_amplitude if self.delay.relative else -np.inf

    @cached_property
    def free(self) -> tuple[str, ...]:
        """The parameters to estimate. They follow the columns of X among the coefficients."""
        return tuple(name for name in self.parameters if name not in self.spec.hold)

    @cached_property
    def varying(self) -> tuple[str, ...]:
        """The free parameters, then any others that have a random effect."""
        return tuple(dict.fromkeys((*self.free, *self.spec.random)))

    @cached_property
    def positive(self) -> Mask:
        """Which of the free parameters are."""
        return np.array([name != self.amplitude for name in self.free], dtype=bool)

    def natural(self, working: Floats) -> Floats:
        return np.exp(working, out=working.copy(), where=self.positive)

    def working(self, natural: Floats) -> Floats:
        return np.log(natural, out=natural.copy(), where=self.positive)

    def stretch(self, working: Floats) -> Floats:
        """The derivative of each free parameter in its working one."""
        return np.where(self.positive, self.natural(working), 1)

    def values(self, working: Floats) -> dict[str, Floats]:
        """Every parameter, shared by all subjects, from the (free, ...) working ones."""
        held = {name: value if name == self.amplitude else np.log(value) for name, value in self.spec.hold.items()}
        given = held | dict(zip(self.free, working, strict=True))
        return {name: np.asarray(value)[..., None] for name, value in given.items()}

    def on_baseline(self, baseline: Floats, change: Change) -> Mean:
        if not self.delay.relative:
            return Mean(baseline + change.value, np.ones(1), change.slopes)
        factor = 1 + change.value
        return Mean(baseline * factor, factor, [baseline * slope for slope in change.slopes])

    def mean(self, system: Delay, baseline: Floats, values: Values, wanted: Sequence[str]) -> Mean:
        return self.on_baseline(baseline, system.change(self.shape, values, wanted))

    def jacobian(self, mean: Mean, fixed: Floats, working: Floats) -> Floats:
        """(n, p + free) the derivative of the mean in the coefficients as they are reported."""
        slopes = (slope / stretch for slope, stretch in zip(mean.slopes, self.stretch(working), strict=True))
        return np.vstack([fixed.T * mean.by_baseline, *slopes]).T

    def typical(self, design: Design, coefficients: Floats) -> tuple[Floats, Floats]:
        """The (n,) mean of a subject with no random effects, and its `jacobian`."""
        beta, natural = np.split(coefficients, [design.fixed.shape[1]])
        working = self.working(natural)
        mean = self.mean(self.delay(design), design.predictor(beta), self.values(working), self.free)
        return mean.value, self.jacobian(mean, design.fixed, working)

    def words(self, encoding: Encoding) -> str:
        held = "".join(f" {name} is held at {value:g}." for name, value in self.spec.hold.items())
        between = ", taken as linear between its samples and constant beyond them" if self.delay.rate else ""
        return (
            f"The mean of {encoding.response_name} is {self.delay.equation}. E(C) = {self.shape.equation}, and C is "
            f"{self.spec.exposure}{between}. The drug-free baseline B is {sum_of_terms(encoding)}.{held}"
        )
