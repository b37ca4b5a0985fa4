"""The model document."""

from longmix.schemas.base import Interval, Matrix, Notice, Reply, TestedEstimate
from longmix.schemas.spec import CorrelationName, Spec


class FixedEffect(TestedEstimate):
    term: str


class RandomEffects(Reply):
    """The covariance D of one grouping column's random effects. An interval is null on the boundary."""

    group: str
    terms: list[str]
    n_levels: int | None = None
    covariance: Matrix
    covariance_lower: Matrix | None = None
    covariance_upper: Matrix | None = None
    correlation: Matrix
    correlation_lower: Matrix | None = None
    correlation_upper: Matrix | None = None


class ResidualParameter(Interval):
    name: str


class Residual(Reply):
    """The residual covariance R."""

    variance: float | None
    """σ²: the variance at the reference level or first visit, or where the variance function is 1."""
    lower: float | None = None
    upper: float | None = None
    correlation: CorrelationName = "independent"
    phi: float | None = None
    """Under `car1`, `ar1` and `compound_symmetry`: the correlation at one unit of time, or between adjacent visits."""
    parameters: list[ResidualParameter] = []
    """Each parameter of the correlation, the variance function or the family, with its interval."""
    visits: list[str] | None = None
    covariance: Matrix | None = None
    """R over `visits`, where it is the same for every subject."""


class Convergence(Reply):
    """The evidence behind `converged`."""

    iterations: int
    gradient_norm: float | None
    """Length of the remaining Newton step, in standard errors."""
    smallest_curvature: float | None = None
    """Smallest eigenvalue of the deviance's Hessian, in parameters free of units. Near zero, it is flat."""


class Description(Reply):
    """The model in words."""

    mean: str
    participant_effects: str
    residual_covariance: str
    method: str


class WithinBetweenTest(TestedEstimate):
    """The between-subject slope of an exposure minus its within-subject slope."""

    exposure: str


class Provenance(Reply):
    engine_version: str
    dataset_id: str | None = None
    dataset_sha256: str | None = None


class ModelSummary(Reply):
    """A fitted or declared model."""

    id: str | None = None
    spec: Spec
    """The spec, with its defaults filled in."""
    description: Description
    n_observations: int | None
    n_subjects: int | None
    dropped: dict[str, int] = {}
    """Rows left out, by reason."""
    aliased: list[str] = []
    """Columns left out because earlier ones determine them."""
    reference_levels: dict[str, str] = {}
    """For each factor, the level that the others are compared with."""
    converged: bool
    singular: bool
    """Whether a covariance lies on its boundary."""
    convergence: Convergence | None = None
    warnings: list[Notice] = []
    log_likelihood: float | None = None
    aic: float | None = None
    bic: float | None = None
    n_parameters: int | None = None
    df_method: str
    """The rule behind the degrees of freedom."""
    fixed_effects: list[FixedEffect]
    within_between: list[WithinBetweenTest] = []
    random_effects: list[RandomEffects] = []
    residual: Residual
    icc: Interval | None = None
    """The correlation that the random intercept induces; null where it varies with the row."""
    provenance: Provenance
