"""Long columns of text, held in Arrow, and the cells that each Arrow type becomes."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from propcache.api import cached_property

from longmix.arrays import Integers, Mask
from longmix.errors import InputError
from longmix.tables import bulk, grammar
from longmix.tables.bulk import TEXT, as_floats, as_seconds, text_lengths, trimmed
from longmix.tables.cells import EMPTY, FEW_CELLS, Cells, DateCells, NumberCells, Readings, TextCells, cells_of_values
from longmix.tables.coded_cells import CodedCells, readings_by_code
from longmix.tables.decimals import decimal_values, is_short_decimal

SECONDS_PER_DAY = 86_400
PROBED_CELLS = 8
"""A failed Arrow cast is slow, so a column is cast only if its first few cells suggest that it will succeed."""
PICKED_CELLS = 4
_LEFT_OUT_OF_A_CAST = {grammar.MISSING, grammar.PLACEHOLDER, grammar.BELOW, grammar.ABOVE}


class ArrowText(Cells):
    """Trimmed text. A cell without a value is null or empty."""

    def __init__(self, array: pa.Array) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def take(self, positions: Integers) -> Cells:
        return ArrowText(self._array.take(positions))

    def texts(self) -> list[str]:
        return [text or "" for text in self._array.to_pylist()]

    def grouped(self) -> tuple[Integers, Cells]:
        return self._groups

    @cached_property
    def _groups(self) -> tuple[Integers, Cells]:
        return groups_of_encoded(self._array.dictionary_encode())

    def read(self) -> Readings:
        head = {grammar.read_cell(text or "")[0] for text in self._array[:PROBED_CELLS].to_pylist()}
        for form in (grammar.NUMBER, grammar.DATE):
            if head - _LEFT_OUT_OF_A_CAST <= {form}:
                with suppress(pa.ArrowInvalid):
                    return self._read_by_cast(form)
        return self._read_distinct()

    def _read_by_cast(self, form: int) -> Readings:
        values, odd = bulk.cast_values(self._array, form)
        forms = np.full(len(values), form, np.int8)
        if len(odd):
            rest = type(self)(self._array.take(odd))._read_distinct()
            values = np.require(values, requirements="W")
            forms[odd], values[odd] = rest.per_row(rest.forms), rest.per_row(rest.values)
        return Readings(forms, values)

    def _read_distinct(self) -> Readings:
        codes, distinct = self._groups
        return readings_by_code(codes, distinct.read())

    def filled(self) -> Mask:
        filled: Mask = text_lengths(self._array) > 0
        return filled & bulk.as_mask(self._array.is_valid()) if self._array.null_count else filled

    def has_codes(self) -> bool:
        possible = bulk.may_have_leading_zero(self._array)
        return possible and bool(bulk.full_matches(self._array, grammar.LEADING_ZERO_PATTERN).any())

    def to_arrow(self) -> pa.Array:
        return self._array


class _DistinctText(ArrowText):
    """Text in which no cell is empty or repeated."""

    def take(self, positions: Integers) -> Cells:
        if len(positions) > PICKED_CELLS:
            return super().take(positions)
        # One subject's id, say. Picking it out costs a tenth of a call to Arrow's `take`.
        return TextCells([self._array[position].as_py() for position in positions.tolist()])

    def grouped(self) -> tuple[Integers, Cells]:
        return np.arange(len(self)), self

    def _read_distinct(self) -> Readings:
        return bulk.read_by_pattern(self._array)


def _codes(indices: pa.Array) -> Integers:
    return np.array((indices.fill_null(EMPTY) if indices.null_count else indices).to_numpy(), np.intp)


def groups_of_encoded(encoded: pa.DictionaryArray) -> tuple[Integers, Cells]:
    """`Cells.grouped`, from what `dictionary_encode` makes of trimmed text."""
    codes, distinct = _codes(encoded.indices), encoded.dictionary
    lengths = text_lengths(distinct)
    if not lengths.all():
        codes = np.append(np.where(lengths > 0, np.cumsum(lengths > 0) - 1, EMPTY), EMPTY)[codes]
        distinct = distinct.filter(lengths > 0)
    return codes, TextCells(distinct.to_pylist()) if len(distinct) <= FEW_CELLS else _DistinctText(distinct)


def as_text(cells: Cells) -> pa.Array:
    """Any cells as an Arrow array of their texts."""
    if not isinstance(cells, NumberCells):
        return cells.to_arrow()
    codes, distinct = cells.grouped()
    return CodedCells(codes, TextCells(distinct.texts())).to_arrow()


def stacked_text(parts: Sequence[Cells]) -> ArrowText:
    return ArrowText(pa.concat_arrays([as_text(part) for part in parts]))


def cells_of_arrow(name: str, array: pa.Array | pa.ChunkedArray) -> Cells:
    """Store an Arrow column. Booleans become TRUE and FALSE, and durations become days."""
    if pa.types.is_dictionary(array.type):
        return _dictionary_cells(name, array)
    stored_as = array.type
    is_text = stored_as in (TEXT, pa.string(), pa.string_view(), pa.binary(), pa.large_binary())
    if is_text and stored_as != TEXT:
        try:
            array = array.cast(TEXT)
        except pa.ArrowInvalid:
            raise InputError("invalid_encoding", f"Column '{name}' holds bytes that are not UTF-8 text.") from None
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if is_text:
        return cells_of_values(array.to_pylist()) if len(array) <= FEW_CELLS else ArrowText(trimmed(array))
    if stored_as == pa.float64() or pa.types.is_null(stored_as):
        return NumberCells(as_floats(array))
    if pa.types.is_integer(stored_as):
        return _integer_cells(array)
    if is_short_decimal(stored_as):
        return NumberCells(decimal_values(array))
    if pa.types.is_floating(stored_as) or pa.types.is_decimal(stored_as):
        # Through text, so that a single-precision 0.1 stays 0.1.
        return NumberCells(as_floats(array.cast(TEXT)))
    if pa.types.is_boolean(stored_as):
        return ArrowText(pc.if_else(array, "TRUE", "FALSE").cast(TEXT))
    if pa.types.is_timestamp(stored_as):
        return DateCells(as_seconds(array))
    if pa.types.is_date(stored_as):
        return DateCells(as_seconds(array.cast(pa.timestamp("ms"))))
    if pa.types.is_duration(stored_as):
        return NumberCells(as_seconds(array) / SECONDS_PER_DAY)
    return cells_of_values(array.to_pylist())


def _integer_cells(array: pa.Array) -> Cells:
    if not array.null_count and array.type != pa.uint64():
        return NumberCells(array.to_numpy().astype(np.int64, copy=False))
    try:
        return NumberCells(as_floats(array.cast(pa.float64())))
    except pa.ArrowInvalid:
        return ArrowText(array.cast(TEXT))


def _dictionary_cells(name: str, array: pa.Array | pa.ChunkedArray) -> Cells:
    whole = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    entries = cells_of_arrow(name, whole.dictionary)
    if isinstance(entries, NumberCells):
        return cells_of_arrow(name, whole.dictionary_decode())
    return CodedCells.of_entries(_codes(whole.indices.cast(pa.int64())), entries)
