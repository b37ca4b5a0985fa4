"""What the text of one cell can mean, and the one way in which a value is written as a label."""

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

import numpy as np

from longmix.errors import InputError

# The forms of a cell. Plain integers, since they fill arrays.
NUMBER = 0
MISSING = 1
PLACEHOLDER = 2  # Missing among numbers and dates, but a fair level of a factor: `None`, `-`, `Na`.
BELOW = 3
ABOVE = 4
BOOLEAN = 5
DATE = 6
LOCAL_NUMBER = 7  # `0,5` or `1,234`: its value depends on the decimal mark.
LOCAL_DATE = 8  # `01/02/2020`: its value depends on the order of day and month.
QUANTITY = 9  # `12 mg`, `45%` or `(1.5)`: a word, but one that betrays a column of numbers.
WORD = 10
N_FORMS = 11

MISSING_MARKERS = frozenset(
    ["", ".", "._", "NA", "na", "N/A", "n/a", "N.A.", "n.a.", "#N/A", "#NA", "<NA>", "NaN", "nan", "NAN", "NaT"]
    + ["NULL", "null", "\\N", "#NULL!"]
    + [f".{letter}" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"]
)
_LIMIT = "(?:l?lo?q|ulo?q|l?lod|ql|dl|lower limit.*|upper limit.*|(?:the )?(?:limit|detection|quantifi|quantita).*)"
_WORD_FORMS = [
    (re.compile(r"none|null|nil|na|nan|n/a|missing|[-–—?]|--+", re.I), PLACEHOLDER, math.nan),
    (re.compile(rf"bl+o?q|bql|bl+o?d|bdl|(?:<=?|≤|below) ?{_LIMIT}", re.I), BELOW, math.nan),
    (re.compile(rf"alo?q|aql|aulo?q|(?:>=?|≥|above) ?{_LIMIT}", re.I), ABOVE, math.nan),
    (
        re.compile(r"[-+~]?[0-9][0-9.,]*(?: ?%| [^0-9]\S*|[-*])|\([0-9][0-9.,]*\)|-?[0-9]+\.[0-9]+[a-zµ/]+"),
        QUANTITY,
        math.nan,
    ),
    (re.compile("true", re.I), BOOLEAN, 1.0),
    (re.compile("false", re.I), BOOLEAN, 0.0),
]

# These patterns also run in Arrow's RE2, so they use only the syntax that both engines share.
NUMBER_PATTERN = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))"
COMPARATOR_PATTERN = r"(?:[<>]=?|≤|≥) *"
GROUP_MARKS = " '’\u2009"
LOCAL_NUMBER_PATTERN = (
    rf"(?:{COMPARATOR_PATTERN})?[-+−]?"
    rf"(?:[0-9]*,[0-9]+(?:[eE][-+]?[0-9]+)?|[1-9][0-9]{{0,2}}(?:[.,{GROUP_MARKS}][0-9]{{3}})+(?:[.,][0-9]+)?)"
)
CLOCK_PATTERN = r"(?:(?:[T :]|, )([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}(?:\.[0-9]+)?))? ?([AaPp][Mm])?)?"
LOCAL_DATE_PATTERN = rf"([0-9]{{1,2}})(?:[/-]|\. ?)([0-9]{{1,2}})(?:[/-]|\. ?)((?:19|20)?[0-9]{{2}}){CLOCK_PATTERN}"
LEADING_ZERO_PATTERN = "0[0-9]+"

_NUMBER = re.compile(NUMBER_PATTERN)
_CENSORED = re.compile(rf"({COMPARATOR_PATTERN})({NUMBER_PATTERN})")
_LOCAL_NUMBER = re.compile(LOCAL_NUMBER_PATTERN)
_LOCAL_DATE = re.compile(LOCAL_DATE_PATTERN)
_CODE = re.compile(rf"{LEADING_ZERO_PATTERN}|[0-9]{{16,}}")
"""Digits that a float would not give back: a leading zero, or more of them than it holds."""
_ISO_DATE = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}[0-9:.,]*)?) ?(?:UTC|(Z|[-+][0-9:]+))?")
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:end]: number for number, name in enumerate(_MONTHS.split(), 1) for end in (3, 4, None)}
_YEAR_FIRST = re.compile(rf"([0-9]{{4}})[-/.]([0-9]{{1,2}})[-/.]([0-9]{{1,2}}){CLOCK_PATTERN}")
_DAY_AND_NAME = re.compile(rf"([0-9]{{1,2}})[-/ .]*([A-Za-z]{{3,9}})[-/ .,]*([0-9]{{4}}|[0-9]{{2}}){CLOCK_PATTERN}")
_NAME_AND_DAY = re.compile(rf"([A-Za-z]{{3,9}})\.? ([0-9]{{1,2}}),? ([0-9]{{4}}){CLOCK_PATTERN}")

LONGEST_VALUE = 400
"""A float written out in full has at most 310 digits. Longer text is a word, and is kept from patterns and caches."""
LARGEST_EXACT_INTEGER = 2**53
FIRST_TWO_DIGIT_YEAR = 1969
"""Where POSIX puts two-digit years."""
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_INVISIBLE = str.maketrans("\u00a0\u202f", "  ", "\u200b\ufeff")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def read_cell(text: str) -> tuple[int, float]:
    """The form of a trimmed cell and its value: a number, a limit, seconds since the epoch, or NaN."""
    return _read_short_cell(text) if len(text) <= LONGEST_VALUE else (WORD, math.nan)


@lru_cache(maxsize=4096)
def _read_short_cell(text: str) -> tuple[int, float]:
    if text in MISSING_MARKERS:
        return MISSING, math.nan
    signed = text.replace("−", "-")
    if _NUMBER.fullmatch(signed):
        return NUMBER, float(signed)
    if censored := _CENSORED.fullmatch(signed):
        return (BELOW if text[0] in "<≤" else ABOVE), float(censored[2])
    if (seconds := _date_seconds(text)) is not None:
        return DATE, seconds
    if _LOCAL_NUMBER.fullmatch(text):
        return LOCAL_NUMBER, math.nan
    if _LOCAL_DATE.fullmatch(text):
        return LOCAL_DATE, math.nan
    return next(((form, value) for words, form, value in _WORD_FORMS if words.fullmatch(text)), (WORD, math.nan))


def _date_seconds(text: str) -> float | None:
    if iso := _ISO_DATE.fullmatch(text):
        try:
            moment = datetime.fromisoformat(iso[1] + (iso[2] or ""))
        except ValueError:
            return None
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if parts := _YEAR_FIRST.fullmatch(text):
        return calendar_seconds(parts[1], int(parts[2]), int(parts[3]), parts)
    if parts := _DAY_AND_NAME.fullmatch(text):
        return calendar_seconds(parts[3], _MONTH_NUMBERS.get(parts[2].lower(), 0), int(parts[1]), parts)
    if parts := _NAME_AND_DAY.fullmatch(text):
        return calendar_seconds(parts[3], _MONTH_NUMBERS.get(parts[1].lower(), 0), int(parts[2]), parts)
    return None


def calendar_seconds(year: str, month: int, day: int, match: re.Match[str]) -> float | None:
    """Seconds since the epoch, or None if there is no such day. `match` ends in the groups of CLOCK_PATTERN."""
    hours, minutes, seconds, half_day = match.groups()[-4:]
    hour = int(hours or 0)
    if half_day:
        hour = hour % 12 + (12 if half_day.lower() == "pm" else 0)
    full_year = int(year) if len(year) > 2 else FIRST_TWO_DIGIT_YEAR + (int(year) - FIRST_TWO_DIGIT_YEAR) % 100
    try:
        return datetime(full_year, month, day, hour, int(minutes or 0), tzinfo=UTC).timestamp() + float(seconds or 0)
    except ValueError:
        return None


def number_text(value: float) -> str:
    """The shortest text that gives the number back; empty for NaN."""
    if math.isnan(value):
        return ""
    return str(int(value)) if value.is_integer() and abs(value) <= LARGEST_EXACT_INTEGER else repr(value)


def date_text(seconds: float) -> str:
    """ISO 8601 in UTC, without the time at midnight; empty for NaN."""
    if math.isnan(seconds):
        return ""
    try:
        return (EPOCH + timedelta(seconds=seconds)).replace(tzinfo=None).isoformat().removesuffix("T00:00:00")
    except OverflowError:
        return f"{seconds:g} seconds from 1970"


def cell_text(cell: object) -> str:
    """The label that a value stands for: 308 and 308.0 are both `308`. Empty for a missing value.

    Text is trimmed, and differences that cannot be seen, such as an accent stored apart from its letter, are removed.
    """
    if isinstance(cell, str):
        return cell.strip() if cell.isascii() else _normalised(cell)
    if cell is None:
        return ""
    if isinstance(cell, bool | np.bool_):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, float | np.floating):
        return number_text(float(cell))
    if isinstance(cell, date):
        return canonical_text(cell.isoformat())
    return str(cell).strip()


def _normalised(text: str) -> str:
    if _HALF_CHARACTER.search(text):
        raise InputError("invalid_encoding", f"The text {text[:LONGEST_VALUE]!a} is not valid Unicode. Correct it.")
    return unicodedata.normalize("NFC", text.translate(_INVISIBLE).strip())


def is_word(text: str) -> bool:
    return read_cell(text)[0] in (WORD, QUANTITY)


def is_code(text: str) -> bool:
    return _CODE.fullmatch(text) is not None


def canonical_text(text: str) -> str:
    """One spelling for all texts of the same value: `1.0` is `1` and `true` is `TRUE`, but `007` stays `007`."""
    form, value = read_cell(text)
    if form == NUMBER and not is_code(text):
        return number_text(value)
    if form == DATE:
        return date_text(value)
    return text.upper() if form == BOOLEAN else text


def natural_order(levels: Iterable[str]) -> list[str]:
    """Sort by value if all are numbers; else ignoring case, with embedded numbers by value (`Week 2`, `Week 12`)."""
    texts = list(levels)
    if all(read_cell(text)[0] == NUMBER for text in texts):
        return sorted(texts, key=lambda text: (read_cell(text)[1], text))
    return sorted(texts, key=_natural_key)


# A hyphen is a minus sign only where it starts a word: `Day -7`, but `Site-7`.
_EMBEDDED_NUMBER = re.compile(r"((?:(?<!\S)-)?[0-9]+(?:\.[0-9]+)?)")


def _natural_key(text: str) -> tuple[list[str | float], str]:
    parts = _EMBEDDED_NUMBER.split(text.casefold())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)], text.swapcase()
