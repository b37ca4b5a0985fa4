"""The curves E(C)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

from longmix.arrays import Floats
from longmix.schemas.spec import CurveName

Values: TypeAlias = Mapping[str, Floats]
"""Parameters by name, on the working scale."""

EXPOSURE = "exposure"
# Stands for an exposure of zero under a logarithm.
SMALLEST_EXPOSURE = 1e-250
# exp of more would overflow.
LARGEST_EXPONENT = 700.0
# Five Gauss points integrate a function to 1e-9 while the log of the distance to its singularity changes by this.
SMOOTH_STEP = 0.5


class Effect(NamedTuple):
    value: Floats
    slopes: Mapping[str, Callable[[], Floats]]
    """Derivatives in each working parameter and in `EXPOSURE`. Most callers need few, so each waits to be called."""


class Resolution(NamedTuple):
    """E is nearly a polynomial wherever log(C + shift) changes by less than `step`."""

    shift: float
    step: float = SMOOTH_STEP


class Shape(ABC):
    parameters: ClassVar[tuple[str, ...]]
    """E is proportional to the first, its amplitude. The others are positive."""
    equation: ClassVar[str]
    lowest_amplitude: ClassVar[float] = -np.inf
    """Where E scales a rate."""

    @abstractmethod
    def effect(self, exposure: Floats, values: Values) -> Effect: ...

    @abstractmethod
    def resolution(self, values: Values, highest: float) -> Resolution | None:
        """For exposures up to `highest`. None if E is a polynomial."""


class Linear(Shape):
    parameters = ("slope",)
    equation = "slope × C"

    def effect(self, exposure: Floats, values: Values) -> Effect:
        slope = values["slope"]
        return Effect(slope * exposure, {"slope": lambda: exposure, EXPOSURE: lambda: slope})

    def resolution(self, values: Values, highest: float) -> None:
        return None


class LogLinear(Shape):
    parameters = ("slope",)
    equation = "slope × log(1 + C)"

    def effect(self, exposure: Floats, values: Values) -> Effect:
        slope, logged = values["slope"], np.log1p(exposure)
        return Effect(slope * logged, {"slope": lambda: logged, EXPOSURE: lambda: slope / (1 + exposure)})

    def resolution(self, values: Values, highest: float) -> Resolution:
        return Resolution(1.0)


class Emax(Shape):
    parameters = ("emax", "ec50")
    equation = "emax × C / (ec50 + C)"
    lowest_amplitude = -1.0

    def effect(self, exposure: Floats, values: Values) -> Effect:
        emax, ec50 = values["emax"], np.exp(values["ec50"])
        inverse = 1 / (ec50 + exposure)
        share = exposure * inverse
        value = emax * share
        slopes = {
            "emax": lambda: share,
            "ec50": lambda: -ec50 * inverse * value,
            EXPOSURE: lambda: emax * ec50 * inverse**2,
        }
        return Effect(value, slopes)

    def resolution(self, values: Values, highest: float) -> Resolution:
        return Resolution(np.exp(values["ec50"].min()))


class SigmoidEmax(Shape):
    parameters = ("emax", "ec50", "hill")
    equation = "emax × C^hill / (ec50^hill + C^hill)"
    lowest_amplitude = -1.0

    def effect(self, exposure: Floats, values: Values) -> Effect:
        hill, positive = np.exp(values["hill"]), np.maximum(exposure, SMALLEST_EXPOSURE)
        log_odds = hill * (values["ec50"] - np.log(positive))
        odds = np.exp(np.minimum(log_odds, LARGEST_EXPONENT))
        share = (exposure > 0) / (1 + odds)
        value = values["emax"] * share
        slopes = {
            "emax": lambda: share,
            "ec50": lambda: -hill * value * (odds * share),
            "hill": lambda: -log_odds * value * (odds * share),
            EXPOSURE: lambda: hill * value * (odds * share) / positive,
        }
        return Effect(value, slopes)

    def resolution(self, values: Values, highest: float) -> Resolution:
        """The poles lie π / hill from the real axis of log C, and C^hill is not smooth at 0.

        The step that starts at 0 has a relative error near 1e-3, so it is kept to 1e-4 of the integral.
        """
        hill, scale = np.exp(values["hill"]), min(np.exp(values["ec50"].min()), highest)
        return Resolution(scale * 1e-4 ** (1 / (1 + hill.min())), min(SMOOTH_STEP, 2 / hill.max()))


SHAPES: dict[CurveName, Shape] = {
    "linear": Linear(),
    "log_linear": LogLinear(),
    "emax": Emax(),
    "sigmoid_emax": SigmoidEmax(),
}
