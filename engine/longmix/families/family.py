"""What a family must provide. y is the response, η the linear predictor, μ the mean and φ the dispersion."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from longmix.arrays import Floats, Integers, Mask
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.families.links import Link
from longmix.tables.faults import row_name


class Kernel(ABC):
    """The part of each row's log density that depends on η, with derivatives that are computed when asked for."""

    value: Floats
    first: Floats
    """The derivative in η."""

    @abstractmethod
    def second(self) -> Floats: ...

    @abstractmethod
    def third(self) -> Floats: ...

    def value_by_dispersion(self) -> Floats:
        """The derivative of `value` in φ."""
        return np.zeros(self.value.shape)

    def slopes_by_dispersion(self) -> tuple[Floats, Floats]:
        """The derivatives of `first` and `second` in φ."""
        return np.zeros(self.value.shape), np.zeros(self.value.shape)


@dataclass(frozen=True)
class Family(ABC):
    """Arrays broadcast, with rows on the last axis."""

    dispersion: float = 1.0
    """φ. At its default, `variance` is the variance function V(μ)."""

    words: ClassVar[str]
    """Completes "the response is ..."."""
    link: ClassVar[Link]
    support: ClassVar[str]
    """Completes "the family needs ...", and says what to do otherwise."""
    discrete: ClassVar[bool] = False
    parameter: ClassVar[str | None] = None
    """The name under which `reported` gives φ; None if the family has no dispersion to estimate."""

    @abstractmethod
    def supports(self, response: Floats) -> Mask: ...

    @abstractmethod
    def variance(self, mean: Floats) -> Floats:
        """A polynomial in μ, of degree at most 2."""

    @abstractmethod
    def kernel(self, response: Floats, predictor: Floats) -> Kernel: ...

    @abstractmethod
    def constant(self, response: Floats) -> tuple[Floats, Floats]:
        """The rest of each row's log density, and its derivative in φ."""

    @abstractmethod
    def at_most(self, response: Floats, predictor: Floats) -> Floats:
        """P(Y ≤ y). For counts it is continuous in y between the whole numbers, from 0 at y = −1."""

    @abstractmethod
    def above(self, response: Floats, predictor: Floats) -> Floats:
        """P(Y > y), accurate where 1 − `at_most` would round to 0."""

    def starting_mean(self, response: Floats) -> Floats:
        """The response, moved to where the link is finite."""
        return response

    def open_side(self, response: Floats) -> Integers:
        """−1 or 1 for a row whose density keeps rising as η goes to that infinity; otherwise 0."""
        return np.zeros(len(response), dtype=int)

    def link_variance(self) -> float | None:
        """The variance of a measurement about η on the link's scale, if that is the same for every η."""
        return None

    @classmethod
    def at(cls, coordinate: float) -> tuple[Self, float]:
        """The family at an optimiser's unbounded coordinate, and the derivative of φ in that coordinate."""
        dispersion = np.exp(coordinate)
        return cls(dispersion), dispersion

    @property
    def coordinate(self) -> float:
        return float(np.log(self.dispersion))

    @staticmethod
    def reported(dispersion: Floats) -> Floats:
        """The value of `parameter`."""
        return 1 / dispersion

    def refuse_outside_support(self, design: Design, response_name: str) -> None:
        assert design.response is not None
        outside = np.flatnonzero(~self.supports(design.response))
        if len(outside):
            first = outside[design.rows[outside].argmin()]
            others = f", and {len(outside) - 1} more rows are outside the support" if len(outside) > 1 else ""
            raise InputError(
                "outside_support",
                f"The response '{response_name}' is {design.response[first]:.12g} in {row_name(design.rows[first])}"
                f"{others}. The family needs {self.support}.",
            )
