"""Columns of a pandas frame."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from longmix.errors import InputError
from longmix.tables.arrow_cells import cells_of_arrow
from longmix.tables.bulk import TEXT
from longmix.tables.cells import Cells, NumberCells, cells_of_texts, cells_of_values
from longmix.tables.coded_cells import CodedCells
from longmix.tables.column import Column
from longmix.tables.conventions import DECLARED_TEXT


def snapshot(source: object) -> pd.DataFrame:
    """A copy-on-write view, which later edits of the frame do not reach. Named index levels become columns."""
    frame = source if isinstance(source, pd.DataFrame) else _as_frame(source)
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame.copy(deep=False)


def _as_frame(source: object) -> pd.DataFrame:
    """From a mapping of columns, or a table of Arrow, Polars or their like."""
    try:
        frame: pd.DataFrame = (
            pd.DataFrame(dict(source)) if isinstance(source, Mapping) else pa.table(source).to_pandas()
        )
    except (TypeError, ValueError) as error:
        advice = "Give a DataFrame, a list of rows, a mapping of equally long columns, or the path of a file."
        raise InputError("invalid_table", f"This {type(source).__name__} is not a table. {advice}") from error
    return frame


def column_of_series(name: str, series: "pd.Series[Any]") -> Column:
    cells = _cells(name, series)
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = _cells(name, series.dtype.categories.to_series()).texts()
        return Column(name, cells, None, list(dict.fromkeys(filter(None, levels))), DECLARED_TEXT)
    return Column(name, cells)


def _cells(name: str, series: "pd.Series[Any]") -> Cells:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype in (np.float64, np.int64):
        return NumberCells(np.array(series.values))
    if isinstance(dtype, pd.CategoricalDtype):
        levels = cells_of_texts(_cells(name, dtype.categories.to_series()).texts())
        return CodedCells.of_entries(series.cat.codes.to_numpy(np.intp), levels)
    if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        # Arrow would hold their inner numbers.
        return _cells(name, series.astype("str"))
    if dtype == np.dtype(object):
        # Naming the likely type spares Arrow a pass to infer it.
        with suppress(pa.ArrowException, UnicodeError):
            return cells_of_arrow(name, pa.array(series.values, TEXT, from_pandas=True))
    try:
        if isinstance(dtype, np.dtype):
            return cells_of_arrow(name, pa.array(series.values, from_pandas=True))
        return cells_of_arrow(name, pa.array(series.array, from_pandas=True))
    except (pa.ArrowException, OverflowError, UnicodeError):
        # Arrow has no type for a column that mixes numbers with text.
        return cells_of_values(series.astype(object).where(series.notna(), None).tolist())
