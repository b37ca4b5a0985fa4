"""The distribution of each subject's effects given their rows, with the parameters held."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.errors import InputError
from longmix.integration.density import Density
from longmix.integration.modes import Modes, find_modes
from longmix.integration.refinement import refine
from longmix.integration.rules import MAX_NODES, Block, pieces

# The fewest points that see skewness in a density that is close to normal.
MOMENT_POINTS = 5
# A draw is the end of a Metropolis chain whose proposals come from a t distribution around the mode. Its tails cover
# the long side of a lopsided density; even if only one proposal in five is taken, the start is forgotten.
PROPOSAL_DF = 3
PROPOSALS_PER_EFFECT = 20


@dataclass(frozen=True)
class Moments:
    mean: Floats
    """(q, N)."""
    covariance: Floats
    """(q, q, N)."""
    third: Floats
    """(q, q, q, N) central."""


def modes_of(density: Density, parameters: Floats) -> Modes:
    with np.errstate(all="ignore"):
        modes = find_modes(density.at(parameters), np.zeros((density.n_effects, len(density.sizes))))
    if modes is None:
        raise InputError("out_of_range", "A measurement is impossible under this model. Check its value and units.")
    return modes.without_rows()


def weighted_nodes(density: Density, parameters: Floats, modes: Modes) -> Iterator[Block]:
    """Enough nodes to take expectations. Divide by the sum of each subject's weights over all blocks."""
    points = refine(density, parameters, modes, MOMENT_POINTS if _affordable(density) else 1).points
    for count in np.unique(points).tolist():
        for piece in pieces(density, np.flatnonzero(points == count), count):
            yield from piece.blocks(parameters, modes)


def _affordable(density: Density) -> bool:
    return bool(MOMENT_POINTS**density.n_effects <= MAX_NODES)


def moments(density: Density, parameters: Floats, modes: Modes) -> Moments:
    """With too many effects for quadrature, those of the normal approximation at the mode."""
    q, n_subjects = modes.effects.shape
    if not _affordable(density):
        return Moments(modes.effects, modes.covariance, np.zeros((q, q, q, n_subjects)))
    # Products of (1, u − û) hold the mass and the first three moments about the mode.
    sums = np.zeros((q + 1, q + 1, q + 1, n_subjects))
    with np.errstate(all="ignore"):
        for block in weighted_nodes(density, parameters, modes):
            away = block.effects - modes.effects[:, None, block.subjects]
            terms = np.concatenate([np.ones((1, *block.weights.shape)), away])
            sums[..., block.subjects] += np.einsum("ikn,jkn,lkn->ijln", terms * block.weights, terms, terms)
    sums /= sums[0, 0, 0]
    shift = sums[0, 0, 1:]
    covariance = sums[0, 1:, 1:] - shift[:, None] * shift
    cross = shift[:, None, None] * (covariance + shift[:, None] * shift / 3)
    third = sums[1:, 1:, 1:] - cross - cross.swapaxes(0, 1) - cross.swapaxes(0, 2)
    return Moments(modes.effects + shift, covariance, third)


def name_ranks(subjects: Sequence[str]) -> Integers:
    """(N,) each subject's place in the order of their names, which the order of the table cannot change."""
    return np.argsort(sorted(range(len(subjects)), key=subjects.__getitem__))


def draw(density: Density, parameters: Floats, modes: Modes, generator: np.random.Generator, rank: Integers) -> Floats:
    """(q, N) one draw for each subject. Subject i uses the random numbers of place `rank[i]`."""
    (q, n_subjects), integrand = modes.effects.shape, density.at(parameters)
    effects, log_ratio = modes.effects, np.full(n_subjects, -np.inf)
    with np.errstate(all="ignore"):
        for _ in range(PROPOSALS_PER_EFFECT * q):
            widths = np.sqrt(PROPOSAL_DF / generator.chisquare(PROPOSAL_DF, n_subjects))
            standard = (generator.normal(size=(q, n_subjects)) * widths)[:, rank]
            proposal = modes.effects + (modes.root * standard[:, None]).sum(axis=0)
            ratio = integrand.nodes(proposal[:, None]).value[0] - (proposal * proposal).sum(axis=0) / 2
            ratio += (PROPOSAL_DF + q) / 2 * np.log1p((standard * standard).sum(axis=0) / PROPOSAL_DF)
            taken = ratio + np.take(generator.exponential(size=n_subjects), rank) > log_ratio
            effects, log_ratio = np.where(taken, proposal, effects), np.where(taken, ratio, log_ratio)
    return effects
