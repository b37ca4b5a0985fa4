import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longmix.errors import InputError
from longmix.tables import grammar
from longmix.tables.arrow_cells import ArrowText
from longmix.tables.cells import TextCells, cells_of_values
from longmix.tables.column import Column
from longmix.tables.request_column import RequestColumn
from longmix.tables.storage import column_bytes
from longmix.tables.table import UNKNOWN, Table, cell_text, natural_order
from tests.tables.cells import contents, labels, meaning, stored


@pytest.fixture(params=["rows", "frame", "long frame", "stored"])
def column_of(request):
    """Every test of a rule runs on Python text, on Arrow text and after storage."""

    def build(values, name="x"):
        if request.param == "rows":
            return Table.from_rows([{name: value} for value in values]).column(name)
        repeats = 1 if request.param == "frame" else 101
        table = Table.from_frame(pd.DataFrame({name: pd.Series(values * repeats, dtype=object)}))
        table = table.take(np.arange(len(values)))
        return (stored(table) if request.param == "stored" else table).column(name)

    return build


def test_ids_are_text_and_only_an_empty_one_is_missing(column_of):
    ids = column_of(["007", "7", "7.0", "NA", "", " 7 ", None]).identifiers()
    assert ids.codes.tolist() == [0, 1, 2, 3, -1, 1, -1]
    assert list(ids.levels) == ["007", "7", "7.0", "NA"]


def test_ids_too_long_for_a_float_stay_apart(column_of):
    assert labels(column_of([2**60, 2**60 + 1, None]).identifiers()) == [str(2**60), str(2**60 + 1), None]


def test_markers_are_missing_numbers(column_of):
    column = column_of(["1.5", "NA", ".", "", "n/a", ".A", "-", "−2", "1e3"])
    assert column.kind == "number"
    assert meaning(column) == [1.5, None, None, None, None, None, None, -2, 1000]


def test_censored_cells_keep_their_side_and_limit(column_of):
    column = column_of(["<0.8", "1", "> 100", "BLQ", "≤2", "ALQ", "<LLOQ", "NA"])
    values, sides = column.measurements()
    np.testing.assert_array_equal(values, [0.8, 1, 100, np.nan, 2, np.nan, np.nan, np.nan])
    assert sides.tolist() == [-1, 0, 1, -1, -1, 1, -1, 0]
    assert column.missing().tolist() == [False] * 7 + [True]
    with pytest.raises(InputError, match=r"'<0\.8' in row 0"):
        column.numbers()


@pytest.mark.parametrize(
    ("cell", "code"), [("haemolysed", "not_a_number"), ("inf", "infinite_value"), ("TRUE", "not_a_number")]
)
def test_a_stray_cell_is_named_with_its_row_in_the_whole_table(cell, code):
    values = [str(n / 4) for n in range(900)]
    values[700] = cell
    table = Table.from_frame(pd.DataFrame({"y": values}))
    assert table.column("y").kind == "number"
    with pytest.raises(InputError, match=f"'{cell}' in row 700") as refusal:
        table.take(np.arange(600, 900)).take([0, 100]).column("y").numbers()
    assert refusal.value.code == code
    assert table.take([4]).column("y").numbers().tolist() == [1]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["Placebo", "10", "20"] * 9, "text"),
        (["001", "002"], "text"),
        (["10 mg", "20 mg"] * 9, "text"),
        ([f"{n / 7:.2f} mg" for n in range(50)], "number"),
        ([str(n) for n in range(40)] + ["pending"] * 30, "number"),
        (["1600000000000000", "1600000000000001"], "number"),
        ([True, False], "text"),
        (["2020-01-31", "2020-02", "2020-03-01"], "date"),
    ],
)
def test_kinds(column_of, values, kind):
    assert column_of(values).kind == kind


@pytest.mark.parametrize(
    ("name", "values", "levels"),
    [
        ("sex", ["F", "NA", "."], ["F", None, None]),
        ("PARAMCD", ["XYZ", "NA"], ["XYZ", "NA"]),
        ("area", ["EU", "NA"], ["EU", "NA"]),
        ("severity", ["None", "Mild"], ["None", "Mild"]),
        ("edema", ["1.0", "0.50", "NA"], ["1", "0.5", None]),
        ("visit", ["1.10", "1.1"], ["1.10", "1.1"]),
        ("flag", ["true", "False", "TRUE"], ["TRUE", "FALSE", "TRUE"]),
        ("arm", ["cafe\u0301", "café", "café\u00a0"], ["café"] * 3),
    ],
)
def test_levels(column_of, name, values, levels):
    assert labels(column_of(values, name).categories()) == levels


def test_doubtful_levels_get_a_notice(column_of):
    assert column_of(["F", "NA"], "sex").marker_notice().code == "na_is_missing"
    assert column_of(["EU", "NA"], "region").marker_notice().code == "na_is_level"


def test_known_levels_are_found_by_spelling_and_then_by_value(column_of):
    codes = column_of(["1.10", "2.0", "NA", ".", "7", "x"]).codes_in(["1.1", "1.10", "2", "NA", "007"])
    assert codes.tolist() == [1, 2, 3, -1, UNKNOWN, UNKNOWN]


def test_matches(column_of):
    assert column_of(["308", "309", "308.0"]).matches([308]).tolist() == [True, False, True]
    assert column_of([308.0, 309.0]).matches(["308"]).tolist() == [True, False]
    assert column_of(["007", "7", "7.0", "NA"]).matches([7, "NA"]).tolist() == [False, True, False, True]
    assert column_of(["true", "false"]).matches([True]).tolist() == [True, False]


@pytest.mark.parametrize(
    "text",
    [
        "2020-01-31T13:30",
        "2020-01-31 13:30:00",
        "2020-01-31T14:30:00+01:00",
        "2020/1/31 1:30 PM",
        "31JAN2020:13:30:00",
        "Jan 31, 2020 13:30",
    ],
)
def test_dates(column_of, text):
    assert meaning(column_of([text, "NA"])) == [datetime(2020, 1, 31, 13, 30, tzinfo=UTC).timestamp(), None]


def test_labels_and_their_order():
    assert [cell_text(cell) for cell in (308, 308.0, 0.5, " a ", None, True)] == ["308", "308", "0.5", "a", "", "TRUE"]
    assert natural_order(["10", "-1", "2.5"]) == ["-1", "2.5", "10"]
    in_order = ["baseline", "Day -7", "Day 1", "Week 2", "week 12"]
    assert natural_order(in_order[::-1]) == in_order


CELLS = st.one_of(
    st.sampled_from(
        [
            "",
            "NA",
            ".",
            "BLQ",
            "below LOQ",
            "inf",
            "nan",
            "true",
            "Jan 5, 2020",
            "2020-02-30",
            "1,234",
            "0x1A",
            "1_0",
            "(1)",
        ]
    ),
    st.text("0123456789.,-+e< ", max_size=7).map(str.strip),
    st.text("0123-eJanT:A", max_size=10),
    st.sampled_from(["01-701-1015", "31JAN2020", "1-Jan-20", "01-02-2020", "2020-1-2", "5-", "12A"]),
    st.floats(allow_nan=False).map(repr),
    st.datetimes().map(datetime.isoformat),
    st.dates().map(str),
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(CELLS, min_size=1, max_size=5), st.sampled_from(["{}.5", "2{:03}-01-01", "S{}", "{},5"]))
def test_bulk_reading_agrees_with_the_grammar(cells, filler):
    texts = [filler.format(n) for n in range(120)] + cells
    read = ArrowText(TextCells(texts).to_arrow()).read()
    forms, values = zip(*map(grammar.read_cell, texts), strict=True)
    assert read.per_row(read.forms).tolist() == list(forms)
    np.testing.assert_allclose(read.per_row(read.values), values, rtol=1e-15)


def test_frame_types():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None], "Int64"),
            "single": np.array([0.1, np.nan], np.float32),
            "when": pd.to_datetime(["1970-01-01T01:01+01:00", None]),
            "gap": pd.to_timedelta(["36h", None]),
            "flag": pd.array([True, None], "boolean"),
            "dose": pd.Categorical([10, None], categories=[20, 10]),
            "mixed": [1.5, pd.NA],
        },
        index=pd.Index(["a", "b"], name="id"),
    )
    table = stored(Table.from_frame(frame))
    assert [meaning(column)[0] for column in table.columns] == ["a", 1, 0.1, 60, 1.5, "TRUE", "10", 1.5]
    assert [meaning(column)[1] for column in table.columns] == ["b"] + [None] * 7
    assert table.column("dose").declared_levels == ["20", "10"]


def test_periods_and_intervals_are_not_their_inner_numbers():
    frame = pd.DataFrame({"month": pd.period_range("2020-01", periods=2, freq="M"), "band": pd.cut([1, 7], [0, 5, 10])})
    assert contents(Table.from_frame(frame)) == {
        "month": ("text", ["2020-01", "2020-02"]),
        "band": ("text", ["(0, 5]", "(5, 10]"]),
    }


def test_later_edits_of_a_frame_do_not_reach_the_table():
    frame = pd.DataFrame({"x": [1.0, 2.0]})
    table = Table.from_frame(frame)
    frame.loc[0, "x"] = 9
    assert table.column("x").numbers().tolist() == [1, 2]


def test_a_slice_is_small_and_is_read_as_the_whole_was():
    n = 20_000
    frame = pd.DataFrame(
        {"id": [f"S{i}" for i in range(n)], "area": ["NA", "EU"] * (n // 2), "visit": ["1.10", "1.1"] * (n // 2)}
    )
    page = stored(Table.from_frame(frame)).take([2]).to_arrow()
    assert page.get_total_buffer_size() < 200
    assert [labels(column.categories()) for column in Table.from_arrow(page).columns] == [["S2"], ["NA"], ["1.10"]]


@pytest.mark.parametrize("repeats", [1, 200])
def test_concatenation(repeats):
    first, second = Table.from_rows([{"a": 1, "b": "x"}] * repeats), Table.from_rows([{"a": "<2", "c": 3}])
    assert contents(Table.concatenate([first, second])) == {
        "a": ("number", [1] * repeats + [2]),
        "b": ("text", ["x"] * repeats + [None]),
        "c": ("number", [None] * repeats + [3]),
    }


def test_an_unknown_column_gets_a_suggestion_even_if_few_were_loaded():
    table = Table.from_stored({"id": column_bytes(Table.from_rows([{"id": 2}]).column("id"))}, 1, ["bili", "id"])
    assert (table.names, table.n_rows) == (("id",), 1)
    with pytest.raises(InputError, match="Did you mean 'bili'"):
        table.column("billi")


def test_a_few_rows_need_neither_pandas_nor_arrow():
    program = (
        "import sys; from longmix.tables.table import Table; table = Table.from_rows([{'a': 1, 'b': 'x'}]);"
        "table.column('a').numbers(); table.column('b').categories();"
        "assert not {'pandas', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", f"import sys; sys.path[:0] = {sys.path!r}; {program}"], check=True)


REQUEST_CELLS = st.sampled_from(["a", " a", "b", "NA", "", "1", "1.0", 1, 1.0, 0.5, 2**60, True, None, np.nan, np.inf])


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(REQUEST_CELLS, min_size=1, max_size=3))
def test_a_requests_values_skip_their_cells_only_where_that_changes_nothing(values):
    def readings(column):
        try:
            numbers = repr(column.numbers().tolist())
        except InputError as error:
            numbers = error.detail
        return numbers, column.codes_in(["b", "a", "1", "NA"]).tolist(), labels(column.identifiers())

    assert readings(RequestColumn("x", values)) == readings(Column("x", cells_of_values(values)))
