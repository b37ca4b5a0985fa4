"""Text that repeats, stored once."""

import math
from typing import TYPE_CHECKING

import numpy as np

from longmix.arrays import Integers, Mask
from longmix.tables import grammar
from longmix.tables.cells import EMPTY, Cells, Readings, regrouped

if TYPE_CHECKING:
    import pyarrow as pa


class CodedCells(Cells):
    """What `Cells.grouped` returns, as cells: each distinct text occurs, none is empty, and they are in order."""

    def __init__(self, codes: Integers, distinct: Cells) -> None:
        self._codes = codes
        self._distinct = distinct

    @classmethod
    def of_entries(cls, codes: Integers, entries: Cells) -> "CodedCells":
        """From indices into texts that may be repeated, empty, unused or in any order."""
        merged, distinct = entries.grouped()
        return cls(np.append(merged, EMPTY), distinct).take(codes)

    def __len__(self) -> int:
        return len(self._codes)

    def take(self, positions: Integers) -> "CodedCells":
        return CodedCells(*regrouped(self._codes[positions], self._distinct))

    def texts(self) -> list[str]:
        texts = [*self._distinct.texts(), ""]
        return [texts[code] for code in self._codes.tolist()]

    def grouped(self) -> tuple[Integers, Cells]:
        return self._codes, self._distinct

    def read(self) -> Readings:
        return readings_by_code(self._codes, self._distinct.read())

    def filled(self) -> Mask:
        return np.asarray(self._codes != EMPTY)

    def has_codes(self) -> bool:
        return self._distinct.has_codes()

    def to_dictionary(self) -> "pa.DictionaryArray":
        import pyarrow as pa

        codes = self._codes.astype(np.min_scalar_type(-len(self._distinct) - 1))
        indices = pa.array(codes, mask=codes == EMPTY if codes.min(initial=0) == EMPTY else None)
        return pa.DictionaryArray.from_arrays(indices, self._distinct.to_arrow(), safe=False)

    def to_arrow(self) -> "pa.Array":
        return self.to_dictionary().dictionary_decode()


def readings_by_code(codes: Integers, distinct: Readings) -> Readings:
    forms, values = distinct.per_row(distinct.forms), distinct.per_row(distinct.values)
    # A last entry for the code EMPTY to point at.
    return Readings(np.concatenate([forms, _MISSING_FORM]), np.concatenate([values, _MISSING_VALUE]), codes)


_MISSING_FORM = np.array([grammar.MISSING], np.int8)
_MISSING_VALUE = np.array([math.nan])
