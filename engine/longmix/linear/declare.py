"""A linear mixed model from known parameters."""

import numpy as np

from longmix.arrays import Floats
from longmix.design.encoding import Encoding
from longmix.design.learn import declared_encoding
from longmix.errors import InputError, listing
from longmix.estimation.grouping import effect_sets
from longmix.fitted.coefficients import Coefficients
from longmix.fitted.summarise import Findings, Verdict, summarise
from longmix.fitted.terms import named_values
from longmix.linear import components
from longmix.linear.fit import completed
from longmix.linear.state import LinearState
from longmix.residuals.covariance import ResidualCovariance
from longmix.schemas.base import Interval
from longmix.schemas.declaration import Declaration
from longmix.schemas.summary import FixedEffect

# As a correlation: published matrices are rounded, so one on the boundary may be a little indefinite or asymmetric.
ROUNDING = 1e-8


def _random_factor(rows: list[list[float]], encoding: Encoding) -> tuple[Floats, bool]:
    """A root of D, and whether D is singular."""
    names = encoding.random_names

    def refusal(reason: str) -> InputError:
        return InputError("invalid_parameters", f"random_effects {reason}.")

    if [len(row) for row in rows] != [len(names)] * len(names):
        raise refusal(f"must be a {len(names)} × {len(names)} matrix, over {listing(names) or 'no terms'}")
    covariance = np.array(rows, dtype=float).reshape(len(names), len(names))
    free = np.zeros(covariance.shape, dtype=bool)
    for block in encoding.random_blocks:
        free[np.ix_(block, block)] = True
    if covariance[~free].any():
        raise refusal("has a covariance between effects that the formula makes independent")
    sd = np.sqrt(abs(covariance.diagonal()))
    if (abs(covariance) > (1 + ROUNDING) * np.outer(sd, sd)).any():
        raise refusal("is not positive semidefinite: it implies a correlation beyond ±1")
    correlation = covariance / np.where(sd > 0, sd, 1) / np.where(sd > 0, sd, 1)[:, None]
    if abs(correlation - correlation.T).max(initial=0) > ROUNDING:
        raise refusal("must be symmetric")
    values, vectors = np.linalg.eigh(correlation)
    if values.min(initial=0) < -ROUNDING:
        raise refusal("is not positive semidefinite: some combination of the effects would have a negative variance")
    return sd[:, None] * vectors * np.sqrt(np.maximum(values, 0)), bool((values < ROUNDING).any())


def declare(declaration: Declaration) -> LinearState:
    spec, given = declaration.spec, declaration.parameters
    encoding = declared_encoding(spec)
    linear = spec.family == "gaussian" and spec.exposure_response is None and spec.censoring is None
    if not linear or spec.method in ("gee", "fixed_effects") or encoding.groups:
        raise InputError("not_applicable", "Only a linear Gaussian model with one grouping column can be declared.")
    names = encoding.fixed_names
    for term in given.fixed_effects:
        if term.partition("[")[0] in names and term not in names:
            raise InputError("unknown_term", f"To declare '{term}', list the levels of its column in `factors`.")
    estimate = named_values(given.fixed_effects, names, "fixed_effects")
    nothing = np.zeros((len(names), 0))
    coefficients = Coefficients(names=names, estimate=estimate, root=nothing, null_space=nothing)
    factor, singular = _random_factor(given.random_effects, encoding)
    residual = ResidualCovariance.declare(
        spec.residual, given.residual, encoding.visits or (), encoding.variance_levels or ()
    )
    icc = components.constant_icc(encoding, factor, residual)
    findings = Findings(
        spec=completed(encoding.spec),
        description=components.describe(encoding, residual, "Declared from known parameters, taken as exact."),
        verdict=Verdict(converged=True, boundaries=["The declared random_effects matrix is singular."] * singular),
        df_method="normal",
        fixed_effects=[FixedEffect(term=name, estimate=value) for name, value in zip(names, estimate, strict=True)],
        residual=components.residual_document(
            residual, np.zeros((0, len(residual.parameters))), np.zeros(0), spec.level
        ),
        random_effects=components.effect_documents(
            effect_sets(encoding, 0), factor, np.zeros((0, *factor.shape)), spec.level
        ),
        icc=None if icc is None else Interval(estimate=icc),
    )
    summary = summarise(findings, coefficients, None)
    return LinearState(
        encoding=encoding, coefficients=coefficients, summary=summary, random_factor=factor, residual=residual
    )
