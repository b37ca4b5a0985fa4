"""Rows multiplied by a root of V⁻¹, without forming any subject's V."""

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.errors import InputError
from longmix.estimation.estimate import Estimate
from longmix.likelihood.batched import subject_products


def without_effects(loadings: Floats, columns: Floats, starts: Integers) -> Floats:
    """The (c, n) columns times each cluster's (I + Z Z')^(−1/2) = I − Z f(Z'Z) Z', for the (q, n) loadings Z."""
    values, vectors = np.linalg.eigh(subject_products(loadings, loadings, starts).transpose(2, 0, 1))
    root = np.sqrt(1 + np.maximum(values, 0))
    sums = subject_products(loadings, columns, starts).transpose(2, 0, 1)
    removed = (vectors / (root * (root + 1))[:, None]) @ (vectors.mT @ sums)
    result = columns.copy()
    for loading, effect in zip(loadings, removed.transpose(1, 2, 0), strict=True):
        result -= loading * effect.repeat(np.diff(starts), axis=1)
    return result


def whitened_clusters(found: Estimate, columns: Floats) -> tuple[Floats, Integers]:
    """The (c, n) columns whitened and sorted by the outermost grouping, and where each of its levels starts."""
    design, sets = found.problem.design, found.problem.effect_sets
    inner_first = [-1, *sorted(range(len(design.groups)), key=lambda at: -sets[at].n_levels)]
    codes = np.array([design.groups[at].codes if at >= 0 else design.owner for at in inner_first])
    random = [*(group.random for group in design.groups), design.random]
    loadings = [found.random_factor[sets[at].rows, sets[at].rows].T @ random[at].T for at in inner_first]
    rows = found.residual.whiten(design, np.concatenate([*loadings, columns]))
    if design.groups:
        order = np.lexsort(codes)
        rows, codes = rows[:, order], codes[:, order]
    changes = np.diff(codes, prepend=-1, append=-1) != 0
    for depth, (at, own) in enumerate(zip(inner_first, loadings, strict=True)):
        starts = np.flatnonzero(changes[depth:].any(axis=0))
        if len(starts) - 1 > sets[at].n_levels:
            outer = " or ".join(f"'{sets[other].group}'" for other in inner_first[depth + 1 :])
            raise InputError(
                "not_applicable",
                f"A sandwich needs independent clusters, but '{sets[at].group}' is crossed with {outer}, not nested. "
                "Use `vcov` 'model', or make the crossed column a fixed effect.",
            )
        rows = without_effects(rows[: len(own)], rows[len(own) :], starts)
    return rows, starts
