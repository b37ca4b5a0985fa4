"""What a user should know about how the levels of a factor were read."""

import unicodedata

from longmix.schemas.base import Notice
from longmix.tables.column import Column
from longmix.tables.faults import quoted
from longmix.tables.grammar import canonical_text


def lookalike_notice(column: Column) -> Notice | None:
    """For a factor with levels that differ only in case, spacing or the spelling of a number."""
    first_spelling: dict[str, str] = {}
    for level in column.categories().levels:
        plain = "".join(unicodedata.normalize("NFKC", canonical_text(level)).casefold().split()).rstrip(".")
        if first_spelling.setdefault(plain, level) != level:
            return Notice(
                code="similar_levels",
                message=f"{quoted(first_spelling[plain])} and {quoted(level)} are different levels of "
                f"'{column.name}'. If they mean the same, correct the table.",
            )
    return None
