"""Variance functions. Each makes the log standard deviation linear in covariates w: log S = δ'w."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np

from longmix.arrays import Floats
from longmix.errors import InputError, listing
from longmix.intervals import wald_limits
from longmix.records import Record
from longmix.schemas.declaration import DeclaredResidual
from longmix.schemas.summary import ResidualParameter

MAX_VARIANCE_LEVELS = 100


class VarianceFunction(Record):
    words: ClassVar[str]
    """Completes "Their ...", with {} for the column."""
    declared_by: ClassVar[str]
    of: str

    @classmethod
    @abstractmethod
    def learn(cls, of: str, values: Floats, levels: Sequence[str]) -> Self: ...

    @classmethod
    @abstractmethod
    def declare(cls, of: str, given: DeclaredResidual, levels: Sequence[str]) -> tuple[Self, Floats]: ...

    @abstractmethod
    def covariates(self, values: Floats) -> Floats:
        """(len(δ), n) w."""

    @abstractmethod
    def reference(self) -> Floats:
        """(len(δ),) w where the reported σ² applies."""

    @abstractmethod
    def report(self, delta: Floats, deviations: Floats, level: float) -> list[ResidualParameter]: ...


class PerLevel(VarianceFunction):
    form: Literal["per_level"] = "per_level"
    words = "variance differs between the levels of {}"
    declared_by = "variance_ratios"
    levels: tuple[str, ...]
    measured: tuple[int, ...]
    """Positions of the levels that have a variance. The first is the reference."""

    @classmethod
    def learn(cls, of: str, values: Floats, levels: Sequence[str]) -> Self:
        measured = np.unique(values).astype(int).tolist()
        if len(measured) > MAX_VARIANCE_LEVELS:
            raise InputError(
                "too_many_levels",
                f"'{of}' has {len(measured)} levels, and a variance per level allows {MAX_VARIANCE_LEVELS}. "
                "Use a 'power' or 'exponential' variance.",
            )
        return cls(of=of, levels=tuple(levels), measured=measured)

    @classmethod
    def declare(cls, of: str, given: DeclaredResidual, levels: Sequence[str]) -> tuple[Self, Floats]:
        ratios = {levels[0]: 1.0} | (given.variance_ratios or {})
        if set(ratios) != set(levels) or ratios[levels[0]] != 1:
            raise InputError(
                "invalid_parameters",
                f"residual.variance_ratios needs a value for each of {listing(levels[1:])}, relative to '{levels[0]}'.",
            )
        return cls.learn(of, np.arange(len(levels)), levels), np.log([ratios[level] for level in levels[1:]]) / 2

    def covariates(self, values: Floats) -> Floats:
        indicators = values == np.array(self.measured)[:, None]
        if not (known := indicators.any(axis=0)).all():
            level = self.levels[int(values[known.argmin()])]
            raise InputError("unseen_level", f"No fitted row has {self.of} '{level}', so its variance is unknown.")
        return np.asarray(indicators[1:], dtype=float)

    def reference(self) -> Floats:
        return np.zeros(len(self.measured) - 1)

    def report(self, delta: Floats, deviations: Floats, level: float) -> list[ResidualParameter]:
        names = [f"variance_ratio[{self.levels[position]}]" for position in self.measured[1:]]
        return wald_limits(2 * delta, 2 * deviations, level, np.exp).named(names)


class Continuous(VarianceFunction):
    """One covariate, standardised so that δ does not depend on its units or origin."""

    declared_by = "delta"
    centre: float
    spread: float

    @staticmethod
    @abstractmethod
    def transform(of: str, values: Floats) -> Floats: ...

    @classmethod
    def learn(cls, of: str, values: Floats, levels: Sequence[str]) -> Self:
        covariate = cls.transform(of, values)
        if np.ptp(covariate) == 0:
            raise InputError("not_identifiable", f"'{of}' is constant, so the variance cannot depend on it.")
        return cls(of=of, centre=covariate.mean(), spread=covariate.std())

    @classmethod
    def declare(cls, of: str, given: DeclaredResidual, levels: Sequence[str]) -> tuple[Self, Floats]:
        if given.delta is None:
            raise InputError("invalid_parameters", "residual.delta is needed for a power or exponential variance.")
        return cls(of=of, centre=0, spread=1), np.array([given.delta])

    def covariates(self, values: Floats) -> Floats:
        return (self.transform(self.of, values)[None] - self.centre) / self.spread

    def reference(self) -> Floats:
        return np.array([-self.centre / self.spread])

    def report(self, delta: Floats, deviations: Floats, level: float) -> list[ResidualParameter]:
        return wald_limits(delta / self.spread, deviations / self.spread, level).named(["delta"])


class Power(Continuous):
    form: Literal["power"] = "power"
    words = "standard deviation is proportional to |{}| to the power delta"

    @staticmethod
    def transform(of: str, values: Floats) -> Floats:
        if not values.all():
            raise InputError(
                "outside_domain", f"'{of}' is 0 in some rows, where a power variance is undefined. Use 'exponential'."
            )
        return np.asarray(np.log(abs(values)))


class Exponential(Continuous):
    form: Literal["exponential"] = "exponential"
    words = "standard deviation is proportional to exp(delta × {})"

    @staticmethod
    def transform(of: str, values: Floats) -> Floats:
        return values
