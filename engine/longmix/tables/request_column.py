"""The few values that a request gives for one column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from propcache.api import cached_property

from longmix.arrays import Floats, Integers
from longmix.tables import grammar
from longmix.tables.cells import Cells, cells_of_values
from longmix.tables.column import Column
from longmix.tables.labels import Labels

_NUMBER_TYPES = frozenset([float, int])


class RequestColumn(Column):
    """Values that need no reading, such as a level as the model spells it, are passed on without becoming cells.

    Anything else is left to the rules of `Column`.
    """

    label = declared_levels = _given = None

    def __init__(self, name: str, values: Sequence[Any]) -> None:
        self.name, self._values_given = name, values

    @cached_property
    def _cells(self) -> Cells:  # type: ignore[override]
        return cells_of_values(self._values_given)

    def numbers(self) -> Floats:
        values = self._values_given
        if _NUMBER_TYPES.issuperset(map(type, values)) and max(map(abs, values)) <= grammar.LARGEST_EXACT_INTEGER:
            return np.array(values, float)
        return super().numbers()

    def codes_in(self, levels: Sequence[str]) -> Integers:
        if all(type(value) is str and value in levels for value in self._values_given):
            return np.array(list(map(levels.index, self._values_given)))
        return super().codes_in(levels)

    def identifiers(self) -> Labels:
        first = self._values_given[0]
        if all(type(value) is str and value == first for value in self._values_given) and (
            text := grammar.cell_text(first)
        ):
            return Labels(np.zeros(len(self._values_given), np.intp), [text])
        return super().identifiers()
