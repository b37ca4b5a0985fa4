"""The report: one page with no scripts, which fetches nothing. The template escapes all that it is given."""

import base64
import json
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Any

import jinja2

from longmix.charts.catalogue import KINDS, applicable
from longmix.charts.marks import percent
from longmix.charts.render import to_svg
from longmix.charts.vega import Chart
from longmix.diagnostics.run import diagnose
from longmix.fitted.record import Fitted
from longmix.printing import component_rows, number
from longmix.report.style import POLICY, STYLE
from longmix.schemas.diagnostics import Diagnostics
from longmix.schemas.spec import Spec
from longmix.schemas.summary import ModelSummary

MODEL_CHARTS = ("trajectories", "marginal_means", "exposure_response")
# Two of these stand side by side on A4, with their text still of a readable size.
HALF_SIZE = {"width": 330, "height": 230}
FULL_SIZE = {"width": 740, "height": 300}
INFLUENTIAL_SHOWN = 5
SMALLEST_P_SHOWN = 1e-4


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    source: str
    """An image's address that holds the image."""
    is_wide: bool


def report(fitted: Fitted, summary: ModelSummary, diagnostics: Diagnostics | None = None) -> str:
    if diagnostics is None and summary.n_observations is not None:
        diagnostics = diagnose(fitted)
    charts = dict(applicable(fitted, (name for name in KINDS if name != "subject")))
    of_model = [_figure(charts.pop(name), is_wide=True) for name in MODEL_CHARTS if name in charts]
    of_checks = [_figure(chart, is_wide="concat" in chart) for chart in charts.values()]
    checks = diagnostics.checks if diagnostics else []
    return _TEMPLATE.render(
        model=summary,
        level=percent(summary.spec.level),
        components=component_rows(summary),
        checks=checks,
        concerns=[check for check in checks if check.status == "concern"],
        influence=diagnostics.influence[:INFLUENTIAL_SHOWN] if diagnostics else [],
        model_figures=of_model,
        check_figures=sorted(of_checks, key=lambda figure: figure.is_wide),
        style=STYLE,
        policy=POLICY,
    )


def _figure(chart: Chart, is_wide: bool) -> Figure:
    """The title and notes become text of the page, which can be searched and read aloud."""
    heading = chart.pop("title")
    size = {} if "concat" in chart else FULL_SIZE if is_wide else HALF_SIZE
    image = base64.b64encode(to_svg(chart | size | {"padding": 4}).encode()).decode()
    return Figure(heading["text"], chart["description"], f"data:image/svg+xml;base64,{image}", is_wide)


def _p_value(p: float | None) -> str:
    return f"< {SMALLEST_P_SHOWN}" if p is not None and p < SMALLEST_P_SHOWN else number(p, 3)


def _changes(suggested: Spec, fitted: Spec) -> dict[str, Any]:
    """The fields that a suggestion sets anew."""
    before, after = (spec.model_dump(mode="json", exclude_none=True) for spec in (fitted, suggested))
    return {name: value for name, value in after.items() if value != before.get(name)}


_ENVIRONMENT = jinja2.Environment(
    autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_ENVIRONMENT.filters |= {"number": number, "p_value": _p_value, "count": "{:,}".format, "changes": _changes}
_ENVIRONMENT.filters["json"] = partial(json.dumps, ensure_ascii=False)
_TEMPLATE = _ENVIRONMENT.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
