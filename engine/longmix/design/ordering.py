"""Putting rows in order of subject, and within a subject in order of time or visit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from longmix.arrays import Floats, Integers, Mask
from longmix.tables.table import Labels

_POSITION_BITS = 32


class Arrangement(NamedTuple):
    """Some of a frame's rows, grouped by subject."""

    picked: Integers | slice
    """Indexes a column. A slice when every row is used and in place, so that nothing is copied."""
    positions: Integers
    starts: Integers
    codes: Integers
    """(N,) each subject's code in the frame, in ascending order."""
    subjects: Sequence[str]

    def pick(self, values: Floats) -> Floats:
        """Along the last axis."""
        return values if isinstance(self.picked, slice) else values.take(self.picked, axis=-1, mode="clip")


def arrange(subjects: Labels, used: Mask | None, key: Floats | None) -> Arrangement:
    if used is None and key is None and len(subjects.levels) == 1:
        # The usual prediction, which would spend longer on finding this order than on its arithmetic.
        return Arrangement(slice(None), *in_place(len(subjects.codes)), subjects.codes[:1], subjects.levels)
    picked = in_order(subjects.codes, used, key)
    codes = subjects.codes[picked]
    is_edge = np.ones(len(codes) + 1, bool)
    np.not_equal(codes[1:], codes[:-1], out=is_edge[1:-1])
    starts = is_edge.nonzero()[0]
    present, names = codes[starts[:-1]], subjects.levels
    if len(present) < len(names):
        every_name = list(names)
        names = [every_name[code] for code in present.tolist()]
    return Arrangement(picked, np.arange(len(codes)) if isinstance(picked, slice) else picked, starts, present, names)


def in_place(n_rows: int) -> tuple[Integers, Integers]:
    """The positions and starts of one subject's rows as they come."""
    return np.arange(n_rows), np.array([0, n_rows])


def in_order(codes: Integers, used: Mask | None, key: Floats | None) -> Integers | slice:
    """An index of the used rows, by code and then by key. Without a key, a subject's rows keep their order."""
    if used is not None:
        kept = used.nonzero()[0]
        return kept[in_order(codes[kept], None, None if key is None else key[kept])]
    descends = codes[1:] < codes[:-1]
    if key is not None:
        descends |= (key[1:] < key[:-1]) & (codes[1:] == codes[:-1])
    if not np.count_nonzero(descends):
        return slice(None)
    if key is None:
        return _stable_order(codes)
    by_key = key.argsort()
    return by_key[_stable_order(codes[by_key])]


def _stable_order(codes: Integers) -> Integers:
    """Sorting codes with their positions packed in is several times faster than a stable argsort."""
    packed = codes.astype(np.int64) << _POSITION_BITS | np.arange(len(codes))
    packed.sort()
    return packed & ((1 << _POSITION_BITS) - 1)


def repeats(codes: Integers, key: Floats) -> Integers:
    """Among rows that are in order, the positions of those that the next row repeats."""
    return np.flatnonzero((key[1:] == key[:-1]) & (codes[1:] == codes[:-1]))


def earliest(subjects: Labels, values: Floats) -> Floats:
    """Each subject's least value, or NaN. A last entry serves the code -1."""
    least = np.full(len(subjects.levels) + 1, np.inf)
    np.fmin.at(least, subjects.codes, values)
    least[-1] = np.inf
    least[least == np.inf] = np.nan
    return least
