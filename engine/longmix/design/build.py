"""Designs under a stored encoding: for measured rows, for rows to predict, and for reference grids."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from longmix.arrays import Floats
from longmix.design.assemble import Assembly, arrange_measured, sort_key
from longmix.design.encoding import Encoding
from longmix.design.grouping import ANONYMOUS
from longmix.design.measured import counted, read_measured
from longmix.design.measurements import response_values
from longmix.design.new_rows import NewAssembly, NewEvaluator, NewFrame
from longmix.design.ordering import arrange
from longmix.design.record import Design
from longmix.schemas.base import Notice
from longmix.tables.table import Labels, Table


def measured_design(encoding: Encoding, table: Table) -> Design:
    """The design of a history, or of the stored rows of fitted subjects, for whom it equals the fitted design.

    Incomplete rows are dropped, with a notice. Rows that name no subject are one anonymous subject, "".
    """
    if table.n_rows:
        # Refuses an absent column, which would otherwise just make every row incomplete.
        baseline = encoding.spec.dates.baseline
        dated = any(name in table and table.column(name).holds_dates for name in encoding.date_columns)
        table.select([*encoding.roles.measured_columns, *([baseline] if baseline and dated else [])])
    measured = read_measured(encoding, table, subjects_by_row=encoding.spec.subject is None)
    evaluator = measured.evaluator
    rows = arrange_measured(measured.frame, evaluator.used, encoding.visits)
    response = response_values(evaluator, measured.measurements, rows)
    design = Assembly(encoding, evaluator, rows).design(measured.positions, response)
    if not measured.dropped:
        return design
    message = f"Some rows were not used ({counted(measured.dropped)})."
    return replace(design, notices=(Notice(code="rows_dropped", message=message),))


def new_design(encoding: Encoding, table: Table, context: Table | None = None, fixed: bool = True) -> Design:
    """The design of rows to predict. None is dropped: a missing value or an unseen level is refused.

    `context` holds the subjects' measured rows. With `fixed` false, only what Z and R need is read.
    """
    return frame_design(NewFrame(encoding, table, lambda: context), fixed)


def frame_design(frame: NewFrame, fixed: bool = True) -> Design:
    encoding, evaluator = frame.encoding, NewEvaluator(frame)
    rows = arrange(frame.subjects, None, sort_key(frame, encoding.visits))
    design = NewAssembly(encoding, evaluator, rows).design(with_mean=fixed)
    notices = (*evaluator.notices.values(), *frame.origin_notices())
    return replace(design, notices=notices) if notices else design


def grid_matrix(encoding: Encoding, grid: Table) -> tuple[Floats, Floats | None]:
    """X and the offset in the grid's own row order. The grid has a column for each of `encoding.grid_inputs`."""
    rows = arrange(Labels(np.zeros(grid.n_rows, np.intp), [ANONYMOUS]), None, None)
    assembly = NewAssembly(encoding, NewEvaluator(NewFrame(encoding, grid)), rows)
    values = assembly.values((*encoding.formula.fixed.variables, *encoding.formula.fixed.offsets))
    return encoding.plans.fixed.fill(values, grid.n_rows), assembly.offset(values)


def extrapolated_columns(frame: NewFrame) -> list[list[str]]:
    """For each row in the table's order, the columns whose value lies outside the range of the fitted data."""
    given = {name: frame.numbers(name).tolist() for name in frame.encoding.ranges if name in frame.table}
    return outside_ranges(frame.encoding, frame.n_rows, given)


def outside_ranges(encoding: Encoding, n_rows: int, numbers: Mapping[str, Sequence[Any]]) -> list[list[str]]:
    outside: list[list[str]] = [[] for _ in range(n_rows)]
    for name, values in numbers.items():
        least, most = encoding.ranges[name]
        for row, value in enumerate(values):
            if value < least or value > most:
                outside[row].append(name)
    return outside
