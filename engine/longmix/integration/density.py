"""What a model gives the integrator: f(u; ψ), the log density of each subject's rows given their effects."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from longmix.arrays import Floats, Integers


@dataclass(frozen=True)
class AtNodes:
    value: Floats
    """(K, N) f. NaN or −∞ where the rows are impossible."""
    slope: Floats
    """(q, K, N) its derivative in u."""
    scores: Callable[[Floats], Floats]
    """From (K, N) weights of either sign to the (P, N) weighted sum of ∂f/∂ψ, to which a weight of 0 adds nothing."""


class Expansion(Protocol):
    """f around one point u for each subject."""

    value: Floats
    """(N,)."""
    slope: Floats
    """(q, N) ∂f/∂u."""
    curvature: Floats
    """(q, q, N) C = −∂²f/∂u²."""

    def bend(self, of_curvature: Floats) -> Floats:
        """(q, N) the derivative in u of tr(S C), for a symmetric (q, q, N) S."""

    def scores(self, of_value: Floats, of_slope: Floats, of_curvature: Floats) -> Floats:
        """(P, N) the derivative in ψ of w f + v'∂f/∂u + tr(S C), for (N,) w, (q, N) v and S."""


class Integrand(ABC):
    """f at one value of ψ."""

    @abstractmethod
    def nodes(self, effects: Floats) -> AtNodes:
        """At the (q, K, N) effects."""

    @abstractmethod
    def expand(self, effects: Floats) -> Expansion:
        """Around the (q, N) effects. `differences.Differenced(self, effects)` does it from `nodes` alone."""


class Density(ABC):
    """f for some subjects. A change of 1 in any entry of ψ should be substantial, whatever the units of the data."""

    @property
    @abstractmethod
    def n_effects(self) -> int: ...

    @property
    @abstractmethod
    def sizes(self) -> Integers:
        """(N,) rows per subject, which measure the time and memory that a node takes."""

    @abstractmethod
    def take(self, subjects: Integers) -> Self:
        """The density of the subjects at these ascending positions."""

    @abstractmethod
    def at(self, parameters: Floats) -> Integrand: ...

    def refuse_unbounded(self, parameters: Floats) -> None:
        """Raise an `InputError` if the search has come to where the likelihood rises for ever."""
        return None

    def refuse_degenerate(self, parameters: Floats) -> None:
        """Raise an `InputError` if the best of a tiny study's starts has ended where no estimate has a meaning."""
        return None

    def reparametrised(self, parameters: Floats) -> tuple[Self, Floats] | None:
        """The same model and point in other coordinates, if the present ones could hide a way up from there."""
        return None


def rows_of(sizes: Integers, subjects: Integers) -> Integers:
    """The rows of some subjects, where each subject's `sizes` rows follow the one before's."""
    own = sizes[subjects]
    return np.asarray(np.repeat(sizes.cumsum()[subjects] - own.cumsum(), own) + np.arange(own.sum()))
