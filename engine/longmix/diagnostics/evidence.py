"""Weighing tests. A departure is a concern if chance is an unlikely cause and it is also large enough to matter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from longmix.schemas.base import defined
from longmix.schemas.diagnostics import Check

# A fit faces about ten checks, so at this level nine correct models in ten raise no concern at all.
SIGNIFICANCE = 0.01
MOST_LISTED = 50

Topic = TypeVar("Topic")


@dataclass(frozen=True)
class Departure(Generic[Topic]):
    """The result of one test within a check."""

    topic: Topic
    statistic: float
    p_value: float
    effect_size: float
    matters: bool
    """Whether the effect size reaches the check's threshold."""
    weight: float = 1.0
    """Its claim on the check's significance level, relative to the other tests."""

    @property
    def is_concern(self) -> bool:
        return self.matters and self.p_value < SIGNIFICANCE


def ranked(departures: Sequence[Departure[Topic]]) -> list[Departure[Topic]]:
    """With p-values adjusted by weighted Bonferroni; concerns first, and then the least likely first."""
    total = sum(departure.weight for departure in departures)
    adjusted = [replace(own, p_value=min(own.p_value * total / own.weight, 1.0)) for own in departures]
    return sorted(adjusted, key=lambda own: (not own.is_concern, own.p_value, -abs(own.statistic)))


def not_applicable(name: str, reason: str) -> Check:
    return Check(name=name, status="not_applicable", message=reason)


def verdict(name: str, worst: Departure[Any], seen: str, unseen: str, advice: str, **fields: Any) -> Check:
    """`seen` describes the departure in a sentence, and `unseen` its absence. `fields` go with a concern only."""
    if worst.is_concern:
        message = f"{seen} {advice}"
    else:
        message = (
            f"{seen} That is more than chance, but too small to act on." if worst.p_value < SIGNIFICANCE else unseen
        )
    return Check(
        name=name,
        status="concern" if worst.is_concern else "ok",
        statistic=defined(worst.statistic),
        p_value=defined(worst.p_value),
        effect_size=defined(worst.effect_size),
        message=message,
        **(fields if worst.is_concern else {}),
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
