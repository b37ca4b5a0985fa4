"""The stored form of a model, and what each kind of model must answer."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from longmix.arrays import Floats, Integers, Mask
from longmix.design.encoding import Encoding
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.fitted.coefficients import Coefficients
from longmix.records import Record
from longmix.schemas.base import Notice, defined_list
from longmix.schemas.prediction import Scale
from longmix.schemas.summary import ModelSummary

Progress: TypeAlias = Callable[[float], None]
"""Called now and then with the share of the work that is done."""

Posterior = TypeVar("Posterior")
"""What a kind of model has learnt about some subjects from their rows."""


class Band(NamedTuple):
    """Estimates with intervals, each (n,)."""

    estimate: Floats
    std_error: Floats
    lower: Floats
    upper: Floats

    @staticmethod
    def around(estimate: Floats, std_error: Floats, quantile: Floats | float) -> "Band":
        half_width = quantile * std_error
        return Band(estimate, std_error, estimate - half_width, estimate + half_width)

    def fields(self) -> list[dict[str, Any]]:
        """Those of an `Interval` for each."""
        parts = [part.tolist() for part in self]
        if not math.isfinite(sum(map(sum, parts))):
            parts = [defined_list(part) for part in self]
        return [
            {"estimate": estimate, "std_error": std_error, "lower": lower, "upper": upper}
            for estimate, std_error, lower, upper in zip(*parts, strict=True)
        ]


@dataclass(frozen=True)
class Occasions(Generic[Posterior]):
    """Rows to predict, and what is known of their subjects."""

    design: Design
    posterior: Posterior | None
    subject: Integers
    """(n,) each row's subject in `posterior`, or -1 for the prior."""
    given_effects: Floats | None
    """The effects of every row's subject, in the order of `effect_names`, if the user gave them."""
    level: float
    scale: Scale


@dataclass(frozen=True)
class Trajectories:
    """In the order of the design's rows, on the scale that was asked for. None where a kind has no such thing."""

    population: Band
    latent: Band | None
    observed: Band | None
    population_average: Band | None = None
    meaning: str | None = None
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Effects:
    """The random effects of one grouping column."""

    levels: Sequence[str]
    terms: Sequence[str]
    estimate: Floats
    """(levels, terms)."""
    std_error: Floats


@dataclass(frozen=True)
class RowFit:
    """Fitted values and residuals of the design's rows, each (n,), in the units of the response as written."""

    population: Floats
    latent: Floats
    normalised: Floats
    """Independent and standard normal if the model is right: whitened by V, or quantile residuals."""


class Header(Record):
    """Enough of a stored model to know how to read the rest."""

    format: Literal[1] = 1
    kind: str
    n_pages: int = 0
    """How many pages of rows were saved beside it."""


class FittedState(Header, Generic[Posterior]):
    """A model without its rows. Each kind adds its own parameters, and answers what it can."""

    follows_subjects: ClassVar[bool] = True
    """Whether a subject's own rows say anything about their trajectory."""

    encoding: Encoding
    coefficients: Coefficients
    summary: ModelSummary

    @property
    def effect_names(self) -> list[str]:
        """A subject's random effects."""
        return list(self.encoding.random_names)

    def estimable_rows(self, design: Design) -> Mask:
        """Which rows have a prediction that does not depend on an aliased column."""
        coefficients = self.coefficients
        if not coefficients.aliased:
            return np.ones(design.n_rows, dtype=bool)
        further = len(coefficients.names) - design.fixed.shape[1]
        return coefficients.estimable(np.pad(design.fixed, ((0, 0), (0, further))))

    @abstractmethod
    def condition(self, measured: Design) -> Posterior:
        """Learn about subjects from their measurements, with the model's parameters held."""

    def conditions_in_bulk(self) -> bool:
        """Whether `condition` costs little more, in time and in memory, for some hundred subjects than for one."""
        return False

    @abstractmethod
    def trajectories(self, occasions: Occasions[Posterior]) -> Trajectories: ...

    @abstractmethod
    def row_fit(self, measured: Design) -> RowFit: ...

    def covariance_needs_mean(self) -> bool:
        """Whether `covariance_parts` reads X, so that its rows must hold every covariate."""
        return False

    def covariance_parts(self, occasions: Design) -> tuple[Floats, Floats]:
        """The covariance of one subject's occasions: the part between subjects, and the part within."""
        raise self.unanswerable("marginal covariance")

    def effects(self, measured: Design) -> Effects:
        """Those of the design's subjects."""
        raise self.unanswerable("random effects")

    def group_effects(self, position: int) -> Effects:
        """Those of one of the encoding's further groups."""
        raise self.unanswerable("random effects")

    def unanswerable(self, question: str) -> InputError:
        method = self.summary.spec.method
        return InputError("not_applicable", f"A '{method}' model has no {question}. Fit a mixed model for that.")
