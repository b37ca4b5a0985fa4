"""Least squares on each subject's deviations from their own means.

The intercept stands for the mean of the subjects' intercepts. A covariate that never changes within a subject is
then aliased with it, and the usual test of estimability tells which questions still have an answer.
"""

from dataclasses import dataclass, replace

import numpy as np

from longmix.arrays import Floats, Mask
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.estimation.working import NEGLIGIBLE_SHARE, ROUNDING_SHARE, FixedBasis, orthonormal_columns


def split_by_subject(design: Design, columns: Floats) -> tuple[Floats, Floats]:
    """The (c, N) subjects' means of the (c, n) columns, and the (c, n) deviations from them."""
    # Starting from one of the subject's own values makes the mean of a constant exact.
    first = columns[:, design.starts[:-1]]
    deviations = columns - first.repeat(design.sizes, axis=1)
    shifts = np.add.reduceat(deviations, design.starts[:-1], axis=1) / design.sizes
    deviations -= shifts.repeat(design.sizes, axis=1)
    return first + shifts, deviations


def net_response(design: Design) -> Floats:
    assert design.response is not None
    return design.response if design.offset is None else design.response - design.offset


@dataclass(frozen=True)
class Within:
    """There are r columns of X that are not aliased, the intercept among them."""

    basis: FixedBasis
    absorbed: Mask
    """(p,) the columns that are constant within every subject."""
    columns: Floats
    """(r − 1, n) the deviations of the others, orthogonal with unit mean square."""
    residuals: Floats
    intercepts: Floats
    """(N,) each subject's, less their mean."""

    @property
    def df(self) -> int:
        return len(self.residuals) - len(self.intercepts) - len(self.columns)

    @property
    def variance(self) -> float:
        return float(self.residuals @ self.residuals) / self.df


def _constant_within(means: Floats, deviations: Floats) -> Mask:
    """By the limits that decide aliasing, since a value such as age − years is constant only up to rounding."""
    floor = np.maximum(ROUNDING_SHARE * abs(means).max(axis=1), NEGLIGIBLE_SHARE * np.ptp(means, axis=1))
    return np.asarray(np.maximum(deviations.max(axis=1), -deviations.min(axis=1)) <= floor)


def estimate_within(design: Design, response_name: str) -> Within:
    """The first column of X must be the intercept."""
    means, deviations = split_by_subject(design, np.vstack([design.fixed.T, net_response(design)]))
    constant = _constant_within(means, deviations)
    if constant[-1] or constant[:-1].all():
        unchanging = f"The response '{response_name}' never" if constant[-1] else "No term of the formula"
        raise InputError(
            "not_identifiable",
            f"{unchanging} changes within a subject, and the method 'fixed_effects' uses only such changes. "
            "Check `subject`, or use a mixed model or 'gee' to compare subjects with each other.",
        )
    centres = means.mean(axis=1, keepdims=True)
    deviations[constant] = 0
    deviations += centres
    columns, basis = orthonormal_columns(deviations[:-1].T, deviations[-1], has_intercept=True)
    # What rounding leaves in the other entries would make every slope seem to depend on an absorbed column.
    absorbed, null_space = constant[:-1], basis.null_space.copy()
    exact = null_space[absorbed][1:].any(axis=0)
    null_space[np.ix_(~absorbed, exact)] = 0
    spread = means - centres
    intercepts = spread[-1] - basis.least_squares @ spread[:-1]
    found = Within(
        replace(basis, null_space=null_space), absorbed, columns[1:-1], basis.scale * columns[-1], intercepts
    )
    if found.df < 1:
        raise InputError(
            "not_identifiable", "The subjects' intercepts and the terms use up every row. Use fewer terms."
        )
    return found
