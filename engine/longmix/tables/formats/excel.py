"""Excel and OpenDocument workbooks, read by calamine."""

from io import BytesIO
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from longmix.errors import InputError, listing, suggestion
from longmix.tables import grammar
from longmix.tables.column import Column
from longmix.tables.faults import no_rows
from longmix.tables.formats.grid import SEARCHED_ROWS, grid_columns
from longmix.tables.formats.source import Source
from longmix.tables.limits import check_shape


def read_excel(source: Source) -> list[Column]:
    try:
        workbook = CalamineWorkbook.from_filelike(BytesIO(source.content))
    except PasswordError:
        raise InputError("unknown_format", "The workbook has a password. Save a copy without one.") from None
    sheet = _chosen_sheet(workbook, source.options.sheet)
    if sheet.end is None:
        raise no_rows()
    check_shape(sheet.end[0] + 1, sheet.end[1] + 1, source.max_bytes)
    rows: list[list[Any]] = [
        [cell.value if isinstance(cell, CellError) else cell for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    # An id that is merged down over a subject's rows is stored only in the first of them.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or []:
        if left == right and top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return grid_columns(rows, source.options.header_row, source.max_bytes)


def _chosen_sheet(workbook: CalamineWorkbook, name: str | None) -> CalamineSheet:
    """The sheet that is named, else the only visible one that holds a table of numbers."""
    if name is not None:
        if name not in workbook.sheet_names:
            raise InputError("unknown_sheet", f"There is no sheet '{name}'. {suggestion(name, workbook.sheet_names)}")
        return _load(workbook, name)
    visible = [
        _load(workbook, sheet.name)
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    filled = [sheet for sheet in visible if sheet.height]
    if not filled:
        raise no_rows()
    tables = [sheet for sheet in filled if _holds_data(sheet)] or filled
    if len(tables) > 1:
        names = listing(sheet.name for sheet in tables)
        raise InputError("several_tables", f"Several sheets hold data: {names}. Name one in the upload option `sheet`.")
    return tables[0]


def _load(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        if "limit exceeded" not in str(error):
            raise
        raise InputError("too_large", f"Sheet '{name}' spans too many cells. Clear any far from the table.") from None


def _holds_data(sheet: CalamineSheet) -> bool:
    """Whether more than one row has a number, which a cover sheet or a list of variables seldom does."""
    rows = sheet.to_python(nrows=SEARCHED_ROWS)
    forms = ({grammar.read_cell(grammar.cell_text(cell))[0] for cell in row} for row in rows)
    return sheet.width > 1 and sum(bool(row & {grammar.NUMBER, grammar.LOCAL_NUMBER}) for row in forms) > 1
