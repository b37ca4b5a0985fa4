"""A large CSV file is cut into blocks and its columns are shrunk, which must never show."""

import csv
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longmix.errors import InputError
from longmix.schemas.dataset import JoinRequest, ReshapeRequest
from longmix.tables.cells import PaddedCells
from longmix.tables.describe import describe
from longmix.tables.formats import blocks, compact, delimited
from longmix.tables.join import join
from longmix.tables.reshape import to_long
from longmix.tables.table import Table
from tests.tables.cells import contents, labels, stored
from tests.tables.test_csv import read

N_ROWS = 12_000
PADDED = [f"{i / 100:.2f}" for i in range(100, 100 + N_ROWS)]


def read_in_blocks(text, block_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES_RANGE", (block_bytes, block_bytes))
        return read(text)


def read_as_small(text, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compact, "SAMPLED_ROWS", len(text))
        return read(text, **options)


def spellings(table, name):
    return labels(table.column(name).identifiers())


def with_lot(cells, delimiter=","):
    return f"n{delimiter}lot\n" + "".join(f"{n}{delimiter}{cell}\n" for n, cell in enumerate(cells))


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ",", "na_rep": "."}, {"float_format": "%.3f"}])
def test_a_large_file_reads_as_a_small_one_would(style, monkeypatch):
    n, random = 12_000, np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": [f"{i // 8:05}" for i in range(n)],
            "person": [f"{1 + i // 200}.{i % 200}" for i in range(n)],
            "arm": random.choice(["a ", "a", "b", ""], n),
            "flag": np.where(np.arange(n) == n - 5, "", random.choice(["Y", "N"], n)),
            "sex": random.choice(["F", "M"], n),
            "y": np.where(random.random(n) < 0.1, np.nan, random.normal(size=n)),
            "weight": random.integers(1000, 9000, n) / 1000,
            "limited": [f"<{i}" if i % 9 == 0 else str(i) for i in range(n)],
            "when": pd.date_range("2020-01-01", periods=n, freq="min"),
        }
    )
    text = frame.to_csv(index=False, **style)
    large = stored(read(text))
    monkeypatch.setattr(compact, "SAMPLED_ROWS", n)
    small = read(text)
    assert contents(large) == contents(small)
    assert describe(large) == describe(small)
    assert labels(large.column("person").identifiers()) == frame["person"].tolist()
    np.testing.assert_allclose(large.column("y").numbers(), frame["y"], atol=5e-4 if "float_format" in style else 0)


@pytest.mark.parametrize("late", ["<0.8", "lost", "1.10", "007", "3.0", "NA", " 2.5", "1,5"])
def test_a_cell_far_down_a_large_file_counts_as_it_would_in_a_small_one(late, monkeypatch):
    values = [*map(str, np.random.default_rng(0).normal(size=30_000).tolist()), late, "2.25"]
    values[5] = "3"
    text = "id,y,arm\n" + "".join(f'S{i // 8},"{y}",{"abc"[i // 12_000]}\n' for i, y in enumerate(values))
    monkeypatch.setattr(blocks, "BLOCK_BYTES_RANGE", (2**16, 2**16))
    large = stored(read(text))
    monkeypatch.setattr(compact, "SAMPLED_ROWS", len(values))
    small = read(text)
    assert describe(large) == describe(small)
    assert labels(large.column("arm").categories()) == labels(small.column("arm").categories())
    assert late == "NA" or large.column("y").text(30_000) == small.column("y").text(30_000)


def test_an_uneven_row_far_down_a_large_file_is_refused(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES_RANGE", (2**12, 2**12))
    with pytest.raises(InputError, match="Line 30002 has 3 cells"):
        read("id,y\n" + "a,1\n" * 30_000 + "a,1,2\na,1\n")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    notes=st.lists(st.text('ab,"\n', max_size=6).map("x{}z".format), min_size=1, max_size=12),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    block_bytes=st.integers(1, 60),
)
def test_a_block_never_ends_inside_a_quoted_cell(notes, line_end, block_bytes):
    file = StringIO()
    rows = [["n", "note"], *enumerate(["plain"] * 30 + notes)]
    csv.writer(file, lineterminator=line_end, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(delimited, "_uneven_columns")
        table = read_in_blocks(file.getvalue(), block_bytes)
    assert spellings(table, "note")[30:] == notes


@pytest.mark.parametrize("block_bytes", range(1, 40, 3))
def test_an_inch_mark_does_not_cut_a_later_cell_of_several_lines(block_bytes):
    text = 'n,note\n1,5" tall\n2,"first\n3,second\n4,third"\n5,6" wide\n6,last\n'
    notes = spellings(read_in_blocks(text, block_bytes), "note")
    assert notes == ['5" tall', "first\n3,second\n4,third", '6" wide', "last"]


def test_blocks_of_blank_lines_add_no_rows():
    text = with_lot(PADDED).replace("\n", "\n" * 300, 1).replace("\n11000,", "\n" * 9000 + "11000,")
    assert spellings(read_in_blocks(text, 2**8), "lot") == PADDED


def test_padded_numbers_are_kept_as_floats_and_keep_their_spelling():
    table = stored(read(with_lot(PADDED)))
    assert isinstance(table.column("lot").cells, PaddedCells)
    assert table.column("lot").numbers().tolist() == [float(cell) for cell in PADDED]
    assert spellings(table, "lot") == PADDED
    assert spellings(Table.from_arrow(table.take([10, 100]).to_arrow()), "lot") == ["1.10", "2.00"]


@pytest.mark.parametrize(
    "late",
    [
        *["1.1", "1.100", "2", "1.5e3", "1.e5", "1.E2", "<0.80", "12345678901234567.89", "NA", ".", ""],
        *["01.10", "-01.10", "+1.10", ".25", "-.25", "-0.00", "-0.25"],
    ],
)
@pytest.mark.parametrize("position", [compact.SAMPLED_ROWS - 1, N_ROWS - 2])
def test_an_odd_cell_among_padded_numbers_counts_as_it_would_in_a_small_file(late, position):
    text = with_lot(["0.00", *PADDED[1:position], late, *PADDED[position:]])
    large, small = stored(read_in_blocks(text, 2**14)), read_as_small(text)
    assert contents(large) == contents(small)
    assert describe(large) == describe(small)
    assert spellings(large, "lot") == spellings(small, "lot")


@pytest.mark.parametrize("marker", ["9", "9.0", "9,0", "9,000"])
def test_padded_numbers_take_decimal_commas_and_declared_markers(marker):
    text = with_lot([f"{cell}0".replace(".", ",") for cell in ["0.50", *PADDED]], ";")
    large, small = stored(read(text, missing=[marker])), read_as_small(text, missing=[marker])
    assert contents(large) == contents(small)
    assert np.flatnonzero(np.isnan(large.column("lot").numbers())).tolist() == [801]


def test_padded_numbers_are_joined_and_reshaped_as_their_text_would_be():
    text = "lot,a,b\n" + "".join(f"{cell},{cell},{cell}5\n" for cell in PADDED)
    batches = read("lot,batch\n1.10,tenth\n1.1,first\n2.00,second\n")
    large, small = stored(read(text)), read_as_small(text)
    for derived in (
        lambda table: join(table, batches, JoinRequest(on=["lot"])),
        lambda table: to_long(table, ReshapeRequest(keep=["lot"])),
        lambda table: Table.concatenate([table, table]),
    ):
        ours, expected = stored(derived(large)), derived(small)
        assert contents(ours) == contents(expected)
        assert spellings(ours, "lot") == spellings(expected, "lot")


@pytest.mark.parametrize(
    "spelt",
    ["{:.3f}".format, "{:+.5f}".format, "{:.17g}".format, "{:.6e}".format, lambda value: str(value).replace("0.", ".")],
)
def test_a_large_file_joins_a_small_one_on_times_however_they_are_spelt(spelt):
    times = np.random.default_rng(0).uniform(-9, 9, N_ROWS)
    times[:2] = -1e-4, 1e-4
    lines = [f"S{n // 4},{spelt(time)},{n}\n" for n, time in enumerate(times.tolist())]
    large, small = stored(read("".join(["id,t,n\n", *lines]))), read("".join(["id,t,partner\n", *lines[:400]]))
    partners = join(large, small, JoinRequest(on=["id", "t"])).column("partner").numbers()
    np.testing.assert_array_equal(partners, [*range(400), *[np.nan] * (N_ROWS - 400)])
