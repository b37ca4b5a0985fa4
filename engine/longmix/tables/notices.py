"""What a user should know about how levels and ids were read."""

from collections.abc import Sequence

from longmix.arrays import Integers
from longmix.errors import listing
from longmix.schemas.base import Notice
from longmix.tables import grammar
from longmix.tables.column import Column
from longmix.tables.faults import quoted
from longmix.tables.lookalikes import NO_ID, first_alike, plain_id, plain_level

NUMBERS_PER_WORD = 3
"""More numeric levels than this for each word suggest a score with notes in it, not doses beside `Placebo`."""


def lookalike_notices(name: str, levels: Sequence[str]) -> list[Notice]:
    """For a factor with levels that differ only in case, spacing or the spelling of a number."""
    pair = first_alike(levels, map(plain_level, levels))
    return [_alike_notice("similar_levels", "levels of", name, pair)] if pair else []


def numeric_level_notices(name: str, levels: Sequence[str]) -> list[Notice]:
    """For a column that is a factor only because a frequent word stands among its numbers."""
    words = [level for level in levels if grammar.read_cell(level)[0] != grammar.NUMBER]
    if not words or len(levels) - len(words) <= NUMBERS_PER_WORD * len(words):
        return []
    problem = f"'{name}' is taken as a factor with {len(levels)} levels, because its numbers stand beside"
    advice = "For a number, name such words in the upload option `missing`. For a factor, list it in `factors`."
    return [Notice(code="numbers_as_levels", message=f"{problem} {listing(words)}. {advice}")]


def id_notices(column: Column, rows: Integers) -> list[Notice]:
    """Ids are taken as written, so a lost leading zero splits a subject, and `NA` joins all who have no id."""
    if not column.may_hold_doubtful_ids:
        return []
    ids = list(column.take(rows).identifiers().levels)
    pair = first_alike(ids, map(plain_id, ids))
    notices = [_alike_notice("similar_ids", "ids in", column.name, pair)] if pair else []
    if markers := [text for text in ids if text.lower() in NO_ID]:
        problem = f"{quoted(markers[0])} in '{column.name}' is taken as an id like any other."
        advice = "If it means that the id is missing, name it in the upload option `missing`, or empty those cells."
        notices.append(Notice(code="marker_is_id", message=f"{problem} {advice}"))
    return notices


def _alike_notice(code: str, what: str, name: str, pair: tuple[str, str]) -> Notice:
    problem = f"{quoted(pair[0])} and {quoted(pair[1])} are different {what} '{name}'."
    return Notice(code=code, message=f"{problem} If they mean the same, correct the table.")
