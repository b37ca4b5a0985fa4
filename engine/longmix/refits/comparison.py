"""Information criteria and likelihood-ratio tests, given only where they are valid."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np
from scipy.special import chdtrc

from longmix.errors import InputError
from longmix.fitted.record import Fitted
from longmix.refits.footing import Candidate, on_common_footing
from longmix.refits.nesting import nesting
from longmix.schemas.base import Notice
from longmix.schemas.inference import MAX_COMPARED_MODELS, ComparedModel, Comparison, LikelihoodRatioTest

# Fits and quadrature are accurate to well within this on the deviance, so a lower statistic marks a false optimum.
LOWEST_STATISTIC = -0.01
# A statistic this small is two searches ending at one point.
SAME_OPTIMUM = 1e-6


class HasFit(Protocol):
    @property
    def fitted(self) -> Fitted: ...


def _document(candidate: Candidate) -> ComparedModel:
    summary, log_likelihood, count = candidate.state.summary, candidate.log_likelihood, candidate.n_parameters
    aic, bic = (
        None if log_likelihood is None else penalty * count - 2 * log_likelihood
        for penalty in (2, np.log(candidate.design.n_rows))
    )
    return ComparedModel(
        formula=summary.spec.formula,
        method=summary.spec.method,
        refitted=candidate.refitted,
        converged=summary.converged,
        n_parameters=count,
        log_jacobian=candidate.log_jacobian,
        log_likelihood=log_likelihood,
        aic=aic,
        bic=bic,
    )


def _upper_tail(df: int, statistic: float) -> float:
    return float(chdtrc(df, statistic)) if df else float(statistic == 0)


def _no_test(message: str) -> LikelihoodRatioTest:
    return LikelihoodRatioTest(method="not_applicable", message=message)


def _tested(statistic: float, df: int, on_boundary: int, subject: str) -> LikelihoodRatioTest:
    """With one variance at zero, the null distribution is an equal mixture of two chi-squares (Stram and Lee 1994).

    With several, that mixture bounds the p-value from above (Kodde and Palm 1986).
    """
    if not on_boundary:
        p_value, message = _upper_tail(df, statistic), f"{subject}, against chi-square with {df} df."
        return LikelihoodRatioTest(statistic=statistic, df=df, p_value=p_value, method="chi_square", message=message)
    p_value = (_upper_tail(df - 1, statistic) + _upper_tail(df, statistic)) / 2
    message = f"{subject}, on a boundary: against the 50:50 mixture of chi-squares with {df - 1} and {df} df."
    if on_boundary > 1:
        message += f" With {on_boundary} parameters on their boundary, this p-value is an upper bound."
    return LikelihoodRatioTest(
        statistic=statistic, df=df, p_value=p_value, method="chi_square_mixture", message=message
    )


def deviance_change(small: float, large: float) -> float:
    """The likelihood-ratio statistic, from two log-likelihoods."""
    statistic = 2 * (large - small)
    return 0.0 if LOWEST_STATISTIC < statistic < SAME_OPTIMUM else statistic


def _integrated_differently(*models: Candidate) -> bool:
    specs = [model.state.encoding.spec for model in models]
    curves = [spec.exposure_response for spec in specs]
    have_effects = (
        model.state.encoding.formula.random or (curve and curve.random)
        for model, curve in zip(models, curves, strict=True)
    )
    return all(have_effects) and len({spec.quadrature_points for spec in specs}) > 1


def likelihood_ratio_test(first: Candidate, second: Candidate) -> LikelihoodRatioTest:
    """The model with fewer parameters is the null hypothesis, whichever comes first."""
    small, large = sorted((first, second), key=lambda candidate: candidate.n_parameters)
    if small.log_likelihood is None or large.log_likelihood is None:
        return _no_test(f"{(small if small.log_likelihood is None else large).name} did not converge.")
    relation, df = nesting(small, large), large.n_parameters - small.n_parameters
    if relation.obstacle or not df:
        reason = f"in their {relation.obstacle}" if relation.obstacle else "as they have equally many parameters"
        message = f"{first.name} and {second.name.lower()} are not nested {reason}. Compare their AIC or BIC."
        return LikelihoodRatioTest(method="not_nested", message=message)
    if _integrated_differently(small, large):
        return _no_test("The likelihoods are approximated differently. Give both the same `quadrature_points`.")
    statistic = deviance_change(small.log_likelihood, large.log_likelihood)
    if statistic < 0:
        return _no_test(f"{large.name} holds {small.name.lower()} but has a lower likelihood, so distrust its fit.")
    return _tested(statistic, df, relation.on_boundary, f"{small.name} within {large.name.lower()}")


def _warnings(candidates: Sequence[Candidate]) -> list[Notice]:
    found = {
        "refitted_by_ml": (
            any(own.refitted for own in candidates),
            "REML likelihoods compare only between linear models with the same response and fixed effects, so "
            "models were refitted by ML for this comparison. The stored models are unchanged.",
        ),
        "jacobian_included": (
            any(own.log_jacobian for own in candidates),
            "The responses are transformed differently, so each likelihood is that of the measured values.",
        ),
        "not_converged": (
            any(own.log_likelihood is None for own in candidates),
            "A model that did not converge has no likelihood, AIC, BIC or test here.",
        ),
    }
    return [Notice(code=code, message=message) for code, (applies, message) in found.items() if applies]


def compare(models: Sequence[HasFit]) -> Comparison:
    """AIC and BIC of models of the same rows, and a likelihood-ratio test of each against the one before."""
    if not 2 <= len(models) <= MAX_COMPARED_MODELS:
        raise InputError("invalid_request", f"Compare 2 to {MAX_COMPARED_MODELS} models, not {len(models)}.")
    candidates = on_common_footing([model.fitted for model in models])
    return Comparison(
        models=[_document(candidate) for candidate in candidates],
        tests=[likelihood_ratio_test(first, second) for first, second in pairwise(candidates)],
        warnings=_warnings(candidates),
    )
