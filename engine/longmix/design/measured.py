"""Rows with a response, read under a stored encoding."""

from dataclasses import dataclass

from longmix.arrays import Integers
from longmix.design.completeness import Categories, complete_rows
from longmix.design.encoding import Encoding
from longmix.design.evaluate import Evaluator
from longmix.design.filters import apply_where
from longmix.design.frame import Frame
from longmix.design.grouping import named_subjects, row_subjects
from longmix.design.measurements import Measurements, read_measurements
from longmix.tables.table import Table


@dataclass(frozen=True)
class MeasuredRows:
    frame: Frame
    """The rows that pass `where`."""
    evaluator: Evaluator
    """Its `used` marks the complete ones."""
    measurements: Measurements
    positions: Integers | None
    """Of the frame's rows in the table; None if it has them all."""
    dropped: dict[str, int]


def read_measured(encoding: Encoding, table: Table, subjects_by_row: bool = False) -> MeasuredRows:
    spec, roles = encoding.spec, encoding.roles
    kept, positions = apply_where(table, spec.where, in_request=True)
    subjects = row_subjects(kept) if subjects_by_row else named_subjects(kept, encoding.subject_columns, spec.subject)
    frame = Frame(roles, kept, subjects, encoding.date_columns)
    measurements = read_measurements(frame, encoding.response_levels)
    categories = Categories(encoding.levels, encoding.visits, encoding.variance_levels)
    used, dropped = complete_rows(frame, measurements, categories)
    dropped = with_filtered(dropped, table, kept)
    return MeasuredRows(frame, Evaluator(frame, encoding.constants, used), measurements, positions, dropped)


def with_filtered(dropped: dict[str, int], table: Table, kept: Table) -> dict[str, int]:
    return {"excluded by where": table.n_rows - kept.n_rows} | dropped if kept.n_rows < table.n_rows else dropped


def counted(dropped: dict[str, int]) -> str:
    return "; ".join(f"{reason}: {count}" for reason, count in dropped.items())
