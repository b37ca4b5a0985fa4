"""Fitting a linear mixed model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from longmix.design.learn import Prepared
from longmix.errors import InputError
from longmix.estimation.estimate import Estimate, estimate, estimate_all
from longmix.estimation.problem import Problem
from longmix.fitted.coefficients import Coefficients
from longmix.fitted.state import Progress
from longmix.fitted.summarise import Findings, effects_at, summarise
from longmix.fitted.within_between import within_between_tests
from longmix.linear import components
from longmix.linear.coefficients import coefficients_of
from longmix.linear.exposure_checks import pooling_notices, random_slope_notices
from longmix.linear.groups import GroupEffects
from longmix.linear.reweighting import depends_on_fitted, reweighted
from longmix.linear.state import LinearState
from longmix.schemas.spec import Spec

METHOD_WORDS = {"reml": "restricted maximum likelihood (REML)", "ml": "maximum likelihood (ML)"}


def completed(spec: Spec) -> Spec:
    spec = spec.model_copy(update={"method": spec.method or "reml", "vcov": spec.vcov or "model"})
    if spec.df == "kenward_roger" and (spec.method, spec.vcov) != ("reml", "model"):
        raise InputError(
            "invalid_spec", "Kenward-Roger needs `method` 'reml' and `vcov` 'model'. Use `df` 'satterthwaite'."
        )
    return spec


def fit(prepared: Prepared, progress: Progress) -> LinearState:
    spec = completed(prepared.encoding.spec)
    reml = spec.method == "reml"
    if depends_on_fitted(spec):
        return _state(prepared, spec, reweighted(prepared.design, prepared.encoding, reml, progress))
    return _state(prepared, spec, estimate(Problem(prepared.design, prepared.encoding, reml)))


def fit_all(batch: Sequence[Prepared]) -> list[LinearState | InputError]:
    """Fit one spec to many tables together, each with the result of `fit`. The variance may not use `fitted`."""
    results: dict[int, LinearState | InputError] = {}
    specs, problems = {}, {}
    for at, prepared in enumerate(batch):
        try:
            specs[at] = completed(prepared.encoding.spec)
            problems[at] = Problem(prepared.design, prepared.encoding, specs[at].method == "reml")
        except InputError as error:
            results[at] = error
    for at, found in zip(problems, estimate_all(list(problems.values())), strict=True):
        try:
            results[at] = found if isinstance(found, InputError) else _state(batch[at], specs[at], found)
        except InputError as error:
            results[at] = error
    return [results[at] for at in range(len(batch))]


def covariance_fields(found: Estimate) -> dict[str, Any]:
    """The fields of a `LinearState` that describe V."""
    subject = found.problem.effect_sets[-1].rows
    return {
        "random_factor": found.random_factor[subject, subject],
        "residual": found.residual,
        "groups": GroupEffects.of(found) if found.problem.design.groups else None,
    }


def findings_of(found: Estimate, spec: Spec, coefficients: Coefficients, df_method: str) -> Findings:
    encoding, level = found.problem.encoding, spec.level
    of_log_variance = found.log_variance_deviations * (np.nan if components.residual_vanished(found) else 1)
    method = f"Fitted by {METHOD_WORDS[str(spec.method)]}, with {spec.vcov} standard errors and {df_method} df."
    return Findings(
        spec=spec,
        description=components.describe(encoding, found.residual, method),
        verdict=components.verdict(found),
        df_method=df_method,
        fixed_effects=effects_at(coefficients, coefficients.kept, level),
        residual=components.residual_document(found.residual, found.residual_deviations, of_log_variance, level),
        random_effects=components.effect_documents(
            found.problem.effect_sets, found.random_factor, found.random_deviations, level
        ),
        icc=components.icc(found, level),
        log_likelihood=found.log_likelihood,
        n_parameters=found.n_parameters,
        within_between=within_between_tests(encoding, coefficients, level),
        warnings=random_slope_notices(encoding, found.problem.design),
    )


def _state(prepared: Prepared, spec: Spec, found: Estimate) -> LinearState:
    encoding = prepared.encoding
    coefficients, df_method = coefficients_of(found, encoding.fixed_names, spec)
    findings = findings_of(found, spec, coefficients, df_method)
    if pooling := pooling_notices(found):
        findings = replace(findings, warnings=[*findings.warnings, *pooling])
    summary = summarise(findings, coefficients, prepared)
    return LinearState(encoding=encoding, coefficients=coefficients, summary=summary, **covariance_fields(found))
