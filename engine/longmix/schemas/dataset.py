"""Reading a file, what was understood of it, and tables made from other tables."""

from typing import Annotated, Literal, TypeAlias

from pydantic import ConfigDict, Field

from longmix.schemas.base import Reply, Request

Format: TypeAlias = Literal["csv", "json", "parquet", "excel", "xpt", "sas7bdat", "stata", "spss"]
ColumnType: TypeAlias = Literal["number", "text", "date"]
DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
DecimalMark: TypeAlias = Literal[".", ","]
Name: TypeAlias = Annotated[str, Field(min_length=1, max_length=256)]


class ReadOptions(Request):
    """Settles what a file leaves open. None is needed unless a refusal asks for it."""

    format: Format | None = None
    """By default, told from the content. `csv` covers TSV; `json` covers NDJSON, Dataset-JSON and FHIR."""
    encoding: str | None = None
    """The text encoding, such as `cp1252`. By default UTF-8, or what the file itself declares."""
    delimiter: Annotated[str, Field(pattern=r"^([\t -!#-~]|tab)$")] | None = None
    """One character, or `tab`."""
    decimal: DecimalMark | None = None
    """The decimal mark. Settles `1,234`."""
    date_order: DateOrder | None = None
    """The order of day, month and year. Settles `01/02/2020`."""
    sheet: str | None = None
    """The name of the worksheet."""
    header_row: Annotated[int, Field(ge=1)] | None = None
    """The line or worksheet row that holds the column names, counting from 1."""
    missing: list[str] = []
    """Further cells that mean a missing value, such as `-999` or `ND`."""
    text_columns: list[str] = []
    """Columns to keep exactly as written, and to treat as categorical."""
    value_labels: bool = True
    """In Stata and SPSS files, replace a column's codes by their labels when every code has one."""


class LevelCount(Reply):
    level: str
    count: int


class ColumnSummary(Reply):
    """What was understood of one column."""

    name: str
    type: ColumnType
    label: str | None = None
    n_missing: int
    n_censored: int = 0
    """Cells such as `<0.8`, `>100` and `BLQ`."""
    n_unreadable: int = 0
    """Cells that are not of the column's type. A fit that uses one of them is refused."""
    first_unreadable: str | None = None
    first_unreadable_row: int | None = None
    """Counting from 0."""
    min: float | str | None = None
    """The smallest uncensored number, or the earliest date."""
    max: float | str | None = None
    n_levels: int | None = None
    levels: list[LevelCount] | None = None
    """For text: the first levels, with their numbers of rows."""


class ReshapeRequest(Request):
    """Stack a wide table's columns, one per visit or per biomarker, into rows."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"columns": ["week_0", "week_4"], "names_prefix": "week_", "names_to": "week"}]}
    )

    columns: list[str] = []
    """The columns to stack. By default, all that start with `names_prefix`, or else all that are not in `keep`."""
    keep: list[str] | None = None
    """The columns to repeat on each new row. By default, all that are not stacked."""
    names_to: Name = "name"
    """The new column that says which column a value came from."""
    values_to: Name = "value"
    names_prefix: str = ""
    """Removed from the start of each name: with `week_`, the column `week_4` gives 4."""
    drop_missing: bool = False
    """Leave out the new rows whose value is missing."""


class JoinRequest(Request):
    """Add a table's columns to the rows of another that share its key. Every row is kept, once."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"on": ["USUBJID"], "columns": ["AGE", "SEX"]}]})

    on: Annotated[list[str], Field(min_length=1)]
    """The key columns, which are compared as text. A key occurs at most once in the joined table."""
    right_on: list[str] | None = None
    """Their names in the joined table, if they differ."""
    columns: list[str] | None = None
    """The columns to add. By default all, except those that both tables have and agree on."""
    suffix: Name | None = None
    """Added to the name of a joined column that the first table also has."""
    unmatched: Literal["keep", "drop", "refuse"] = "keep"
    """What happens to a row whose key the joined table lacks. Under `keep` its new cells are missing."""
