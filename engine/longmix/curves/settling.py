"""A residual variance that depends on the subject-level fit, which in turn depends on the variance."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol, TypeVar

from longmix.arrays import Floats
from longmix.design.record import Design
from longmix.linear.reweighting import MAX_REWEIGHTINGS, SETTLED_SHARE

# Plain reweighting can swing between two fits for ever.
DAMPING = 0.7


class Weighted(Protocol):
    @property
    def latent(self) -> Floats: ...

    @property
    def scales(self) -> Floats: ...


Solution = TypeVar("Solution", bound=Weighted)


def settle_weights(design: Design, fitted: Floats, solve: Callable[[Design], Solution]) -> tuple[Solution, bool]:
    """The solution whose own fit gives its weights, and whether that was reached."""
    damping, last_move = 1.0, float("inf")
    for _ in range(MAX_REWEIGHTINGS):
        solution = solve(replace(design, variance_covariate=fitted))
        change = solution.latent - fitted
        move = abs(change / solution.scales).max()
        if move < SETTLED_SHARE:
            return solution, True
        damping *= DAMPING if move > last_move else 1
        fitted, last_move = fitted + damping * change, move
    return solution, False
