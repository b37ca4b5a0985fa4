"""Storing the text columns of a large CSV file in the smallest form that reads the same.

Repeated text is coded. Measurements become floats, unless a spelling such as `1.10` might be an id. Each block of rows
is shrunk as soon as it is parsed, so the whole file never stands in memory as cells of text.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from longmix.arrays import Floats
from longmix.schemas.dataset import DecimalMark, ReadOptions
from longmix.tables import bulk, grammar
from longmix.tables.arrow_cells import ArrowText, cells_of_arrow, groups_of_encoded
from longmix.tables.cells import Cells, NumberCells
from longmix.tables.coded_cells import CodedCells
from longmix.tables.column import Column
from longmix.tables.conventions import NAMES_OF_IDS
from longmix.tables.local_numbers import proven_marks

SAMPLED_ROWS = 10_000
PROOF_ROWS = 200

Blocks: TypeAlias = Callable[[Sequence[int]], pa.RecordBatchReader]
"""Parses the file from its start, and gives the columns at these positions as text."""


class Compacted(NamedTuple):
    columns: list[Column]
    marks: frozenset[DecimalMark] = frozenset()
    """The decimal marks of the columns that became floats, which their cells no longer show."""


def compacted(names: list[str], blocks: Blocks, options: ReadOptions) -> Compacted:
    reader, head = blocks(range(len(names))), list[pa.RecordBatch]()
    for block in reader:
        head.append(block)
        if sum(map(len, head)) > SAMPLED_ROWS:
            break
    first_rows = zip(names, pa.Table.from_batches(head, reader.schema).columns, strict=True)
    if sum(map(len, head)) <= SAMPLED_ROWS:
        return Compacted([Column(name, cells_of_arrow(name, text)) for name, text in first_rows])
    forms = [_form(name, text[:SAMPLED_ROWS].combine_chunks(), options) for name, text in first_rows]

    def shrunk(block: pa.RecordBatch) -> list[Any]:
        return [form.shrunk(text) for form, text in zip(forms, block.columns, strict=True)]

    # Arrow and NumPy release the interpreter lock, so blocks are shrunk while later ones are parsed.
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        parts = zip(*pool.map(shrunk, filter(len, chain(head, reader))), strict=True)
        columns = list(pool.map(_Text.column, forms, parts))
    if misjudged := [position for position, column in enumerate(columns) if column is None]:
        for position, text in zip(misjudged, blocks(misjudged).read_all().columns, strict=True):
            forms[position] = _Text(names[position])
            columns[position] = forms[position].column(text.chunks)
    marks = frozenset(form.mark for form in forms if isinstance(form, _Measured))
    return Compacted([column for column in columns if column is not None], marks)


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
    whole_styles: set[bool]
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
        characters, offsets = bulk.bytes_and_offsets(pointed)
        is_whole = values == np.rint(values)
        padded = (characters.take(offsets[1:] - 1, mode="clip") == ord("0")) & ~is_whole & ~np.isnan(values)
        if padded.any() or bulk.may_have_leading_zero(pointed):
            return None
        wholes = pointed.take(np.flatnonzero(is_whole)).unique().to_pylist() if is_whole.any() else ()
        return _Numbers(values, {whole.removeprefix("-").isdigit() for whole in wholes})

    def joined(self, parts: Sequence[_Numbers | None]) -> Cells | None:
        numbers = [part for part in parts if part is not None]
        if len(numbers) < len(parts) or len(set().union(*(part.whole_styles for part in numbers))) > 1:
            return None
        return NumberCells(np.concatenate([part.values for part in numbers]))


def _form(name: str, sample: pa.Array, options: ReadOptions) -> _Text:
    distinct = sample.unique()
    if 2 * len(distinct) < SAMPLED_ROWS:
        return _Coded(name)
    marks = proven_marks(distinct[:PROOF_ROWS])
    is_measured = not NAMES_OF_IDS.match(name.strip()) and name.strip() not in options.text_columns
    if is_measured and len(marks) == 1 and options.decimal in (None, *marks):
        form = _Measured(name, *marks)
        if form.joined([form.shrunk(distinct)]) is not None:
            return form
    return _Text(name)


def _with_marks_swapped(text: pa.Array) -> pa.Array:
    """Commas become points. Points become commas, so that a cast fails on a thousands separator."""
    validity, offsets, characters = text.buffers()
    swapped = characters.to_pybytes().translate(bytes.maketrans(b".,", b",."))
    return pa.Array.from_buffers(bulk.TEXT, len(text), [validity, offsets, pa.py_buffer(swapped)], offset=text.offset)
