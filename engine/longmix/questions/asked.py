"""Reading a request for predictions: the rows that it asks about, and what is known of their subjects."""

from collections.abc import Collection
from functools import lru_cache, partial
from typing import NamedTuple

from longmix.design.build import extrapolated_columns, frame_design, outside_ranges
from longmix.design.grouping import named_subjects
from longmix.design.new_rows import NewFrame
from longmix.design.plain_rows import PlainRows, has_plain_rows, only_subject
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.fitted.rows import PAGES_KEPT
from longmix.questions.constants import PageConstants
from longmix.questions.evidence import Evidence, EvidenceFinder, conditioned
from longmix.questions.time_grid import grid_rows, grid_subjects, needed_columns, time_column
from longmix.schemas.base import Row
from longmix.schemas.prediction import MAX_PREDICTION_ROWS, PredictionRequest
from longmix.tables.cells import FEW_CELLS
from longmix.tables.table import Table


class Asked(NamedTuple):
    design: Design
    evidence: Evidence
    subjects: list[str]
    """Of each row, in the order of the request. So is `extrapolated`."""
    extrapolated: list[list[str]]
    columns: Collection[str]


class RequestReader:
    def __init__(self, finder: EvidenceFinder) -> None:
        self.state, self._finder = finder.fitted.state, finder
        self._plain = _PlainReader(finder) if has_plain_rows(self.state.encoding) else None

    def read(self, request: PredictionRequest) -> Asked:
        return (self._plain and self._plain.read(request)) or read_in_full(self._finder, request)


def _gives_rows(request: PredictionRequest) -> bool:
    """False for the short form."""
    if request.rows and request.times is None and request.subjects is None and not request.at:
        return True
    if request.rows is not None or not request.times or request.subjects == []:
        raise InputError(
            "invalid_request", "Give either `rows`, or `times` with `subjects` and `at`. No list may be empty."
        )
    return False


def read_in_full(finder: EvidenceFinder, request: PredictionRequest) -> Asked:
    encoding, times = finder.fitted.state.encoding, request.times or []
    if _gives_rows(request):
        table = Table.from_rows(request.rows or [])
        named = named_subjects(table, encoding.subject_columns, encoding.spec.subject)
        evidence = finder.find(named.levels, request.history)
        frame = NewFrame(encoding, table, evidence.rows, named)
    else:
        subjects = grid_subjects(encoding, request.subjects, request.at)
        if len(subjects) * len(times) > MAX_PREDICTION_ROWS:
            problem = f"`subjects` × `times` may make {MAX_PREDICTION_ROWS} rows"
            raise InputError("too_many_rows", f"{problem}. Ask in parts.")
        evidence = finder.find(list(dict.fromkeys(subjects)), request.history)
        frame = NewFrame(encoding, grid_rows(encoding, subjects, times, request.at, evidence.rows()), evidence.rows)
    design = frame_design(frame)
    names = list(design.subjects)
    own = [names[code] for code in frame.subjects.codes.tolist()]
    return Asked(design, evidence, own, extrapolated_columns(frame), frame.table.names)


class _PlainReader:
    """Gives what `read_in_full` would for plain rows of one subject, in a third of the time, and otherwise None."""

    def __init__(self, finder: EvidenceFinder) -> None:
        encoding = finder.fitted.state.encoding
        self._finder, self._state, self._encoding = finder, finder.fitted.state, encoding
        self._new = PlainRows(encoding, measured=False)
        is_measured_outright = encoding.spec.censoring is None and encoding.response_levels is None
        self._measured = PlainRows(encoding, measured=True) if is_measured_outright else None
        self._needed = needed_columns(encoding)
        self._fills_grid = PageConstants.can_hold(encoding, self._needed)
        self._constants = lru_cache(PAGES_KEPT)(partial(PageConstants, encoding, self._needed))
        self._time_column = lru_cache(partial(time_column, encoding))

    def read(self, request: PredictionRequest) -> Asked | None:
        encoding = self._encoding
        rows = request.rows if _gives_rows(request) else self._grid(request)
        if not rows or (subject := only_subject(encoding, rows)) is None:
            return None
        if (design := self._new.design(rows, subject)) is None:
            return None
        evidence = self._learnt(subject, request.history) if request.history else self._finder.find([subject], None)
        if evidence is None:
            return None
        columns = rows[0] if subject else Table.from_rows(rows).names
        outside = outside_ranges(encoding, len(rows), {name: [row[name] for row in rows] for name in encoding.ranges})
        return Asked(design, evidence, [subject] * len(rows), outside, columns)

    def _grid(self, request: PredictionRequest) -> list[Row] | None:
        times, at = request.times or [], request.at
        is_short = len(request.subjects or ()) == 1 and len(times) <= FEW_CELLS
        if request.history or not (is_short and self._fills_grid):
            return None
        [subject] = grid_subjects(self._encoding, request.subjects, at)
        page = self._finder.fitted.rows.page_with(subject)
        if page is None or (constants := self._constants(page).of(subject)) is None:
            return None
        shared = {**constants, **at, self._encoding.subject_columns[0]: subject}
        time = self._time_column(tuple(name for name in self._needed if name not in shared))
        return None if time in at else [{**shared, time: value} for value in times]

    def _learnt(self, subject: str, history: list[Row]) -> Evidence | None:
        if self._measured is None or only_subject(self._encoding, history) != subject:
            return None
        if any(name in row for name in self._encoding.spec.where for row in history):
            return None
        if (measured := self._measured.design(history, subject)) is None:
            return None
        return conditioned(self._state, measured, partial(Table.from_rows, history), frozenset([subject]))
