"""The variance components of a Gaussian fit, as the model document reports them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtri

from longmix.arrays import Floats, Mask
from longmix.design.encoding import Encoding
from longmix.estimation.estimate import Estimate
from longmix.estimation.grouping import EffectSet, effect_sets
from longmix.fitted.mean_words import mean_words
from longmix.fitted.summarise import Verdict, boundary_message, describe_effects, random_effects
from longmix.intervals import wald_limits
from longmix.residuals.by_visit import ByVisit
from longmix.residuals.covariance import ResidualCovariance
from longmix.residuals.unstructured import Unstructured
from longmix.schemas.base import Interval, defined, defined_list
from longmix.schemas.summary import Description, RandomEffects, Residual

# Where the likelihood is flat and a random effect's SD is this many times σ, it is σ that has reached zero.
VANISHED_RESIDUAL = 1e3
FLAT_VARIANCE = (
    "The likelihood is flat in a covariance parameter, which has run to the edge of its range. "
    "Use a simpler residual covariance, or fewer random effects."
)


def residual_vanished(estimate: Estimate) -> bool:
    return estimate.optimum.flat and estimate.scales.max(initial=0) > VANISHED_RESIDUAL


def verdict(estimate: Estimate) -> Verdict:
    optimum, residual, boundaries = estimate.optimum, estimate.residual, []
    for own in estimate.problem.effect_sets:
        for block in own.blocks:
            if (rank := np.count_nonzero(estimate.scales[own.rows][list(block)])) < len(block):
                boundaries.append(boundary_message(own.group, [own.names[at] for at in block], int(rank)))
    if message := residual.correlation.boundary(residual.theta):
        boundaries.append(message)
    elif residual_vanished(estimate):
        boundaries.append(
            "The residual variance is estimated as zero: the random effects reproduce every measurement. Remove one."
        )
    elif optimum.flat and optimum.converged and not boundaries:
        boundaries.append(FLAT_VARIANCE)
    return Verdict(optimum.converged, optimum.report(), boundaries)


def effect_documents(
    sets: Sequence[EffectSet], factor: Floats, deviations: Floats, level: float
) -> list[RandomEffects]:
    """The subject's effects, then those of further groups."""
    covariance = factor @ factor.T
    return [
        random_effects(
            own.group,
            own.names,
            own.n_levels or None,
            covariance[own.rows, own.rows],
            deviations[:, own.rows, own.rows],
            level,
        )
        for own in (sets[-1], *sets[:-1])
        if own.names
    ]


def residual_document(
    residual: ResidualCovariance, deviations: Floats, of_log_variance: Floats, level: float
) -> Residual:
    correlation, split, log_variance = residual.correlation, len(residual.theta), np.log(residual.variance)
    parameters = correlation.report(residual.theta, deviations[:, :split], level)
    phi = next((parameter.estimate for parameter in parameters if parameter.name == "phi"), None)
    if residual.function is not None:
        parameters += residual.function.report(residual.delta, deviations[:, split:], level)
        reference = 2 * residual.function.reference()
        log_variance += reference @ residual.delta
        of_log_variance = of_log_variance + deviations[:, split:] @ reference
    variance = wald_limits(log_variance, of_log_variance, level, np.exp)
    visits = covariance = None
    if isinstance(correlation, ByVisit):
        visits = correlation.labels
        if residual.function is None:
            covariance = defined_list(residual.variance * correlation.over_visits(residual.theta))
    return Residual(
        variance=defined(variance.estimate),
        lower=defined(variance.lower),
        upper=defined(variance.upper),
        correlation=correlation.name,
        phi=phi,
        parameters=parameters,
        visits=visits,
        covariance=covariance,
    )


def constant_icc(encoding: Encoding, factor: Floats, residual: ResidualCovariance) -> float | None:
    """The share of the variance that a subject's rows have in common, where it is the same for all rows."""
    names = {tuple(encoding.random_names), *(tuple(group.effect_names) for group in encoding.groups)}
    if names != {("Intercept",)} or residual.function is not None or isinstance(residual.correlation, Unstructured):
        return None
    variances = factor.diagonal() ** 2
    return float(variances @ _shared(encoding) / (variances.sum() + residual.variance))


def _shared(encoding: Encoding) -> Mask:
    return np.array([*(group.holds_subjects for group in encoding.groups), True])


def icc(estimate: Estimate, level: float) -> Interval | None:
    """The interval that is exact for a balanced one-way design, with its df matched to this fit's standard error.

    There, with λ = ICC / (1 − ICC) and k rows per subject, (1 + k λ̂) / (1 + k λ) has an F distribution.
    """
    design, encoding, variance = estimate.problem.design, estimate.problem.encoding, estimate.residual.variance
    share = constant_icc(encoding, estimate.random_factor, estimate.residual)
    if share is None:
        return None
    changes, ratio = estimate.random_deviations.diagonal(axis1=1, axis2=2), share / (1 - share)
    total_changes = changes.sum(axis=1) + variance * estimate.log_variance_deviations
    total = (estimate.random_factor**2).sum() + variance
    error = np.linalg.norm(changes @ _shared(encoding) - share * total_changes) / total

    rows = (design.n_rows - (design.sizes @ design.sizes) / design.n_rows) / (design.n_subjects - 1)
    within_df, between_df = design.n_rows - design.n_subjects, design.n_subjects - 1.0
    excess = (rows * error / (1 - share) ** 2 / (1 + rows * ratio)) ** 2 / 2 - 1 / within_df
    if share > 0 and excess > 0:
        between_df = max(1 / excess, 1)
    quantiles = fdtri(between_df, within_df, np.array([1 + level, 1 - level]) / 2)
    lower, upper = np.maximum(((1 + rows * ratio) / quantiles - 1) / rows, 0)
    return Interval(
        estimate=share, std_error=error if share > 0 else None, lower=lower / (1 + lower), upper=upper / (1 + upper)
    )


def describe(encoding: Encoding, residual: ResidualCovariance, method: str) -> Description:
    sets, words = effect_sets(encoding, 0), f"Residuals are {residual.correlation.words}."
    effects = " ".join(describe_effects(own.group, own.names, own.blocks) for own in reversed(sets) if own.names)
    if residual.function is not None:
        words += f" Their {residual.function.words.format(residual.function.of)}."
    return Description(
        mean=mean_words(encoding),
        participant_effects=effects or "There are no random effects.",
        residual_covariance=words,
        method=method,
    )
