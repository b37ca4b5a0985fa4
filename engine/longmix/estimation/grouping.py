"""The random effects of every grouping column, as one block-diagonal D: further groups first, the subject last."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats
from longmix.design.encoding import Encoding
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.likelihood.layout import DENSE, Layout, SlotLayout
from longmix.likelihood.parameters import Pattern

# Time grows as the cube of the groups' effects, and memory with rows × the effects that one subject touches.
MAX_GROUP_EFFECTS = 3_000
MAX_SLOT_CELLS = 50_000_000
# Up to this many effects × rows, plain columns are quicker than sparse sums over slots.
MOST_DENSE_CELLS = 100_000


@dataclass(frozen=True)
class EffectSet:
    """One grouping column's random effects."""

    group: str
    names: Sequence[str]
    blocks: Sequence[Sequence[int]]
    n_levels: int
    rows: slice
    """Their rows of the joint D."""


def effect_sets(encoding: Encoding, n_subjects: int) -> list[EffectSet]:
    parts = [(group.name, group.effect_names, group.blocks, len(group.levels)) for group in encoding.groups]
    parts.append((str(encoding.spec.subject), encoding.random_names, encoding.random_blocks, n_subjects))
    sets, start = [], 0
    for group, names, blocks, n_levels in parts:
        sets.append(EffectSet(group, names, blocks, n_levels, slice(start, start + len(names))))
        start += len(names)
    return sets


def joint_pattern(sets: Sequence[EffectSet]) -> Pattern:
    return Pattern.of([[own.rows.start + at for at in block] for own in sets for block in own.blocks])


def slot_columns(design: Design, sets: Sequence[EffectSet], random: Sequence[Floats]) -> tuple[Floats, Layout]:
    """The (slots, n) rows of the groups' effects, from each group's (effects, n) `random`, and where they belong."""
    width = sum(own.n_levels * len(own.names) for own in sets)
    if width > MAX_GROUP_EFFECTS:
        raise InputError(
            "too_many_levels",
            f"The grouping columns besides the subject have {width} effects, and the limit is {MAX_GROUP_EFFECTS}. "
            "Set `subject` to the column with the most levels.",
        )
    if width * design.n_rows <= MOST_DENSE_CELLS:
        plain = (
            ((group.codes == np.arange(own.n_levels)[:, None])[:, None] * columns).reshape(-1, design.n_rows)
            for own, group, columns in zip(sets, design.groups, random, strict=True)
        )
        return np.concatenate(list(plain)), DENSE
    values, slots, offset = [], [], 0
    for own, group, columns in zip(sets, design.groups, random, strict=True):
        pairs, pair = np.unique(design.owner * own.n_levels + group.codes, return_inverse=True)
        subject, level = np.divmod(pairs, own.n_levels)
        rank = np.arange(len(pairs)) - np.searchsorted(subject, subject)
        count, size = rank.max() + 1, len(own.names)
        if count * size * design.n_rows > MAX_SLOT_CELLS:
            raise InputError(
                "too_many_levels",
                f"One subject has rows in {count} levels of '{own.group}', too many for {design.n_rows} rows.",
            )
        levels = np.zeros((count, design.n_subjects), dtype=int)
        levels[rank, subject] = level
        slots.append((offset + levels[:, None] * size + np.arange(size)[:, None]).reshape(count * size, -1))
        values.append(((rank[pair] == np.arange(count)[:, None])[:, None] * columns).reshape(count * size, -1))
        offset += own.n_levels * size
    return np.concatenate(values), SlotLayout(np.concatenate(slots), width, design.sizes)
