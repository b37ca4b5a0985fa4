"""Storing the text columns of a large CSV file in the smallest form that reads the same.

Repeated text is coded. Measurements become floats, unless a number might have two spellings, as in `1.10` and `1.1`.
Each block of rows is shrunk as soon as it is parsed, so the whole file never stands in memory as cells of text.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from longmix.arrays import Floats
from longmix.schemas.dataset import DecimalMark, ReadOptions
from longmix.tables import bulk, grammar
from longmix.tables.arrow_cells import ArrowText, cells_of_arrow, groups_of_encoded
from longmix.tables.cells import Cells, NumberCells, PaddedCells
from longmix.tables.coded_cells import CodedCells
from longmix.tables.column import Column
from longmix.tables.conventions import NAMES_OF_IDS
from longmix.tables.local_numbers import proven_marks

SAMPLED_ROWS = 10_000
PROOF_ROWS = 200
EXACT_DIGITS = 15
"""A decimal of this many digits can be told from its float."""

Block: TypeAlias = Callable[[], pa.Table]
"""Parses some of the file's rows, and gives each column as text."""


class Compacted(NamedTuple):
    columns: list[Column]
    marks: frozenset[DecimalMark] = frozenset()
    """The decimal marks of the columns that became floats, which their cells no longer show."""


def compacted(names: list[str], blocks: Sequence[Block], options: ReadOptions) -> Compacted:
    head = list[pa.Table]()
    while len(head) < len(blocks) and sum(map(len, head)) <= SAMPLED_ROWS:
        head.append(blocks[len(head)]())
    first_rows = zip(names, pa.concat_tables(head).columns, strict=True)
    if sum(map(len, head)) <= SAMPLED_ROWS:
        return Compacted([Column(name, cells_of_arrow(name, text)) for name, text in first_rows])
    forms = [_form(name, text[:SAMPLED_ROWS].combine_chunks(), options) for name, text in first_rows]
    tables = [*head, *blocks[len(head) :]]
    columns = _columns(tables, dict(enumerate(forms)))
    marks = frozenset(form.mark for at, form in enumerate(forms) if at in columns and isinstance(form, _Measured))
    if misjudged := {at: _Text(name) for at, name in enumerate(names) if at not in columns}:
        columns |= _columns(tables, misjudged)
    return Compacted([columns[at] for at in range(len(names))], marks)


def _columns(blocks: Sequence[pa.Table | Block], forms: Mapping[int, "_Text"]) -> dict[int, Column]:
    """By position. It lacks the columns that turn out not to suit their form."""

    def shrunk(block: pa.Table | Block) -> dict[int, Any] | None:
        rows = block() if callable(block) else block
        return {at: form.shrunk(rows.column(at).chunk(0)) for at, form in forms.items()} if len(rows) else None

    # Arrow and NumPy release the interpreter lock, so each core takes a block of its own through both steps.
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        parts = [part for part in pool.map(shrunk, blocks) if part is not None]
        columns = pool.map(lambda at: forms[at].column([part[at] for part in parts]), forms)
        return {at: column for at, column in zip(forms, columns, strict=True) if column is not None}


class _Text:
    """A form in which a column is kept: what becomes of one block, and how the blocks are joined."""

    def __init__(self, name: str) -> None:
        self.name = name

    def shrunk(self, text: pa.Array) -> Any:
        return text

    def joined(self, parts: Sequence[Any]) -> Cells | None:
        """None if the column does not suit the form after all."""
        return cells_of_arrow(self.name, pa.chunked_array(parts))

    def column(self, parts: Sequence[Any]) -> Column | None:
        if (cells := self.joined(parts)) is None:
            return None
        column = Column(self.name, cells)
        _ = column.conventions  # Typed here, while the columns are still worked on side by side.
        return column


class _Coded(_Text):
    def shrunk(self, text: pa.Array) -> pa.DictionaryArray:
        if not (bulk.text_lengths(text) == 1).all():
            return text.dictionary_encode()
        # Flags such as Y and N, of which clinical tables have many, are coded several times faster as bytes.
        characters, offsets = bulk.bytes_and_offsets(text)
        coded = pa.array(characters[offsets[0] : offsets[-1]]).dictionary_encode()
        entries = pa.array(map(chr, coded.dictionary.to_pylist()), bulk.TEXT)
        return pa.DictionaryArray.from_arrays(coded.indices, entries, safe=False)

    def joined(self, parts: Sequence[pa.DictionaryArray]) -> Cells:
        whole = pa.concat_arrays(parts)
        is_trimmed = bulk.trimmed(whole.dictionary).equals(whole.dictionary)
        return CodedCells(*groups_of_encoded(whole)) if is_trimmed else cells_of_arrow(self.name, whole)


class _Numbers(NamedTuple):
    values: Floats
    whole_styles: frozenset[bool] = frozenset()
    """Whether whole numbers are written as `1`, and whether in another way, such as `1.0`."""


class _Measured(_Text):
    """Every cell is a marker or a number, and no two spellings of one number can occur."""

    def __init__(self, name: str, mark: DecimalMark) -> None:
        super().__init__(name)
        self.mark = mark

    def shrunk(self, text: pa.Array) -> _Numbers | None:
        pointed = _with_marks_swapped(text) if self.mark == "," else text
        try:
            values, odd = bulk.cast_values(pointed, grammar.NUMBER)
        except pa.ArrowInvalid:
            return None
        if len(odd) and not grammar.MISSING_MARKERS.issuperset(ArrowText(text.take(odd).unique()).texts()):
            return None
        return None if bulk.may_have_leading_zero(pointed) else self.if_spelt_alike(pointed, values)

    def if_spelt_alike(self, text: pa.Array, values: Floats) -> _Numbers | None:
        characters, offsets = bulk.bytes_and_offsets(text)
        is_whole = values == np.rint(values)
        if ((characters.take(offsets[1:] - 1, mode="clip") == ord("0")) & ~is_whole & ~np.isnan(values)).any():
            return None
        wholes = text.take(np.flatnonzero(is_whole)).unique().to_pylist() if is_whole.any() else ()
        return _Numbers(values, frozenset(whole.removeprefix("-").isdigit() for whole in wholes))

    def joined(self, parts: Sequence[_Numbers | None]) -> Cells | None:
        numbers = [part for part in parts if part is not None]
        if len(numbers) < len(parts) or len(set().union(*(part.whole_styles for part in numbers))) > 1:
            return None
        return self.cells(np.concatenate([part.values for part in numbers]))

    def cells(self, values: Floats) -> Cells:
        return NumberCells(values)


class _Padded(_Measured):
    """Every number has the same count of decimals, and `PaddedCells` spells each cell as it was written."""

    def __init__(self, name: str, mark: DecimalMark, places: int) -> None:
        super().__init__(name, mark)
        self.places = places

    def if_spelt_alike(self, text: pa.Array, values: Floats) -> _Numbers | None:
        characters, offsets = bulk.bytes_and_offsets(text)
        lengths = offsets[1:] - offsets[:-1]
        has_point = characters.take(offsets[1:] - (self.places + 1), mode="clip") == ord(".")
        is_negative = np.signbit(values)
        first, second = (characters.take(offsets[:-1] + is_negative + step, mode="clip") for step in (0, 1))
        starts_plainly = (first > ord("0")) | ((first == ord("0")) & (second == ord(".")))
        is_regular = has_point & starts_plainly & (lengths > self.places) & (lengths <= EXACT_DIGITS + 1)
        # Rules out an exponent, and a marker that would otherwise come back as an empty cell.
        has_letter = characters[offsets[0] : offsets[-1]].max(initial=0) > ord("9")
        return None if has_letter or not (is_regular | (lengths == 0)).all() else _Numbers(values)

    def cells(self, values: Floats) -> Cells:
        return PaddedCells(values, self.places)


def _form(name: str, sample: pa.Array, options: ReadOptions) -> _Text:
    distinct = sample.unique()
    if 2 * len(distinct) < SAMPLED_ROWS:
        return _Coded(name)
    marks = proven_marks(distinct[:PROOF_ROWS])
    is_measured = not NAMES_OF_IDS.match(name.strip()) and name.strip() not in options.text_columns
    if is_measured and len(marks) == 1 and options.decimal in (None, *marks):
        [mark] = marks
        places = len(distinct[-1].as_py().partition(mark)[2])
        for form in (_Measured(name, mark), _Padded(name, mark, places)):
            if form.joined([form.shrunk(distinct)]) is not None:
                return form
    return _Text(name)


def _with_marks_swapped(text: pa.Array) -> pa.Array:
    """Commas become points. Points become commas, so that a cast fails on a thousands separator."""
    validity, offsets, characters = text.buffers()
    swapped = characters.to_pybytes().translate(bytes.maketrans(b".,", b",."))
    return pa.Array.from_buffers(bulk.TEXT, len(text), [validity, offsets, pa.py_buffer(swapped)], offset=text.offset)
