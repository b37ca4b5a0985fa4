"""The typing rules that look at a whole column. A slice inherits their answers, so it is read as the whole was."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from longmix.tables import grammar
from longmix.tables.cells import Cells, DateCells, NumberCells, Readings

Kind: TypeAlias = Literal["number", "text", "date"]

NUMERIC_FORMS = frozenset([grammar.NUMBER, grammar.BELOW, grammar.ABOVE, grammar.LOCAL_NUMBER])
DATE_FORMS = frozenset([grammar.DATE, grammar.LOCAL_DATE])
ABSENT_FORMS = frozenset([grammar.MISSING, grammar.PLACEHOLDER])

STRAY_SHARE = 0.05
"""A word in more rows than this may be a level among numeric ones, such as `Placebo` among doses."""
MOST_NUMERIC_LEVELS = 20
"""More distinct numbers than this are measurements, however many words lie among them."""
FEWEST_MEASUREMENTS = 5
MOST_FACTOR_LEVELS = 1000
"""Beyond this a column is ids or measurements, and its levels are not inspected one by one."""

NAMES_OF_IDS = re.compile(r"^(?:(?:.*[^a-z])?id|(?:u?subj(?:ect)?|patient|participant).?(?:id|no|number)?)$", re.I)
_NAMES_OF_CODES = re.compile(
    r"(?:param|test)_?cd$|^code$|(?:lab|test)_?code$|analyte|marker$|^param|^(?:lab_?)?test$|element|electrolyte"
    rf"|region|country|continent|{NAMES_OF_IDS.pattern}",
    re.I,
)
_NEIGHBOURS_OF_NA = re.compile(
    "K|CL|CA|MG|FE|ZN|ALT|AST|ALB|BUN|CREAT|GLUC|HCO3|BICARB|PHOS|EU|EUR|EMEA|APAC|LATAM|ASIA|ROW|ZA", re.I
)


@dataclass(frozen=True)
class Conventions:
    kind: Kind
    na_is_level: bool = False
    """Whether `NA` is sodium or North America, and not a missing value."""
    keeps_spelling: bool = False
    """Whether levels are the cells as written, as they must be when `1.10` and `1.1` both occur."""


DECLARED_TEXT = Conventions("text", na_is_level=True, keeps_spelling=True)


def infer_kind(cells: Cells, readings: Readings) -> Kind:
    present = readings.present - ABSENT_FORMS
    if isinstance(cells, DateCells):
        return "date"
    if present <= NUMERIC_FORMS:
        return "text" if _are_codes(cells, readings) else "number"
    if not present & (NUMERIC_FORMS | DATE_FORMS | {grammar.QUANTITY}):
        return "text"
    n_numbers, n_dates = readings.count(*NUMERIC_FORMS), readings.count(*DATE_FORMS)
    n_words = readings.count(*(present - NUMERIC_FORMS - DATE_FORMS))
    if n_dates > n_numbers:
        return "date" if n_dates >= n_words else "text"
    n_strays = n_words + n_dates
    few_strays = n_numbers > n_strays and n_strays <= max(1, STRAY_SHARE * n_numbers)
    return (
        "number" if (few_strays or _are_measurements(cells, readings)) and not _are_codes(cells, readings) else "text"
    )


def _are_codes(cells: Cells, readings: Readings) -> bool:
    if readings.present & {grammar.BELOW, grammar.ABOVE, grammar.LOCAL_NUMBER} or isinstance(cells, NumberCells):
        return False
    return not np.any(np.floor(readings.values) < readings.values) and cells.has_codes()


def _are_measurements(cells: Cells, readings: Readings) -> bool:
    """Whether most distinct cells are numbers, and these are many or hardly ever repeated."""
    distinct = cells.grouped()[1]
    forms = (*NUMERIC_FORMS, grammar.QUANTITY)
    n_distinct = distinct.read().count(*forms)
    hardly_repeated = n_distinct > FEWEST_MEASUREMENTS and 2 * n_distinct > readings.count(*forms)
    return 2 * n_distinct > len(distinct) and (n_distinct > MOST_NUMERIC_LEVELS or hardly_repeated)


def infer_conventions(name: str, kind: Kind, cells: Cells) -> Conventions:
    levels = _few_levels(cells)
    if levels is None:
        return Conventions(kind, kind == "text" and bool(_NAMES_OF_CODES.search(name)), keeps_spelling=True)
    return Conventions(kind, kind == "text" and _na_is_level(name, levels.texts()), _spelling_matters(levels.read()))


def _few_levels(cells: Cells) -> Cells | None:
    """The distinct cells, unless there are too many for a factor."""
    probed = 2 * MOST_FACTOR_LEVELS
    if len(cells) > 4 * probed and len(cells.take(np.arange(probed)).grouped()[1]) > MOST_FACTOR_LEVELS:
        return None
    distinct = cells.grouped()[1]
    return distinct if len(distinct) <= MOST_FACTOR_LEVELS else None


def _na_is_level(name: str, levels: Sequence[str]) -> bool:
    if "NA" not in levels and "na" not in levels:
        return False
    return bool(_NAMES_OF_CODES.search(name)) or any(map(_NEIGHBOURS_OF_NA.fullmatch, levels))


def _spelling_matters(levels: Readings) -> bool:
    if levels.present & {grammar.WORD, grammar.QUANTITY}:
        return True
    numbers = levels.values[levels.forms == grammar.NUMBER].tolist()
    return len(set(numbers)) < len(numbers)


def level_of(text: str, conventions: Conventions) -> str:
    """The level of a factor that a cell stands for; empty if it is missing."""
    form = grammar.read_cell(text)[0]
    if form == grammar.MISSING:
        return text if conventions.na_is_level and text.upper() == "NA" else ""
    if form == grammar.PLACEHOLDER and conventions.kind != "text":
        return ""
    return text if conventions.keeps_spelling else grammar.canonical_text(text)
