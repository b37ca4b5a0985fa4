import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longmix.tables.cells import NumberCells
from longmix.tables.column import Column
from longmix.tables.storage import column_bytes, column_of_bytes, stream_bytes
from longmix.tables.table import Table


def stored_numbers(values):
    content = column_bytes(Column("y", NumberCells(np.array(values, float))))
    return column_of_bytes(content).cells.values, len(content)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    digits=st.lists(st.integers(-(10**10), 10**10) | st.integers(-999, 999) | st.just(np.nan), max_size=8),
    places=st.integers(0, 11),
)
def test_decimals_come_back_as_the_same_floats(digits, places):
    values = [float(f"{whole}e-{places}") if whole is not np.nan else whole for whole in digits]
    np.testing.assert_array_equal(stored_numbers(values)[0], values)


@pytest.mark.parametrize("odd", [0.1 + 0.2, 1e-300, 1e300, np.inf, -np.inf, 2147483.648, 999999.9995, np.nan])
def test_one_value_that_is_no_short_decimal_is_not_rounded(odd):
    values = np.arange(5000) / 1000
    values[4001] = odd
    np.testing.assert_array_equal(stored_numbers(values)[0], values)


def test_rounded_measurements_take_half_the_room():
    values = np.random.default_rng(0).normal(size=10_000)
    assert stored_numbers(values.round(3))[1] < 0.51 * stored_numbers(values)[1]


def test_a_column_opens_whatever_its_compression():
    content = stream_bytes(pa.table({"arm": pa.array(["a", "b", "a"]).dictionary_encode()}), "lz4")
    assert column_of_bytes(content).cells.texts() == ["a", "b", "a"]


def test_a_table_of_short_decimals_is_read_as_numbers():
    doses = pa.array([110, None, -5], pa.int32()).view(pa.decimal32(5, 2))
    np.testing.assert_array_equal(
        Table.from_arrow(pa.table({"dose": doses})).column("dose").numbers(), [1.1, np.nan, -0.05]
    )
