"""Who each row belongs to: its subject, and its level of any further grouping."""

from collections.abc import Sequence

import numpy as np

from longmix.arrays import Integers
from longmix.design.roles import Roles, innermost_column
from longmix.errors import InputError, listing
from longmix.formula.model import Grouping
from longmix.tables.cells import NumberCells, renumbered
from longmix.tables.labels import LazyLevels
from longmix.tables.table import Labels, Table, row_name

ANONYMOUS = ""
SEPARATOR = ":"


def grouping_labels(table: Table, grouping: Grouping) -> Labels:
    """Each row's level, such as `north:7` for site:id. It is missing if any of the columns is."""
    if not all(column in table for column in grouping):
        return Labels(np.full(table.n_rows, -1), [])
    labels = table.column(grouping[0]).identifiers()
    for column in grouping[1:]:
        inner = table.column(column).identifiers()
        width = max(len(inner.levels), 1)
        pairs, codes = np.unique(labels.codes.astype(np.int64) * width + inner.codes, return_inverse=True)
        codes[(labels.codes < 0) | (inner.codes < 0)] = -1
        codes, seen = renumbered(codes, len(pairs))
        outer_names, inner_names = list(labels.levels), list(inner.levels)
        names = [outer_names[pair // width] + SEPARATOR + inner_names[pair % width] for pair in pairs[seen].tolist()]
        if len(set(names)) < len(names):
            problem = f"Joined by '{SEPARATOR}', different values of {listing(grouping)} read alike"
            raise InputError("ambiguous_group", f"{problem}. Group by one column that tells them apart.")
        labels = Labels(codes, names)
    return labels


def lies_within(inner: Integers, outer: Integers) -> bool:
    """Whether rows that share an inner code always share their outer code."""
    outer_of = np.empty(inner.max(initial=0) + 1, outer.dtype)
    outer_of[inner] = outer
    return bool((outer_of[inner] == outer).all())


def find_subject(roles: Roles, table: Table) -> tuple[Grouping, Grouping]:
    """The columns that identify a subject, and the formula's grouping that holds the subject's effects.

    Under (1 | site/id) that grouping is site:id. If no id occurs in two sites, the id alone identifies a subject.
    """
    subject, groupings = roles.spec.subject, roles.formula.groupings
    if subject is None:
        return (), ()
    alone = (subject,)
    if alone not in groupings:
        ids = table.column(subject).identifiers().codes
        for grouping in sorted((grouping for grouping in groupings if subject in grouping), key=len):
            codes = grouping_labels(table, grouping).codes
            if lies_within(ids[codes >= 0], codes[codes >= 0]):
                return alone, grouping
            if innermost_column(grouping, groupings) == subject:
                return grouping, grouping
    return alone, alone


def row_subjects(table: Table) -> Labels:
    """In a model without subjects, every row is its own, named by its position."""
    return Labels(np.arange(table.n_rows), LazyLevels(NumberCells(table.row_numbers)))


def named_subjects(table: Table, columns: Grouping, subject: str | None) -> Labels:
    """The subjects of rows in a request, where rows that name none share one anonymous subject."""
    if subject is None or subject not in table:
        return Labels(np.zeros(table.n_rows, np.intp), [ANONYMOUS] * min(table.n_rows, 1))
    labels = table.column(subject).identifiers()
    if len(columns) > 1:
        labels = _qualified(table, columns, labels)
    if np.count_nonzero(labels.codes < 0):
        return Labels(np.where(labels.codes < 0, len(labels.levels), labels.codes), [*labels.levels, ANONYMOUS])
    return labels


def _qualified(table: Table, columns: Grouping, ids: Labels) -> Labels:
    """Ids repeat across sites, so a row gives both columns, or the whole label in place of the id."""
    joined = grouping_labels(table, columns)
    partial = np.flatnonzero((joined.codes < 0) & (ids.codes >= 0))
    index = {name: code for code, name in enumerate(joined.levels)}
    for row in partial.tolist():
        name = ids.levels[ids.codes[row]]
        if name.count(SEPARATOR) < len(columns) - 1:
            problem = f"'{name}' in {row_name(table.row_numbers[row])} does not identify a subject, since ids repeat"
            raise InputError("ambiguous_subject", f"{problem}. Give each of {listing(columns)}.")
        joined.codes[row] = index.setdefault(name, len(index))
    return Labels(joined.codes, list(index))


def positions_among(names: Sequence[str], known: Sequence[str]) -> Integers:
    """Each name's position among the known ones, or -1. A last entry serves the code -1."""
    index = {name: position for position, name in enumerate(known)}
    return np.array([*(index.get(name, -1) for name in names), -1])
