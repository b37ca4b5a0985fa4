"""Rows reduced to what the likelihood needs from them, once R has been whitened away."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.likelihood.batched import eliminate, subject_products
from longmix.likelihood.layout import DENSE, Layout


@dataclass(frozen=True)
class Reduction:
    """Each subject's Z = Q T with Q orthonormal. S is then a sum of positive parts, however large D is."""

    triangle: Floats
    """(B, q, q, N) T."""
    between: Floats
    """(B, q, m, N) Q'A."""
    within: Floats
    """(B, m, m) the part of A'A that no subject's Z explains."""
    layout: Layout = DENSE

    @staticmethod
    def of(random: Floats, columns: Floats, starts: Integers, layout: Layout = DENSE) -> "Reduction":
        q = len(random)
        sums = np.concatenate([subject_products(random, right, starts) for right in (random, columns)], axis=1)[None]
        eliminate(sums)
        between = sums[:, :, q:]
        within = layout.row_total(columns, columns) - layout.total(between, between).sum(axis=1)
        return Reduction(sums[:, :, :q], between, within, layout)

    @staticmethod
    def stack(parts: Sequence["Reduction"]) -> "Reduction":
        """Problems side by side. Those with fewer subjects are padded with empty ones, which add nothing."""
        if len(parts) == 1:
            return parts[0]
        most = max(part.triangle.shape[-1] for part in parts)
        triangle = np.zeros((len(parts), *parts[0].triangle.shape[1:-1], most))
        between = np.zeros((len(parts), *parts[0].between.shape[1:-1], most))
        for index, part in enumerate(parts):
            triangle[index, ..., : part.triangle.shape[-1]] = part.triangle[0]
            between[index, ..., : part.triangle.shape[-1]] = part.between[0]
        return Reduction(triangle, between, np.concatenate([part.within for part in parts]))

    def take(self, members: Integers) -> "Reduction":
        if members.tolist() == list(range(len(self.within))):
            return self
        return Reduction(self.triangle[members], self.between[members], self.within[members])
