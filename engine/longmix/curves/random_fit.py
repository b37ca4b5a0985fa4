"""Fitting a curve with random parameters or a censored response."""

from dataclasses import replace

import numpy as np

from longmix.curves import components
from longmix.curves.additive import AdditiveSearch
from longmix.curves.conditional import refuse_too_many_effects
from longmix.curves.integrated import IntegratedOptimum, IntegratedSearch
from longmix.curves.parameter_map import ParameterMap
from longmix.curves.problem import CurveProblem
from longmix.curves.random_state import RandomCurveState
from longmix.curves.refusals import checked_curve
from longmix.curves.report import report_curve
from longmix.curves.space import extents
from longmix.design.learn import Prepared
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.fitted.coefficients import Coefficients, ConstantDf
from longmix.fitted.state import Progress
from longmix.fitted.summarise import Findings, effects_at, summarise
from longmix.fitted.within_between import within_between_tests
from longmix.linear.exposure_checks import random_slope_notices
from longmix.linear.reweighting import depends_on_fitted, settle_weights
from longmix.schemas.spec import Spec

# Shares of the work.
ADDITIVE_SHARE, INTEGRATED_SHARE = 0.2, 0.6


def _completed(prepared: Prepared) -> Spec:
    spec, groups, censored = prepared.encoding.spec, prepared.encoding.groups, prepared.design.censoring is not None
    correlation, sites = spec.residual.correlation, " or ".join(repr(group.name) for group in groups)
    for asked, what, advice in (
        (spec.method == "reml", "`method` 'reml'", "Use 'ml', which is its default"),
        (spec.df == "kenward_roger", "`df` 'kenward_roger'", "Leave `df` out"),
        (spec.vcov not in (None, "model"), f"`vcov` '{spec.vcov}'", "Use 'model'"),
        (bool(groups), f"random effects of {sites} beside the subject's", "Make that a fixed effect"),
        (censored and correlation != "independent", f"the '{correlation}' correlation", "Use random effects instead"),
    ):
        if asked:
            model = "censored values" if censored else "`random` parameters"
            raise InputError("invalid_spec", f"A curve with {model} cannot have {what}. {advice}.")
    return spec.model_copy(update={"method": "ml", "vcov": "model"})


def _refuse_unusable(prepared: Prepared, problem: CurveProblem) -> None:
    design, subject = prepared.design, prepared.encoding.spec.subject
    if problem.curve.spec.random and design.n_subjects in (1, design.n_rows):
        raise InputError(
            "not_identifiable",
            f"`exposure_response.random` needs several levels of '{subject}', and some with more than one row. "
            f"Check that '{subject}' names the participant.",
        )
    if design.censoring is None:
        return
    refuse_too_many_effects(len(problem.curve.spec.random) + design.random.shape[1])
    if design.censoring.all():
        raise InputError("not_identifiable", "Every value is censored, so the curve is unknown. Check `censoring`.")


def _optimum(
    problem: CurveProblem, points: int | None, progress: Progress
) -> tuple[IntegratedSearch, IntegratedOptimum, bool]:
    """Also whether weights that depend on the fit have settled."""
    additive = AdditiveSearch(problem, reml=False)
    first = additive.run(lambda share: progress(ADDITIVE_SHARE * share))
    covariate = first.covariance.problem.design.variance_covariate
    search = IntegratedSearch(
        ParameterMap.around(problem, first),
        replace(problem.design, fixed=problem.columns.T, variance_covariate=covariate),
        points,
        lambda share: progress(ADDITIVE_SHARE + INTEGRATED_SHARE * share),
    )
    best = search.run(extents(problem.curve, problem.system), additive.starts.valleys)
    if not depends_on_fitted(problem.encoding.spec):
        return search, best, True

    def refit(weighted: Design) -> IntegratedOptimum:
        nonlocal best
        best = replace(search, design=weighted).climb(best.point)
        return best

    best, settled = settle_weights(search.design, best.latent, refit)
    return replace(search, design=best.maximum.density.design), best, settled


def _coefficients(problem: CurveProblem, best: IntegratedOptimum) -> Coefficients:
    design, own, changes = problem.design, problem.space.own, best.deviations.T
    of_curve = problem.curve.stretch(best.point[own])[:, None] * changes[own]
    n_effects = len(problem.curve.spec.random) + design.random.shape[1]
    df = design.n_subjects - n_effects if n_effects else design.n_rows - own.stop
    return Coefficients(
        **problem.located(best.point),
        root=np.vstack([problem.basis.to_fixed @ changes[: own.start], of_curve]),
        df=ConstantDf(value=max(df, 1)),
    )


def fit(prepared: Prepared, progress: Progress) -> RandomCurveState:
    encoding, curve, spec = prepared.encoding, checked_curve(prepared.encoding), _completed(prepared)
    problem = CurveProblem(prepared.design, encoding, curve)
    _refuse_unusable(prepared, problem)
    search, best, settled = _optimum(problem, spec.quadrature_points, progress)
    coefficients, found = _coefficients(problem, best), components.Components.of(encoding, best)

    of_baseline = effects_at(coefficients, coefficients.kept[: len(problem.columns)], spec.level)
    of_curve = coefficients.combine(np.eye(len(coefficients.names))[len(encoding.fixed_names) :])
    report = report_curve(search.profile(best), problem.system, of_curve, spec.level)
    findings = Findings(
        spec=spec,
        description=found.description(report.words),
        verdict=found.verdict(settled),
        df_method=found.df_method,
        fixed_effects=[*of_baseline, *report.effects],
        residual=found.residual_document(),
        random_effects=found.effect_documents(),
        icc=found.icc(),
        log_likelihood=best.maximum.at.log_likelihood,
        n_parameters=len(best.point),
        within_between=within_between_tests(encoding, coefficients, spec.level),
        warnings=[*report.warnings, *best.maximum.warnings, *random_slope_notices(encoding, prepared.design)],
    )
    return RandomCurveState(
        encoding=encoding,
        coefficients=coefficients,
        summary=summarise(findings, coefficients, prepared),
        random_factor=found.factor,
        spreads=found.spreads,
        residual=best.parameters.residual,
    )
