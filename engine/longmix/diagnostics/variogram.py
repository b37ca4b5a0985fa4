"""The semivariogram: half the squared difference of two residuals of one subject, against the time between them."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.design.record import Design
from longmix.diagnostics.axes import time_axis
from longmix.diagnostics.residuals import RowResiduals
from longmix.errors import InputError
from longmix.fitted.record import Fitted
from longmix.linear.reweighting import at_fitted
from longmix.linear.state import LinearState

BINS = 15
# Enough pairs to settle every bin to a few percent. Each subject costs a small dense matrix.
MOST_SUBJECTS = 500
MOST_ROWS_OF_SUBJECT = 200
MOST_PAIRS = 1_000_000
# Gaps that agree to this many digits of the longest are one gap, whatever rounding did to them.
GAP_DIGITS = 9


@dataclass(frozen=True)
class Variogram:
    """Each array has one entry per bin of gaps."""

    column: str
    residuals: Literal["marginal", "normalised"]
    """Marginal in a linear model. Otherwise normalised, for which the model's value is 1 at every gap."""
    gap: Floats
    empirical: Floats
    fitted: Floats
    """What the model expects of the same pairs."""
    n_pairs: Integers


def variogram(fitted: Fitted, found: RowResiduals) -> Variogram:
    axis, state = time_axis(fitted), fitted.state
    if axis is None:
        raise InputError("not_applicable", "A variogram needs times. Set `time` or `visit`.")
    design, linear = at_fitted(state.encoding.spec, found.design, found.latent), isinstance(state, LinearState)
    residuals = found.marginal if linear else found.normalised
    pairs, count = [], 0
    for rows in _sampled_subjects(design, axis.values):
        first, second = np.triu_indices(len(rows), 1)
        expected = np.ones(len(first))
        if isinstance(state, LinearState):
            own = _one_subject(design, rows)
            loadings = own.random @ state.random_factor
            covariance = loadings @ loadings.T + state.residual.matrix(own)
            covariance += state.groups.covariance(state.encoding, own) if state.groups else 0
            expected = (covariance[first, first] + covariance[second, second]) / 2 - covariance[first, second]
        first, second = rows[first], rows[second]
        gaps, halves = axis.values[second] - axis.values[first], (residuals[second] - residuals[first]) ** 2 / 2
        pairs.append(np.stack([gaps, halves, expected]))
        if (count := count + len(gaps)) > MOST_PAIRS:
            break
    if not count:
        raise InputError("not_applicable", "A variogram needs a subject who was measured more than once.")
    columns = np.concatenate(pairs, axis=1)
    bins = _bins(columns[0])
    counts = np.bincount(bins)
    gap, empirical, expected = (np.bincount(bins, column) / counts for column in columns)
    return Variogram(axis.column, "marginal" if linear else "normalised", gap, empirical, expected, counts)


def _sampled_subjects(design: Design, time: Floats) -> list[Integers]:
    """The first rows in time of subjects who are evenly spaced in the order of their names."""
    repeated = np.flatnonzero(design.sizes > 1)
    if len(repeated) > MOST_SUBJECTS:
        by_name = sorted(repeated.tolist(), key=list(design.subjects).__getitem__)
        repeated = np.array(by_name)[np.linspace(0, len(by_name) - 1, MOST_SUBJECTS).astype(int)]
    bounds = zip(design.starts[repeated], design.starts[repeated + 1], strict=True)
    timelines = (start + np.argsort(time[start:end]) for start, end in bounds)
    return [rows[~np.isnan(time[rows])][:MOST_ROWS_OF_SUBJECT] for rows in timelines]


def _one_subject(design: Design, rows: Integers) -> Design:
    """What Z and R read of the rows."""
    return Design(
        subjects=[""],
        starts=np.array([0, len(rows)]),
        rows=rows,
        fixed=np.empty((len(rows), 0)),
        random=design.random[rows],
        time=None if design.time is None else design.time[rows],
        visit=None if design.visit is None else design.visit[rows],
        variance_covariate=None if design.variance_covariate is None else design.variance_covariate[rows],
        groups=tuple(replace(group, codes=group.codes[rows], random=group.random[rows]) for group in design.groups),
    )


def _bins(gaps: Floats) -> Integers:
    """One bin for each gap of a regular schedule; otherwise bins of about equally many pairs."""
    rounded = np.round(gaps / (gaps.max() or 1), GAP_DIGITS)
    edges = np.unique(rounded)
    if len(edges) > BINS:
        edges = np.unique(np.quantile(rounded, np.arange(BINS) / BINS, method="lower"))
    return np.searchsorted(edges, rounded, side="right") - 1
