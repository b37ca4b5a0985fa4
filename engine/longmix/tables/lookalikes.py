"""Labels that are kept apart, but which a reader would take for one, or for a missing value."""

import unicodedata
from collections.abc import Iterable

from longmix.tables import grammar
from longmix.tables.cells import Cells, NumberCells

NO_ID = frozenset([".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"])
"""How programs write a missing value, in lower case."""
FEW_IDS = 1000
"""Up to about here, a Python loop costs less than the calls into Arrow."""


def plain_level(level: str) -> str:
    """The same for levels that differ only in case, spacing, a last full stop or the spelling of a number."""
    return "".join(unicodedata.normalize("NFKC", grammar.canonical_text(level)).casefold().split()).rstrip(".")


def plain_id(text: str) -> str:
    """The same for ids that differ only as a spreadsheet or a keyboard changes them: `007`, `7` and `7.0`."""
    return text.lower().lstrip("0").removesuffix(".0")


def first_alike(labels: Iterable[str], plain_forms: Iterable[str]) -> tuple[str, str] | None:
    """The first two of some distinct labels that have the same plain form."""
    spelling: dict[str, str] = {}
    for label, plain in zip(labels, plain_forms, strict=True):
        if spelling.setdefault(plain, label) != label:
            return spelling[plain], label
    return None


def may_be_doubtful_ids(distinct: Cells) -> bool:
    """False if no two share a `plain_id` and none is in NO_ID. Many ids are cleared without a Python loop."""
    if isinstance(distinct, NumberCells):
        return False
    if len(distinct) <= FEW_IDS:
        plain_ids = set(map(plain_id, distinct.texts()))
        return len(plain_ids) < len(distinct) or not NO_ID.isdisjoint(plain_ids)
    from longmix.tables.bulk import may_hold_variants

    return may_hold_variants(distinct.to_arrow(), NO_ID)
