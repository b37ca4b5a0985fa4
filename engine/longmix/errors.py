"""The one error that the engine raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches

NAMES_LISTED = 12


class InputError(ValueError):
    """A spec, table or question that cannot be used.

    `code` is stable, for programs. `detail` names the column, term, level or row at fault and says what to do.
    `position` is the offending character of the formula, where there is one.
    """

    def __init__(self, code: str, detail: str, position: int | None = None) -> None:
        super().__init__(code, detail, position)
        self.code = code
        self.detail = detail
        self.position = position

    def __str__(self) -> str:
        return self.detail


def listing(names: Iterable[object]) -> str:
    """Quote the first few names and count the rest."""
    quoted = [f"'{name}'" for name in names]
    rest = len(quoted) - NAMES_LISTED
    return ", ".join(quoted[:NAMES_LISTED]) + (f" and {rest} more" if rest > 0 else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the known ones."""
    by_lower_case = {option.lower(): option for option in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    return f"Choose from {listing(by_lower_case.values())}." if by_lower_case else "There are none."
