"""The short form of a prediction: subjects at a grid of times, with their constant covariates filled in."""

from collections.abc import Sequence

import numpy as np

from longmix.arrays import Integers
from longmix.design.encoding import Encoding
from longmix.design.grouping import named_subjects, positions_among
from longmix.errors import InputError, listing, suggestion
from longmix.schemas.base import Row
from longmix.schemas.spec import Value
from longmix.tables.table import Column, Table


def needed_columns(encoding: Encoding) -> list[str]:
    """The columns that a row to predict must have."""
    roles, spec = encoding.roles, encoding.spec
    time, visit = spec.time if roles.needs_time else None, spec.visit if roles.indexed_by_visit else None
    others = (time, visit, roles.variance_column, None if roles.delayed else roles.exposure)
    return list(dict.fromkeys((*roles.formula.covariate_columns, *filter(None, others))))


def time_column(encoding: Encoding, changing: Sequence[str] = ()) -> str:
    """`time` or `visit` if the spec has one, else the only column with a random slope, or that changes."""
    spec, needed = encoding.spec, needed_columns(encoding)
    stated = [name for name in (spec.time, spec.visit) if name]
    slopes = list(dict.fromkeys(name for term in encoding.plans.random.terms for name in term.columns))
    if stated:
        return next((name for name in stated if name in needed), stated[0])
    for candidates in (slopes, changing, needed):
        if len(candidates) == 1:
            return candidates[0]
    raise InputError(
        "missing_time", "The model does not say which column is time. Set `time` in the spec, or give `rows`."
    )


def _own_rows(column: Column, owner: Integers, n_subjects: int) -> tuple[Integers, Integers]:
    """For each subject, a row that holds its value or -1; and the subjects whose value changes."""
    codes, own = column.categories().codes, np.full(n_subjects, -1)
    rows = np.flatnonzero((codes >= 0) & (owner >= 0))
    own[owner[rows]] = rows
    return own, owner[rows[codes[rows] != codes[own[owner[rows]]]]]


def grid_rows(
    encoding: Encoding, subjects: Sequence[str], times: Sequence[Value], at: Row, context: Table | None
) -> Table:
    """Each subject at each time. `context` holds their measured rows."""
    subject, needed = encoding.spec.subject, needed_columns(encoding)
    for name in at:
        if name not in encoding.columns and name not in encoding.covariates:
            raise InputError(
                "unknown_column", f"`at` names '{name}', which the model does not use. {suggestion(name, needed)}"
            )
    distinct = list(dict.fromkeys(subjects))
    found = {name: (np.full(len(distinct), -1), np.zeros(0, int)) for name in needed if name not in at}
    if context is not None:
        labels = named_subjects(context, encoding.subject_columns, subject)
        owner = positions_among(labels.levels, distinct)[labels.codes]
        found |= {name: _own_rows(context.column(name), owner, len(distinct)) for name in found if name in context}
    time = time_column(encoding, [name for name, (_, changing) in found.items() if len(changing)])
    if time in at:
        raise InputError("invalid_request", f"`times` gives '{time}', so `at` cannot give it too.")

    given = Table.from_rows(
        [{**at, time: value} | ({subject: name} if subject else {}) for name in subjects for value in times]
    )
    columns, whose = given.columns, positions_among(subjects, distinct)[:-1].repeat(len(times))
    for name, (own, changing) in found.items():
        if name in given:
            continue
        if len(changing):
            problem = f"'{name}' changes within subject '{distinct[changing[0]]}'"
            raise InputError("missing_value", f"{problem}. Give it a value in `at`, or give `rows`.")
        if context is None or (own < 0).any():
            unknown = listing(distinct[position] for position in np.flatnonzero(own < 0))
            problem = f"'{name}' is not known for {unknown}, who the model has no rows of"
            raise InputError("missing_value", f"{problem}. Check the id, or give `history` or a value in `at`.")
        columns.append(context.column(name).take(own[whose]))
    return Table.from_columns(columns)
