"""How an effect reaches the response: at once, or through an effect compartment. See also `turnover`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import exprel

from longmix.arrays import Floats
from longmix.curves.shapes import EXPOSURE, Shape, Values
from longmix.curves.timeline import Pieces, previous, spread
from longmix.design.record import Design


class Change(NamedTuple):
    """What the drug does to the baseline at each row. Arrays broadcast to (..., n)."""

    value: Floats
    slopes: list[Floats]
    """Derivatives in the working parameters that were asked for."""


class Delay(ABC):
    """The system of one design's subjects, ready to be solved at any parameters."""

    rate: ClassVar[str | None] = None
    """The name of its parameter."""
    relative: ClassVar[bool] = False
    """Whether the mean is B × (1 + change), and not B + change."""
    equation: ClassVar[str]
    exposures: Floats
    """The values at which the exposure is known."""

    @abstractmethod
    def __init__(self, design: Design) -> None: ...

    @abstractmethod
    def change(self, shape: Shape, values: Values, wanted: Sequence[str]) -> Change: ...

    @staticmethod
    def steady(effect: Floats) -> tuple[Floats, Floats]:
        """The change that a constant effect leads to in the end, and its derivative."""
        return effect, np.ones(effect.shape)

    def reached(self, values: Values) -> Floats:
        """The exposures that the curve is applied to."""
        return self.exposures


class Direct(Delay):
    equation = "B + E(C)"

    def __init__(self, design: Design) -> None:
        assert design.exposure is not None
        self.exposures, self.sizes = design.exposure, design.sizes

    def change(self, shape: Shape, values: Values, wanted: Sequence[str]) -> Change:
        effect = shape.effect(self.exposures, spread(values, self.sizes))
        return Change(effect.value, [effect.slopes[name]() for name in wanted])


class Lagging(Delay):
    """A differential equation, driven by the exposure from each subject's first row on."""

    def __init__(self, design: Design) -> None:
        self.pieces, self.sizes = Pieces.of(design), design.sizes
        self.exposures = self.pieces.closing


class EffectCompartment(Lagging):
    """Solved exactly. Over a piece with z = ke0 × length and φ = (1 − e^−z) / z,

    Ce_closing = e^−z Ce_opening + (φ − e^−z) C_opening + (1 − φ) C_closing.
    """

    rate = "ke0"
    equation = "B + E(Ce), where Ce' = ke0 × (C − Ce) and Ce = 0 at the participant's first row"

    def _concentration(self, values: Values, with_slope: bool) -> Change:
        pieces = self.pieces
        z = spread({"ke0": np.exp(values["ke0"])}, pieces.sizes)["ke0"] * pieces.length
        decay, average = np.exp(-z), exprel(-z)
        early = np.maximum(average - decay, 0)
        state = pieces.accumulate(decay, early * pieces.opening + (1 - average) * pieces.closing)
        if not with_slope:
            return Change(state[..., pieces.rows], [])
        source = z * decay * (pieces.opening - previous(state)) + early * (pieces.closing - pieces.opening)
        return Change(state[..., pieces.rows], [pieces.accumulate(decay, source)[..., pieces.rows]])

    def change(self, shape: Shape, values: Values, wanted: Sequence[str]) -> Change:
        site = self._concentration(values, with_slope="ke0" in wanted)
        effect = shape.effect(site.value, spread(values, self.sizes))
        slopes = [
            effect.slopes[EXPOSURE]() * site.slopes[0] if name == "ke0" else effect.slopes[name]() for name in wanted
        ]
        return Change(effect.value, slopes)

    def reached(self, values: Values) -> Floats:
        return self._concentration(values, with_slope=False).value
