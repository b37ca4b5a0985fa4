import gzip
import json
import zlib
from datetime import date
from io import BytesIO
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import longmix
from longmix.errors import InputError
from longmix.schemas.dataset import ReadOptions
from longmix.tables.coded_cells import CodedCells
from longmix.tables.describe import describe
from longmix.tables.formats.isolated import read_directly
from longmix.tables.formats.source import Source
from longmix.tables.limits import DEFAULT_MAX_BYTES
from longmix.tables.read import read_table
from longmix.tables.table import Table
from tests.tables.cells import contents, meaning, stored

# The same table as tests/tables/files/study.R makes.
ROWS = np.arange(24)
STUDY = pd.DataFrame(
    {
        "id": np.repeat(["007", "7", "NA", "S4", "S5", "S6"], 4),
        "arm": np.repeat(["Placebo", "Drug"], 12),
        "t": ROWS % 4 / 2,
        "day": [date(2020, 1, 1 + row) for row in ROWS],
        "y": np.where(ROWS == 5, np.nan, ROWS**2 % 7 / 4 + ROWS // 4),
    }
)
LABELS = {"y": "Bilirubin (mg/dL)"}
AS_TEXT = STUDY.astype({"day": str})


def through_file(write, **settings):
    def written(folder, frame=STUDY):
        write(frame, folder / "file", column_labels=LABELS, **settings)
        return (folder / "file").read_bytes()

    return written


def dataset_json():
    types = {"id": "string", "arm": "string", "t": "double", "day": "date", "y": "decimal"}
    columns = [{"name": name, "label": LABELS.get(name, ""), "dataType": types[name]} for name in STUDY]
    rows = [[*row[:-1], "" if np.isnan(row[-1]) else f"{row[-1]:.3f}"] for row in AS_TEXT.values.tolist()]
    return {"datasetJSONVersion": "1.1.0", "records": len(rows), "columns": columns}, rows


def as_lines(*documents):
    return "".join(json.dumps(document) + "\n" for document in documents).encode()


def workbook(sheets, merged=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merged:
        sheet.merge_cells(merged)
    book.save(content := BytesIO())
    return content.getvalue()


METADATA, RECORDS = dataset_json()
GRID = [list(STUDY), *STUDY.astype(object).where(STUDY.notna(), None).values.tolist()]
WRITERS = {
    "csv": lambda _: STUDY.to_csv(index=False).encode(),
    "tsv.gz": lambda _: gzip.compress(STUDY.to_csv(index=False, sep="\t").encode()),
    **{
        f"json {shape}": lambda _, shape=shape: AS_TEXT.to_json(orient=shape).encode()
        for shape in ("records", "split", "columns")
    },
    "json arrays": lambda _: json.dumps(AS_TEXT.to_dict("list")).encode(),
    "json wrapped": lambda _: json.dumps({"total": 24, "data": AS_TEXT.to_dict("records")}).encode(),
    "ndjson": lambda _: AS_TEXT.to_json(orient="records", lines=True).encode(),
    "parquet": lambda _: STUDY.to_parquet(),
    "parquet categorical": lambda _: STUDY.astype({"arm": "category"}).to_parquet(row_group_size=10),
    "excel": lambda _: workbook({"About": [["Exported by the lab"]], "Data": [["Study 12"], [], *GRID]}),
    "xpt 5": through_file(pyreadstat.write_xport, file_format_version=5),
    "xpt 8": through_file(pyreadstat.write_xport, file_format_version=8),
    "sas7bdat": lambda _: gzip.decompress((Path(__file__).parent / "files/study.sas7bdat.gz").read_bytes()),
    "stata": through_file(pyreadstat.write_dta),
    "stata 8": through_file(pyreadstat.write_dta, version=8),
    "spss": through_file(pyreadstat.write_sav),
    "dataset-json": lambda _: json.dumps({**METADATA, "rows": RECORDS}).encode(),
    "dataset-ndjson": lambda _: as_lines(METADATA, *RECORDS),
    "dsjc gzip": lambda _: gzip.compress(as_lines(METADATA, *RECORDS)),
    "dsjc zlib": lambda _: zlib.compress(as_lines(METADATA, *RECORDS)),
}
NATIVE = ("excel", "xpt", "sas7bdat", "stata", "spss")


def read_here(format_name, content, **options):
    """Skips the separate process, for tests that are not about it."""
    return read_directly(format_name, Source(content, ReadOptions(**options), DEFAULT_MAX_BYTES))


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table_and_fit(name, tmp_path):
    table, expected = read_table(WRITERS[name](tmp_path)), Table.from_frame(STUDY)
    assert contents(table) == contents(expected)
    assert meaning(table.column("t"))[0] == 0
    if name.startswith(("xpt", "sas", "stata", "spss", "dataset", "dsjc")):
        assert {column.name: column.label for column in table.columns if column.label} == LABELS
    ours, theirs = (longmix.fit(source, formula="y ~ t + (1 | id)").summary() for source in (table, STUDY))
    assert (ours.n_subjects, ours.fixed_effects) == (6, theirs.fixed_effects)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "csv"])
def test_a_truncated_file_is_refused(name, tmp_path):
    content = WRITERS[name](tmp_path)
    with pytest.raises(InputError):
        read_table(content[: len(content) - 90 if name != "sas7bdat" else len(content) // 2])


def test_a_transport_file_cut_at_the_end_of_a_card_is_refused(tmp_path):
    with pytest.raises(InputError, match="middle of a row"):
        read_here("xpt", WRITERS["xpt 5"](tmp_path)[:-160])


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.startswith(NATIVE)])
def test_damage_gives_a_table_or_a_refusal_and_nothing_else(name, tmp_path):
    content, random, n_refused = WRITERS[name](tmp_path), np.random.default_rng(1), 0
    for _ in range(25):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[random.integers(len(content), size=2)] = random.integers(256, size=2)
        try:
            table = read_table(damaged.tobytes())
        except InputError:
            n_refused += 1
        else:
            assert describe(stored(table)) == describe(table)
    assert n_refused


def test_a_sheet_that_would_fill_the_memory_is_refused():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "id", 1
    book.save(content := BytesIO())
    with pytest.raises(InputError) as refusal:
        read_table(content.getvalue())
    assert refusal.value.code == "too_large"


@pytest.mark.parametrize("cells", [np.zeros(200_000), ["x" * 1000] * 1000], ids=["many rows", "long text"])
def test_the_size_limit_holds_for_what_parquet_expands_to(cells):
    pq.write_table(pa.table({"x": cells}), content := BytesIO())
    with pytest.raises(InputError) as refusal:
        read_table(content.getvalue(), max_bytes=100_000)
    assert refusal.value.code == "too_large"


def test_several_sheets_need_a_choice():
    content = workbook({"Labs": GRID, "Vitals": [["id", "pulse"], [1, 60], [None, 70]]}, merged="A2:A3")
    with pytest.raises(InputError, match=r"'Labs', 'Vitals'.*`sheet`"):
        read_here("excel", content)
    assert contents(read_here("excel", content, sheet="Vitals")) == {
        "id": ("number", [1, 1]),
        "pulse": ("number", [60, 70]),
    }


def test_an_error_cell_reads_as_it_would_in_csv():
    table = read_here("excel", workbook({"Labs": [["id", "y"], [1, "#N/A"], [1, "#DIV/0!"], [2, 3], [2, 4]]}))
    y = describe(table)[1]
    assert (y.n_missing, y.first_unreadable) == (1, "#DIV/0!")


def test_labelled_codes_are_levels(tmp_path):
    labelled = {"arm": {1: "Placebo", 2: "Drug"}, "y": {99: "Refused"}}
    write = through_file(pyreadstat.write_sav, variable_value_labels=labelled, missing_ranges={"y": [99]})
    content = write(tmp_path, pd.DataFrame({"arm": [2, 1], "y": [5, 99]}))
    table = read_here("spss", content)
    assert contents(table) == {"arm": ("text", ["Drug", "Placebo"]), "y": ("number", [5, None])}
    assert table.column("arm").declared_levels == ["Placebo", "Drug"]
    assert meaning(read_here("spss", content, value_labels=False).column("arm")) == [2, 1]


def test_long_value_labels_are_not_spelt_out_for_every_row(tmp_path):
    grades = {0: "none " * 20, 1: "limits the activities of daily living " * 3}
    frame = pd.DataFrame({"grade": np.tile([1, 0, np.nan], 500)})
    pyreadstat.write_sav(frame, tmp_path / "file", variable_value_labels={"grade": grades})
    column = read_table((tmp_path / "file").read_bytes()).column("grade")
    assert isinstance(column.cells, CodedCells)
    assert meaning(column)[:3] == [grades[1].strip(), grades[0].strip(), None]


def test_a_transport_file_in_another_encoding_needs_the_option(tmp_path):
    content = WRITERS["xpt 5"](tmp_path).replace(b"Drug", b"Dr\xe9g")
    with pytest.raises(InputError, match="`encoding`"):
        read_here("xpt", content)
    assert meaning(read_here("xpt", content, encoding="cp1252").column("arm"))[-1] == "Drég"


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (as_lines(METADATA, *RECORDS[:-1]), "corrupt_file"),
        (b"[]", "empty_table"),
        (b'{"a": 1}', "unknown_format"),
        (b'[{"a": 1}, 5]', "unknown_format"),
        (b'[{"a": 1, "a": 2}]', "duplicate_column"),
        (b'[{"a": "\\ud800"}]', "invalid_encoding"),
        (b'[{"\\ud800": 1}]', "invalid_encoding"),
        (b"[" * 100_000, "corrupt_file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_json_refusals(content, code):
    with pytest.raises(InputError) as refusal:
        read_table(content)
    assert refusal.value.code == code


def test_nested_objects_become_columns():
    assert read_table(b'[{"id": 1, "lab": {"alt": 2, "ast": 3}}]').names == ("id", "lab.alt", "lab.ast")


def observation(code, status="final", **fields):
    return {
        "resourceType": "Observation",
        "status": status,
        "subject": {"reference": "Patient/007", "display": "A Name"},
        "effectiveDateTime": "1970-01-01T01:01:00+01:00",
        "code": {"coding": [{"system": "local", "code": "x"}, {"system": "http://loinc.org", "code": code}]},
        "note": [{"text": "A Name"}],
        **fields,
    }


@pytest.mark.parametrize("bundled", [True, False])
def test_fhir_observations(bundled):
    part = {"code": {"coding": [{"code": "8480-6"}]}, "valueQuantity": {"value": 120, "unit": "mmHg"}}
    resources = [
        {"resourceType": "Patient", "id": "007", "name": [{"text": "A Name"}]},
        observation("1975-2", valueQuantity={"value": 0.8, "comparator": "<", "unit": "mg/dL"}),
        observation("1975-2", "entered-in-error", valueQuantity={"value": 9}),
        observation("1975-2", "cancelled"),
        observation("85354-9", component=[part]),
    ]
    bundle = {"resourceType": "Bundle", "entry": [{"resource": resource} for resource in resources]}
    table = read_table(as_lines(bundle) if bundled else as_lines(*resources))
    assert {name: values for name, (_, values) in contents(table).items()} == {
        "subject": ["007", "007"],
        "time": [60, 60],
        "code": ["1975-2", "8480-6"],
        "value": [0.8, 120],
        "comparator": ["<", None],
        "unit": ["mg/dL", "mmHg"],
    }
    assert table.column("value").measurements()[1].tolist() == [-1, 0]


def test_a_null_in_fhir_is_an_absent_element():
    nulls = dict.fromkeys(["component", "hasMember", "effectivePeriod", "valueQuantity", "valueCodeableConcept"])
    result = {
        "resourceType": "Observation",
        "subject": {"reference": "Patient/7"},
        "code": {"text": "CRP", "coding": None},
    }
    table = read_table(as_lines(result | nulls | {"valueString": "<3"}, result | nulls | {"subject": None}))
    assert [table.column(name).cells.texts() for name in ("subject", "value")] == [["7", ""], ["<3", ""]]


def test_statas_single_precision_keeps_the_digits_entered(tmp_path):
    pd.DataFrame({"dose": pd.Series([0.1, None, 2.3], dtype="float32")}).to_stata(tmp_path / "a.dta", write_index=False)
    assert read_here("stata", (tmp_path / "a.dta").read_bytes()).column("dose").cells.texts() == ["0.1", "", "2.3"]
