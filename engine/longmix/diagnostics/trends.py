"""Changes in the residuals' spread, found by score tests for a variance that depends on one variable."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.diagnostics.axes import Axis
from longmix.diagnostics.covariance_scores import CovarianceScores, Diagonal
from longmix.diagnostics.evidence import Departure, ranked
from longmix.diagnostics.working import WorkingModel
from longmix.fitted.record import Fitted
from longmix.schemas.spec import FITTED

# With standard deviations in this ratio, a 95% prediction interval covers 93% of one group and 96.5% of the other.
NOTABLE_RATIO = 1.15
# Values beyond this quantile at either end are drawn in, so that a few extreme ones do not decide the test.
TAIL = 0.05
FEWEST_ROWS_IN_GROUP = 10
MOST_LEVELS = 12
MOST_FACTORS = 4


@dataclass(frozen=True)
class Trend:
    column: str | None
    """What `residual.variance.of` could name; None for a computed variable."""
    form: Literal["monotone", "bowl", "level"]
    words: tuple[str, str]
    """The rows that are compared: those of group 2, and those of group 0."""
    groups: Integers
    """(n,) 0, 1 or 2."""
    covariate: Floats
    positive: bool = False
    """Whether the variable is positive in every row."""
    few_values: bool = False

    def deviations(self, model: WorkingModel) -> Floats:
        """The residuals' standard deviation in each group, relative to the model's."""
        totals = np.bincount(self.groups, model.rescaled**2, 3), np.bincount(self.groups, model.variances, 3)
        return np.sqrt(np.divide(*totals, out=np.ones(3), where=(totals[0] > 0) & (totals[1] > 0)))


def find_trends(
    fitted: Fitted, scores: CovarianceScores, predictions: Floats, axes: Sequence[Axis]
) -> list[Departure[Trend]]:
    """The fitted value and time each have as much of the significance level as all else together."""
    leading = list(_along(Axis(FITTED, predictions, "covariate"), "the fitted value"))
    others = list(_levels(fitted))
    for axis in axes:
        for trend in _along(axis, f"'{axis.column}'"):
            (leading if axis.role != "covariate" and trend.form == "monotone" else others).append(trend)
    departures = []
    for trend in (*leading, *others):
        sizes = np.bincount(trend.groups, minlength=3)
        if min(sizes[0], sizes[2]) >= FEWEST_ROWS_IN_GROUP and (score := scores.test(Diagonal(trend.covariate))):
            low, _, high = trend.deviations(scores.model)
            matters = max(high / low, low / high) > NOTABLE_RATIO
            weight = 1 if any(trend is own for own in leading) else 1 / len(others)
            departures.append(Departure(trend, score.deviate, score.p_value, high / low, matters, weight))
    return ranked(departures)


def _along(axis: Axis, name: str) -> Iterator[Trend]:
    """A steady change and, over time, one that is largest or smallest in the middle."""
    if not len(axis.known):
        return
    least, lower, upper, most = np.quantile(axis.known, [TAIL, 1 / 3, 2 / 3, 1 - TAIL], method="inverted_cdf")
    if least == most:
        return
    scaled = (axis.values.clip(least, most) - least) / (most - least)
    centred = np.nan_to_num(scaled - np.nanmean(scaled))
    low, high = (axis.values <= lower) & (axis.values < most), (axis.values >= upper) & (axis.values > least)
    groups = 1 + high.astype(np.int8) - low
    column, positive = None if axis.computed else axis.column, bool(axis.known.min() > 0)
    few = axis.role == "time" and axis.n_distinct <= MOST_LEVELS
    yield Trend(column, "monotone", (f"where {name} is high", "where it is low"), groups, centred, positive, few)
    if axis.role == "time":
        squares, words = centred * centred, (f"at both ends of {name}", "in its middle")
        yield Trend(column, "bowl", words, 2 * (groups != 1).astype(np.int8), squares - squares.mean(), positive, few)


def _levels(fitted: Fitted) -> Iterator[Trend]:
    """Each visit, and each level of the formula's first factors, against the other rows."""
    encoding, rows = fitted.state.encoding, fitted.rows
    factors = {str(encoding.spec.visit): encoding.visits} | {
        column: own.levels for column, own in encoding.covariates.items() if column in encoding.columns
    }
    usable = [(column, levels) for column, levels in factors.items() if levels and len(levels) <= MOST_LEVELS]
    for column, levels in usable[:MOST_FACTORS]:
        codes = rows.whole.table.column(column).codes_in(levels)[rows.design.rows]
        # With two levels, the two tests would be the same.
        for code in range(len(levels) == 2, len(levels)):
            inside, words = codes == code, (f"where '{column}' is '{levels[code]}'", "elsewhere")
            yield Trend(column, "level", words, 2 * inside.astype(np.int8), inside - inside.mean(), few_values=True)
