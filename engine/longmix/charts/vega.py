"""Writing Vega-Lite.

Vega-Lite pastes field names, channel titles and sort orders into expressions. So those are always our own words, and
users' text goes only where it stays a value: in data, scale domains, parameters, and the titles of charts, axes and
legends. Every axis is numeric; one with levels holds their positions and looks up its labels.
"""

import copy
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.charts import theme
from longmix.charts.thinning import evenly

VEGA_LITE_VERSION = "6.4"
SCHEMA = "https://vega.github.io/schema/vega-lite/v6.json"
# Significant digits kept beyond those that all of a column's values share. Finer than any screen.
DIGITS = 6
LONGEST_TEXT = 120
NOTE_WIDTH = 112
PIXELS_PER_CHARACTER = 6.5
MOST_TICKS = 30
# XML, and so SVG, cannot hold these.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

Chart: TypeAlias = dict[str, Any]
Values: TypeAlias = Floats | Sequence[float] | Sequence[str]


def shown(text: str, longest: int = LONGEST_TEXT) -> str:
    """One printable line."""
    return _UNPRINTABLE.sub(" ", text if len(text) <= longest else text[: longest - 1] + "…")


def _cells(values: Values) -> list[Any]:
    if len(values) and isinstance(values[0], str):
        return [shown(str(text), LONGEST_TEXT // 2) for text in values]
    numbers = np.asarray(values)
    if numbers.dtype.kind != "f":
        return list(numbers.tolist())
    finite = numbers[np.isfinite(numbers)]
    spread = np.ptp(finite) if len(finite) else 0
    digits = DIGITS + (max(int(math.log10(abs(finite).max() / spread)), 0) if spread else DIGITS)
    return [float(f"{number:.{digits}g}") if math.isfinite(number) else None for number in numbers.tolist()]


def data(columns: Mapping[str, Values]) -> Chart:
    return {
        "values": [dict(zip(columns, row, strict=True)) for row in zip(*map(_cells, columns.values()), strict=True)]
    }


@dataclass(frozen=True)
class Axis:
    title: str
    levels: Sequence[str] | None = None
    domain: tuple[float, float] | None = None
    has_ticks: bool = True

    def channel(self, field: str) -> Chart:
        is_x = field == "x"
        axis: Chart = {"title": shown(self.title), "titleLimit": 480 if is_x else 300, "tickCount": 7}
        scale: Chart = {"zero": False, "nice": False, "padding": 10}
        if self.domain:
            scale["domain"] = [float(end) for end in self.domain]
        if self.levels is not None:
            ticks = evenly(len(self.levels), MOST_TICKS).tolist()
            upright_width = PIXELS_PER_CHARACTER * len(ticks) * max(len(self.levels[tick]) + 1 for tick in ticks)
            if is_x:
                axis["labelAngle"] = {"expr": f"width < {upright_width} ? -35 : 0"}
                axis["labelAlign"] = {"expr": f"width < {upright_width} ? 'right' : 'center'"}
            axis |= {"values": ticks, "tickCount": len(self.levels), "labelExpr": "levels[datum.value]", "grid": False}
            axis |= {"labelOverlap": False, "labelLimit": 110}
            scale |= {"domain": [-0.5, len(self.levels) - 0.5], "padding": 0}
        if not self.has_ticks:
            axis |= {"labels": False, "ticks": False, "grid": False}
        return {"field": field, "type": "quantitative", "axis": axis, "scale": scale}


@dataclass(frozen=True)
class Legend:
    title: str | None
    colours: Mapping[str, str]

    def channel(self) -> Chart:
        """The data hold positions, since two long names may be cut to the same text."""
        return {
            "field": "series",
            "type": "nominal",
            "scale": {"domain": list(range(len(self.colours))), "range": list(self.colours.values())},
            "legend": {
                "title": self.title and shown(self.title),
                "labelExpr": "series[datum.value]",
                "symbolType": "circle",
                "symbolStrokeWidth": 0,
            },
        }


class Plane:
    """A pair of axes, and the layers drawn on them."""

    def __init__(self, x: Axis, y: Axis, legend: Legend | None = None) -> None:
        self.x, self.y, self.legend = x, y, legend
        self.layers: list[Chart] = []

    def draw(
        self,
        mark: Chart,
        *,
        series: str | Integers | None = None,
        tips: Mapping[str, Values] | None = None,
        channels: Chart | None = None,
        **columns: Values,
    ) -> None:
        """`columns` are named for their channels: x, y, x2, y2, detail, text, or one that `channels` defines.

        `series` is an entry of the legend, or each row's position in it. `tips` appear under the pointer.
        """
        count = len(next(iter(columns.values())))
        if not count:
            return
        encoding: Chart = {name: {"field": name} for name in columns}
        encoding |= {name: axis.channel(name) for name, axis in (("x", self.x), ("y", self.y)) if name in columns}
        encoding |= channels or {}
        if self.legend and series is not None:
            positions = list(self.legend.colours).index(series) if isinstance(series, str) else series
            columns["series"], encoding["color"] = np.broadcast_to(positions, count), self.legend.channel()
        if tips:
            encoding["tooltip"] = [{"field": name} for name in tips]
        self.layers.append({"mark": mark, "data": data({**columns, **(tips or {})}), "encoding": encoding})

    def rule(self, **position: float) -> None:
        """A reference line right across, at an `x` or a `y`."""
        at: dict[str, Any] = {name: [value] for name, value in position.items()}
        self.draw({"type": "rule", "color": theme.RULE, "strokeDash": [4, 3]}, **at)

    def diagonal(self, start: float, end: float) -> None:
        self.draw({"type": "line", "color": theme.INK, "strokeWidth": 1}, x=[start, end], y=[start, end])


def chart(title: str, notes: Sequence[str | None], *planes: Plane) -> Chart:
    """One plane, or several in two columns. They share any levels and any legend."""
    first = planes[0]
    names = {"levels": first.x.levels or first.y.levels, "series": first.legend and first.legend.colours}
    note = " ".join(shown(note, 4 * LONGEST_TEXT) for note in notes if note)
    heading = {
        "$schema": SCHEMA,
        "title": {"text": shown(title), "subtitle": textwrap.wrap(note, NOTE_WIDTH, break_on_hyphens=False)},
        "description": note,
        "background": "white",
        "config": copy.deepcopy(theme.CONFIG),
        "params": [{"name": name, "value": [shown(text) for text in texts]} for name, texts in names.items() if texts],
    }
    if len(planes) == 1:
        return heading | {"width": theme.WIDTH, "height": theme.HEIGHT, "layer": first.layers}
    panels = [{"width": theme.PANEL_WIDTH, "height": theme.PANEL_HEIGHT, "layer": plane.layers} for plane in planes]
    return heading | {"columns": 2, "concat": panels}
