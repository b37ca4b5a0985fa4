"""Questions about trajectories, covariances and subjects' own effects."""

from typing import Annotated, Literal, TypeAlias

from pydantic import ConfigDict, Field

from longmix.schemas.base import DEFAULT_LEVEL, Interval, Level, Matrix, Notice, Reply, Request, Row
from longmix.schemas.spec import Value

MAX_PREDICTION_ROWS = 100_000
MAX_COVARIANCE_ROWS = 1_000

Scale: TypeAlias = Literal["model", "response"]
Conditioning: TypeAlias = Literal["fitted_rows", "history", "given_effects", "prior"]


class PredictionRequest(Request):
    """Rows to predict: either `rows`, or `subjects` and `times`."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"subjects": ["S001"], "times": [0, 1, 2, 3]}]})

    rows: Annotated[list[Row], Field(fail_fast=True, max_length=MAX_PREDICTION_ROWS)] | None = None
    """Each row holds the formula's covariates and, optionally, the subject."""
    subjects: Annotated[list[Value], Field(fail_fast=True, max_length=MAX_PREDICTION_ROWS)] | None = None
    """Short form: these subjects at each of `times`, with their constant covariates filled in from their rows."""
    times: Annotated[list[Value], Field(fail_fast=True, max_length=MAX_PREDICTION_ROWS)] | None = None
    at: Row = Field(default_factory=dict, json_schema_extra={"default": {}})
    """Short form: values for covariates that change within a subject, or to use in place of the subject's own."""
    history: Annotated[list[Row], Field(fail_fast=True, max_length=MAX_PREDICTION_ROWS)] | None = None
    """Measurements, response included. For a subject that they name, they replace the fitted rows."""
    random_effects: dict[str, float] | None = None
    """The subject's effects b, given outright."""
    level: Level = DEFAULT_LEVEL
    scale: Scale = "model"
    """`response` undoes the response's transformation or link."""


class Prediction(Reply):
    subject: str | None = None
    time: Value | None = None
    """In the short form, the row's entry of `times`."""
    conditioned_on: Conditioning
    extrapolated: list[str] = []
    """Columns whose value lies outside the range of the fitted data."""
    population: Interval
    """The typical subject, with b = 0."""
    population_average: Interval | None = None
    """The mean over subjects, where it differs from `population`."""
    latent: Interval | None
    """The subject's own trajectory."""
    observed: Interval | None
    """A further measurement of the subject."""


class Predictions(Reply):
    scale: Scale
    meaning: str | None = None
    """What the estimates are on the response scale: medians, geometric means or means."""
    level: float
    predictions: list[Prediction]
    warnings: list[Notice] = []


class CovarianceRequest(Request):
    model_config = ConfigDict(json_schema_extra={"examples": [{"rows": [{"years": 0}, {"years": 1}, {"years": 2}]}]})

    rows: Annotated[list[Row], Field(fail_fast=True, min_length=1, max_length=MAX_COVARIANCE_ROWS)]
    """One subject's occasions. Only the columns that Z and R use are needed."""


class AverageVariance(Reply):
    """The variance of one participant's mean over the occasions."""

    variance: float | None
    between: float | None
    within: float | None
    reliability: float | None
    """`between` divided by `variance`."""


class Covariance(Reply):
    marginal: Matrix
    """ZDZ' + R."""
    random: Matrix
    residual: Matrix
    correlation: Matrix
    icc: list[float | None]
    """For each occasion, the share of its variance that comes from the random effects."""
    average: AverageVariance


class SubjectEffect(Reply):
    term: str
    estimate: float | None
    std_error: float | None
    """The conditional standard deviation, which takes the fixed effects as known."""


class SubjectEffects(Reply):
    subject: str
    effects: list[SubjectEffect]


class RandomEffectsPage(Reply):
    group: str
    total: int
    subjects: list[SubjectEffects]
