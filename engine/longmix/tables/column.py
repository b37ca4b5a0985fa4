"""One column, which can be read as numbers, dates, ids or levels, whichever its role in the model asks for."""

from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
from propcache.api import cached_property

from longmix.arrays import Floats, Integers, Mask
from longmix.errors import InputError
from longmix.schemas.base import Notice
from longmix.tables import grammar
from longmix.tables.cells import EMPTY, Cells, NumberCells, PaddedCells, Readings, regrouped
from longmix.tables.compact_dates import compact_date_seconds
from longmix.tables.conventions import ABSENT_FORMS, Conventions, Kind, infer_conventions, infer_kind, level_of
from longmix.tables.faults import cell_fault
from longmix.tables.labels import Labels, LazyLevels
from longmix.tables.lookalikes import may_be_doubtful_ids

UNKNOWN = -2

_PLAIN_NUMBERS = ABSENT_FORMS | {grammar.NUMBER}
_CENSORED = frozenset([grammar.BELOW, grammar.ABOVE])
_DATES = ABSENT_FORMS | {grammar.DATE}


class Column:
    """Named cells. The arrays that it returns may be shared, and are not to be written to."""

    def __init__(
        self,
        name: str,
        cells: Cells,
        label: str | None = None,
        declared_levels: Sequence[str] | None = None,
        conventions: Conventions | None = None,
    ) -> None:
        self.name = name
        self.label = label
        self.declared_levels = declared_levels
        """The order of the levels, where the source gives one. Some may not occur."""
        self._cells = cells
        self._given = conventions

    @property
    def cells(self) -> Cells:
        return self._cells

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def readings(self) -> Readings:
        return self.cells.read()

    @cached_property
    def kind(self) -> Kind:
        return self._given.kind if self._given else infer_kind(self.cells, self.readings)

    @cached_property
    def conventions(self) -> Conventions:
        if self._given is None and isinstance(self.cells, NumberCells):
            return Conventions(self.kind, keeps_spelling=isinstance(self.cells, PaddedCells))
        return self._given or infer_conventions(self.name, self.kind, self.cells)

    @cached_property
    def groups(self) -> tuple[Integers, Cells]:
        return self.cells.grouped()

    @cached_property
    def may_hold_doubtful_ids(self) -> bool:
        return may_be_doubtful_ids(self.groups[1])

    @property
    def holds_dates(self) -> bool:
        """Whether a model reads it as dates. That includes numbers such as 20200131, which elsewhere may be ids."""
        return self.kind == "date" or self._compact_dates is not None

    @cached_property
    def _compact_dates(self) -> Floats | None:
        if self._floats is not None:
            return compact_date_seconds(self._floats) if self.kind == "number" else None
        if self.kind != "number" or not self.readings.present <= _PLAIN_NUMBERS:
            return None
        seconds = compact_date_seconds(self.readings.values)
        return None if seconds is None else self.readings.per_row(seconds)

    def row_number(self, position: int) -> int:
        """Where a row was before any `take`, counting from 0."""
        return position

    def text(self, position: int) -> str:
        return self.cells.take(np.array([position])).texts()[0]

    def take(self, positions: Integers) -> "Column":
        return _Slice(self, positions)

    def copied(self, positions: Integers) -> "Column":
        """These rows as a column of a new table, which numbers them afresh."""
        return Column(self.name, self.cells.take(positions), self.label, self.declared_levels, self.conventions)

    def with_cells(self, cells: Cells, name: str | None = None) -> "Column":
        """The same column with other cells, which are typed afresh unless the source declared their type."""
        return Column(name or self.name, cells, self.label, self.declared_levels, self._given)

    def numbers(self) -> Floats:
        """The values, with NaN for missing. A word, a censored cell or an infinite value is refused."""
        return self._values(_PLAIN_NUMBERS, "number") if self._floats is None else self._floats

    @cached_property
    def _floats(self) -> Floats | None:
        """The values, if they are stored as numbers and so need no reading."""
        if type(self._cells) not in (NumberCells, PaddedCells):
            return None
        values = cast(NumberCells, self.cells).values.astype(float, copy=False)
        return None if np.count_nonzero(np.isinf(values)) else _read_only(values)

    def measurements(self) -> tuple[Floats, Integers | None]:
        """The values and, if any is censored, -1 for each cell below its limit, +1 above it and 0 otherwise.

        The value of `<0.8` is 0.8. The value of `BLQ`, which states no limit, is NaN.
        """
        if self._floats is not None:
            return self._floats, None
        values = self._values(_PLAIN_NUMBERS | _CENSORED, "number")
        if not self.readings.present & _CENSORED:
            return values, None
        forms = self.readings.forms
        return values, self.readings.per_row((forms == grammar.ABOVE).astype(np.int8) - (forms == grammar.BELOW))

    def seconds(self) -> Floats:
        """Seconds since 1970 in UTC, with NaN for missing."""
        return self._values(_DATES, "date") if self._compact_dates is None else self._compact_dates

    def _values(self, allowed: frozenset[int], wanted: Kind) -> Floats:
        readings = self.readings
        if wanted == "number" and grammar.BOOLEAN in readings.present and self.kind == "text":
            allowed |= {grammar.BOOLEAN}
        if not readings.present <= allowed or np.count_nonzero(np.isinf(readings.values)):
            faulty = readings.per_row(~readings.where(allowed) | np.isinf(readings.values))
            raise self._fault(faulty, wanted)
        return _read_only(readings.per_row(readings.values))

    def _fault(self, faulty: Mask, wanted: Kind) -> InputError:
        first = int(faulty.argmax())
        return cell_fault(self.name, self.row_number(first), self.text(first), int(faulty.sum()), wanted)

    def missing(self) -> Mask:
        """The rows without a value, when the column is read as its own kind. A censored cell has a value."""
        is_text = self.kind == "text"
        absent: Mask = self.readings.per_row(self.readings.where([grammar.MISSING] if is_text else ABSENT_FORMS))
        return absent & ~self.matches(["NA", "na"]) if absent.any() and self.conventions.na_is_level else absent

    def identifiers(self) -> Labels:
        """Ids, exactly as written: `007`, `7` and `NA` are three of them. Only an empty cell is missing."""
        codes, distinct = self.groups
        return Labels(codes, LazyLevels(distinct))

    def categories(self) -> Labels:
        """Levels of a factor: missing markers are missing, and a number has one spelling. See `marker_notice`."""
        return self._categories

    @cached_property
    def _categories(self) -> Labels:
        codes, distinct = self.groups
        texts = distinct.texts()
        levels = [level_of(text, self.conventions) for text in texts]
        if levels == texts:
            return Labels(codes, levels)
        seen = {"": EMPTY}
        merged = [seen.setdefault(level, len(seen) - 1) for level in levels]
        return Labels(np.array([*merged, EMPTY])[codes], list(seen)[1:])

    def codes_in(self, levels: Sequence[str]) -> Integers:
        """Each row's index in known `levels`: -1 if it is missing and -2 (UNKNOWN) if it is none of them.

        A cell is the level that is spelt like it, else the only one of equal value. So a listed `NA` is a level.
        """
        codes, distinct = self.groups
        index = {level: position for position, level in enumerate(levels)}
        texts = distinct.texts()
        if unspelt := [text for text in texts if text not in index]:
            by_value: dict[str, int] = {}
            for position, value in enumerate(map(grammar.canonical_text, levels)):
                by_value[value] = UNKNOWN if value in by_value else position
            for text in unspelt:
                is_missing = not level_of(text, self.conventions)
                index[text] = EMPTY if is_missing else by_value.get(grammar.canonical_text(text), UNKNOWN)
        return np.array([*map(index.__getitem__, texts), EMPTY])[codes]

    def marker_notice(self) -> Notice | None:
        """For a factor of words that holds `NA`, which could be a level or a missing value: how it was read."""
        if self.kind != "text" or self.declared_levels is not None or "NA" not in self.groups[1].texts():
            return None
        start = f"'NA' in {np.count_nonzero(self.matches(['NA']))} rows of '{self.name}' was read as"
        if self.conventions.na_is_level:
            return Notice(code="na_is_level", message=f"{start} a level. If it means missing, leave it out by `where`.")
        return Notice(code="na_is_missing", message=f"{start} missing. If it is a level, list it in `factors`.")

    def matches(self, values: Iterable[object]) -> Mask:
        """The rows that hold one of the values. Text finds its own spelling if that occurs, else an equal value."""
        codes, distinct = self.groups
        texts = distinct.texts()
        spellings = set(texts)
        exact, equal = set(), set()
        for value in values:
            text = grammar.cell_text(value)
            exact.add(text)
            if text not in spellings or not (isinstance(value, str) or self.kind == "text"):
                equal.add(grammar.canonical_text(text))
        kept = [text in exact or (bool(equal) and grammar.canonical_text(text) in equal) for text in texts]
        return np.array([*kept, "" in exact])[codes]


def _read_only(values: Floats) -> Floats:
    view = values.view()
    view.setflags(write=False)
    return view


class _Slice(Column):
    """Some rows of another column. The whole is parsed once, however many slices are taken of it."""

    def __init__(self, whole: Column, positions: Integers) -> None:
        super().__init__(whole.name, whole.cells, whole.label, whole.declared_levels)
        self._whole = whole
        self._positions = positions

    def __len__(self) -> int:
        return len(self._positions)

    @cached_property
    def cells(self) -> Cells:
        return self._cells.take(self._positions)

    @cached_property
    def readings(self) -> Readings:
        return self._whole.readings.take(self._positions)

    @cached_property
    def kind(self) -> Kind:
        return self._whole.kind

    @cached_property
    def conventions(self) -> Conventions:
        return self._whole.conventions

    @cached_property
    def groups(self) -> tuple[Integers, Cells]:
        codes, distinct = self._whole.groups
        return regrouped(codes[self._positions], distinct)

    @cached_property
    def may_hold_doubtful_ids(self) -> bool:
        return self._whole.may_hold_doubtful_ids

    def row_number(self, position: int) -> int:
        return self._whole.row_number(int(self._positions[position]))

    def take(self, positions: Integers) -> Column:
        return _Slice(self._whole, self._positions[positions])
