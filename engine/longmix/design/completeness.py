"""Which rows have everything that the model uses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from longmix.arrays import Mask
from longmix.design.evaluate import Evaluator
from longmix.design.frame import MISSING, Frame
from longmix.design.measurements import Measurements
from longmix.formula.syntax import Name, name_text


@dataclass(frozen=True)
class Categories:
    """The levels to read each categorical column by. They decide, for example, whether `NA` is missing."""

    variables: Mapping[str, Sequence[str]]
    visits: Sequence[str] | None
    variance: Sequence[str] | None


def complete_rows(frame: Frame, measured: Measurements, categories: Categories) -> tuple[Mask | None, dict[str, int]]:
    """The complete rows (None if all are), and the others counted under the first thing that they lack."""
    used, dropped = None, dict[str, int]()
    for name, gaps in _gaps(frame, measured, categories):
        if not np.count_nonzero(gaps):
            continue
        lost = gaps if used is None else gaps & used
        used = ~gaps if used is None else used & ~gaps
        if frame.roles.delayed and name == measured.column:
            # A row that holds only an exposure sample is used, though not as an observation.
            lost = lost & ~_is_sample(frame)
        if count := int(np.count_nonzero(lost)):
            dropped[f"missing {name}"] = dropped.get(f"missing {name}", 0) + count
    return used, dropped


def _gaps(frame: Frame, measured: Measurements, categories: Categories) -> Iterator[tuple[str, Mask]]:
    roles = frame.roles
    spec, formula, evaluator = roles.spec, roles.formula, Evaluator(frame, {})
    yield measured.column, measured.gaps
    if spec.subject:
        yield spec.subject, frame.subjects.codes < 0
    for name in formula.grouping_columns:
        if name != spec.subject and name in frame.table:
            yield name, frame.table.column(name).identifiers().codes < 0
    if spec.dates.baseline and any(
        frame.holds_dates(name) for name in frame.date_columns if name in roles.measured_columns
    ):
        yield spec.dates.baseline, np.isnan(frame.origin)
    if roles.needs_time:
        yield str(spec.time), np.isnan(frame.time)
    if roles.needs_visit:
        yield str(spec.visit), frame.codes(str(spec.visit), categories.visits or ()) == MISSING
    for variable in formula.variables:
        yield from evaluator.gaps(variable, categories.variables.get(variable.text))
    if measured.levels is None and not isinstance(formula.response, Name):
        evaluator.known[name_text(measured.column)] = np.where(measured.gaps, np.nan, 0.0)
        yield from evaluator.gaps(formula.response, None)
    if roles.variance_column and roles.per_level:
        yield roles.variance_column, frame.codes(roles.variance_column, categories.variance or ()) == MISSING
    elif roles.variance_column:
        yield roles.variance_column, np.isnan(frame.numbers(roles.variance_column))
    if roles.exposure and roles.delayed:
        yield roles.exposure, ~np.isin(frame.subjects.codes, frame.subjects.codes[_is_sample(frame)])
    elif roles.exposure:
        yield roles.exposure, np.isnan(frame.numbers(roles.exposure))


def _is_sample(frame: Frame) -> Mask:
    return ~np.isnan(frame.numbers(str(frame.roles.exposure))) & ~np.isnan(frame.time) & (frame.subjects.codes >= 0)
