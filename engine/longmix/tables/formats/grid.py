"""Finding the table in a grid of cells that may have titles above it and notes below."""

from collections.abc import Sequence
from itertools import zip_longest

from longmix.errors import InputError
from longmix.tables import grammar
from longmix.tables.cells import cells_of_values
from longmix.tables.column import Column
from longmix.tables.faults import no_rows, shortened
from longmix.tables.limits import check_shape

SEARCHED_ROWS = 100
"""How far down the header may be."""
_VALUE_FORMS = (grammar.NUMBER, grammar.LOCAL_NUMBER, grammar.DATE, grammar.LOCAL_DATE, grammar.BELOW, grammar.ABOVE)


def is_blank(row: Sequence[object]) -> bool:
    return not any(map(grammar.cell_text, row))


def is_value(text: str) -> bool:
    return grammar.read_cell(text)[0] in _VALUE_FORMS


def find_header(rows: Sequence[Sequence[object]]) -> int:
    """The index of the row of names."""
    grid = [list(map(grammar.cell_text, row)) for row in rows[:SEARCHED_ROWS]]
    filled = [list(filter(None, row)) for row in grid]
    if not any(filled):
        raise no_rows()
    header = _past_details(grid, filled, _first_full_row(filled))
    if all(map(is_value, filled[header])):
        raise InputError(
            "no_header",
            f"The table starts with values ({shortened(', '.join(filled[header]))}), not with column names. "
            "Add a row of names, or point to it with the upload option `header_row`.",
        )
    return header


def _first_full_row(filled: list[list[str]]) -> int:
    """The first row that is more than half full, unless a full row of words follows it."""
    widest = _table_width(filled)
    candidates = [index for index, texts in enumerate(filled) if 2 * len(texts) > widest]
    candidates = [index for index in candidates if not is_comment(filled[index][0])] or candidates
    full = next((index for index in candidates if len(filled[index]) >= widest), candidates[0])
    first = full if _are_names(filled[full]) else candidates[0]
    # "# of doses" is a name, though it starts like a comment.
    above = filled[first - 1] if first else []
    return first - 1 if len(above) >= widest and _are_names(above) and any(map(is_value, filled[first])) else first


def _are_names(texts: list[str]) -> bool:
    return all(map(grammar.is_word, texts))


def _past_details(grid: list[list[str]], filled: list[list[str]], first: int) -> int:
    """Details of an export can be as wide as the table. Then the names are a later row of words, just above values."""
    for index in range(first + 1, len(grid) - 1):
        if sum(map(is_value, filled[index - 1])) > 1 or filled[index] == filled[first]:
            break
        set_apart = not filled[index - 1] or filled[index - 1][0].endswith(":") or len(grid[first]) > len(grid[index])
        if set_apart and _are_names(filled[index]) and any(map(is_value, filled[index + 1])):
            recurs = any(
                name == text != "" for row in grid[index + 1 :] for name, text in zip(grid[index], row, strict=False)
            )
            if not recurs and len(filled[index]) >= _table_width(filled[index + 1 :]):
                return index
    return first


def _table_width(filled: list[list[str]]) -> int:
    """The most cells in a row, leaving out comments, whose commas separate nothing."""
    return max((len(texts) for texts in filled if texts and not is_comment(texts[0])), default=1)


def is_comment(first_cell: str) -> bool:
    return first_cell.startswith(("# ", "##", "//", "```"))


def is_note(row: Sequence[object]) -> bool:
    """Whether a row is a lone phrase, as a footnote is."""
    texts = [text for text in map(grammar.cell_text, row) if text]
    return len(texts) == 1 and " " in texts[0] and grammar.is_word(texts[0])


def grid_columns(rows: Sequence[Sequence[object]], header_row: int | None, max_bytes: int) -> list[Column]:
    """The columns of a grid. `header_row` counts from 1."""
    header = find_header(rows) if header_row is None else header_row - 1
    if header + 1 >= len(rows):
        raise no_rows()
    return columns_of_rows(rows[header], rows[header + 1 :], max_bytes)


def columns_of_rows(names: Sequence[object], rows: Sequence[Sequence[object]], max_bytes: int) -> list[Column]:
    """Turn rows into columns. A short row is filled with missing values, and cells beyond the names are unnamed."""
    check_shape(len(rows), max(len(names), max(map(len, rows), default=0)), max_bytes)
    return [
        Column(grammar.cell_text(name), cells_of_values([None if value == "" else value for value in values]))
        for name, *values in zip_longest(names, *rows)
    ]
