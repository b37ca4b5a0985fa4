"""Designs under a stored encoding: for measured rows, for rows to predict, and for reference grids."""

import numpy as np

from longmix.arrays import Floats
from longmix.design.assemble import Assembly, arrange_measured, sort_key
from longmix.design.encoding import Encoding
from longmix.design.grouping import ANONYMOUS, named_subjects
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
    roles = encoding.roles
    if table.n_rows:
        # Refuses an absent column, which would otherwise just make every row incomplete.
        table.select(roles.measured_columns)
    measured = read_measured(encoding, table, subjects_by_row=encoding.spec.subject is None)
    evaluator = measured.evaluator
    rows = arrange_measured(measured.frame, evaluator.used, encoding.visits, roles.needs_visit)
    response = response_values(roles.formula, evaluator, measured.measurements, rows)
    notices = []
    if measured.dropped:
        notices.append(Notice(code="rows_dropped", message=f"Some rows were not used ({counted(measured.dropped)})."))
    return Assembly(encoding, evaluator, rows).design(measured.positions, response, notices=notices)


def new_design(encoding: Encoding, table: Table, context: Table | None = None, fixed: bool = True) -> Design:
    """The design of rows to predict. None is dropped: a missing value or an unseen level is refused.

    `context` holds the subjects' measured rows. With `fixed` false, only what Z and R need is read.
    """
    frame = NewFrame(encoding, table, context)
    evaluator = NewEvaluator(frame)
    rows = arrange(frame.subjects, None, sort_key(frame, encoding.visits, encoding.roles.needs_visit))
    # The view is read last, so it holds the notices that evaluation gives rise to.
    return NewAssembly(encoding, evaluator, rows).design(with_mean=fixed, notices=evaluator.notices.values())


def subject_labels(encoding: Encoding, table: Table) -> Labels:
    """Each row's subject, as `Design.subjects` spells it. A row that names none belongs to the anonymous subject."""
    return named_subjects(table, encoding.subject_columns, encoding.spec.subject)


def grid_matrix(encoding: Encoding, grid: Table) -> tuple[Floats, Floats | None]:
    """X and the offset in the grid's own row order. The grid has a column for each of `encoding.grid_inputs`."""
    rows = arrange(Labels(np.zeros(grid.n_rows, np.intp), [ANONYMOUS]), None, None)
    assembly = NewAssembly(encoding, NewEvaluator(NewFrame(encoding, grid, None)), rows)
    values = assembly.values((*encoding.formula.fixed.variables, *encoding.formula.fixed.offsets))
    return encoding.plans.fixed.fill(values, grid.n_rows), assembly.offset(values)


def extrapolated_columns(encoding: Encoding, table: Table, context: Table | None = None) -> list[list[str]]:
    """For each row in the table's order, the columns whose value lies outside the range of the fitted data."""
    frame = NewFrame(encoding, table, context)
    outside: list[list[str]] = [[] for _ in range(table.n_rows)]
    for name, covariate in encoding.covariates.items():
        if covariate.minimum is not None and covariate.maximum is not None and name in table:
            values = frame.numbers(name)
            for row in ((values < covariate.minimum) | (values > covariate.maximum)).nonzero()[0].tolist():
                outside[row].append(name)
    return outside
