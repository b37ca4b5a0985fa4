"""The grammar of a cell applied to many cells at once, on Arrow text and the bytes behind it."""

import math
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from longmix.arrays import Floats, Integers, Mask
from longmix.tables import grammar
from longmix.tables.cells import FEW_CELLS, MICROSECONDS, Readings

TEXT = pa.large_string()
_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
# Anything but a word starts with a digit or a sign, is short and free of digits, or spells out a limit or a month.
_MAY_HAVE_MEANING = r"^(?:[^A-Za-z]|[^0-9]{0,9}$|(?i:below|above)|[A-Za-z]{3,9}\.? [0-9]{1,2},? [0-9]{4})"
# Ids that start with a digit, such as `01-701-1015` or `12A`, have this shape. So do a few numbers and dates.
_ID_SHAPE = r"[0-9][-_0-9A-Za-z]*[0-9A-Za-z]"
_VALUE_SHAPE = (
    rf"{grammar.NUMBER_PATTERN}|[0-9]{{1,4}}-[0-9]{{1,2}}-[0-9].*|[0-9]{{1,2}}-*[A-Za-z]{{3,9}}-*[0-9]{{2,4}}"
)
_ISO_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]+)?"


def bytes_and_offsets(text: pa.Array) -> tuple[Integers, Integers]:
    """Cell i is `characters[offsets[i]:offsets[i + 1]]`."""
    _, offsets, characters = text.buffers()
    return np.frombuffer(characters or b"0", np.uint8), np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)


def text_lengths(text: pa.Array) -> Integers:
    """The bytes in each cell."""
    offsets = bytes_and_offsets(text)[1]
    return offsets[1:] - offsets[:-1]


def as_mask(booleans: pa.Array) -> Mask:
    return np.asarray((booleans.fill_null(False) if booleans.null_count else booleans).to_numpy(zero_copy_only=False))


def as_floats(array: pa.Array) -> Floats:
    return np.asarray(array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def as_seconds(times: pa.Array) -> Floats:
    seconds: Floats = as_floats(times.cast(pa.int64())) / _TICKS_PER_SECOND[times.type.unit]
    # Tables store dates to the microsecond, so a finer digit would not survive a round trip.
    return np.rint(seconds * MICROSECONDS) / MICROSECONDS if times.type.unit == "ns" else seconds


def full_matches(text: pa.Array, pattern: str) -> Mask:
    return as_mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def blanked(text: pa.Array, rows: Mask) -> pa.Array:
    """The same text with these rows null, without copying it."""
    if text.offset:
        text = pa.concat_arrays([text])
    valid = ~rows & as_mask(text.is_valid()) if text.null_count else ~rows
    validity = pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(TEXT, len(text), [validity, *text.buffers()[1:]])


def trimmed(text: pa.Array) -> pa.Array:
    """What `grammar.cell_text` makes of each cell. Returns `text` itself if it has no space or accent."""
    characters, offsets = bytes_and_offsets(text)
    # As signed bytes, all that is not ASCII is negative.
    lowest = characters[offsets[0] : offsets[-1]].view(np.int8).min(initial=127)
    if lowest >= 0:
        return pc.utf8_trim_whitespace(text) if lowest <= ord(" ") else text
    encoded = text.dictionary_encode()
    return pa.array(map(grammar.cell_text, encoded.dictionary.to_pylist()), TEXT).take(encoded.indices)


def may_have_leading_zero(text: pa.Array) -> bool:
    characters, offsets = bytes_and_offsets(text)
    starts = offsets[:-1]
    zeros = np.flatnonzero(characters.take(starts, mode="clip") == ord("0"))
    seconds = starts[zeros] + 1
    return bool(((seconds < offsets[zeros + 1]) & (characters.take(seconds, mode="clip") != ord("."))).any())


def may_hold_variants(distinct: pa.Array, markers: Iterable[str]) -> bool:
    """Whether a text is one of the lower-case markers, or two may differ only in case, leading zeros or `.0`."""
    plain = pc.ascii_ltrim(pc.utf8_lower(distinct), "0")
    suspects = pc.or_(pc.is_in(plain, pa.array(markers, TEXT)), pc.ends_with(plain, ".0"))
    return bool(suspects.true_count) or len(plain.unique()) < len(plain)


def cast_values(text: pa.Array, form: int) -> tuple[Floats, Integers]:
    """Arrow's reading of a column of numbers or ISO dates, and the rows that it leaves to the grammar.

    Those are the cells that do not start and end like a number: markers, limits and most words. Raises ArrowInvalid
    if any other cell is not of the form.
    """
    characters, offsets = bytes_and_offsets(text)
    first, last = characters.take(offsets[:-1], mode="clip"), characters.take(offsets[1:] - 1, mode="clip")
    odd = (first > ord("9")) | (last > ord("9")) | (last < ord("0")) | (offsets[1:] == offsets[:-1])
    if text.null_count:
        odd |= as_mask(text.is_null())
    rows = np.flatnonzero(odd)
    regular = blanked(text, odd) if len(rows) else text
    return as_floats(regular) if form == grammar.NUMBER else as_seconds(regular.cast(pa.timestamp("us"))), rows


def read_by_pattern(text: pa.Array) -> Readings:
    """Read numbers and ISO dates in bulk, pass over plain words, and leave the rest to the grammar."""
    forms, values = np.full(len(text), grammar.WORD, np.int8), np.full(len(text), math.nan)
    unread = np.flatnonzero(as_mask(pc.match_substring_regex(text, _MAY_HAVE_MEANING)))
    if len(unread) > FEW_CELLS:
        candidates = text.take(unread)
        unread = unread[~full_matches(candidates, _ID_SHAPE) | full_matches(candidates, _VALUE_SHAPE)]
    for pattern, form, stored_as in [
        (grammar.NUMBER_PATTERN, grammar.NUMBER, pa.float64()),
        (_ISO_DATE, grammar.DATE, pa.timestamp("us")),
        (_ISO_DATE + "(?:Z|[-+][0-9]{2}:[0-9]{2})", grammar.DATE, pa.timestamp("us", "UTC")),
        (grammar.LOCAL_NUMBER_PATTERN, grammar.LOCAL_NUMBER, None),
    ]:
        if len(unread) > FEW_CELLS:
            found = full_matches(text.take(unread), pattern)
            with suppress(pa.ArrowInvalid):
                if stored_as is not None:
                    cast = text.take(unread[found]).cast(stored_as)
                    values[unread[found]] = as_seconds(cast) if form == grammar.DATE else as_floats(cast)
                forms[unread[found]] = form
                unread = unread[~found]
    rest = Readings.of_texts(text.take(unread).to_pylist())
    forms[unread], values[unread] = rest.forms, rest.values
    return Readings(forms, values)
