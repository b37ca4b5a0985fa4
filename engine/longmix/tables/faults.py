"""How a row and a cell are named in a message."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from longmix.errors import InputError
from longmix.tables import grammar

LONGEST_QUOTE = 100


def row_name(row_number: int) -> str:
    return f"row {row_number} (counting from 0)"


def shortened(text: str) -> str:
    return (text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}…").replace("\0", "\ufffd")


def quoted(text: str) -> str:
    return f"'{shortened(text)}'"


def cell_fault(column: str, row_number: int, text: str, n_faulty: int, wanted: str) -> InputError:
    """The refusal of a cell that is not the `number` or `date` that its role needs."""
    code, reason = _reason(text, wanted)
    others = f" {n_faulty} cells of the column cannot be read." if n_faulty > 1 else ""
    return InputError(code, f"Column '{column}' holds {quoted(text)} in {row_name(row_number)}, {reason}{others}")


def _reason(text: str, wanted: str) -> tuple[str, str]:
    form, value = grammar.read_cell(text)
    if wanted == "date":
        if form == grammar.LOCAL_DATE:
            return (
                "ambiguous_date",
                "which is not a date in ISO form. Write it as 2020-01-31, or upload with `date_order`.",
            )
        return "not_a_date", "which is not a complete date. Write it as 2020-01-31, or leave the row out with `where`."
    if math.isinf(value):
        return "infinite_value", "which is not finite. Correct the cell, or leave the row out with `where`."
    if form in (grammar.BELOW, grammar.ABOVE):
        return "censored_value", "a censored value. Only the response of a censored model can be one."
    if form == grammar.DATE:
        return "not_a_number", "a date, where a number is needed. Give dates in every row or in none."
    if form == grammar.LOCAL_NUMBER:
        return "ambiguous_number", "which is not a plain number. Write it as 1234.5, or upload with `decimal`."
    return "not_a_number", (
        "which is not a number. Correct the cell or name it in the upload option `missing`; "
        "if the column is categorical, list it in `factors`."
    )


def corrupt(reason: str) -> InputError:
    return InputError("corrupt_file", f"The file is damaged or cut short: {reason.rstrip('.')}. Export it again.")


def no_rows() -> InputError:
    return InputError("empty_table", "The file holds no rows of data.")


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Turn a reader's failure into a refusal. Each library has its own errors, and damage can raise almost any."""
    try:
        yield
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:
        reason = str(error)[: 2 * LONGEST_QUOTE].encode("ascii", "replace").decode().replace("\0", "")
        raise corrupt(reason or type(error).__name__) from error
