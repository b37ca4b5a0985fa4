"""The parts of the model document that every kind of model builds in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from longmix.arrays import Floats
from longmix.design.learn import Prepared
from longmix.errors import listing
from longmix.fitted.coefficients import Coefficients, Estimates
from longmix.intervals import covariance_limits
from longmix.schemas.base import Interval, Notice, defined_list
from longmix.schemas.spec import Spec
from longmix.schemas.summary import (
    Convergence,
    Description,
    FixedEffect,
    ModelSummary,
    Provenance,
    RandomEffects,
    Residual,
    WithinBetweenTest,
)
from longmix.version import VERSION

_MATRICES = [f"{name}{end}" for name in ("covariance", "correlation") for end in ("", "_lower", "_upper")]
NOT_CONVERGED = Notice(
    code="not_converged",
    message="The fit did not reach an optimum, so do not use these numbers. The data may be too few for the model: "
    "remove a random effect, or use a simpler residual covariance.",
)


@dataclass(frozen=True)
class Verdict:
    converged: bool
    convergence: Convergence | None = None
    boundaries: Sequence[str] = ()
    """A message for each covariance on its boundary."""


@dataclass(frozen=True)
class Findings:
    """What a fit found, beside its coefficients."""

    spec: Spec
    description: Description
    verdict: Verdict
    df_method: str
    fixed_effects: list[FixedEffect]
    residual: Residual
    random_effects: list[RandomEffects] = field(default_factory=list)
    icc: Interval | None = None
    log_likelihood: float | None = None
    n_parameters: int | None = None
    within_between: list[WithinBetweenTest] = field(default_factory=list)
    warnings: Sequence[Notice] = ()


def summarise(findings: Findings, coefficients: Coefficients, prepared: Prepared | None) -> ModelSummary:
    """The model document. A declared model has no `prepared` data."""
    verdict, aliased = findings.verdict, [coefficients.names[position] for position in coefficients.aliased]
    warnings = [] if verdict.converged else [NOT_CONVERGED]
    warnings += [Notice(code="singular", message=message) for message in verdict.boundaries]
    if aliased:
        message = f"Left out, because earlier columns determine them in these rows: {listing(aliased)}."
        warnings.append(Notice(code="aliased_columns", message=message))
    aic = bic = None
    if prepared is not None and findings.log_likelihood is not None and findings.n_parameters is not None:
        aic = 2 * findings.n_parameters - 2 * findings.log_likelihood
        bic = aic + findings.n_parameters * (np.log(prepared.design.n_rows) - 2)
    return ModelSummary(
        spec=findings.spec,
        description=findings.description,
        n_observations=prepared and prepared.design.n_rows,
        n_subjects=prepared and prepared.design.n_subjects,
        dropped=prepared.dropped if prepared else {},
        aliased=aliased,
        reference_levels={name: levels[0] for name, levels in prepared.encoding.levels.items()} if prepared else {},
        converged=verdict.converged,
        singular=bool(verdict.boundaries),
        convergence=verdict.convergence,
        warnings=[*warnings, *findings.warnings, *(prepared.warnings if prepared else ())],
        log_likelihood=findings.log_likelihood,
        aic=aic,
        bic=bic,
        n_parameters=findings.n_parameters,
        df_method=findings.df_method,
        fixed_effects=findings.fixed_effects,
        within_between=findings.within_between,
        random_effects=findings.random_effects,
        residual=findings.residual,
        icc=findings.icc,
        provenance=Provenance(engine_version=VERSION),
    )


def fixed_effects(names: Sequence[str], estimates: Estimates, level: float) -> list[FixedEffect]:
    return [FixedEffect(term=name, **test) for name, test in zip(names, estimates.tests(level), strict=True)]


def effects_at(coefficients: Coefficients, positions: list[int], level: float) -> list[FixedEffect]:
    """The model document's rows for some of the coefficients."""
    estimates = coefficients.combine(np.eye(len(coefficients.names))[positions])
    return fixed_effects([coefficients.names[at] for at in positions], estimates, level)


def random_effects(
    group: str, terms: Sequence[str], n_levels: int | None, covariance: Floats, deviations: Floats, level: float
) -> RandomEffects:
    covariances, correlations = covariance_limits(covariance, deviations, level)
    matrices = defined_list(np.array([*covariances, *correlations]))
    return RandomEffects(
        group=group, terms=list(terms), n_levels=n_levels, **dict(zip(_MATRICES, matrices, strict=True))
    )


def boundary_message(group: str, terms: Sequence[str], rank: int) -> str:
    """What to simplify when a block of correlated random effects varies in only `rank` directions."""
    if rank == 0:
        return (
            f"The variance of {listing(terms)} between the levels of '{group}' is estimated as zero. "
            "The fit is valid, and the same as one without that random effect: consider removing it."
        )
    return (
        f"The random effects {listing(terms)} of '{group}' vary in only {rank} of {len(terms)} directions: a variance "
        f"is zero or they are perfectly correlated. Remove '{terms[-1]}' from them, or uncorrelate them with ||."
    )


def describe_effects(group: str, names: Sequence[str], blocks: Sequence[Sequence[int]]) -> str:
    parts = ["an intercept" if name == "Intercept" else f"a slope on {name}" for name in names]
    link = "independent" if len(blocks) == len(names) else "correlated" if len(blocks) == 1 else "partly correlated"
    return f"Each {group} has its own normal random effects: {', '.join(parts)}{f', {link}' if len(parts) > 1 else ''}."
