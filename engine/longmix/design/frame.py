"""A table's rows with their subjects, read as a model reads them: dates as elapsed time, levels as codes."""

from collections.abc import Sequence

import numpy as np
from propcache.api import cached_property

from longmix.arrays import Floats, Integers
from longmix.design.grouping import ANONYMOUS
from longmix.design.matrix import refuse_too_many_cells
from longmix.design.ordering import earliest, in_order, repeats
from longmix.design.roles import ORDERED_CORRELATIONS, Roles
from longmix.errors import InputError, suggestion
from longmix.tables.table import UNKNOWN, Labels, Table, row_name

MISSING = -1
_DAY = 86_400.0
SECONDS_IN = {
    "seconds": 1.0,
    "minutes": 60.0,
    "hours": 3_600.0,
    "days": _DAY,
    "weeks": 7 * _DAY,
    "months": 365.25 / 12 * _DAY,
    "years": 365.25 * _DAY,
}


class Frame:
    """A column that the table lacks reads as missing in every row."""

    def __init__(self, roles: Roles, table: Table, subjects: Labels, date_columns: Sequence[str]) -> None:
        refuse_too_many_cells(table.n_rows, roles.formula.computed_columns)
        self.roles = roles
        self.spec = roles.spec
        self.table = table
        self.n_rows = table.n_rows
        self.subjects = subjects
        self.date_columns = date_columns
        self._numbers: dict[str, Floats] = {}
        self._codes: dict[str, tuple[Sequence[str], Integers]] = {}

    def numbers(self, name: str) -> Floats:
        """NaN where missing. A date column may also be given as numbers, which are then the elapsed time."""
        values = self._numbers.get(name)
        if values is None:
            if name not in self.table:
                values = np.full(self.n_rows, np.nan)
            elif name in self.date_columns and self.holds_dates(name):
                values = (self.table.column(name).seconds() - self.origin) / SECONDS_IN[self.spec.dates.unit]
            else:
                values = self.table.column(name).numbers()
            self._numbers[name] = values
        return values

    def codes(self, name: str, levels: Sequence[str]) -> Integers:
        """Positions among `levels`, MISSING or UNKNOWN."""
        if name not in self.table:
            return np.full(self.n_rows, MISSING)
        if name not in self._codes or self._codes[name][0] != levels:
            self._codes[name] = levels, self.table.column(name).codes_in(levels)
        return self._codes[name][1]

    @property
    def time(self) -> Floats:
        return self.numbers(str(self.spec.time))

    def holds_dates(self, name: str) -> bool:
        return name in self.table and self.table.column(name).holds_dates

    @cached_property
    def origin(self) -> Floats:
        return self.own_origin()

    def own_origin(self) -> Floats:
        """Each row's time zero in seconds. All date columns share it, so that their differences keep their meaning."""
        baseline = self.spec.dates.baseline
        name = baseline or self.date_columns[0]
        seconds = self.table.column(name).seconds() if self.holds_dates(name) else np.full(self.n_rows, np.nan)
        return seconds if baseline else earliest(self.subjects, seconds)[self.subjects.codes]

    def previous(self, k: int) -> Integers:
        """The position of the subject's k-th previous row in time, or -1."""
        rows, previous = self._timeline, np.full(self.n_rows, -1)
        codes = self.subjects.codes[rows]
        same = codes[k:] == codes[:-k]
        previous[rows[k:][same]] = rows[:-k][same]
        return previous

    @cached_property
    def _timeline(self) -> Integers:
        codes = self.subjects.codes
        rows = np.arange(self.n_rows)[in_order(codes, (codes >= 0) & ~np.isnan(self.time), self.time)]
        self.refuse_repeats(rows, self.time, str(self.spec.time), "tied_times", "lag() cannot tell which came first")
        return rows

    def refuse_repeats(self, rows: Integers, key: Floats, column: str, code: str, reason: str) -> None:
        """`rows` are in order of subject and key."""
        repeated = repeats(self.subjects.codes[rows], key[rows])
        if len(repeated):
            first, second = sorted(rows[repeated[0] : repeated[0] + 2].tolist())
            value, numbers = self.table.column(column).text(first), self.table.row_numbers
            problem = f"{self.subject_name(first)} has more than one row with {column} '{value}'"
            places = f"rows {numbers[first]} and {numbers[second]}, counting from 0; {len(repeated)} repeated in all"
            advice = "Keep one row for each, for example with `where`, or average them."
            raise InputError(code, f"{problem} ({places}), and {reason}. {advice}")

    def row_name(self, position: int) -> str:
        return row_name(int(self.table.row_numbers[position]))

    def subject_name(self, position: int) -> str:
        name = self.subjects.levels[self.subjects.codes[position]]
        return "The subject" if name == ANONYMOUS else f"Subject '{name}'"

    def missing_value(self, name: str, position: int) -> InputError:
        if name in self.date_columns and self.holds_dates(name) and np.isnan(self.origin[position]):
            origin = self.spec.dates.baseline or self.date_columns[0]
            problem = f"The date '{name}' in {self.row_name(position)} has no time zero to count from"
            advice = f"Give the subject's dates in '{origin}', or give '{name}' in {self.spec.dates.unit}."
            return InputError("missing_value", f"{problem}. {advice}")
        problem = f"The model needs '{name}', which has no value in {self.row_name(position)}"
        hint = suggestion(name, self.table.names) if name not in self.table else ""
        return InputError("missing_value", f"{problem}. " + (hint if hint.startswith("Did") else "Give it a value."))

    def unknown_level(self, name: str, position: int, levels: Sequence[str]) -> InputError:
        text = self.table.column(name).text(position)
        problem = f"'{text}' in {self.row_name(position)} is not a level of '{name}' in this model"
        advice = suggestion(text, levels)
        if name == self.spec.visit and self.spec.residual.correlation in ORDERED_CORRELATIONS:
            advice += " For a visit that nobody has attended, list it in `factors` and fit again."
        return InputError("unknown_level", f"{problem}. {advice}")

    def required_numbers(self, name: str, positions: Integers) -> Floats:
        values = self.numbers(name)[positions]
        if np.count_nonzero(gaps := np.isnan(values)):
            raise self.missing_value(name, int(positions[gaps].min()))
        return values

    def required_codes(self, name: str, levels: Sequence[str], positions: Integers) -> Integers:
        codes = self.codes(name, levels)[positions]
        if np.count_nonzero(faulty := codes < 0):
            first = int(positions[faulty].min())
            unknown = self.codes(name, levels)[first] == UNKNOWN
            raise self.unknown_level(name, first, levels) if unknown else self.missing_value(name, first)
        return codes
