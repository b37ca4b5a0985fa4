"""Finding the table in a grid of cells that may have titles above it and notes below."""

from collections.abc import Sequence
from itertools import zip_longest

from longmix.errors import InputError
from longmix.tables import grammar
from longmix.tables.cells import cells_of_values
from longmix.tables.column import Column
from longmix.tables.faults import no_rows
from longmix.tables.limits import check_shape

SEARCHED_ROWS = 100
"""How far down the header may be."""
_VALUE_FORMS = (grammar.NUMBER, grammar.LOCAL_NUMBER, grammar.DATE, grammar.LOCAL_DATE, grammar.BELOW, grammar.ABOVE)


def is_blank(row: Sequence[object]) -> bool:
    return not any(map(grammar.cell_text, row))


def is_value(text: str) -> bool:
    return grammar.read_cell(text)[0] in _VALUE_FORMS


def find_header(rows: Sequence[Sequence[object]]) -> int:
    """The index of the row of names: the first well-filled row, unless a fuller row of words follows it."""
    filled = [[text for text in map(grammar.cell_text, row) if text] for row in rows[:SEARCHED_ROWS]]
    if not any(filled):
        raise no_rows()
    sizes = [len(texts) for texts in filled]
    widest = _table_width(filled)
    candidates = [index for index, texts in enumerate(filled) if 2 * len(texts) > widest]
    candidates = [index for index in candidates if not is_comment(filled[index][0])] or candidates
    header = candidates[0]
    fuller = next((index for index in candidates if sizes[index] > sizes[header] and sizes[index] >= widest), header)
    if all(map(grammar.is_word, filled[fuller])):
        header = fuller
    # "# of doses" is a name, though it starts like a comment.
    if (
        header
        and sizes[header - 1] >= widest
        and any(map(is_value, filled[header]))
        and all(map(grammar.is_word, filled[header - 1]))
    ):
        header -= 1
    if all(map(is_value, filled[header])):
        raise InputError(
            "no_header",
            f"The table starts with values ({', '.join(filled[header][:3])}), not with column names. "
            "Add a row of names, or point to it with the upload option `header_row`.",
        )
    return header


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
