"""A residual covariance with its parameters: any correlation with any variance function."""

import math
from collections.abc import Sequence
from typing import Annotated, Self, TypeAlias, get_args

import numpy as np
from pydantic import Field

from longmix.arrays import Floats, Integers
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.records import Record, StoredArray
from longmix.residuals.antedependence import Antedependence
from longmix.residuals.ar1 import Autoregressive
from longmix.residuals.car1 import ContinuousAutoregressive
from longmix.residuals.compound_symmetry import CompoundSymmetry
from longmix.residuals.independent import Independent
from longmix.residuals.precision import Precision, ScaledPrecision
from longmix.residuals.toeplitz import Toeplitz
from longmix.residuals.unstructured import Unstructured
from longmix.residuals.variance import Exponential, PerLevel, Power
from longmix.schemas.declaration import DeclaredResidual
from longmix.schemas.spec import ResidualSpec

AnyCorrelation: TypeAlias = (
    Independent
    | ContinuousAutoregressive
    | CompoundSymmetry
    | Autoregressive
    | Toeplitz
    | Antedependence
    | Unstructured
)
AnyVariance: TypeAlias = PerLevel | Power | Exponential
CORRELATIONS: dict[str, type[AnyCorrelation]] = {
    kind.model_fields["name"].default: kind for kind in get_args(AnyCorrelation)
}
VARIANCES: dict[str, type[AnyVariance]] = {kind.model_fields["form"].default: kind for kind in get_args(AnyVariance)}

# Added to squared residuals, as a share of their median, so that one near zero does not dominate their logarithms.
START_FLOOR = 0.05


class ResidualCovariance(Record):
    """R = variance × S C S. A variance function reads `Design.variance_covariate`."""

    correlation: Annotated[AnyCorrelation, Field(discriminator="name")] = Independent()
    function: Annotated[AnyVariance, Field(discriminator="form")] | None = None
    theta: StoredArray = Field(default_factory=lambda: np.zeros(0))
    delta: StoredArray = Field(default_factory=lambda: np.zeros(0))
    variance: float = 1.0

    @classmethod
    def starts(
        cls, spec: ResidualSpec, design: Design, visits: Sequence[str], levels: Sequence[str], residuals: Floats
    ) -> list[Self]:
        """Candidates to start a fit from, given least-squares residuals."""
        function, delta, kind = None, np.zeros(0), CORRELATIONS[spec.correlation]
        if kind is not Independent and design.n_rows == design.n_subjects:
            raise InputError(
                "not_identifiable", f"Every subject has one row, so the '{spec.correlation}' correlation is unknown."
            )
        if spec.variance is not None:
            assert design.variance_covariate is not None
            function = VARIANCES[spec.variance.form].learn(spec.variance.of, design.variance_covariate, levels)
            covariates, squares = function.covariates(design.variance_covariate), residuals**2
            centred = covariates - covariates.mean(axis=1, keepdims=True)
            log_sd = np.log(squares + START_FLOOR * (np.median(squares) or squares.mean())) / 2
            delta = np.linalg.solve(centred @ centred.T, centred @ log_sd)
            residuals = residuals * np.exp(-delta @ covariates)
        correlation, thetas = kind.learn(design, visits, residuals)
        return [cls(correlation=correlation, function=function, theta=theta, delta=delta) for theta in thetas]

    @classmethod
    def declare(cls, spec: ResidualSpec, given: DeclaredResidual, visits: Sequence[str], levels: Sequence[str]) -> Self:
        correlation, theta = CORRELATIONS[spec.correlation].declare(given, visits)
        function: AnyVariance | None = None
        delta = np.zeros(0)
        if spec.variance is not None:
            function, delta = VARIANCES[spec.variance.form].declare(spec.variance.of, given, levels)
        wanted = {correlation.declared_by, function.declared_by if function else None}
        if "covariance" not in wanted:
            wanted.add("variance")
        for field, value in given:
            if (value is not None) != (field in wanted):
                verdict = "is needed by" if value is None else "has no meaning under"
                raise InputError("invalid_parameters", f"residual.{field} {verdict} the spec's residual structure.")
        variance = given.covariance[0][0] if given.covariance else given.variance
        return cls(correlation=correlation, function=function, theta=theta, delta=delta, variance=variance)

    @property
    def parameters(self) -> Floats:
        return np.concatenate([self.theta, self.delta])

    def at(self, parameters: Floats, variance: float = 1.0) -> Self:
        split = len(self.theta)
        return self.model_copy(update={"theta": parameters[:split], "delta": parameters[split:], "variance": variance})

    def _covariates(self, design: Design) -> Floats:
        assert self.function is not None and design.variance_covariate is not None
        return self.function.covariates(design.variance_covariate)

    def precision(self, design: Design) -> Precision:
        """The inverse of R / variance."""
        correlation = self.correlation.precision(self.theta, design)
        return ScaledPrecision(correlation, self._covariates(design), self.delta) if len(self.delta) else correlation

    def whiten(self, design: Design, rows: Floats) -> Floats:
        """(c, n) rows with covariance R, transformed to have the identity."""
        return np.asarray(self.precision(design).whiten(rows) / math.sqrt(self.variance))

    def scales(self, design: Design) -> Floats:
        """(n,) σ times the diagonal of S."""
        relative = np.exp(self.delta @ self._covariates(design)) if len(self.delta) else np.ones(design.n_rows)
        return np.asarray(np.sqrt(self.variance) * relative)

    def variances(self, design: Design) -> Floats:
        """(n,) the diagonal of R."""
        squared_scales = self.scales(design) ** 2 if len(self.delta) else self.variance
        return np.asarray(squared_scales * self.correlation.variances(self.theta, design))

    def matrix(self, occasions: Design) -> Floats:
        """R among the rows of one subject."""
        scales = self.scales(occasions)
        return np.asarray(self.correlation.matrix(self.theta, occasions) * np.outer(scales, scales))

    def interpolate(self, measured: Design, rows: Floats, new: Design, subject: Integers) -> tuple[Floats, Floats]:
        """As `Correlation.interpolate`, in the units of the response."""
        scales = self.scales(new)
        predicted, left = self.correlation.interpolate(self.theta, measured, rows / self.scales(measured), new, subject)
        return predicted * scales, left * scales**2
