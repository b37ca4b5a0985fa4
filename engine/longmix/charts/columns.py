"""A table's columns as a chart needs them: as numbers or positions among levels, with a title for the axis."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.charts.vega import Axis
from longmix.design.encoding import Encoding
from longmix.design.frame import Frame
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.fitted.rows import Page
from longmix.questions.time_grid import needed_columns
from longmix.schemas.base import Cell
from longmix.tables.table import Labels

LONGEST_SCHEDULE = 12
ROUND_TIMES = 7
# The mean of a centred column misses zero by less than this share of its range.
ROUNDING_SHARE = 1e-9


def levels_of(encoding: Encoding, name: str) -> list[str] | None:
    """None for a column that the model reads as numbers only."""
    if name == encoding.spec.visit and encoding.visits:
        return encoding.visits
    if name == encoding.roles.variance_column and encoding.variance_levels:
        return encoding.variance_levels
    return encoding.covariates[name].levels if name in encoding.covariates else None


def cell(encoding: Encoding, name: str, value: float) -> Cell:
    """What a row to predict holds for a number or a position."""
    levels = levels_of(encoding, name)
    return float(value) if levels is None else levels[int(value)]


def held_text(encoding: Encoding, held: Mapping[str, Cell]) -> str:
    """Such as `age 62.86, sex F`."""

    def written(name: str, value: Cell) -> str:
        own = encoding.covariates.get(name)
        if levels_of(encoding, name) or value is None or own is None or own.minimum is None or own.maximum is None:
            return str(value)
        return "0" if abs(float(value)) < ROUNDING_SHARE * (own.maximum - own.minimum) else f"{float(value):.4g}"

    return ", ".join(f"{name} {written(name, value)}" for name, value in held.items())


class Columns:
    """Values are in the order of the design's rows."""

    def __init__(self, encoding: Encoding, page: Page, design: Design) -> None:
        self.encoding, self.design, self._table = encoding, design, page.table
        self._frame = Frame(encoding.roles, page.table, Labels(page.codes, page.subjects), encoding.date_columns)
        self._values: dict[str, Floats] = {}

    def values(self, name: str) -> Floats:
        """NaN in a row without one."""
        if name not in self._values:
            if (levels := levels_of(self.encoding, name)) is None:
                values = self._frame.numbers(name)[self.design.rows]
            else:
                codes = self._frame.codes(name, levels)[self.design.rows]
                values = np.where(codes < 0, np.nan, codes)
            if np.isnan(values).all():
                raise InputError("not_applicable", f"No complete measurement has a value of '{name}'.")
            self._values[name] = values
        return self._values[name]

    def typical(self, name: str, rows: Integers | slice = slice(None)) -> Cell:
        """The mean, or the most common level."""
        values = self.values(name)[rows]
        values = values[~np.isnan(values)]
        is_number = levels_of(self.encoding, name) is None
        return cell(
            self.encoding, name, float(values.mean() if is_number else np.bincount(values.astype(int)).argmax())
        )

    def schedule(self, name: str) -> list[float]:
        """A numeric column's values if they are few, and otherwise round numbers across their range."""
        times = np.unique(self.values(name))
        times = times[~np.isnan(times)]
        if len(times) > LONGEST_SCHEDULE:
            rough = np.ptp(times) / ROUND_TIMES
            steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
            step = steps[abs(np.log(steps / rough)).argmin()]
            times = step * np.arange(np.ceil(times[0] / step), np.floor(times[-1] / step) + 1)
        # Without the last digits, three steps of 0.1 are 0.3; and adding zero drops the sign of −0.
        return [float(f"{time:.15g}") + 0.0 for time in times]

    @cached_property
    def changing(self) -> list[str]:
        """The columns that a prediction needs and that change within some subject."""
        first = self.design.starts[self.design.owner]
        return [name for name in needed_columns(self.encoding) if (self.values(name) != self.values(name)[first]).any()]

    def title(self, name: str) -> str:
        """With the file's own label, if it has one."""
        label = self._table.column(name).label if name in self._table else None
        title = f"{label} ({name})" if label and label != name else name
        return f"{title}, {self.encoding.spec.dates.unit} elapsed" if name in self.encoding.date_columns else title

    def axis(self, name: str) -> Axis:
        return Axis(self.title(name), levels_of(self.encoding, name))

    @property
    def response_title(self) -> str:
        written, labels = self.encoding.response_name, self.encoding.response_levels
        measured = self.encoding.formula.response_columns[0]
        if labels:
            return f"{self.title(measured)}: 1 is {labels[-1]}"
        if written.strip("`") == measured:
            return self.title(measured)
        label = self._table.column(measured).label if measured in self._table else None
        return f"{label}: {written}" if label else written
