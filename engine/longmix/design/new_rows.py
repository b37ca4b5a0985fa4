"""Rows to predict, which lean on their subjects' measured rows for means, lags, dates, sites and exposure."""

from collections.abc import Callable, Sequence

import numpy as np
from propcache.api import cached_property

from longmix.arrays import Floats, Integers, Mask
from longmix.design.assemble import Assembly
from longmix.design.encoding import Encoding, Group
from longmix.design.evaluate import Evaluator
from longmix.design.exposure import Profiles, read_profiles, with_fallback
from longmix.design.frame import MISSING, Frame
from longmix.design.grouping import grouping_labels, named_subjects, positions_among
from longmix.design.measured import MeasuredRows, read_measured
from longmix.design.ordering import earliest
from longmix.errors import InputError, listing
from longmix.formula.syntax import SUBJECT_FUNCTIONS, Call, Expression, input_name, inputs_of
from longmix.schemas.base import Notice
from longmix.tables.table import Labels, Table


class NewFrame(Frame):
    """`context` gives the subjects' measured rows. `subjects` may be passed by a caller that has read them already."""

    def __init__(
        self,
        encoding: Encoding,
        table: Table,
        context: Callable[[], Table | None] = lambda: None,
        subjects: Labels | None = None,
    ) -> None:
        subjects = subjects or named_subjects(table, encoding.subject_columns, encoding.spec.subject)
        super().__init__(encoding.roles, table, subjects, encoding.date_columns)
        self.encoding = encoding
        self._context = context

    @cached_property
    def context(self) -> MeasuredRows:
        """Read only if the model needs it."""
        return read_measured(self.encoding, self._context() or Table.from_rows([]))

    @cached_property
    def code_in_context(self) -> Integers:
        """By subject code; -1 for a subject with no measured rows."""
        return positions_among(self.subjects.levels, self.context.frame.subjects.levels)

    @cached_property
    def code_from_context(self) -> Integers:
        return positions_among(self.context.frame.subjects.levels, self.subjects.levels)

    @cached_property
    def origin(self) -> Floats:
        own, other = self.own_origin(), self.context.frame
        codes = self.code_in_context[self.subjects.codes]
        known = earliest(other.subjects, other.origin)[codes]
        return np.where(np.isnan(own) if self.spec.dates.baseline else codes >= 0, known, own)

    def origin_notices(self) -> list[Notice]:
        if self.spec.dates.baseline or not any(map(self.holds_dates, self.date_columns)):
            return []
        if (self.code_in_context[:-1] >= 0).all():
            return []
        problem = "For a subject with no measurements, the earliest date in the request is taken as time zero."
        advice = f"Give `history`, or give '{self.date_columns[0]}' as elapsed {self.spec.dates.unit}."
        return [Notice(code="assumed_time_zero", message=f"{problem} {advice}")]


class NewEvaluator(Evaluator):
    """A column named like a call of within(), between() or lag() gives that call's values outright."""

    frame: NewFrame

    def __init__(self, frame: NewFrame) -> None:
        super().__init__(frame, frame.encoding.constants)
        self.notices: dict[str, Notice] = {}

    def _is_given(self, node: Expression) -> bool:
        return isinstance(node, Call) and node.function in SUBJECT_FUNCTIONS and node.text in self.frame.table

    def call(self, node: Call) -> Floats:
        return self.frame.numbers(node.text) if self._is_given(node) else super().call(node)

    def codes(self, node: Expression, levels: Sequence[str]) -> Integers:
        return self.frame.codes(node.text, levels) if self._is_given(node) else super().codes(node, levels)

    def own_means(self, node: Call) -> Floats:
        """A subject without measurements is taken as typical, so that no row's prediction depends on the others."""
        means, counts = self.frame.context.evaluator.subject_means(node)
        codes = self.frame.code_in_context
        if not counts[codes[:-1]].all():
            name = node.operand.text
            problem = (
                f"A subject with no complete measurements has no mean of {name}, so the mean over subjects is used"
            )
            advice = f"Give `history`, or columns named within({name}) and between({name})."
            self.notices[name] = Notice(code="typical_subject_mean", message=f"{problem}. {advice}")
        return np.where(counts[codes] > 0, means[codes], self.constants[node.text][0])

    def lagged(self, node: Call, levels: Sequence[str] | None) -> Floats:
        """Counts back through the measured rows and the new rows that have the value; at one time, the new row wins."""
        frame, context = self.frame, self.frame.context
        time = frame.required_numbers(str(frame.spec.time), np.arange(frame.n_rows))
        own = self.read(node.operand, levels)
        given = self._has_inputs(node.operand, levels)
        if levels is None and not np.isfinite(own[given]).all():
            raise self.number_fault(node.operand, given.nonzero()[0])
        codes = frame.code_from_context[context.frame.subjects.codes]
        timed = (codes >= 0) & ~np.isnan(context.frame.time)
        # One integer orders rows by subject and then by time.
        times, ranks = np.unique(np.concatenate([time, context.frame.time[timed]]), return_inverse=True)
        keys = np.concatenate([frame.subjects.codes, codes[timed]]).astype(np.int64) * len(times) + ranks
        wanted, keys = keys[: len(time)], np.concatenate([keys[: len(time)][given], keys[len(time) :]])
        values = np.concatenate([own[given], context.evaluator.read(node.operand, levels)[timed]])
        timeline, first = np.unique(keys, return_index=True)
        earlier = np.maximum(timeline.searchsorted(wanted) - node.options["k"], -1)
        earlier[np.append(timeline, -1)[earlier] // max(len(times), 1) != frame.subjects.codes] = -1
        entries = timeline.searchsorted(wanted[given])
        if len(disputed := np.intersect1d(entries[values[first][entries] != own[given]], earlier)):
            row = int((wanted == timeline[disputed[0]]).argmax())
            problem = f"{frame.subject_name(row)} has different values of {node.operand.text} at time {time[row]:g}"
            raise InputError("tied_times", f"{problem}, so {node.text} is ambiguous. Give each course its own subject.")
        lagged: Floats = np.append(values[first], np.nan if levels is None else MISSING)[earlier]
        return lagged

    def _has_inputs(self, node: Expression, levels: Sequence[str] | None) -> Mask:
        if levels is not None:
            return np.asarray(self.codes(node, levels) != MISSING)
        defined: Mask = np.isfinite(self.numbers(node))
        stated = np.all([~np.isnan(self.frame.numbers(input_name(part))) for part in inputs_of(node)], axis=0)
        defined |= stated
        return defined

    def number_fault(self, node: Expression, rows: Integers) -> InputError:
        if self._is_given(node):
            return self.frame.missing_value(node.text, int(rows[np.isnan(self.numbers(node)[rows])][0]))
        return super().number_fault(node, rows)

    def lag_fault(self, node: Call, levels: Sequence[str] | None, row: int) -> InputError:
        if levels is not None and self.codes(node, levels)[row] != MISSING:
            problem = f"{node.text} in {self.frame.row_name(row)} is not a level in this model"
            return InputError("unknown_level", f"{problem}. The levels are {listing(levels)}.")
        problem = f"{node.text} has no earlier value for {self.frame.row_name(row)}"
        advice = f"Give the subject's earlier rows as `history`, or a column named {node.text}."
        return InputError("missing_value", f"{problem}. {advice}")


class NewAssembly(Assembly):
    frame: NewFrame

    def reads_covariance(self, with_mean: bool) -> bool:
        """GEE predicts a mean alone, which needs none of the columns of its working covariance."""
        return not (with_mean and self.encoding.spec.method == "gee")

    def group_labels(self, group: Group) -> Labels:
        """A subject's site need not be stated again."""
        frame, stated = self.frame, super().group_labels(group)
        if not group.holds_subjects or stated.codes.min(initial=0) >= 0:
            return stated
        other = frame.context.frame
        measured = grouping_labels(other.table, group.columns)
        level_of_subject = np.full(len(other.subjects.levels) + 1, MISSING)
        np.maximum.at(level_of_subject, other.subjects.codes, measured.codes)
        names = list(dict.fromkeys([*stated.levels, *measured.levels]))
        implied = positions_among(measured.levels, names)[level_of_subject[frame.code_in_context[frame.subjects.codes]]]
        return Labels(np.where(stated.codes < 0, implied, stated.codes), names)

    def profiles(self, column: str) -> Profiles:
        """A subject's exposures in the new rows are a new profile, which replaces the measured one."""
        measured = read_profiles(self.frame.context.frame, column)
        return with_fallback(super().profiles(column), measured, self.frame.code_from_context)
