"""What a table means, in a form that can be compared."""

import numpy as np

from longmix.tables.storage import column_bytes
from longmix.tables.table import Table


def stored(table):
    return Table.from_stored({column.name: column_bytes(column) for column in table.columns}, table.n_rows)


def labels(coded):
    codes, levels = coded
    return [levels[code] if code >= 0 else None for code in codes]


def meaning(column):
    if column.kind == "text":
        return labels(column.categories())
    values = column.seconds() if column.kind == "date" else column.measurements()[0]
    return [None if np.isnan(value) else value for value in values.tolist()]


def contents(table):
    return {column.name: (column.kind, meaning(column)) for column in table.columns}
