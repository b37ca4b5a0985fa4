"""One spec fitted by four methods, side by side."""

from typing import Literal, TypeAlias

from longmix.schemas.base import Notice, Reply, TestedEstimate
from longmix.schemas.spec import Spec

MethodName: TypeAlias = Literal["mixed", "fixed_effects", "gee", "least_squares"]


class AlternativeMethod(Reply):
    method: MethodName
    estimates: str
    """What its coefficients mean, and when they can be trusted."""
    spec: Spec | None = None
    """The spec to fit for its full model document. Naive least squares has none."""
    converged: bool = False
    warnings: list[Notice] = []
    error: Notice | None = None
    """Why it has no estimates."""


class AlternativeTerm(Reply):
    """One coefficient under each method; null where the method absorbs the term, or failed."""

    term: str
    mixed: TestedEstimate | None = None
    fixed_effects: TestedEstimate | None = None
    gee: TestedEstimate | None = None
    least_squares: TestedEstimate | None = None


class Alternatives(Reply):
    """Every method uses the same rows."""

    n_observations: int
    n_subjects: int
    dropped: dict[str, int]
    """Rows left out, by reason."""
    warnings: list[Notice]
    """About the rows. Each method has its own as well."""
    terms: list[AlternativeTerm]
    methods: list[AlternativeMethod]
