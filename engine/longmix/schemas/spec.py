"""The model spec: everything a user says about the model to fit."""

from typing import Annotated, Literal, TypeAlias

from pydantic import ConfigDict, Field

from longmix.schemas.base import DEFAULT_LEVEL, Level, Request, one_error

MAX_FORMULA_LENGTH = 10_000
MAX_QUADRATURE_POINTS = 201

Method: TypeAlias = Literal["reml", "ml", "gee", "fixed_effects"]
CorrelationName: TypeAlias = Literal[
    "independent", "car1", "compound_symmetry", "ar1", "toeplitz", "antedependence", "unstructured"
]
VarianceForm: TypeAlias = Literal["per_level", "power", "exponential"]
FamilyName: TypeAlias = Literal["gaussian", "gamma", "poisson", "negative_binomial", "binomial", "beta"]
CurveName: TypeAlias = Literal["linear", "log_linear", "emax", "sigmoid_emax"]
DelayName: TypeAlias = Literal["none", "effect_compartment", "turnover_production", "turnover_loss"]
Sandwich: TypeAlias = Literal["cr0", "cr2", "cr3"]
TimeUnit: TypeAlias = Literal["seconds", "minutes", "hours", "days", "weeks", "months", "years"]
Value: TypeAlias = Annotated[str | int | float | bool, one_error("text, a finite number, true or false")]
ColumnName: TypeAlias = Annotated[str, Field(min_length=1)]
Bound: TypeAlias = Annotated[float | str | None, one_error("a finite number or text")]

FITTED = "fitted"


class Range(Request):
    """Keeps the rows from `min` to `max`, both included. Dates are ISO 8601 text."""

    min: Bound = None
    max: Bound = None


class VarianceSpec(Request):
    """How the residual variance changes from row to row."""

    form: VarianceForm
    """`per_level`: one variance for each level. `power`: SD ∝ |v|^δ. `exponential`: SD ∝ exp(δv)."""
    of: ColumnName
    """A column, or `fitted` for the subject-level fitted value."""


class ResidualSpec(Request):
    """The covariance R of one subject's residuals."""

    correlation: CorrelationName = "independent"
    """`car1` needs `time`; `ar1`, `toeplitz`, `antedependence` and `unstructured` need `visit`."""
    variance: VarianceSpec | None = None


class ExposureResponseSpec(Request):
    """A pharmacodynamic curve on top of the drug-free baseline that the formula gives."""

    exposure: ColumnName
    """The column of concentrations or doses."""
    curve: CurveName
    delay: DelayName = "none"
    random: list[str] = []
    """Curve parameters, or `baseline`, that vary between subjects."""
    hold: dict[str, float] = {}
    """Curve parameters fixed at a value."""


class CensoringSpec(Request):
    """Limits of quantification on the raw scale, each a number or a column. Values beyond one are censored at it."""

    lower_limit: Bound = None
    upper_limit: Bound = None


class DatesSpec(Request):
    """How date and timestamp columns become numbers."""

    unit: TimeUnit = "days"
    baseline: ColumnName | None = None
    """A date column that is time zero. By default, each subject's earliest date."""


class Spec(Request):
    """A model to fit."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"formula": "marker ~ years * arm + (years | id)"}]})

    formula: Annotated[str, Field(min_length=1, max_length=MAX_FORMULA_LENGTH)]
    """As in lme4: `log(bili) ~ years * arm + ns(age, 3) + (years | id)`."""
    subject: ColumnName | None = None
    """The participant column. By default, the formula's grouping column."""
    time: ColumnName | None = None
    """The column of continuous time."""
    visit: ColumnName | None = None
    """The column of scheduled visits."""
    factors: dict[str, list[Value]] = {}
    """Levels of categorical columns, in order. The first is the reference."""
    where: dict[str, Annotated[list[Value] | Range, one_error('a list of values, or {"min": a, "max": b}')]] = {}
    """The rows to keep: for each column, a list of values or a range."""
    method: Method | None = None
    """By default `reml` for a linear, uncensored Gaussian model and `ml` otherwise."""
    residual: ResidualSpec = ResidualSpec()
    df: Literal["satterthwaite", "kenward_roger"] = "satterthwaite"
    """Degrees of freedom. `kenward_roger` is the linear form, and also adjusts the standard errors."""
    vcov: Literal["model"] | Sandwich | None = None
    """Covariance of the fixed effects. By default `model`, but `cr2` under `gee` and `fixed_effects`."""
    exposure_response: ExposureResponseSpec | None = None
    family: FamilyName = "gaussian"
    quadrature_points: Annotated[int, Field(ge=1, le=MAX_QUADRATURE_POINTS)] | None = None
    """Adaptive Gauss-Hermite points per random effect; 1 is Laplace. By default, as many as make a difference."""
    censoring: CensoringSpec | None = None
    dates: DatesSpec = DatesSpec()
    level: Level = DEFAULT_LEVEL
