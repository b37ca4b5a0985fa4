import pytest

from longmix.errors import InputError
from longmix.schemas.dataset import JoinRequest, ReshapeRequest
from longmix.tables.join import join
from longmix.tables.pooling import refuse_pooled_analytes
from longmix.tables.read import read_table
from longmix.tables.reshape import to_long
from longmix.tables.table import Table
from tests.tables.cells import contents, meaning


def table(*lines):
    return read_table("\n".join(lines).encode())


WIDE = table("id,week_0,week_4", "007,1.5,<0.8", "7,2,")
LONG = table("id,arm,y", "007,a,1", "7,b,2", "007,a,3", "NA,b,4", ",b,5")


def test_a_column_per_visit_becomes_a_row_per_visit():
    long = to_long(WIDE, ReshapeRequest(names_prefix="week_", names_to="week"))
    assert contents(long) == {
        "id": ("text", ["007", "007", "7", "7"]),
        "week": ("number", [0, 4, 0, 4]),
        "value": ("number", [1.5, 0.8, 2, None]),
    }
    assert long.column("value").measurements()[1].tolist() == [0, -1, 0, 0]
    assert to_long(WIDE, ReshapeRequest(keep=["id"], drop_missing=True)).n_rows == 3


def test_a_column_named_na_is_an_analyte():
    long = to_long(Table.from_rows([{"id": 1, "NA": 140, "X": 4.1}]), ReshapeRequest(keep=["id"]))
    assert meaning(long.column("name")) == ["NA", "X"]


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({}, "invalid_reshape"),
        ({"columns": ["week_0"], "keep": ["week_0"]}, "invalid_reshape"),
        ({"columns": ["week_8"]}, "unknown_column"),
        ({"columns": ["week_0"], "names_to": "id"}, "duplicate_column"),
    ],
)
def test_reshape_refusals(fields, code):
    with pytest.raises(InputError) as refusal:
        to_long(WIDE, ReshapeRequest(**fields))
    assert refusal.value.code == code


def test_a_join_keeps_each_row_once_and_compares_keys_as_text():
    subjects = table("id,arm,age,born", "7,b,70,1970-01-02", "007,a,50,", ",c,1,", "9,c,90,")
    joined = join(LONG, subjects, JoinRequest(on=["id"]))
    assert joined.names == ("id", "arm", "y", "age", "born")
    assert meaning(joined.column("age")) == [50, 70, 50, None, None]
    assert meaning(joined.column("born")) == [None, 86400, None, None, None]
    assert meaning(join(LONG, subjects, JoinRequest(on=["id"], unmatched="drop")).column("y")) == [1, 2, 3]


def test_a_join_on_two_keys_with_other_names():
    left = Table.from_rows([{"site": site, "id": 308, "x": 0} for site in "ab"])
    request = JoinRequest(on=["site", "id"], right_on=["s", "i"], suffix="_2")
    assert meaning(join(left, table("s,i,x", "b,308.0,1", "a,308.0,2"), request).column("x_2")) == [2, 1]


def test_a_key_that_is_stored_as_a_number_matches_by_value():
    left = Table.from_rows([{"dose": 0.25}, {"dose": 1.5}, {"dose": 7}])
    right = table("dose,x", "1.50,1", ".25,2", "007,3")
    assert meaning(join(left, right, JoinRequest(on=["dose"])).column("x")) == [2, 1, None]


def test_ids_that_one_table_tells_apart_are_not_merged_in_the_other():
    left, right = table("id", "308", "308.0", "309"), table("id,x", "308.0,1", "309.0,2")
    assert meaning(join(left, right, JoinRequest(on=["id"])).column("x")) == [None, 1, 2]


@pytest.mark.parametrize(
    ("lines", "fields", "words"),
    [
        (["id,age", "7,1", "7,2"], {}, "more than one row for id '7'"),
        (["id,age", "07,1"], {}, "No key occurs in both"),
        (["id,age", "7,1"], {"unmatched": "refuse"}, "id '007' in row 0"),
        (["id,arm", "7,z"], {}, "`suffix`"),
    ],
)
def test_join_refusals(lines, fields, words):
    with pytest.raises(InputError, match=words):
        join(LONG, table(*lines), JoinRequest(on=["id"], **fields))


def test_derived_tables_keep_to_the_size_limit():
    notes = Table.from_rows([{"id": "007", "note": "x" * 600, "a": 1, "b": 2}])
    with pytest.raises(InputError, match="limit"):
        join(LONG, notes, JoinRequest(on=["id"]), max_bytes=1000)
    with pytest.raises(InputError, match="limit"):
        to_long(notes, ReshapeRequest(columns=["a", "b"]), max_bytes=1000)


@pytest.mark.parametrize(
    ("header", "rows", "response", "words"),
    [
        ("PARAMCD,AVAL", ["NA,140", "K,4"], "AVAL", r'"where": \{"PARAMCD": \["NA"\]\}.*"by": "PARAMCD"'),
        ("lbtestcd,lbstresn", ["ALT,1", "AST,2"], "lbstresn", "'ALT', 'AST'"),
        ("code,value,comparator,unit", ["1975-2,1,,a", "2160-0,2,,a"], "value", '"by": "code"'),
        ("LBTESTCD,LBORRES,LBORRESU", ["GLUC,5,mmol/L", "GLUC,90,mg/dL"], "LBORRES", "several units"),
        ("weight,weight_unit", ["70,kg", "150,lb"], "weight", "'kg', 'lb'"),
        ("glucose,unit", ["5,mmol/L", "90,mg/dL"], "glucose", "several units"),
    ],
)
def test_pooling_is_refused(header, rows, response, words):
    lab = table(header, *rows)
    with pytest.raises(InputError, match=words):
        refuse_pooled_analytes(lab, None, [response])
    refuse_pooled_analytes(lab, [1], [response])


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("LBSTRESN,LBSTRESU,LBORRESU", ["5,mmol/L,mmol/L", "5,mmol/L,mg/dL"]),
        ("value,unit", ["5,µmol/L", "6,umol/l", "7,"]),
        ("pulse,unit,code", ["60,ICU,a", "70,Ward,b"]),
    ],
)
def test_what_only_resembles_pooling_is_allowed(header, rows):
    assert refuse_pooled_analytes(table(header, *rows), None, [header.partition(",")[0]]) is None
