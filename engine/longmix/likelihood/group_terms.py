"""Random effects of further grouping columns, such as site and plate, integrated out after the subjects.

The inner terms treat their c effects as the first columns U of A. What remains is one problem of size c, with the
same algebra as a single subject in `row_terms`: S_UU plays the part of Z'K Z, and the inner slopes that of K_a.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from propcache.api import cached_property
from scipy.linalg import solve_triangular

from longmix.arrays import Floats, Integers
from longmix.likelihood.parameters import Pattern, Point
from longmix.likelihood.random_terms import Terms
from longmix.likelihood.row_terms import RowTerms

# Below this many effects, building a sparse matrix costs more than multiplying by a dense one.
LEAST_SPARSE = 100


@dataclass(frozen=True)
class Grouping:
    """The columns of U run through each group's levels, and within a level through its effects."""

    pattern: Pattern
    """Of every group's effects together."""
    n_levels: Sequence[int]
    effects: Sequence[slice]
    """Each group's rows of D."""

    @cached_property
    def _entries(self) -> tuple[Integers, ...]:
        """For each entry of an expanded matrix: its row and column there, and in the matrix over effects."""
        parts, start = [], 0
        for count, own in zip(self.n_levels, self.effects, strict=True):
            size = own.stop - own.start
            level, row, column = np.indices((count, size, size)).reshape(3, -1)
            parts.append(
                [start + level * size + row, start + level * size + column, own.start + row, own.start + column]
            )
            start += count * size
        return tuple(np.concatenate(parts, axis=1))

    def expand(self, matrix: Floats) -> Floats:
        """(c, c): each group's block of a matrix over effects, repeated for each of its levels. Sparse if large."""
        row, column, own_row, own_column = self._entries
        if row[-1] >= LEAST_SPARSE:
            from scipy.sparse import csr_array

            sparse: Floats = csr_array((matrix[own_row, own_column], (row, column)))
            return sparse
        expanded = np.zeros((row[-1] + 1,) * 2)
        expanded[row, column] = matrix[own_row, own_column]
        return expanded

    @cached_property
    def directions(self) -> list[Floats]:
        return [self.expand(direction) for direction in self.pattern.directions]


class _Integral:
    """The effects integrated out of an inner S."""

    def __init__(self, gram: Floats, factor: Floats) -> None:
        width = factor.shape[0]
        cholesky = np.linalg.cholesky(np.eye(width) + factor.T @ (factor.T @ gram[:width, :width]).T)
        self.root: Floats = solve_triangular(cholesky, factor.T @ np.eye(width), lower=True).T
        """(c, c) G, with G G' the conditional covariance of the effects."""
        explained = self.root.T @ gram[:width, width:]
        self.remainder: Floats = np.concatenate([-self.root @ explained, np.eye(explained.shape[1])])
        """(c + m, m) combines U and A into what the effects' best prediction leaves of A."""
        self.gram: Floats = gram[width:, width:] - explained.T @ explained
        self.log_determinant = 2 * np.log(cholesky.diagonal()).sum()


class GroupTerms:
    """The parameters are the groups' entries of D, then the inner ones. `point` is the groups' part."""

    def __init__(self, inner: Terms, grouping: Grouping, point: Point) -> None:
        self.inner, self.grouping = inner, grouping
        self.factor, self.rotation = grouping.expand(point.factor[0]), grouping.expand(point.rotation[0])
        self.width = self.factor.shape[0]
        self.integral = _Integral(inner.gram[0], self.factor)
        self.log_determinant = inner.log_determinant + self.integral.log_determinant
        self.gram = self.integral.gram[None]

    @cached_property
    def _shrinkage(self) -> Floats:
        """(c, c) J = I − G G'S_UU, its columns rotated."""
        root, own = self.integral.root, self.inner.gram[0, : self.width, : self.width]
        return np.asarray((np.eye(self.width) - root @ (root.T @ own)) @ self.rotation)

    @cached_property
    def _weighted(self) -> tuple[Floats, Floats]:
        """U'W U and U'W A, with U rotated."""
        weighted = self._shrinkage.T @ self.inner.gram[0, : self.width]
        return weighted[:, : self.width] @ self.rotation, weighted[:, self.width :]

    @cached_property
    def _inner_forms(self) -> tuple[Floats, Floats]:
        traces, forms = self.inner.slopes()
        return traces[0], forms[0]

    def slopes(self) -> tuple[Floats, Floats]:
        (information, scores), (traces, forms) = self._weighted, self._inner_forms
        root, remainder, width = self.integral.root, self.integral.remainder, self.width
        own_traces = [(direction * information).sum() for direction in self.grouping.directions]
        own_forms = [-scores.T @ (direction @ scores) for direction in self.grouping.directions]
        traces = traces + np.tensordot(forms[:, :width, :width], root @ root.T)
        return np.append(own_traces, traces)[None], np.concatenate([own_forms, remainder.T @ forms @ remainder])[None]

    def curvature(self, mixture: Floats) -> Floats:
        (information, scores), (_, forms) = self._weighted, self._inner_forms
        root, width, directions = self.integral.root, self.width, self.grouping.directions
        scores, mixed = scores @ mixture[0], self.integral.remainder @ mixture[0]
        changed, other = forms[:, :width, :width], forms[:, :width] @ mixed

        rooted_own = (root.T @ changed @ root).reshape(len(forms), width**2)
        rooted_other = (root.T @ other).reshape(len(forms), width * mixed.shape[1])
        inner = self.inner.curvature(self.with_effects(mixed)[None])[0]
        inner = inner - rooted_own @ rooted_own.T - 2 * rooted_other @ rooted_other.T

        left = np.array([direction @ information for direction in directions])
        right = np.array([direction @ (2 * scores @ scores.T - information) for direction in directions])
        own = np.tensordot(left, right, axes=([1, 2], [2, 1]))
        changes = self._shrinkage.T @ (changed @ self._shrinkage - 2 * other @ scores.T)
        cross = np.array([[(direction * change).sum() for direction in directions] for change in changes])
        cross = cross.reshape(len(forms), len(directions))
        return np.block([[own, cross.T], [cross, inner]])[None]

    def with_effects(self, mixed: Floats) -> Floats:
        """[G, mixed] over the columns of U and A: a root of the joint covariance, if `mixed` is one for A's part."""
        return np.concatenate([np.pad(self.integral.root, ((0, len(mixed) - self.width), (0, 0))), mixed], axis=1)

    def variation(self, direction: Floats, mixture: Floats) -> Floats:
        """As `RowTerms.variation`."""
        assert isinstance(self.inner, RowTerms)
        rows, entries = self.inner.rows, len(self.grouping.directions)
        along = self.grouping.expand(np.tensordot(direction[:entries], self.grouping.pattern.directions, 1))
        effects = np.pad(self.rotation @ (along @ (self._weighted[1] @ mixture)), ((0, len(mixture)), (0, 0)))
        own = self.inner.precision.whiten(rows.layout.mixer(effects[None]).rows(rows.columns))
        return own + self.inner.variation(direction[entries:], self.integral.remainder @ mixture)

    def weighted_gram(self, whitened: Floats) -> Floats:
        """As `RowTerms.weighted_gram`."""
        assert isinstance(self.inner, RowTerms)
        slots = self.inner.precision.whiten(self.inner.rows.columns[: -self.gram.shape[1]])
        return _Integral(self.inner.weighted_gram(np.concatenate([slots, whitened])), self.factor).gram
