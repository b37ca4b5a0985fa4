import bz2
import gzip
import lzma
import zipfile
from io import BytesIO

import pytest

from longmix.errors import InputError
from longmix.schemas.dataset import ReadOptions
from longmix.tables.describe import describe
from longmix.tables.formats import delimited
from longmix.tables.read import read_table
from tests.tables.cells import contents, labels, meaning

CLEAN = "id,arm,t,y\n007,Drug é,0,1234.5\n007,Drug é,0.5,\n7,Placebo,0,-2\n7,Placebo,1.5,\n"
BODY = CLEAN.partition("\n")[2]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = {
    "id": ("text", ["007", "007", "7", "7"]),
    "arm": ("text", ["Drug é", "Drug é", "Placebo", "Placebo"]),
    "t": ("number", [0, 0.5, 0, 1.5]),
    "y": ("number", [1234.5, None, -2, None]),
}


def read(text, **options):
    return read_table(text.encode() if isinstance(text, str) else text, options=ReadOptions(**options))


def zipped(*members):
    archive = BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        for position, member in enumerate(members):
            file.writestr(f"{position}.csv", member)
    return archive.getvalue()


def quoted(separator):
    return "".join(separator.join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.splitlines())


VARIATIONS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": quoted("  "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "title": "Study 12, final export\n\n" + CLEAN,
    "padded title": "Study 12,,,\n,,,\n" + CLEAN,
    "details above": "Study:,A,B\nExported:,2020-01-31\n" + CLEAN,
    "title above decimal commas": "Study 12, final\nLab, Zürich\n" + EUROPEAN,
    "title wider than the table": "Exported 2020-01-31, 12:00, by A, B, C\n" + CLEAN,
    "details as wide as the table": "Study,A,Site,Oslo\nDate,2020-01-31,By,B\n\n" + CLEAN,
    "comments": "# id, arm, time, value, and more\n" + CLEAN + "# end\n",
    "separator line": "sep=;\n" + EUROPEAN,
    "units row": "id,arm,t,y\n,,days,mg/dL\n" + BODY,
    "footnote": CLEAN + "\nSource: central laboratory\n",
    "totals": CLEAN + "Total,,2,1232.5\n",
    "repeated header": CLEAN.replace("7,Placebo,0,", "id,arm,t,y\n7,Placebo,0,"),
    "padding": CLEAN.replace(",", " , "),
    "quotes": quoted(","),
    "padded quotes": quoted(", "),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters below the header": "id,arm,t,y\n" + BODY.replace("\n", ",\n"),
    "empty ends left off": CLEAN.replace(",\n", "\n"),
    "NA": CLEAN.replace(",\n", ",NA\n"),
    "dot": EUROPEAN.replace(";\n", ";.\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
}


@pytest.mark.parametrize("variation", VARIATIONS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(variation):
    assert contents(read(VARIATIONS[variation])) == EXPECTED


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",t,y\n0,1,2\n1,3,4\n", ("column_1", "t", "y")),
        ('"t" "y"\n"1" 5 2\n"2" 3 4\n', ("column_1", "t", "y")),
        ("id,0,4\n1,2.5,3\n2,4,5\n", ("id", "0", "4")),
        ("# of doses,y\n1,2\n2,3\n", ("# of doses", "y")),
        ("id;dose, mg\n1;0,5\n2;1,5\n", ("id", "dose, mg")),
        ("id,note\n1,a;b\n2,c;d\n", ("id", "note")),
        ('id,"dose\n(mg)"\n1,2\n', ("id", "dose (mg)")),
        ("Body weight\n61\n72\n", ("Body weight",)),
    ],
)
def test_headers(text, names):
    assert read(text).names == names


@pytest.mark.parametrize(
    ("content", "option", "settled", "value"),
    [
        ('id,x\n1,"1,234"\n', "decimal", ".", 1234),
        ("id;x\n1;1,234\n", "decimal", ",", 1.234),
        ("id;x\n1;1.234\n2;987\n", "decimal", ",", 1234),
        ("t;x\n0,5;1.234\n", "decimal", ",", 1234),
        ("id,x\n1,01/02/1970\n", "date_order", "dmy", 31 * 86400),
        ("id,x\n1,01/02/1970\n", "date_order", "mdy", 86400),
        ("id,x\n1,20/01/15\n2,20/01/28\n", "date_order", "ymd", 1579046400),
        ("id,x\n1,é\n".encode("cp1252"), "encoding", "cp1252", "é"),
        ("1,2\nid,x\n1,5\n", "header_row", 2, 5),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_option_that_settles_it(content, option, settled, value):
    with pytest.raises(InputError, match=f"`{option}`"):
        read(content)
    assert meaning(read(content, **{option: settled}).column("x"))[0] == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("t;x\n0,5;1,234\n", 1.234),
        ('t,x\n0.5,"1,234"\n', 1234),
        ("t;x\n0;<0,8\n1;2\n", 0.8),
        ("t,x\n0,01/02/1970\n1,13/02/1970\n", 31 * 86400),
        ("t,x\n02/13/1970,01/02/1970\n", 86400),
        ("t,x\n0,13/01/70\n1,14/02/70\n", 12 * 86400),
    ],
)
def test_other_cells_can_settle_it(text, value):
    assert meaning(read(text).column("x"))[0] == value


def test_declared_markers_and_text():
    table = read('site,y,code\n1,-999,"1,234"\n2,ND,NA\n3,5,x\n', missing=["-999", "ND"], text_columns=["site", "code"])
    assert contents(table) == {
        "site": ("text", ["1", "2", "3"]),
        "y": ("number", [None, None, 5]),
        "code": ("text", ["1,234", "NA", "x"]),
    }


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        (b"", "empty_table", "no rows"),
        ("id,y\n", "empty_table", "no rows"),
        ("id,y,y\n1,2,3\n", "duplicate_column", "'y'"),
        ("id,t,y\n1,2,3\n1,2,3\n1,2", "uneven_rows", "Line 4"),
        ("id,t,y\n1,2,3\n1,3\n1,2,3\n", "uneven_rows", "Line 3"),
        ("id,t,y\n1,2,3\n1,2,3,5\n1,2,3\n", "uneven_rows", "Line 3"),
        ('id,y\n1,2\n2,"3\n3,4\n', "corrupt_file", "line 3"),
        (b"id,y\n1,2\n2,\0\0\0", "unknown_format", "NUL"),
        ("<html><table></table></html>", "unknown_format", "HTML"),
        (gzip.compress(CLEAN.encode())[:-12], "corrupt_file", "cut short"),
        (zipped(CLEAN, CLEAN), "several_tables", "2 files"),
        (",".join(f"c{n}" for n in range(30_000)) + "\n" + "1," * 29_999 + "1\n", "too_large", "columns"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(content, code, words):
    with pytest.raises(InputError, match=words) as refusal:
        read(content)
    assert refusal.value.code == code


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped, bytes])
def test_the_size_limit_holds_after_unpacking(pack):
    with pytest.raises(InputError) as refusal:
        read_table(pack(b"id,y\n" + b"1,2\n" * 10_000), max_bytes=10_000)
    assert refusal.value.code == "too_large"


@pytest.mark.parametrize("foot", ["\nSource: the lab\n", '"Exported by a, b and c"\r\n \r\n# 4 rows, 4 columns'])
def test_notes_at_the_foot_do_not_need_the_slow_reader(foot, monkeypatch):
    monkeypatch.delattr(delimited, "_uneven_columns")
    assert contents(read(CLEAN + foot)) == EXPECTED


def test_the_end_of_a_cell_of_several_lines_is_no_note():
    table = read('id,y,comment\n1,2,fine\n2,3,"missed the bus\nand came late\nthat day"\n')
    assert table.column("comment").text(1).splitlines() == ["missed the bus", "and came late", "that day"]


@pytest.mark.parametrize(
    ("text", "marker"),
    [
        ("id,y\na,0.5\nb,-999\nc,-999.00\n", "-999"),
        ("id;y\na;0,5\nb;-999,0\nc;-999,00\n", "-999"),
        ("id;y\na;0,5\nb;-999\nc;-999,00\n", "-999,0"),
        ("id;y\na;0,5\nb;99,9\nc;99,90\n", "99.9"),
        ('id,y\na,0.5\nb,"9,999"\nc,9999\n', "9999"),
    ],
)
def test_a_number_that_marks_a_missing_value_is_found_however_it_is_spelt(text, marker):
    assert meaning(read(text, missing=[marker]).column("y")) == [0.5, None, None]


def test_a_marker_leaves_other_ids_and_other_values_alone():
    table = read('id,y\n7,1.5\n007,"1,000"\n7.0,1\n', missing=["7", "1,000"])
    assert labels(table.column("id").identifiers()) == [None, "007", "7.0"]
    assert meaning(table.column("y")) == [1.5, None, 1]


def test_a_marker_is_read_with_the_decimal_mark_of_its_file():
    table = read("id;a;b\n9.9;1.250,5;9,999\n9.90;9.999;1,5\n", missing=["9.999", "9.9"])
    assert labels(table.column("id").identifiers()) == [None, "9.90"]
    assert (meaning(table.column("a")), meaning(table.column("b"))) == ([1250.5, None], [9.999, 1.5])


@pytest.mark.parametrize("marker", [-999, 10**15])
@pytest.mark.parametrize("text_columns", [[], ["stage"]])
def test_a_marker_is_found_among_typed_numbers(marker, text_columns):
    rows = f'[{{"stage": 1.5}}, {{"stage": {marker}}}]'
    assert read(rows, missing=[str(marker)], text_columns=text_columns).column("stage").missing().tolist() == [
        False,
        True,
    ]


def test_the_description_counts_what_was_understood():
    y, visit, day = describe(
        read("y,visit,day\n<0.8,Week 12,2020-01-31\n2,Week 2,\nNA,Week 2,2020-03-01T10:00\n3,,\nlost,NA,\n")
    )
    assert (y.type, y.n_missing, y.n_censored, y.min, y.max) == ("number", 1, 1, 2, 3)
    assert (y.n_unreadable, y.first_unreadable, y.first_unreadable_row) == (1, "lost", 4)
    assert (visit.n_missing, [(level.level, level.count) for level in visit.levels]) == (
        2,
        [("Week 2", 2), ("Week 12", 1)],
    )
    assert (day.type, day.n_missing, day.min, day.max) == ("date", 3, "2020-01-31", "2020-03-01T10:00:00")


def test_a_cell_of_more_than_a_mebibyte_is_read():
    note = "x" * (3 * 2**19)
    assert read("id,note\n" + "a,b\n" * 200_000 + f"c,{note}\nd,e\n").column("note").text(200_000) == note
