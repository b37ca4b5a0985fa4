"""Normal quantile plots."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.special import betaincinv, ndtri

from longmix.arrays import Floats, Integers
from longmix.charts import theme
from longmix.charts.marks import percent
from longmix.charts.study import Study
from longmix.charts.thinning import keeping_tails
from longmix.charts.vega import Axis, Chart, Plane, Values, chart
from longmix.errors import InputError
from longmix.schemas.plots import PlotRequest

MOST_QUANTILES = 1_000
# Beyond this a shaded band is smooth.
BAND_POINTS = 80


def quantile_plane(
    title: str, values: Floats, tips: Callable[[Integers], Mapping[str, Values]], level: float, most: int
) -> Plane:
    """The line is the normal distribution with the values' own mean and standard deviation."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    count, plane = len(order), Plane(Axis("Normal quantile"), Axis(title))
    if count < 2:
        raise InputError("not_applicable", "A quantile plot needs at least two values.")
    mean, spread = np.nanmean(values), np.nanstd(values, ddof=1)
    ranks = keeping_tails(count, BAND_POINTS)
    # The r-th smallest of n uniform values has the distribution Beta(r, n + 1 − r).
    lower, upper = (ndtri(betaincinv(ranks + 1, count - ranks, (1 + side * level) / 2)) for side in (-1, 1))
    normal = ndtri((ranks + 0.5) / count)
    band = {"type": "area", "color": theme.RULE, "opacity": 0.25}
    plane.draw(band, x=normal, y=mean + spread * lower, y2=mean + spread * upper)
    ends = normal[[0, -1]]
    plane.draw({"type": "line", "color": theme.INK, "strokeWidth": 1}, x=ends, y=mean + spread * ends)
    ranks = keeping_tails(count, most)
    dots = {"type": "circle", "color": theme.BLUE, "size": 20, "opacity": 0.7}
    plane.draw(dots, x=ndtri((ranks + 0.5) / count), y=values[order[ranks]], tips=tips(order[ranks]))
    return plane


def band_note(level: float) -> str:
    return f"In a normal sample, each dot lies in the band {percent(level)} of the time."


def qq_residuals(study: Study, request: PlotRequest) -> Chart:
    values, title = getattr(study.residuals, request.residuals), f"{request.residuals.capitalize()} residual"
    plane = quantile_plane(title, values, study.row_tips, request.level, MOST_QUANTILES)
    thinned = f"Of {len(values):,} rows, the middle ones are thinned." if len(values) > MOST_QUANTILES else None
    return chart("Normal quantiles of the residuals", [band_note(request.level), thinned], plane)
