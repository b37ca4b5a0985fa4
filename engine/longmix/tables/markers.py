"""The upload option `missing`. A marker is found by its spelling, then by value once decimal marks are read."""

from collections.abc import Sequence

import numpy as np

from longmix.arrays import Mask
from longmix.tables.arrow_cells import ArrowText, as_text
from longmix.tables.bulk import blanked
from longmix.tables.cells import NumberCells
from longmix.tables.column import Column


def without_spellings(column: Column, markers: Sequence[str]) -> Column:
    is_measured = (
        isinstance(column.cells, NumberCells) and column.kind == "number" and column.cells.values.dtype == float
    )
    return _without(column, column.matches(markers)) if markers and not is_measured else column


def without_values(column: Column, values: Sequence[float]) -> Column:
    if not values or column.kind != "number":
        return column
    cells = column.cells
    return _without(column, np.isin(cells.values, values) if isinstance(cells, NumberCells) else column.matches(values))


def _without(column: Column, marked: Mask) -> Column:
    if not marked.any():
        return column
    cells = column.cells
    if isinstance(cells, NumberCells) and cells.values.dtype == float:
        return column.with_cells(cells.holding(np.where(marked, np.nan, cells.values)))
    return column.with_cells(ArrowText(blanked(as_text(cells), marked)))
