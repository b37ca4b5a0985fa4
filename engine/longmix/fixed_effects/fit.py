"""Fitting by the within estimator."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from longmix.arrays import Floats
from longmix.design.encoding import Encoding
from longmix.design.learn import Prepared
from longmix.design.record import Design
from longmix.errors import InputError, listing
from longmix.estimation.sandwich import DF_METHOD, ClusterScores, sandwich
from longmix.fitted import clustered
from longmix.fitted.coefficients import Coefficients, DfRule, Satterthwaite
from longmix.fitted.mean_words import mean_words
from longmix.fitted.state import Progress
from longmix.fitted.summarise import Findings, Verdict, summarise
from longmix.fixed_effects.state import FixedEffectsState
from longmix.fixed_effects.within import Within, estimate_within
from longmix.schemas.base import Notice
from longmix.schemas.spec import Sandwich, Spec
from longmix.schemas.summary import Description, Residual


def _refuse_unsupported(encoding: Encoding, design: Design) -> None:
    spec, problem = encoding.spec, None
    if spec.family != "gaussian":
        problem = f"is least squares, so it cannot fit `family` '{spec.family}'. Use a mixed model or 'gee'"
    elif spec.residual.correlation != "independent":
        problem = "has no `residual.correlation`. Leave it out: sandwich standard errors allow for any correlation"
    elif not encoding.has_intercept:
        problem = "gives every subject an intercept. Remove the 0 or the -1 from the formula"
    for group, own in zip(encoding.groups, design.groups, strict=True):
        if not np.array_equal(own.codes, own.codes[design.starts[:-1]].repeat(design.sizes)):
            problem = f"cannot fit random effects of '{group.name}'. Write it as a fixed term, as a factor"
        elif group.effect_names != ("Intercept",):
            problem = f"cannot fit random slopes of '{group.name}'. Remove them"
    if problem:
        raise InputError("invalid_spec", f"The method 'fixed_effects' {problem}.")


def _to_fixed(found: Within) -> Floats:
    """(p, r) from the mean of the subjects' intercepts, and the coefficients of the working columns."""
    to_fixed = found.basis.to_fixed.copy()
    to_fixed[0, 0] = 1
    return to_fixed


def _model_based(found: Within) -> tuple[Floats, DfRule]:
    """The mean intercept and the slopes are independent, and the variance of each has its own df."""
    n_subjects, is_slope = len(found.intercepts), np.arange(len(found.columns) + 1) > 0
    variances = np.where(is_slope, found.variance / len(found.residuals), found.intercepts.var(ddof=1) / n_subjects)
    root = _to_fixed(found) * np.sqrt(variances)
    changes = np.diag(~is_slope) * np.sqrt(2 / (n_subjects - 1)), np.diag(is_slope) * np.sqrt(2 / found.df)
    return root, Satterthwaite(root=root, sensitivities=np.array(changes))


def _cluster_scores(found: Within, design: Design, kind: Sandwich) -> ClusterScores:
    """A first column of 1/√rows weighs subjects equally. It is orthogonal to their deviations, so slopes are spared."""
    if np.count_nonzero(design.sizes > 1) < 2:
        raise InputError("too_few_clusters", f"`vcov` '{kind}' needs two subjects with more than one row.")
    equal = (design.sizes**-0.5).repeat(design.sizes)
    residuals = found.residuals + equal * found.intercepts.repeat(design.sizes)
    return sandwich(kind, np.vstack([equal, found.columns]), residuals, design.starts, _to_fixed(found))


def _coefficients(found: Within, names: Sequence[str], scores: ClusterScores | None) -> Coefficients:
    root, df = _model_based(found) if scores is None else (scores.root(), scores.df())
    return Coefficients(
        names=names,
        estimate=found.basis.least_squares,
        root=root,
        null_space=found.basis.null_space,
        aliased=found.basis.aliased,
        df=df,
    )


def _notices(found: Within, prepared: Prepared, coefficients: Coefficients) -> list[Notice]:
    encoding, names, notices = prepared.encoding, coefficients.names, []
    absorbed = [names[at] for at in coefficients.aliased if found.absorbed[at]]
    if absorbed := absorbed + [group.name for group in encoding.groups]:
        message = f"Absorbed by the subjects' intercepts, as they never change within a subject: {listing(absorbed)}."
        notices.append(Notice(code="absorbed_terms", message=message))
    if in_step := [names[at] for at in coefficients.aliased if not found.absorbed[at]]:
        message = (
            f"Left out, because within subjects they move in step with earlier columns: {listing(in_step)}. "
            "The estimates of those earlier columns include their effects."
        )
        notices.append(Notice(code="absorbed_terms", message=message))
    if single := np.count_nonzero(prepared.design.sizes == 1):
        message = (
            f"{single} of the {prepared.design.n_subjects} subjects {'has' if single == 1 else 'have'} a single row. "
            "It only sets their own intercept, and adds nothing to the estimates."
        )
        notices.append(Notice(code="single_row_subjects", message=message))
    return notices + clustered.unused_effects_notices(encoding)


def _residual(found: Within, level: float) -> Residual:
    lower, upper = found.variance * found.df / chdtri(found.df, np.array([1 - level, 1 + level]) / 2)
    return Residual(variance=found.variance, lower=lower, upper=upper)


def _describe(encoding: Encoding, spec: Spec, df_method: str) -> Description:
    robust = spec.vcov != "model"
    return Description(
        mean=mean_words(encoding),
        participant_effects=f"Each {spec.subject} has a fixed intercept, which absorbs all that is constant in them.",
        residual_covariance=f"Residuals {'may be correlated within a subject' if robust else 'are independent'}.",
        method=f"Fitted by least squares within subjects, with {spec.vcov} standard errors and {df_method} df.",
    )


def fit(prepared: Prepared, progress: Progress) -> FixedEffectsState:
    encoding, spec = prepared.encoding, clustered.completed(prepared)
    _refuse_unsupported(encoding, prepared.design)
    found = estimate_within(prepared.design, encoding.response_name)
    scores = None if spec.vcov == "model" else _cluster_scores(found, prepared.design, spec.vcov or "cr2")
    names, n_clusters = encoding.fixed_names, int(np.count_nonzero(prepared.design.sizes > 1))
    coefficients, df_method = _coefficients(found, names, scores), "residual" if scores is None else DF_METHOD
    effects, warnings = clustered.tested_effects(coefficients, coefficients.kept[1:], scores, spec.level)
    warnings += clustered.few_clusters_notices(spec, n_clusters)
    if scores is None and n_clusters > 1:
        robust = _cluster_scores(found, prepared.design, "cr2")
        warnings += clustered.understated_notices(coefficients, coefficients.kept[1:], robust)
    findings = Findings(
        spec=spec,
        description=_describe(encoding, spec, df_method),
        verdict=Verdict(converged=True),
        df_method=df_method,
        fixed_effects=effects,
        residual=_residual(found, spec.level),
        warnings=[*_notices(found, prepared, coefficients), *warnings],
    )
    # The warnings above give the reason for each missing column, in place of the usual one about aliasing.
    summary = summarise(findings, coefficients.model_copy(update={"aliased": ()}), prepared)
    return FixedEffectsState(
        encoding=encoding,
        coefficients=coefficients,
        summary=summary.model_copy(update={"aliased": [names[at] for at in coefficients.aliased]}),
        variance=found.variance,
        residual_df=found.df,
    )
