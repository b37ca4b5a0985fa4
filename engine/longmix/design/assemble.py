"""From evaluated rows to a design. Fitted rows, history and rows to predict all pass through here."""

from collections.abc import Iterable

import numpy as np

from longmix.arrays import Floats, Integers, Mask
from longmix.design.encoding import Encoding, Group
from longmix.design.evaluate import Evaluator
from longmix.design.exposure import Profiles, exposure_samples, read_profiles, refuse_negative
from longmix.design.frame import MISSING, Frame
from longmix.design.grouping import grouping_labels
from longmix.design.ordering import Arrangement, arrange
from longmix.design.record import Design, GroupDesign
from longmix.formula.syntax import Expression
from longmix.tables.table import UNKNOWN, Labels


class Assembly:
    """The arrays of one design."""

    def __init__(self, encoding: Encoding, evaluator: Evaluator, rows: Arrangement) -> None:
        self.encoding = encoding
        self.evaluator = evaluator
        self.frame = evaluator.frame
        self.rows = rows

    def design(
        self,
        table_positions: Integers | None = None,
        response: tuple[Floats | None, Integers | None] = (None, None),
        with_mean: bool = True,
    ) -> Design:
        """Without the mean, X has no columns and neither offset nor exposure is read."""
        encoding, rows, formula = self.encoding, self.rows, self.encoding.formula
        n_rows, plans, exposure = len(rows.positions), encoding.plans, encoding.roles.exposure
        values = self.values(formula.variables if with_mean else formula.random_variables)
        delayed, covariance = encoding.roles.delayed, self.reads_covariance(with_mean)
        return Design(
            subjects=rows.subjects,
            starts=rows.starts,
            rows=rows.positions if table_positions is None else table_positions[rows.picked],
            fixed=plans.fixed.fill(values, n_rows) if with_mean else np.empty((n_rows, 0)),
            random=plans.random.fill(values, n_rows),
            response=response[0],
            censoring=response[1],
            offset=self.offset(values) if with_mean else None,
            time=self.time(with_mean) if covariance else None,
            visit=self.visit() if covariance else None,
            variance_covariate=self.variance_covariate() if covariance else None,
            groups=tuple(self.group(group, values) for group in plans.groups),
            exposure=self.exposure(exposure) if exposure and with_mean and not delayed else None,
            exposure_samples=(
                exposure_samples(self.frame, exposure, self.profiles(exposure), rows)
                if exposure and with_mean and delayed
                else None
            ),
        )

    def reads_covariance(self, with_mean: bool) -> bool:
        return True

    def values(self, variables: Iterable[Expression]) -> dict[str, Floats]:
        return {node.text: self.evaluator.variable(node, self.encoding.levels, self.rows) for node in variables}

    def offset(self, values: dict[str, Floats]) -> Floats | None:
        offsets = [values[node.text] for node in self.encoding.formula.fixed.offsets]
        return np.sum(offsets, axis=0) if offsets else None

    def time(self, with_mean: bool) -> Floats | None:
        spec = self.encoding.spec
        if spec.time is None:
            return None
        if spec.residual.correlation == "car1" or (with_mean and self.encoding.roles.delayed):
            return self.frame.required_numbers(spec.time, self.rows.positions)
        return self.frame.time[self.rows.picked] if spec.time in self.frame.table else None

    def visit(self) -> Integers | None:
        spec, visits = self.encoding.spec, self.encoding.visits
        if spec.visit is None or visits is None:
            return None
        if self.encoding.roles.indexed_by_visit:
            return self.frame.required_codes(spec.visit, visits, self.rows.positions)
        if spec.visit not in self.frame.table:
            return None
        return np.maximum(self.frame.codes(spec.visit, visits)[self.rows.picked], MISSING)

    def variance_covariate(self) -> Floats | None:
        column, levels = self.encoding.roles.variance_column, self.encoding.variance_levels
        if column is None:
            return None
        if levels is None:
            return self.frame.required_numbers(column, self.rows.positions)
        return self.frame.required_codes(column, levels, self.rows.positions)

    def group(self, group: Group, values: dict[str, Floats]) -> GroupDesign:
        codes, names = self.group_labels(group)
        codes = codes[self.rows.picked]
        position = np.array([*(group.index.get(name, UNKNOWN) for name in names), MISSING])
        new = np.unique(codes[position[codes] == UNKNOWN])
        position[new] = len(group.levels) + np.arange(len(new))
        new_levels = tuple(names[code] for code in new.tolist())
        return GroupDesign(position[codes], group.plan.fill(values, len(codes)), new_levels)

    def group_labels(self, group: Group) -> Labels:
        return grouping_labels(self.frame.table, group.columns)

    def exposure(self, column: str) -> Floats:
        refuse_negative(self.frame, column, self.rows.positions)
        return self.frame.required_numbers(column, self.rows.positions)

    def profiles(self, column: str) -> Profiles:
        return read_profiles(self.frame, column)


def sort_key(frame: Frame, visits: list[str] | None) -> Floats | None:
    """What orders a subject's rows, where R depends on it."""
    if frame.spec.residual.correlation == "car1":
        return frame.time
    return frame.codes(str(frame.spec.visit), visits or ()) if frame.roles.needs_visit else None


def arrange_measured(frame: Frame, used: Mask | None, visits: list[str] | None) -> Arrangement:
    """Put measured rows in order. Two of them at one time or visit would be perfectly correlated, and are refused."""
    spec, needs_visit, key = frame.spec, frame.roles.needs_visit, sort_key(frame, visits)
    rows = arrange(frame.subjects, used, key)
    if key is not None:
        reason = f"the '{spec.residual.correlation}' correlation allows only one"
        column, code = (spec.visit, "repeated_visit") if needs_visit else (spec.time, "tied_times")
        known = rows.positions[key[rows.picked] >= 0] if needs_visit else rows.positions
        frame.refuse_repeats(known, key, str(column), code, reason)
    return rows
