"""Covariates that a request may leave out, because they are constant in the subject's own rows."""

from collections.abc import Sequence

import numpy as np

from longmix.arrays import Integers
from longmix.design.encoding import Encoding
from longmix.design.grouping import named_subjects, positions_among
from longmix.errors import InputError, listing
from longmix.tables.table import Column, Table


class SubjectConstants:
    """`context` holds the measured rows of some of the distinct `subjects`."""

    def __init__(self, encoding: Encoding, context: Table | None, subjects: Sequence[str]) -> None:
        self._encoding, self._context, self._subjects = encoding, context or Table.from_rows([]), subjects
        labels = named_subjects(self._context, encoding.subject_columns, encoding.spec.subject)
        self._owner = positions_among(labels.levels, subjects)[labels.codes]
        self._found: dict[str, tuple[Integers, Integers]] = {}

    def _rows(self, name: str) -> tuple[Integers, Integers]:
        """For each subject, a row that holds its value or -1; and the subjects whose value changes."""
        if name not in self._found:
            codes, owner, own = self._codes(name), self._owner, np.full(len(self._subjects), -1)
            rows = ((codes >= 0) & (owner >= 0)).nonzero()[0]
            own[owner[rows]] = rows
            self._found[name] = own, owner[rows[codes[rows] != codes[own[owner[rows]]]]]
        return self._found[name]

    def _codes(self, name: str) -> Integers:
        if name not in self._context:
            return np.full(self._context.n_rows, -1)
        column, known = self._context.column(name), self._encoding.covariates.get(name)
        if known is None:
            return column.identifiers().codes
        return column.codes_in(known.levels) if known.levels and known.mean is None else column.categories().codes

    def changes(self, name: str) -> bool:
        return len(self._rows(name)[1]) > 0

    def column(self, name: str, whose: Integers, remedy: str) -> Column:
        """The value of each of these subjects. `remedy` says how else the user can give it."""
        own, changing = self._rows(name)
        if len(changing):
            raise InputError(
                "missing_value", f"'{name}' changes within subject '{self._subjects[changing[0]]}'. {remedy}"
            )
        if (own < 0).any():
            unknown = [self._subjects[at] for at in np.flatnonzero(own < 0).tolist() if self._subjects[at]]
            of_whom = f" for {listing(unknown)}, as the model has no such rows" if unknown else ""
            raise InputError("missing_value", f"'{name}' is not known{of_whom}. {remedy}")
        return self._context.column(name).take(own[whose])
