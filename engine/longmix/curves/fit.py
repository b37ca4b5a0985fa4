"""Fitting a curve whose random effects are all additive."""

from dataclasses import replace

import numpy as np

from longmix.arrays import Floats
from longmix.curves.additive import AdditiveOptimum, AdditiveSearch
from longmix.curves.problem import CurveProblem
from longmix.curves.refusals import checked_curve
from longmix.curves.report import report_curve
from longmix.curves.state import CurveState
from longmix.design.learn import Prepared
from longmix.fitted.coefficients import Coefficients
from longmix.fitted.state import Progress
from longmix.fitted.summarise import Findings, Verdict, summarise
from longmix.linear.coefficients import coefficients_of
from longmix.linear.fit import completed, covariance_fields, findings_of
from longmix.schemas.base import defined
from longmix.schemas.summary import Convergence

LINEARISED_REML = " The restricted likelihood is that of the curve linearised at its estimates."


def fit(prepared: Prepared, progress: Progress) -> CurveState:
    encoding, curve = prepared.encoding, checked_curve(prepared.encoding)
    spec = completed(encoding.spec.model_copy(update={"method": encoding.spec.method or "ml"}))
    problem = CurveProblem(prepared.design, encoding, curve)
    search = AdditiveSearch(problem, reml=spec.method == "reml")
    best = search.run(progress)

    # A parameter on the edge of its range is still uncertain, so errors come from a model in which it may move.
    unbounded = best.covariance
    if best.held.any():
        unbounded = search.covariance(problem.linearised(best.point, np.zeros_like(best.held)), best.covariance)
    steps, df_method = coefficients_of(unbounded, (*encoding.fixed_names, *curve.free), spec)
    coefficients = steps.model_copy(update=problem.located(best.point))

    findings = findings_of(best.covariance, spec, coefficients, df_method)
    model_errors = np.linalg.norm(unbounded.root, axis=1)
    errors = np.linalg.norm(coefficients.root, axis=1)
    inflation = np.divide(errors, model_errors, out=np.ones(len(errors)), where=model_errors > 0)
    findings = _with_curve(findings, search, best, coefficients, inflation[len(encoding.fixed_names) :])
    summary = summarise(findings, coefficients, prepared)
    return CurveState(
        encoding=encoding, coefficients=coefficients, summary=summary, **covariance_fields(best.covariance)
    )


def _with_curve(
    findings: Findings, search: AdditiveSearch, best: AdditiveOptimum, coefficients: Coefficients, inflation: Floats
) -> Findings:
    problem, found, descent = search.problem, best.covariance, best.descent
    estimates = coefficients.combine(np.eye(len(coefficients.names))[len(problem.encoding.fixed_names) :])
    report = report_curve(search.profile(best), problem.system, estimates, findings.spec.level, inflation)
    approximate = findings.spec.method == "reml" and bool(problem.curve.positive.any())
    method = findings.description.method + LINEARISED_REML * approximate + report.words
    left = np.sqrt(descent.gain + found.optimum.gain / 2)
    convergence = Convergence(
        iterations=descent.iterations,
        gradient_norm=defined(left),
        smallest_curvature=defined(found.optimum.smallest_curvature),
    )
    return replace(
        findings,
        description=findings.description.model_copy(
            update={"mean": problem.curve.words(problem.encoding), "method": method}
        ),
        verdict=Verdict(findings.verdict.converged and descent.converged, convergence, findings.verdict.boundaries),
        fixed_effects=[*findings.fixed_effects[: len(problem.columns)], *report.effects],
        n_parameters=found.n_parameters - len(found.problem.basis.kept) + len(best.point),
        warnings=[*findings.warnings, *report.warnings],
    )
