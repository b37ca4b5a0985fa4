"""Residuals, checks of a model's assumptions, and the influence of its subjects."""

from typing import Literal, TypeAlias

from longmix.schemas.base import Reply
from longmix.schemas.spec import Spec

Status: TypeAlias = Literal["ok", "concern", "not_applicable"]


class ResidualRow(Reply):
    """One fitted row, in the units of the response as the formula writes it."""

    row: int
    """Its position in the dataset, counting from 0."""
    subject: str | None
    time: float | None = None
    observed: float | None
    """For a censored row, its limit."""
    censored: Literal["below", "above"] | None = None
    population: float | None
    latent: float | None = None
    """The subject's own trajectory; null under GEE, which has none."""
    marginal: float | None
    """`observed` minus `population`; null for a censored row."""
    conditional: float | None = None
    """`observed` minus `latent`; null for a censored row."""
    normalised: float | None
    """Independent and standard normal if the model is right: a whitened or quantile residual."""


class ResidualsPage(Reply):
    total: int
    rows: list[ResidualRow]


class Suggestion(Reply):
    """Something to try."""

    description: str
    spec: Spec
    """The model's spec with that one change, ready to fit."""
    verified: bool = False
    """Whether it was fitted, and the concern went away. With very many rows, suggestions are not tried."""


class Check(Reply):
    """`ok` means that no departure worth acting on was seen, not that the assumption is true."""

    name: str
    status: Status
    statistic: float | None = None
    p_value: float | None = None
    """Adjusted for the number of tests within the check."""
    effect_size: float | None = None
    """How large the departure is, in the terms that `message` gives."""
    message: str
    suggestions: list[Suggestion] = []
    """For a concern, the most promising first."""
    subjects: list[str] = []
    """The subjects that the concern is about, the most extreme first."""
    rows: list[int] = []
    """The dataset's rows that the concern is about, the most extreme first."""


class SubjectInfluence(Reply):
    """What leaving one subject out would do to the fixed effects, with the covariance parameters held."""

    subject: str
    n_observations: int
    cooks_distance: float | None
    leverage: float | None
    """The subject's share of the information on the fixed effects. Over all subjects it sums to their number."""
    term: str
    """The coefficient that would move most, in standard errors."""
    change: float | None
    """Its estimate without the subject minus its estimate; null if only this subject determines it."""
    change_in_std_errors: float | None


class Diagnostics(Reply):
    checks: list[Check]
    influence: list[SubjectInfluence]
    """The most influential subjects, by Cook's distance."""
