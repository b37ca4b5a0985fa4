"""Asking for charts."""

from typing import Annotated, Literal, TypeAlias

from pydantic import ConfigDict, Field

from longmix.schemas.base import DEFAULT_LEVEL, Level, Reply, Request, Row
from longmix.schemas.prediction import MAX_PREDICTION_ROWS, Scale
from longmix.schemas.spec import Value

MAX_OCCASIONS = 30

PlotName: TypeAlias = Literal[
    "trajectories",
    "subject",
    "marginal_means",
    "exposure_response",
    "observed_predicted",
    "residuals_fitted",
    "residuals_time",
    "residuals_exposure",
    "qq_residuals",
    "variogram",
    "correlation",
    "random_effects",
    "qq_random_effects",
]
AGGREGATE_PLOTS = frozenset({"marginal_means", "variogram", "correlation"})
"""Those from which no single row or subject can be read."""
PlotFormat: TypeAlias = Literal["json", "svg", "png"]


class PlotOptions(Request):
    """Each chart reads the options that concern it. All have defaults."""

    subject: Value | None = None
    """For `subject`: whose chart to draw. By default, the first subject."""
    until: float | None = None
    """For `subject`: the time at which the forecast ends."""
    by: str | None = None
    """For `trajectories` and `marginal_means`: the factor that has a colour for each level."""
    column: str | None = None
    """For `residuals_exposure`: any covariate of the model. By default, its exposure."""
    group: str | None = None
    """For `random_effects` and `qq_random_effects`: a grouping column. By default, the subject."""
    times: Annotated[list[float], Field(min_length=2, max_length=MAX_OCCASIONS)] | None = None
    """For `correlation`: the occasions. By default, the visits, or times across the study."""
    residuals: Literal["normalised", "conditional", "marginal"] = "normalised"
    """For the charts of residuals. Only normalised ones are independent, with one spread, when the model is right."""
    scale: Scale = "model"
    """For `trajectories` and `subject`: `response` undoes the formula's transformation. A link is always undone."""
    level: Level = DEFAULT_LEVEL


class PlotRequest(PlotOptions):
    model_config = ConfigDict(json_schema_extra={"examples": [{"subject": "S001", "until": 5}]})

    history: Annotated[list[Row], Field(fail_fast=True, max_length=MAX_PREDICTION_ROWS)] | None = None
    """For `subject`: one subject's measurements, in place of any fitted rows."""


class PlotEntry(Reply):
    name: PlotName
    title: str
    shows_subjects: bool
    """Whether single rows or subjects can be read from it."""


class PlotList(Reply):
    plots: list[PlotEntry]
    """The charts that this model has, with default options."""
