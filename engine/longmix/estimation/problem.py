"""A linear mixed model's data in working coordinates, ready to be evaluated at any covariance parameters."""

from collections.abc import Sequence

import numpy as np
from propcache.api import cached_property

from longmix.arrays import Floats
from longmix.design.encoding import Encoding
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.estimation.grouping import EffectSet, effect_sets, joint_pattern, slot_columns
from longmix.estimation.working import orthonormal_columns, orthonormal_random
from longmix.likelihood.group_terms import Grouping, GroupTerms
from longmix.likelihood.layout import DENSE
from longmix.likelihood.parameters import Pattern, Point
from longmix.likelihood.random_terms import RandomTerms, Terms
from longmix.likelihood.reduction import Reduction
from longmix.likelihood.row_terms import Rows, RowTerms
from longmix.residuals.covariance import ResidualCovariance
from longmix.residuals.precision import IdentityPrecision


class Problem:
    """`design` may differ from the encoding's own in X and y, as in a step of a nonlinear fit."""

    def __init__(self, design: Design, encoding: Encoding, reml: bool) -> None:
        assert design.response is not None
        self.design, self.encoding, self.reml = design, encoding, reml
        self.effect_sets = effect_sets(encoding, design.n_subjects)
        self.pattern, self.subject_pattern = joint_pattern(self.effect_sets), Pattern.of(encoding.random_blocks)
        response = design.response if design.offset is None else design.response - design.offset
        self.columns, self.basis = orthonormal_columns(design.fixed, response, encoding.has_intercept)

        self.to_random, random = np.zeros((self.pattern.size,) * 2), []
        for own, given in zip(
            self.effect_sets, [*(group.random for group in design.groups), design.random], strict=True
        ):
            _refuse_too_few(own, design.n_rows)
            columns, self.to_random[own.rows, own.rows] = orthonormal_random(given, own.blocks, own.names)
            random.append(columns)
        self.random, self.slots, self.layout = random[-1], np.zeros((0, design.n_rows)), DENSE
        if design.groups:
            self.slots, self.layout = slot_columns(design, self.effect_sets[:-1], random[:-1])

        self.residual_starts: Sequence[ResidualCovariance] = ResidualCovariance.starts(
            encoding.spec.residual, design, encoding.visits or (), encoding.variance_levels or (), self.columns[-1]
        )
        self.residual = self.residual_starts[0]
        rank = len(self.columns) - 1
        self.df = design.n_rows - rank * reml
        self.weights = np.array([float(reml)] * rank + [self.df])

    @property
    def reduces_once(self) -> bool:
        """Whether R has no parameters, so that iterations never need the rows."""
        return not len(self.residual.parameters)

    def rows(self, columns: Floats) -> Rows:
        held = np.concatenate([self.slots, columns]) if len(self.slots) else columns
        return Rows(self.random, held, self.design.starts, self.layout)

    @cached_property
    def reduction(self) -> Reduction:
        return self.rows(self.columns).reduce(IdentityPrecision())

    def subject_terms(self, point: Point) -> Terms:
        """With the effects of further groups still among the columns."""
        if self.reduces_once:
            return RandomTerms(self.reduction, self.subject_pattern, point.part(self.effect_sets[-1].rows))
        return self._subject_row_terms(point, self.columns)

    def _subject_row_terms(self, point: Point, columns: Floats) -> RowTerms:
        precision = self.residual.at(point.residual[0]).precision(self.design)
        return RowTerms(self.rows(columns), precision, self.subject_pattern, point.part(self.effect_sets[-1].rows))

    def terms(self, point: Point) -> Terms:
        inner = self.subject_terms(point)
        return self.group_terms(inner, point) if self.design.groups else inner

    def row_terms(self, point: Point, columns: Floats) -> RowTerms | GroupTerms:
        """Terms that can also apply the derivatives of V to rows."""
        inner = self._subject_row_terms(point, columns)
        return self.group_terms(inner, point) if self.design.groups else inner

    @cached_property
    def _grouping(self) -> Grouping:
        groups = self.effect_sets[:-1]
        return Grouping(joint_pattern(groups), [own.n_levels for own in groups], [own.rows for own in groups])

    def group_terms(self, inner: Terms, point: Point) -> GroupTerms:
        return GroupTerms(inner, self._grouping, point.part(slice(self.effect_sets[-1].rows.start)))


def _refuse_too_few(effects: EffectSet, n_rows: int) -> None:
    group = effects.group
    if effects.names and effects.n_levels == 1:
        raise InputError("not_identifiable", f"'{group}' has one level, so the variance between its levels is unknown.")
    if effects.names and effects.n_levels == n_rows:
        raise InputError(
            "not_identifiable",
            f"Each level of '{group}' has one row, so variation between them cannot be told from variation within. "
            f"Check that '{group}' names the participant, and that the table has a row for each measurement.",
        )
