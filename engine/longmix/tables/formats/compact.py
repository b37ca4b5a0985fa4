"""Storing the text columns of a large CSV file in the smallest form that reads the same.

Repeated text is coded. Measurements become floats, unless a spelling such as `1.10` might be an id.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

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


class Compacted(NamedTuple):
    columns: list[Column]
    marks: frozenset[DecimalMark] = frozenset()
    """The decimal marks of the columns that became floats, which their cells no longer show."""


def compacted(names: list[str], table: pa.Table, options: ReadOptions) -> Compacted:
    if table.num_rows <= SAMPLED_ROWS:
        return Compacted(
            [Column(name, cells_of_arrow(name, text)) for name, text in zip(names, table.columns, strict=True)]
        )
    # Arrow and NumPy release the interpreter lock, so columns are worked on side by side.
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        parts = list(pool.map(lambda name, text: _column(name, text, options), names, table.columns))
    return Compacted([column for column, _ in parts], frozenset(mark for _, mark in parts if mark))


def _column(name: str, text: pa.ChunkedArray, options: ReadOptions) -> tuple[Column, DecimalMark | None]:
    sample = text[:SAMPLED_ROWS].combine_chunks().unique()
    if 2 * len(sample) < SAMPLED_ROWS:
        return Column(name, _coded(name, text)), None
    marks = proven_marks(sample[:PROOF_ROWS])
    is_measured = not NAMES_OF_IDS.match(name.strip()) and name.strip() not in options.text_columns
    if is_measured and len(marks) == 1 and options.decimal in (None, *marks):
        [mark] = marks
        if (values := _floats(text, mark)) is not None:
            return Column(name, NumberCells(values)), mark
    return Column(name, cells_of_arrow(name, text)), None


def _coded(name: str, text: pa.ChunkedArray) -> Cells:
    encoded = text.dictionary_encode()
    # The chunks share one dictionary.
    entries = encoded.chunks[-1].dictionary
    whole = pa.DictionaryArray.from_arrays(
        pa.concat_arrays([chunk.indices for chunk in encoded.chunks]), entries, safe=False
    )
    return (
        CodedCells(*groups_of_encoded(whole)) if bulk.trimmed(entries).equals(entries) else cells_of_arrow(name, whole)
    )


def _floats(text: pa.ChunkedArray, mark: DecimalMark) -> Floats | None:
    """The values, if every cell is a marker or a number, and no two spellings of one number can occur."""
    parts, whole_styles = [], set()
    for chunk in filter(len, text.chunks):
        chunk = _with_marks_swapped(chunk) if mark == "," else chunk
        try:
            values, odd = bulk.cast_values(chunk, grammar.NUMBER)
        except pa.ArrowInvalid:
            return None
        characters, offsets = bulk.bytes_and_offsets(chunk)
        is_whole = values == np.rint(values)
        padded = (characters.take(offsets[1:] - 1, mode="clip") == ord("0")) & ~is_whole & ~np.isnan(values)
        markers = {
            cell.translate(_SWAP) if mark == "," else cell for cell in ArrowText(chunk.take(odd).unique()).texts()
        }
        if padded.any() or bulk.may_have_leading_zero(chunk) or not markers <= grammar.MISSING_MARKERS:
            return None
        whole_styles |= set(bulk.full_matches(chunk.filter(is_whole), "-?[0-9]+").tolist())
        parts.append(values)
    return np.concatenate(parts) if len(whole_styles) < 2 else None


_SWAP = str.maketrans(".,", ",.")


def _with_marks_swapped(text: pa.Array) -> pa.Array:
    """Commas become points. Points become commas, so that a cast fails on a thousands separator."""
    validity, offsets, characters = text.buffers()
    swapped = characters.to_pybytes().translate(bytes.maketrans(b".,", b",."))
    return pa.Array.from_buffers(bulk.TEXT, len(text), [validity, offsets, pa.py_buffer(swapped)], offset=text.offset)
