"""Every subject's exposure as a chain of linear pieces, and linear recurrences along such chains."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dtbtrs

from longmix.arrays import Floats, Integers
from longmix.curves.shapes import Values
from longmix.design.record import Design


@dataclass(frozen=True)
class Pieces:
    """S pieces in order of subject and time. Each subject's first has no length: it is where the system starts."""

    owner: Integers
    length: Floats
    opening: Floats
    """The exposure at the start of each."""
    closing: Floats
    rows: Integers
    """(n,) the piece that ends at each row of the design."""

    @staticmethod
    def of(design: Design) -> "Pieces":
        samples = design.exposure_samples
        assert samples is not None and design.time is not None
        subjects = np.arange(design.n_subjects)
        # Complex numbers sort by real part and then imaginary: by subject, then time.
        sampled = subjects.repeat(np.diff(samples.starts)) + 1j * samples.time
        wanted = design.owner + 1j * np.maximum(design.time, samples.first_time[design.owner])
        knots = np.unique(np.concatenate([subjects + 1j * samples.first_time, sampled, wanted]))
        owner, time = knots.real.astype(np.intp), knots.imag

        following = sampled.searchsorted(knots, side="right")
        before, after = np.clip([following - 1, following], samples.starts[owner], samples.starts[owner + 1] - 1)
        gap = samples.time[after] - samples.time[before]
        share = np.divide(time - samples.time[before], gap, out=np.zeros(len(gap)), where=gap > 0)
        closing = (1 - share) * samples.value[before] + share * samples.value[after]

        earlier = np.arange(len(knots)) - (np.diff(owner, prepend=-1) == 0)
        return Pieces(owner, time - time[earlier], closing[earlier], closing, knots.searchsorted(wanted))

    @cached_property
    def sizes(self) -> Integers:
        return np.bincount(self.owner)

    def split(self, counts: Integers) -> tuple[Integers, Integers]:
        """With each piece cut into `counts` parts: every part's piece, and its rank there, from 1."""
        piece = np.arange(len(counts)).repeat(counts)
        return piece, np.arange(1, len(piece) + 1) - (counts.cumsum() - counts)[piece]

    def cut(self, counts: Integers, piece: Integers, ends: Floats) -> "Pieces":
        """The parts of `split`, each ending at the given share of its piece."""
        begins = np.where(np.diff(piece, prepend=-1) == 0, np.roll(ends, 1), 0)
        opening, closing = ((1 - at) * self.opening[piece] + at * self.closing[piece] for at in (begins, ends))
        length, last = (ends - begins) * self.length[piece], counts.cumsum() - 1
        return Pieces(self.owner[piece], length, opening, closing, last[self.rows])

    def accumulate(self, decay: Floats, source: Floats) -> Floats:
        """x_j = decay_j x_(j−1) + source_j along the last axis, from 0 for each subject: one bidiagonal solve."""
        decay, source = np.broadcast_arrays(decay * (self.length > 0), source)
        bands = np.ones((source.size, 2))
        bands[:-1, 1] = -decay.ravel()[1:]
        return np.asarray(dtbtrs(bands.T, source.ravel(), uplo="L", diag="U")[0]).reshape(source.shape)


def previous(state: Floats) -> Floats:
    """The state at the start of each piece. At a subject's first it is another's, which is only multiplied by 0."""
    return np.roll(state, 1, axis=-1)


def spread(values: Values, sizes: Integers) -> Values:
    """Each subject's parameters at their rows or pieces, of which they have `sizes`."""
    return {name: own if own.shape[-1] == 1 else own.repeat(sizes, axis=-1) for name, own in values.items()}
