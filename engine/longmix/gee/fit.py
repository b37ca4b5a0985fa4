"""Fitting by generalised estimating equations."""

from collections.abc import Sequence

import numpy as np

from longmix.design.encoding import Encoding
from longmix.design.learn import Prepared
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.estimation.sandwich import DF_METHOD, ClusterScores, sandwich
from longmix.families.negative_binomial import NegativeBinomial
from longmix.fitted import clustered
from longmix.fitted.coefficients import Coefficients, ConstantDf
from longmix.fitted.mean_words import mean_words
from longmix.fitted.state import Progress
from longmix.fitted.summarise import Findings, Verdict, summarise
from longmix.fitted.within_between import within_between_tests
from longmix.gee.solver import Equations, Solution
from longmix.gee.state import GeeState
from longmix.linear.components import residual_document
from longmix.schemas.base import defined
from longmix.schemas.spec import Sandwich, Spec
from longmix.schemas.summary import Convergence, Description, Residual, ResidualParameter

NORMAL = "normal"


def _cluster_scores(found: Solution, design: Design, kind: Sandwich) -> ClusterScores:
    return sandwich(kind, found.whitened[:-1], found.whitened[-1], design.starts, found.basis.to_fixed)


def _coefficients(found: Solution, names: Sequence[str], scores: ClusterScores | None) -> tuple[Coefficients, str]:
    """`model` and `cr0` are large-sample covariances, and go with the normal distribution as they do in geepack."""
    root = found.root(found.working.variance) if scores is None else scores.root()
    if scores is None or scores.kind == "cr0":
        return found.coefficients(names, root, ConstantDf()), NORMAL
    return found.coefficients(names, root, scores.df()), DF_METHOD


def _residual(found: Solution, level: float) -> Residual:
    """The scale and the correlations are nuisances, and get no intervals. Every visit has the same scale."""
    working, family = found.working, found.family
    document = residual_document(working, np.zeros((0, len(working.theta))), np.zeros(0), level)
    parameters = [parameter for parameter in document.parameters if not parameter.name.startswith("variance_ratio")]
    if isinstance(family, NegativeBinomial):
        parameters.append(ResidualParameter(name="k", estimate=1 / family.dispersion if family.dispersion else None))
    # With a link, the covariance changes with each subject's mean.
    covariance = document.covariance if family.link.name == "identity" else None
    return document.model_copy(update={"parameters": parameters, "covariance": covariance})


def _describe(encoding: Encoding, found: Solution, spec: Spec, df_method: str) -> Description:
    link, tests = found.family.link.name, "normal tests" if df_method == NORMAL else f"{df_method} df"
    variance = "one variance" if link == "identity" else f"a scale times the variance function of '{spec.family}'"
    return Description(
        mean=mean_words(encoding, link),
        participant_effects="There are no participant effects: the coefficients describe the mean over subjects.",
        residual_covariance=f"Rows are weighted by a working '{spec.residual.correlation}' correlation and {variance}.",
        method=f"Fitted by generalised estimating equations (GEE), with {spec.vcov} standard errors and {tests}.",
    )


def fit(prepared: Prepared, progress: Progress) -> GeeState:
    encoding, spec = prepared.encoding, clustered.completed(prepared)
    if encoding.groups:
        name = encoding.groups[0].name
        raise InputError(
            "invalid_spec",
            f"The method 'gee' takes subjects to be independent, so it cannot fit random effects of '{name}'. "
            "Write it as a fixed term, or, if subjects lie within its levels, make it the `subject`.",
        )
    found = Equations(prepared.design, encoding).solve()
    scores = None if spec.vcov == "model" else _cluster_scores(found, prepared.design, spec.vcov or "cr2")
    coefficients, df_method = _coefficients(found, encoding.fixed_names, scores)
    effects, warnings = clustered.tested_effects(coefficients, coefficients.kept, scores, spec.level)
    warnings += clustered.few_clusters_notices(spec, prepared.design.n_subjects)
    if scores is None and found.converged:
        robust = _cluster_scores(found, prepared.design, "cr2")
        warnings += clustered.understated_notices(coefficients, coefficients.kept, robust)
    convergence = Convergence(iterations=found.iterations, gradient_norm=defined(found.step_length))
    findings = Findings(
        spec=spec,
        description=_describe(encoding, found, spec, df_method),
        verdict=Verdict(found.converged, convergence),
        df_method=df_method,
        fixed_effects=effects,
        residual=_residual(found, spec.level),
        within_between=within_between_tests(encoding, coefficients, spec.level),
        warnings=[*clustered.unused_effects_notices(encoding), *warnings],
    )
    return GeeState(
        encoding=encoding,
        coefficients=coefficients,
        summary=summarise(findings, coefficients, prepared),
        working=found.working,
        dispersion=found.family.dispersion,
    )
