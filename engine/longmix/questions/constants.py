"""Covariates that a request may leave out, because they are constant in the subject's own rows."""

from collections.abc import Sequence
from math import isnan

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.design.encoding import Encoding
from longmix.design.grouping import named_subjects, positions_among
from longmix.errors import InputError, listing
from longmix.fitted.rows import Page
from longmix.schemas.base import Row
from longmix.tables.table import Column, Table


class SubjectConstants:
    """`context` holds the measured rows of some of the distinct `subjects`."""

    def __init__(self, encoding: Encoding, context: Table | None, subjects: Sequence[str]) -> None:
        self._encoding, self._context, self._subjects = encoding, context or Table.from_rows([]), subjects
        labels = named_subjects(self._context, encoding.subject_columns, encoding.spec.subject)
        self._owner = positions_among(labels.levels, subjects)[labels.codes]
        self._found: dict[str, tuple[Integers, Integers]] = {}

    def rows(self, name: str) -> tuple[Integers, Integers]:
        """For each subject, a row that holds its value or -1; and the subjects whose value changes."""
        if name not in self._found:
            values, owner, own = self.values(name), self._owner, np.full(len(self._subjects), -1)
            rows = (~np.isnan(values) & (owner >= 0)).nonzero()[0]
            own[owner[rows]] = rows
            self._found[name] = own, owner[rows[values[rows] != values[own[owner[rows]]]]]
        return self._found[name]

    def values(self, name: str) -> Floats:
        """Each row's number or code, and NaN where it has none."""
        if name not in self._context:
            return np.full(self._context.n_rows, np.nan)
        column, known = self._context.column(name), self._encoding.covariates.get(name)
        if known is None:
            codes = column.identifiers().codes
        elif known.levels and known.mean is None:
            codes = column.codes_in(known.levels)
        elif known.mean is None or name in self._encoding.date_columns:
            codes = column.categories().codes
        else:
            return column.numbers()
        return np.where(codes < 0, np.nan, codes)

    def changes(self, name: str) -> bool:
        return len(self.rows(name)[1]) > 0

    def column(self, name: str, whose: Integers, remedy: str) -> Column:
        """The value of each of these subjects. `remedy` says how else the user can give it."""
        own, changing = self.rows(name)
        if len(changing):
            raise InputError(
                "missing_value", f"'{name}' changes within subject '{self._subjects[changing[0]]}'. {remedy}"
            )
        if (own < 0).any():
            unknown = [self._subjects[at] for at in np.flatnonzero(own < 0).tolist() if self._subjects[at]]
            of_whom = f" for {listing(unknown)}, as the model has no such rows" if unknown else ""
            raise InputError("missing_value", f"'{name}' is not known{of_whom}. {remedy}")
        return self._context.column(name).take(own[whose])


class PageConstants:
    """The same for every subject of a stored page at once, as a request would give them."""

    @staticmethod
    def can_hold(encoding: Encoding, names: Sequence[str]) -> bool:
        """A column that is both a number and a factor needs its text, which alone tells 1.10 from 1.1."""
        return all(
            name in encoding.covariates and (name in encoding.ranges) != bool(encoding.covariates[name].levels)
            for name in names
        )

    def __init__(self, encoding: Encoding, names: Sequence[str], page: Page) -> None:
        constants, self._code_of = SubjectConstants(encoding, page.table, page.subjects), page.code_of
        self._levels = {name: encoding.covariates[name].levels for name in names}
        self._values = np.empty((len(page.subjects), len(names)))
        for values, name in zip(self._values.T, names, strict=True):
            own, changing = constants.rows(name)
            values[:] = np.append(constants.values(name), np.nan)[own]
            values[changing] = np.nan

    def of(self, subject: str) -> Row | None:
        """It lacks the columns that change. None for a subject that the page does not hold."""
        if (code := self._code_of.get(subject)) is None:
            return None
        found = zip(self._levels.items(), self._values[code].tolist(), strict=True)
        return {name: levels[int(value)] if levels else value for (name, levels), value in found if not isnan(value)}
