"""The rows that a model was fitted to: only those, and only the columns that it uses.

They are saved in pages, hashed by subject, so that a question about one subject reads one small page however large
the study is.
"""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from longmix.arrays import Integers
from longmix.design.build import measured_design
from longmix.design.encoding import Encoding
from longmix.design.grouping import named_subjects
from longmix.design.learn import Prepared
from longmix.design.ordering import Arrangement, arrange
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.tables.table import Labels, Table

ROWS_PER_PAGE = 2_048
PAGES_KEPT = 512


def page_of(subject: str, n_pages: int) -> int:
    return zlib.crc32(subject.encode(errors="surrogatepass")) % n_pages


class Page:
    """Some subjects' rows, and where they stood in the dataset."""

    def __init__(self, encoding: Encoding, table: Table, row_numbers: Integers) -> None:
        self.table, self.row_numbers = table, row_numbers
        self.codes, self.subjects = named_subjects(table, encoding.subject_columns, encoding.spec.subject)

    @cached_property
    def code_of(self) -> dict[str, int]:
        return {subject: code for code, subject in enumerate(self.subjects)}

    @cached_property
    def _by_subject(self) -> Arrangement:
        return arrange(Labels(self.codes, self.subjects), None, None)

    def rows_of(self, subjects: Collection[str]) -> Integers:
        """In ascending order."""
        positions, starts = self._by_subject.positions, self._by_subject.starts
        codes = {self.code_of[subject] for subject in subjects if subject in self.code_of}
        own = [positions[starts[code] : starts[code + 1]] for code in codes]
        return own[0] if len(own) == 1 else np.sort(np.concatenate([positions[:0], *own]))

    def to_bytes(self, rows: Integers) -> bytes:
        import pyarrow as pa

        from longmix.tables.storage import stream_bytes

        numbers = pa.array(self.row_numbers[rows], pa.int64())
        return stream_bytes(self.table.take(rows).to_arrow().append_column("row", numbers))

    @staticmethod
    def from_bytes(encoding: Encoding, content: bytes) -> "Page":
        from longmix.tables.storage import stream_table

        arrow = stream_table(content)
        # By position, as one of the user's columns may have the same name.
        last = arrow.num_columns - 1
        return Page(encoding, Table.from_arrow(arrow.remove_column(last)), arrow.column(last).to_numpy())


class FittedRows(ABC):
    encoding: Encoding

    @cached_property
    @abstractmethod
    def whole(self) -> Page:
        """Every row, in the dataset's order. It includes incomplete rows of the fitted subjects."""

    @cached_property
    @abstractmethod
    def design(self) -> Design:
        """The design that was fitted. Its `rows` are positions in `whole`."""

    @abstractmethod
    def of_subjects(self, subjects: Collection[str]) -> list[Table]:
        """The rows of those that were in the fit."""

    @abstractmethod
    def page_with(self, subject: str) -> Page | None:
        """The page that would hold the subject; None if there are no rows."""

    @abstractmethod
    def pages(self) -> list[bytes]: ...


class RowsInMemory(FittedRows):
    """It has the pages that it would be saved in, so that a saved model repeats its arithmetic to the last digit."""

    def __init__(self, table: Table, prepared: Prepared) -> None:
        self.encoding, self._table, self._prepared = prepared.encoding, table, prepared
        self._pages: dict[int, Page] = {}

    @cached_property
    def whole(self) -> Page:
        table = self._table.select(self.encoding.columns).take(self._prepared.source_rows)
        return Page(self.encoding, table, table.row_numbers)

    @cached_property
    def design(self) -> Design:
        design = self._prepared.design
        return replace(design, rows=np.searchsorted(self._prepared.source_rows, design.rows))

    def of_subjects(self, subjects: Collection[str]) -> list[Table]:
        rows = self.whole.rows_of(subjects)
        return [self.whole.table.take(rows)] if len(rows) else []

    @cached_property
    def _rows_by_page(self) -> list[Integers]:
        whole = self.whole
        count = min(-(-whole.table.n_rows // ROWS_PER_PAGE), len(whole.subjects))
        page = np.array([page_of(subject, count) for subject in whole.subjects], dtype=np.uint16)[whole.codes]
        return np.split(np.argsort(page, kind="stable"), np.bincount(page, minlength=count).cumsum()[:-1])

    def page_with(self, subject: str) -> Page:
        if (number := page_of(subject, len(self._rows_by_page))) not in self._pages:
            rows = self._rows_by_page[number]
            self._pages[number] = Page(self.encoding, self.whole.table.take(rows), self.whole.row_numbers[rows])
        return self._pages[number]

    def pages(self) -> list[bytes]:
        return [self.whole.to_bytes(rows) for rows in self._rows_by_page]


class RowsInPages(FittedRows):
    """A declared model has no pages."""

    def __init__(self, encoding: Encoding, n_pages: int, read_page: Callable[[int], bytes]) -> None:
        self.encoding, self._n_pages, self._read_page = encoding, n_pages, read_page
        self._page = lru_cache(PAGES_KEPT)(lambda number: Page.from_bytes(encoding, read_page(number)))

    @cached_property
    def whole(self) -> Page:
        if not self._n_pages:
            raise InputError("not_applicable", "This model was declared from known parameters, so it has no data.")
        pages = [self._page(number) for number in range(self._n_pages)]
        if len(pages) == 1:
            return pages[0]
        row_numbers = np.concatenate([page.row_numbers for page in pages])
        order = np.argsort(row_numbers)
        return Page(self.encoding, Table.concatenate([page.table for page in pages]).take(order), row_numbers[order])

    @cached_property
    def design(self) -> Design:
        return measured_design(self.encoding, self.whole.table)

    def of_subjects(self, subjects: Collection[str]) -> list[Table]:
        by_page: dict[int, list[str]] = {}
        for subject in subjects if self._n_pages else ():
            by_page.setdefault(page_of(subject, self._n_pages), []).append(subject)
        found = ((page := self._page(number), page.rows_of(own)) for number, own in by_page.items())
        return [page.table.take(rows) for page, rows in found if len(rows)]

    def page_with(self, subject: str) -> Page | None:
        return self._page(page_of(subject, self._n_pages)) if self._n_pages else None

    def pages(self) -> list[bytes]:
        return [self._read_page(number) for number in range(self._n_pages)]
