"""The upload option `missing`. A marker is found by its spelling, then by value once decimal marks are read."""

from collections.abc import Sequence

import numpy as np

from longmix.arrays import Floats, Mask
from longmix.tables.arrow_cells import ArrowText, as_text
from longmix.tables.bulk import blanked
from longmix.tables.cells import NumberCells
from longmix.tables.column import Column
from longmix.tables.local_numbers import is_numeric_text


def without_spellings(column: Column, markers: Sequence[str]) -> Column:
    return _without(column, column.matches(markers)) if markers and _measurements(column) is None else column


def without_values(column: Column, values: Sequence[float]) -> Column:
    if not values:
        return column
    if (measurements := _measurements(column)) is not None:
        return _without(column, np.isin(measurements, values))
    return _without(column, column.matches(values)) if is_numeric_text(column) else column


def _measurements(column: Column) -> Floats | None:
    """The values of a column whose spelling does not count."""
    cells = column.cells
    return (
        cells.values
        if isinstance(cells, NumberCells) and column.kind == "number" and cells.values.dtype == float
        else None
    )


def _without(column: Column, marked: Mask) -> Column:
    if not marked.any():
        return column
    cells = column.cells
    if isinstance(cells, NumberCells) and cells.values.dtype == float:
        return column.with_cells(cells.holding(np.where(marked, np.nan, cells.values)))
    return column.with_cells(ArrowText(blanked(as_text(cells), marked)))
