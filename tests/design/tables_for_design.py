"""Short ways to write the tables and specs of the design tests."""

from contextlib import contextmanager

import pytest

from longmix.design.learn import prepare
from longmix.errors import InputError
from longmix.schemas.spec import Spec
from longmix.tables.table import Table


def table(**columns):
    """A string is a column of its words."""
    cells = [values.split() if isinstance(values, str) else values for values in columns.values()]
    return Table.from_rows([dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)])


def prepared(data, formula, **spec):
    return prepare(data, Spec(formula=formula, **spec))


def in_table_order(design, values):
    return values[design.rows.argsort()].tolist()


@contextmanager
def refusal(code, *words):
    with pytest.raises(InputError) as caught:
        yield
    assert caught.value.code == code, caught.value.detail
    assert all(word in caught.value.detail for word in words), caught.value.detail
