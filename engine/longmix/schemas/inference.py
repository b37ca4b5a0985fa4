"""Questions about the fixed effects, comparisons of models, and the bootstrap."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator

from longmix.schemas.base import DEFAULT_LEVEL, Interval, Level, Notice, Reply, Request, TestedEstimate
from longmix.schemas.prediction import Scale
from longmix.schemas.spec import Method, Spec, Value

MAX_CONTRASTS = 2_000
MAX_CELLS = 2_000
MAX_COMPARED_MODELS = 20
MAX_REPLICATES = 20_000

ContrastKind: TypeAlias = Literal["versus_reference", "pairwise", "none"]
Adjustment: TypeAlias = Literal["none", "holm", "tukey", "dunnett"]


def _listed(given: object) -> object:
    return [] if given is None else [given] if isinstance(given, str | dict) else given


ONE_OR_MORE = BeforeValidator(_listed)
"""A list may be given as its only item, and an empty one as null."""


class JointTest(Reply):
    """An F test that several combinations of the fixed effects are all zero."""

    numerator_df: int
    denominator_df: float | None = None
    """Null for a large-sample test, where `statistic` × `numerator_df` is chi-square."""
    statistic: float | None = None
    p_value: float | None = None
    method: str


class TermTest(JointTest):
    term: str


class Anova(Reply):
    """Type III tests. A term that the data cannot separate from the others has `numerator_df` 0 and no test."""

    terms: list[TermTest]
    warnings: list[Notice] = []


class Combination(TestedEstimate):
    """A linear combination of the fixed effects. A ratio is tested against 1."""

    estimable: bool
    """If false, the data say nothing about it, and its numbers are null."""


class ContrastsRequest(Request):
    model_config = ConfigDict(json_schema_extra={"examples": [{"weights": [{"years": 1, "years:arm[treated]": 1}]}]})

    weights: Annotated[list[dict[str, float]], Field(min_length=1, max_length=MAX_CONTRASTS), ONE_OR_MORE]
    """For each contrast, the weights of the terms that it uses."""
    level: Level = DEFAULT_LEVEL
    scale: Scale = "model"
    """`response` gives ratios under a log response or link, and odds ratios under a logit."""


class Contrasts(Reply):
    meaning: str
    level: float
    contrasts: list[Combination]
    joint: JointTest | None
    """Null if any contrast is not estimable, or has no test."""
    warnings: list[Notice] = []


class GridRequest(Request):
    by: Annotated[list[str], ONE_OR_MORE] = []
    """Columns within whose levels `factor` is compared."""
    at: dict[str, Value | Annotated[list[Value], Field(min_length=1, max_length=MAX_CELLS)]] = {}
    """Values to use for a column, in place of its mean or of all its levels."""
    weights: Literal["equal", "proportional"] = "equal"
    """How the other factors' levels are averaged: alike, or by their share of the fitted rows."""
    contrast: ContrastKind = "versus_reference"
    adjust: Adjustment | None = None
    """Applies within each level of `by`. By default `dunnett` for `versus_reference` and `tukey` for `pairwise`."""
    level: Level = DEFAULT_LEVEL
    scale: Scale = "model"
    """`response` undoes the response's transformation or link. Differences of logarithms become ratios."""

    @field_validator("at", "weights", "contrast", mode="before")
    @classmethod
    def _null_is_default(cls, given: object, info: ValidationInfo) -> object:
        return cls.model_fields[str(info.field_name)].default if given is None else given


class MarginalMeansRequest(GridRequest):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"factor": "arm", "by": ["years"], "at": {"years": [0, 1, 2]}}]}
    )

    factor: str
    """The column whose levels are compared."""


class MarginalSlopesRequest(GridRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"of": "years", "factor": "arm"}]})

    of: str | None = None
    """The numeric column to differentiate by. By default, the spec's `time`."""
    factor: str | None = None
    """The column whose levels are compared. Without one, the slope is averaged over every factor."""


class CellEstimate(Combination):
    levels: dict[str, str]
    """The level of `factor` and of each `by`."""


class MarginalMean(CellEstimate):
    population_average: Interval | None = None
    """On the response scale, the arithmetic mean over subjects, where it differs from `estimate`."""


class CellContrast(CellEstimate):
    """`levels` minus, or divided by, the same cell with `factor` at `versus`. `p_value` and limits are adjusted."""

    versus: str
    p_unadjusted: float | None


class GridReply(Reply):
    scale: Scale
    level: float
    meaning: str
    contrast_meaning: str
    adjust: Adjustment
    held_at: dict[str, str]
    """The value of each column that was neither varied nor averaged over."""
    averaged_over: list[str]
    contrasts: list[CellContrast]
    warnings: list[Notice] = []


class MarginalMeans(GridReply):
    means: list[MarginalMean]


class MarginalSlopes(GridReply):
    of: str
    slopes: list[CellEstimate]


class ComparedModel(Reply):
    """A model on the comparison's common footing, so its figures may differ from those of its own document."""

    id: str | None = None
    formula: str
    method: Method
    refitted: bool
    converged: bool
    n_parameters: int
    log_jacobian: float
    """The part of `log_likelihood` that takes a transformed response back to the measured units."""
    log_likelihood: float | None
    aic: float | None
    bic: float | None


class LikelihoodRatioTest(Reply):
    statistic: float | None = None
    df: int | None = None
    """The difference in the number of parameters."""
    p_value: float | None = None
    method: Literal["chi_square", "chi_square_mixture", "parametric_bootstrap", "not_nested", "not_applicable"]
    message: str
    """What was tested, or why nothing was."""


class Comparison(Reply):
    models: list[ComparedModel]
    tests: list[LikelihoodRatioTest]
    """Each model against the one before."""
    warnings: list[Notice] = []


class BootstrapRequest(Request):
    model_config = ConfigDict(json_schema_extra={"examples": [{"replicates": 1000, "seed": 1}]})

    replicates: Annotated[int, Field(ge=1, le=MAX_REPLICATES)] = 1_000
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 1
    level: Level = DEFAULT_LEVEL
    against: Spec | None = None
    """A smaller, nested model. If given, the result is a likelihood-ratio test against it, in place of intervals."""


class BootstrapInterval(Interval):
    """The fitted value, with the standard deviation and percentiles of the replicates."""

    component: Literal["fixed_effects", "random_effects", "residual", "icc"]
    group: str | None = None
    name: str


class Bootstrap(Reply):
    replicates: int
    failed: int
    """Replicates that were left out, because a refit did not converge."""
    seed: int
    level: float
    intervals: list[BootstrapInterval] = []
    test: LikelihoodRatioTest | None = None
    warnings: list[Notice] = []
