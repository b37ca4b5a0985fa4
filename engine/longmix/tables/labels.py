"""A column seen as levels."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, overload

import numpy as np
from propcache.api import cached_property

from longmix.arrays import Integers
from longmix.tables.cells import Cells


class Labels(NamedTuple):
    """Row i holds `levels[codes[i]]`, or is missing where the code is -1. Levels are in order of first appearance."""

    codes: Integers
    levels: Sequence[str]


class LazyLevels(Sequence[str]):
    """The texts of some cells, which become Python strings only when they are read."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells

    @cached_property
    def _texts(self) -> list[str]:
        return self._cells.texts()

    def __len__(self) -> int:
        return len(self._cells)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        if isinstance(index, slice):
            return self._cells.take(np.arange(*index.indices(len(self)))).texts()
        return self._texts[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple | LazyLevels) and self._texts == list(other)

    def __repr__(self) -> str:
        return f"LazyLevels({len(self)} levels)"
