"""Things that several charts draw: clouds of rows, running means and estimates with intervals."""

from collections.abc import Callable, Mapping

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.charts import theme
from longmix.charts.vega import Plane, Values
from longmix.errors import InputError
from longmix.fitted.state import Band

# Beyond this, dots hide each other, and two panels of them would pass 1 MB.
MOST_DOTS = 2_000
CELLS = (60, 36)
BINS = 12
# Bins are made of equal cells: this many on average and, except at a gap, no fewer than the narrowest.
CELLS_PER_BIN, NARROWEST_BIN = 5, 3
ROWS_PER_BIN = 10
JITTER = 0.18

Tips = Callable[[Integers], Mapping[str, Values]]


def cloud(plane: Plane, x: Floats, y: Floats, tips: Tips) -> str | None:
    """A dot for each row or, for many rows, a count in each cell of a grid, which keeps every outlier in sight.

    Returns what the reader should be told.
    """
    rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if not len(rows):
        raise InputError("not_applicable", f"No row has both {plane.x.title} and {plane.y.title}.")
    x, y = x[rows], y[rows]
    if plane.x.levels is not None:
        x = x + np.random.default_rng(0).uniform(-JITTER, JITTER, len(x))
    if len(rows) <= MOST_DOTS:
        mark = {"type": "circle", "color": theme.BLUE, "size": 22, "opacity": 0.6 if len(rows) < 300 else 0.35}
        plane.draw(mark, x=x, y=y, tips=tips(rows))
        return None
    (across, x_edges), (up, y_edges) = _cells(x, CELLS[0]), _cells(y, CELLS[1])
    counts = np.bincount(across * CELLS[1] + up)
    filled = np.flatnonzero(counts)
    across, up = np.divmod(filled, CELLS[1])
    scale = {"type": "log", "domain": [1, max(int(counts.max()), 2)], "range": ["#d3e3f0", "#4f93c6"]}
    plane.draw(
        {"type": "rect"},
        x=x_edges[across],
        x2=x_edges[across + 1],
        y=y_edges[up],
        y2=y_edges[up + 1],
        tips={"Rows": counts[filled]},
        channels={"fill": {"field": "Rows", "type": "quantitative", "scale": scale, "legend": None}},
    )
    return f"Darker cells hold more of the {len(rows):,} rows, on a log scale."


def _cells(values: Floats, count: int) -> tuple[Integers, Floats]:
    edges = np.histogram_bin_edges(values, count)
    return np.minimum(((values - edges[0]) / (edges[-1] - edges[0]) * count).astype(int), count - 1), edges


def bins_along(x: Floats, most: int = BINS) -> Integers:
    """Each row's bin: one for each value if there are few, and otherwise of about equally many rows.

    A bin ends early at a gap, so that the rows of one visit, whose times differ a little, stay together.
    """
    values = np.unique(x)
    if len(values) <= most:
        return np.searchsorted(values, x)
    cells, _ = _cells(x, CELLS_PER_BIN * most)
    counts, full = np.bincount(cells), max(len(x) / most, 2 * ROWS_PER_BIN)
    starts_bin, held, width, left = np.zeros(len(counts), bool), 0, 0, len(x)
    for at, count in enumerate(counts.tolist()):
        is_done = held >= full and width >= NARROWEST_BIN if count else held >= full / 2
        if is_done and left >= full / 4:
            starts_bin[at], held, width = True, 0, 0
        held, width, left = held + count, width + (count > 0), left - count
    return starts_bin.cumsum()[cells]


def bin_means(bins: Integers, values: Floats) -> Floats:
    return np.bincount(bins, values) / np.bincount(bins)


def estimates(plane: Plane, x: Floats, band: Band, series: str | Integers, as_bars: bool = False) -> None:
    """A line in its band or, over levels, dots with bars."""
    if plane.x.levels is None and not as_bars:
        plane.draw({"type": "area", "opacity": 0.17}, x=x, y=band.lower, y2=band.upper, series=series)
        plane.draw({"type": "line", "strokeWidth": 2.5}, x=x, y=band.estimate, series=series)
        return
    tips = {"Estimate": band.estimate, "Lower": band.lower, "Upper": band.upper}
    plane.draw({"type": "rule", "strokeWidth": 2}, x=x, y=band.lower, y2=band.upper, series=series)
    plane.draw({"type": "line", "strokeWidth": 2}, x=x, y=band.estimate, series=series)
    plane.draw({"type": "circle", "size": 60, "opacity": 1}, x=x, y=band.estimate, series=series, tips=tips)


def dodged(positions: Floats, series: Integers, count: int, gap: float = 1) -> Floats:
    """Side by side within a level, so that bars do not hide each other."""
    return np.asarray(positions + (series - (count - 1) / 2) * gap * min(0.12, 0.6 / count))


def percent(level: float) -> str:
    return f"{100 * level:g}%"
