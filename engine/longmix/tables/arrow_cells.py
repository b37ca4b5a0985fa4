"""Long columns of text, held in Arrow, and the cells that each Arrow type becomes."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from longmix.arrays import Floats, Integers, Mask
from longmix.errors import InputError
from longmix.tables import grammar
from longmix.tables.cells import (
    EMPTY,
    FEW_CELLS,
    MICROSECONDS,
    Cells,
    DateCells,
    NumberCells,
    Readings,
    TextCells,
    cells_of_values,
    renumbered,
)

TEXT = pa.large_string()
SECONDS_PER_DAY = 86_400
PROBED_CELLS = 8
"""A failed Arrow cast is slow, so a column is cast only if its first few cells suggest that it will succeed."""
_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
# Anything but a word starts with a digit or a sign, is short and free of digits, or spells out a limit or a month.
_MAY_HAVE_MEANING = r"^(?:[^A-Za-z]|[^0-9]{0,9}$|(?i:below|above)|[A-Za-z]{3,9}\.? [0-9]{1,2},? [0-9]{4})"
_HYPHENATED_ID = r"^[0-9]+(?:-[0-9]+|-[0-9]{3,}-[0-9]+)$"


class ArrowText(Cells):
    """Trimmed text. A cell without a value is null or empty."""

    def __init__(self, array: pa.Array) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def take(self, positions: Integers) -> "ArrowText":
        return ArrowText(self._array.take(positions))

    def texts(self) -> list[str]:
        return [text or "" for text in self._array.to_pylist()]

    def grouped(self) -> tuple[Integers, Cells]:
        return self._groups

    @cached_property
    def _groups(self) -> tuple[Integers, Cells]:
        encoded = self._array.dictionary_encode()
        indices, distinct = encoded.indices, encoded.dictionary
        codes = (indices.fill_null(EMPTY) if indices.null_count else indices).to_numpy().astype(np.intp)
        lengths = text_lengths(distinct)
        if not lengths.all():
            codes[codes == lengths.argmin()] = EMPTY
            codes, used = renumbered(codes, len(distinct))
            distinct = distinct.take(used)
        return codes, TextCells(distinct.to_pylist()) if len(distinct) <= FEW_CELLS else ArrowText(distinct)

    def read(self) -> Readings:
        head = [text or "" for text in self._array[:PROBED_CELLS].to_pylist()]
        if all(grammar.read_cell(text)[0] in (grammar.NUMBER, grammar.MISSING) for text in head):
            with suppress(pa.ArrowInvalid):
                return Readings.of_values(_as_floats(_without_markers(self._array)), grammar.NUMBER)
        codes, distinct = self._groups
        read = _read_distinct(distinct.to_arrow().fill_null("")) if isinstance(distinct, ArrowText) else distinct.read()
        # A last entry for the code EMPTY to point at.
        forms = np.concatenate([read.forms, np.array([grammar.MISSING], np.int8)])
        return Readings(forms, np.concatenate([read.values, [math.nan]]), codes)

    def has_codes(self) -> bool:
        offsets = _offsets(self._array)
        lengths = np.diff(offsets)
        starts = offsets[:-1][lengths > 1]
        characters = np.frombuffer(self._array.buffers()[2] or b"", np.uint8)
        zero_then_digit = (characters[starts] == ord("0")) & (characters[starts + 1] != ord("."))
        if not zero_then_digit.any() and lengths.max(initial=0) < grammar.FLOAT_DIGITS:
            return False
        return bool(full_matches(self._array, grammar.CODE_PATTERN).any())

    def to_arrow(self) -> pa.Array:
        return self._array


def _offsets(text: pa.Array) -> Integers:
    return np.frombuffer(text.buffers()[1], np.int64, len(text) + 1, 8 * text.offset)


def text_lengths(text: pa.Array) -> Integers:
    """The bytes in each cell."""
    offsets = _offsets(text)
    return offsets[1:] - offsets[:-1]


def full_matches(text: pa.Array, pattern: str) -> Mask:
    return as_mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def as_mask(booleans: pa.Array) -> Mask:
    return np.asarray(booleans.fill_null(False).to_numpy(zero_copy_only=False))


def _as_floats(array: pa.Array) -> Floats:
    return np.asarray(array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def blanked(text: pa.Array, rows: Mask) -> pa.Array:
    """The same text with these rows null, without copying it."""
    if text.offset:
        text = pa.concat_arrays([text])
    valid = ~rows & as_mask(text.is_valid()) if text.null_count else ~rows
    validity = pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(TEXT, len(text), [validity, *text.buffers()[1:]])


def _without_markers(text: pa.Array) -> pa.Array:
    offsets = _offsets(text)
    characters = np.frombuffer(text.buffers()[2] or b" ", np.uint8)
    # No marker ends in a digit, which rules out nearly every cell without a look-up.
    last = characters[offsets[1:] - 1]
    doubtful = np.flatnonzero((last < ord("0")) | (last > ord("9")) | (offsets[1:] == offsets[:-1]))
    if not len(doubtful):
        return text
    rows = np.zeros(len(text), bool)
    rows[doubtful] = as_mask(pc.is_in(text.take(doubtful), pa.array(grammar.MISSING_MARKERS, TEXT)))
    return blanked(text, rows)


def _read_distinct(text: pa.Array) -> Readings:
    """Read numbers and ISO dates in bulk, pass over plain words, and leave the rest to the grammar."""
    forms, values = np.full(len(text), grammar.WORD, np.int8), np.full(len(text), math.nan)
    unread = as_mask(pc.match_substring_regex(text, _MAY_HAVE_MEANING))
    numbers = full_matches(text, grammar.NUMBER_PATTERN)
    forms[numbers], values[numbers] = grammar.NUMBER, _as_floats(text.filter(numbers))
    unread &= ~numbers
    for pattern, zone in [("", None), ("(?:Z|[-+][0-9]{2}:[0-9]{2})", "UTC")]:
        if np.count_nonzero(unread) > FEW_CELLS:
            dates = full_matches(text, r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]+)?" + pattern)
            with suppress(pa.ArrowInvalid):
                values[dates] = _seconds(text.filter(dates).cast(pa.timestamp("us", zone)))
                forms[dates] = grammar.DATE
                unread &= ~dates
    if np.count_nonzero(unread) > FEW_CELLS:
        local = full_matches(text, grammar.LOCAL_NUMBER_PATTERN) & full_matches(text, ".*,.*")
        forms[local] = grammar.LOCAL_NUMBER
        unread &= ~local & ~as_mask(pc.match_substring_regex(text, _HYPHENATED_ID))
    rest = Readings.of_texts(text.filter(unread).to_pylist())
    forms[unread], values[unread] = rest.forms, rest.values
    return Readings(forms, values)


def _seconds(times: pa.Array) -> Floats:
    seconds: Floats = _as_floats(times.cast(pa.int64())) / _TICKS_PER_SECOND[times.type.unit]
    # Tables store dates to the microsecond, so a finer digit would not survive a round trip.
    return np.rint(seconds * MICROSECONDS) / MICROSECONDS if times.type.unit == "ns" else seconds


def as_text(cells: Cells) -> pa.Array:
    """Any cells as an Arrow array of their texts."""
    if not isinstance(cells, NumberCells):
        return cells.to_arrow()
    codes, distinct = cells.grouped()
    return TextCells(distinct.texts()).to_arrow().take(pa.array(codes, mask=codes == EMPTY))


def stacked_text(parts: Sequence[Cells]) -> ArrowText:
    return ArrowText(pa.concat_arrays([as_text(part) for part in parts]))


def trimmed(text: pa.Array) -> pa.Array:
    characters = np.frombuffer(text.buffers()[2] or b"", np.int8)
    # As signed bytes, every kind of space is at most 32, in ASCII or beyond it.
    return pc.utf8_trim_whitespace(text) if characters.min(initial=127) <= ord(" ") else text


def cells_of_arrow(name: str, array: pa.Array | pa.ChunkedArray) -> Cells:
    """Store an Arrow column. Booleans become TRUE and FALSE, and durations become days."""
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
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
        return NumberCells(_as_floats(array))
    if pa.types.is_integer(stored_as):
        return _integer_cells(array)
    if pa.types.is_floating(stored_as) or pa.types.is_decimal(stored_as):
        # Through text, so that a single-precision 0.1 stays 0.1.
        return NumberCells(_as_floats(array.cast(TEXT)))
    if pa.types.is_boolean(stored_as):
        return ArrowText(pc.if_else(array, "TRUE", "FALSE").cast(TEXT))
    if pa.types.is_timestamp(stored_as):
        return DateCells(_seconds(array))
    if pa.types.is_date(stored_as):
        return DateCells(_seconds(array.cast(pa.timestamp("ms"))))
    if pa.types.is_duration(stored_as):
        return NumberCells(_seconds(array) / SECONDS_PER_DAY)
    return cells_of_values(array.to_pylist())


def _integer_cells(array: pa.Array) -> Cells:
    if not array.null_count and array.type != pa.uint64():
        return NumberCells(array.to_numpy().astype(np.int64, copy=False))
    try:
        return NumberCells(_as_floats(array.cast(pa.float64())))
    except pa.ArrowInvalid:
        return ArrowText(array.cast(TEXT))
