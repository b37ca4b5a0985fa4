"""The cells of a column as they are stored, before a role gives them a meaning.

Nothing here needs Arrow until a table is written, so that a few rows of a request cost microseconds.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from propcache.api import cached_property

from longmix.arrays import Floats, Integers, Mask
from longmix.tables import grammar

if TYPE_CHECKING:
    import pyarrow as pa

EMPTY = -1
MICROSECONDS = 1e6


@dataclass(frozen=True)
class Readings:
    """The form and value of each entry. Entries are rows, or distinct texts when `entry_of_row` is given."""

    forms: Integers
    values: Floats
    entry_of_row: Integers | None = None

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> "Readings":
        read = [grammar.read_cell(text) for text in texts]
        return cls(np.array([form for form, _ in read], np.int8), np.array([value for _, value in read], float))

    @classmethod
    def of_values(cls, values: Floats, form: int) -> "Readings":
        return cls(np.where(np.isnan(values), np.int8(grammar.MISSING), np.int8(form)), values)

    def per_row(self, entries: Any) -> Any:
        return entries if self.entry_of_row is None else entries[self.entry_of_row]

    def take(self, positions: Integers) -> "Readings":
        entries = positions if self.entry_of_row is None else self.entry_of_row[positions]
        return Readings(self.forms[entries], self.values[entries])

    @cached_property
    def present(self) -> frozenset[int]:
        """The forms that occur."""
        as_bytes = self.forms.tobytes()
        return frozenset(form for form in range(grammar.N_FORMS) if form in as_bytes)

    def count(self, *forms: int) -> int:
        """How many rows have one of these forms."""
        counted = self.present & set(forms)
        return int(np.count_nonzero(self.per_row(self.where(counted)))) if counted else 0

    def where(self, forms: Iterable[int]) -> Mask:
        """The entries that have one of these forms."""
        found = np.zeros(len(self.forms), bool)
        for form in self.present.intersection(forms):
            found |= self.forms == form
        return found


class Cells(ABC):
    """An immutable run of cells."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, positions: Integers) -> "Cells": ...

    @abstractmethod
    def texts(self) -> list[str]:
        """Each cell as trimmed text, empty where there is no value."""

    @abstractmethod
    def grouped(self) -> tuple[Integers, "Cells"]:
        """Each row's index among the distinct cells, or EMPTY, and those cells in order of first appearance."""

    @abstractmethod
    def read(self) -> Readings: ...

    @abstractmethod
    def filled(self) -> Mask:
        """The cells that are not empty."""

    @abstractmethod
    def to_arrow(self) -> "pa.Array": ...

    def has_codes(self) -> bool:
        """Whether some cell is a whole number with a leading zero, such as `007`."""
        return False


class NumberCells(Cells):
    """Floats with NaN for missing, or 64-bit integers, which may be ids too long for a float."""

    def __init__(self, values: Floats | Integers) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    @property
    def style(self) -> object:
        """Equal for cells that spell the same value alike."""
        return type(self)

    def holding(self, values: Floats | Integers) -> "NumberCells":
        """Cells of the same sort with other values."""
        return type(self)(values)

    def take(self, positions: Integers) -> "NumberCells":
        return self.holding(self.values[positions])

    def texts(self) -> list[str]:
        return [grammar.cell_text(value) for value in self.values.tolist()]

    def grouped(self) -> tuple[Integers, Cells]:
        distinct, codes = np.unique(self._keys(), return_inverse=True)
        codes[np.isnan(self.values)] = EMPTY
        codes, used = renumbered(codes, len(distinct))
        return codes, self.holding(distinct[used].view(self.values.dtype))

    def _keys(self) -> Floats | Integers:
        """Equal where the texts are."""
        return self.values

    def read(self) -> Readings:
        return Readings.of_values(self.values.astype(float, copy=False), grammar.NUMBER)

    def filled(self) -> Mask:
        return ~np.isnan(self.values)

    def to_arrow(self) -> "pa.Array":
        import pyarrow as pa

        missing = np.isnan(self.values)
        return pa.array(self.values, mask=missing if missing.any() else None)


class PaddedCells(NumberCells):
    """Numbers that were all written with the same count of decimals, and are spelt so still: `1.10` may be an id."""

    def __init__(self, values: Floats, places: int) -> None:
        super().__init__(values)
        self.places = places

    @property
    def style(self) -> object:
        return self.places

    def holding(self, values: Floats) -> "PaddedCells":
        return PaddedCells(values, self.places)

    def _keys(self) -> Integers:
        return self.values.view(np.int64)  # Keeps -0.00 apart from 0.00.

    def texts(self) -> list[str]:
        pattern = f"%.{self.places}f"
        return ["" if math.isnan(value) else pattern % value for value in self.values.tolist()]


class DateCells(NumberCells):
    """Seconds since the epoch, with NaN for missing."""

    def texts(self) -> list[str]:
        return [grammar.date_text(value) for value in self.values.tolist()]

    def read(self) -> Readings:
        return Readings.of_values(self.values, grammar.DATE)

    def to_arrow(self) -> "pa.Array":
        import pyarrow as pa

        missing = np.isnan(self.values)
        ticks = np.rint(np.where(missing, 0, self.values) * MICROSECONDS).astype(np.int64)
        return pa.array(ticks, pa.timestamp("us"), mask=missing)


class TextCells(Cells):
    """Trimmed Python strings."""

    def __init__(self, texts: list[str]) -> None:
        self._texts = texts

    def __len__(self) -> int:
        return len(self._texts)

    def take(self, positions: Integers) -> Cells:
        return cells_of_texts([self._texts[position] for position in positions.tolist()])

    def texts(self) -> list[str]:
        return self._texts

    def grouped(self) -> tuple[Integers, Cells]:
        seen = {"": EMPTY}
        codes = [seen.setdefault(text, len(seen) - 1) for text in self._texts]
        return np.array(codes, np.intp), TextCells(list(seen)[1:])

    def read(self) -> Readings:
        return Readings.of_texts(self._texts)

    def filled(self) -> Mask:
        return np.array(list(map(bool, self._texts)), bool)

    def has_codes(self) -> bool:
        return any(re.fullmatch(grammar.LEADING_ZERO_PATTERN, text) for text in self._texts if text.startswith("0"))

    def to_arrow(self) -> "pa.Array":
        import pyarrow as pa

        return pa.array([text or None for text in self._texts], pa.large_string())


FEW_CELLS = 100
"""Up to about here, a Python loop costs less than the calls into Arrow that would replace it."""
_FLOAT_TYPES = frozenset([float, int, type(None)])


def cells_of_values(values: Sequence[object]) -> Cells:
    """Store Python values: as floats if that loses nothing, and otherwise as text."""
    types = set(map(type, values))
    if types <= _FLOAT_TYPES and (int not in types or _integers_fit(values)):
        return NumberCells(np.array(values, float))
    return cells_of_texts([grammar.cell_text(value) for value in values])


def _integers_fit(values: Sequence[Any]) -> bool:
    return not any(type(value) is int and abs(value) > grammar.LARGEST_EXACT_INTEGER for value in values)


def cells_of_texts(texts: list[str]) -> Cells:
    if len(texts) <= FEW_CELLS:
        return TextCells(texts)
    from longmix.tables.arrow_cells import ArrowText

    return ArrowText(TextCells(texts).to_arrow())


def concatenated(parts: Sequence[Cells]) -> Cells:
    """Stack runs of cells. Runs of different types meet as text, which holds them all."""
    numbers = [part for part in parts if isinstance(part, NumberCells)]
    if len(numbers) == len(parts) and len({part.style for part in numbers}) == 1:
        joined = np.concatenate([part.values for part in numbers])
        if all(part.values.dtype == joined.dtype or _exact_as_floats(part.values) for part in numbers):
            return numbers[0].holding(joined)
    if sum(map(len, parts)) <= FEW_CELLS:
        return TextCells([text for part in parts for text in part.texts()])
    from longmix.tables.arrow_cells import stacked_text

    return stacked_text(parts)


def _exact_as_floats(integers: Integers) -> bool:
    return bool(np.abs(integers).max(initial=0) <= grammar.LARGEST_EXACT_INTEGER)


def regrouped(codes: Integers, distinct: Cells) -> tuple[Integers, Cells]:
    """`Cells.grouped` for some rows, from their indices into distinct cells."""
    if len(codes) and codes[0] == codes[-1] != EMPTY and not np.count_nonzero(codes != codes[0]):
        return np.zeros(len(codes), np.intp), distinct.take(codes[:1])
    if len(codes) >= len(distinct) > 0:
        # Often every cell still occurs, and in the same order: each biomarker of a panel has every subject.
        highest = np.maximum.accumulate(codes)
        if np.count_nonzero(highest[1:] != highest[:-1]) + (highest[0] != EMPTY) == len(distinct):
            return codes, distinct
    codes, used = renumbered(codes, len(distinct))
    return codes, distinct.take(used)


def renumbered(codes: Integers, n_codes: int) -> tuple[Integers, Integers]:
    """Number the codes that occur by first appearance, keeping EMPTY; also return the old code of each new one.

    Takes time in proportion to the rows, not to `n_codes`.
    """
    rows = np.arange(len(codes))
    scratch = np.empty(n_codes + 1, np.intp)
    scratch[codes] = len(codes)
    np.minimum.at(scratch, codes, rows)
    scratch[EMPTY] = -1
    used = codes[scratch[codes] == rows]
    scratch[used] = rows[: len(used)]
    return scratch[codes], used
