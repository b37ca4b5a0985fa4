"""Product rules, and their nodes moved to each subject's mode and curvature (Liu and Pierce, 1994).

Gauss-Hermite rules are best for a density that is nearly normal. One that needs many points is not: it has a cliff on
one side and the prior's long tail on the other, and a stretched trapezoid rule then needs about half as many.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.errors import InputError
from longmix.integration.density import AtNodes, Density
from longmix.integration.modes import Modes
from longmix.integration.normal_nodes import every_combination, hermite_rule

# Allows the most points that a spec may ask for with two effects.
MAX_NODES = 50_000
# Rows × nodes evaluated at a time. This bounds memory, and keeps the arrays in the processor's cache.
BLOCK_CELLS = 32_768
# Large rules waste most nodes further than this from both the mode and 0, where the prior leaves 1e-11 of the mass.
OUT_OF_REACH = 7.0
MANY_POINTS = 21
# Evenly spaced to about this many conditional SDs. From 1 to 2 did equally well on binary and censored rows.
STRETCH = 1.5


def refuse_too_many_nodes(points: int, n_effects: int) -> None:
    if points**n_effects > MAX_NODES:
        raise InputError(
            "too_many_nodes",
            f"{points} `quadrature_points` for each of {n_effects} random effects make more than {MAX_NODES} nodes. "
            f"Ask for at most {int(MAX_NODES ** (1 / n_effects))}, or leave the choice to the default.",
        )


def _gauss_hermite(points: int) -> tuple[Floats, Floats]:
    nodes, weights = hermite_rule(points)
    return nodes, np.log(weights) + nodes**2 / 2


def _stretched(points: int) -> tuple[Floats, Floats]:
    """The trapezoid rule in t, where z = STRETCH × sinh(t) reaches ±points/2: dense at the mode, and far-reaching."""
    t = np.linspace(-1, 1, points) * np.arcsinh(points / 2 / STRETCH)
    return STRETCH * np.sinh(t), np.log(STRETCH * np.cosh(t) * (t[1] - t[0]) / np.sqrt(2 * np.pi))


@lru_cache(64)
def _rule(points: int, n_effects: int, gauss_hermite: bool) -> tuple[Floats, Floats]:
    """(q, K) nodes z, and (K,) logarithms of their weights over exp(−|z|²/2)."""
    nodes, log_weights = _gauss_hermite(points) if gauss_hermite or points < MANY_POINTS else _stretched(points)
    return every_combination(nodes, n_effects), every_combination(log_weights, n_effects).sum(axis=0)


@dataclass(frozen=True)
class Block:
    """Some nodes of some subjects."""

    subjects: Integers
    standard: Floats
    """(q, K) z."""
    effects: Floats
    """(q, K, subjects) û + G'z."""
    weights: Floats
    """(K, subjects). Over all of a subject's nodes they sum to its likelihood over Laplace's approximation."""
    density: AtNodes


@dataclass(frozen=True)
class Piece:
    """Subjects that share a rule, and are few enough to evaluate together."""

    subjects: Integers
    density: Density
    points: int
    gauss_hermite: bool

    def blocks(self, parameters: Floats, modes: Modes) -> Iterator[Block]:
        nodes, log_weights = _rule(self.points, self.density.n_effects, self.gauss_hermite)
        integrand, subjects = self.density.at(parameters), self.subjects
        centre, root, height = modes.effects[:, None, subjects], modes.root[:, :, subjects], modes.height[subjects]
        run = max(1, 2 * BLOCK_CELLS // int(self.density.sizes.sum()))
        away = nodes.T @ root.swapaxes(0, 1)
        if self.points >= MANY_POINTS:
            distance = np.minimum((away * away).sum(axis=0), ((centre + away) ** 2).sum(axis=0)).min(axis=1)
            near = np.flatnonzero(distance < OUT_OF_REACH**2)
            nodes, log_weights, away = nodes[:, near], log_weights[near], away[:, near]
        for first in range(0, len(log_weights), run):
            standard, effects = nodes[:, first : first + run], centre + away[:, first : first + run]
            found = integrand.nodes(effects)
            fall = found.value - (effects * effects).sum(axis=0) / 2 - height
            weights = np.exp(np.fmax(fall, -np.inf) + log_weights[first : first + run, None])
            yield Block(subjects, standard, effects, weights, found)


def pieces(density: Density, subjects: Integers, points: int, gauss_hermite: bool = False) -> Iterator[Piece]:
    """`subjects` are ascending positions in `density`. `gauss_hermite` keeps to that rule however many the points."""
    if not len(subjects):
        return
    # Taking from a few thousand rows at a time keeps the work of many small pieces linear in the rows.
    for part in _split(density.sizes[subjects], BLOCK_CELLS):
        members = subjects[part]
        own = density.take(members)
        smaller = _split(own.sizes * points**density.n_effects, BLOCK_CELLS)
        for within in smaller:
            yield Piece(members[within], own.take(within) if len(smaller) > 1 else own, points, gauss_hermite)


def _split(cells: Integers, size: int) -> list[Integers]:
    return np.split(np.arange(len(cells)), np.flatnonzero(np.diff((cells.cumsum() - 1) // size)) + 1)
