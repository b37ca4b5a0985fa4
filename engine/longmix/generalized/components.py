"""The variance components of a fit and the verdict on it, as the model document reports them."""

import numpy as np
from scipy.special import expit

from longmix.design.encoding import Encoding
from longmix.design.record import Design
from longmix.estimation.estimate import ZERO_SCALE
from longmix.fitted.mean_words import mean_words
from longmix.fitted.summarise import Verdict, boundary_message, describe_effects
from longmix.generalized.estimate import Estimate
from longmix.intervals import wald_limits
from longmix.schemas.base import Interval, Notice, defined
from longmix.schemas.summary import Description, Residual

# A relative step for the derivative of a smooth function of the dispersion, exact to about this share.
NUDGE = 1e-6
# On the logit scale, this SD puts three subjects in four beyond a probability of 5% or 95%.
EXTREME_SPREAD = 10.0


def is_poisson(found: Estimate) -> bool:
    """Whether a negative binomial fit has reached k = ∞."""
    coordinate = found.maximum.at.parameters[-1] + found.maximum.optimum.step[-1]
    return bool(found.family.discrete and found.family.parameter and abs(coordinate) < ZERO_SCALE)


def verdict(encoding: Encoding, found: Estimate) -> Verdict:
    optimum, boundaries = found.maximum.optimum, []
    for block in encoding.random_blocks:
        if (rank := np.count_nonzero(found.scales[list(block)])) < len(block):
            names = [encoding.random_names[at] for at in block]
            boundaries.append(boundary_message(str(encoding.spec.subject), names, int(rank)))
    if optimum.flat and optimum.converged and not boundaries:
        boundaries.append(
            "The likelihood is flat in a variance, which has run to the edge of its range. Use fewer random effects."
        )
    converged = optimum.converged and not found.maximum.on_flat_axis[: found.root.shape[1]].any()
    return Verdict(converged, found.maximum.convergence, boundaries)


def warnings(encoding: Encoding, found: Estimate) -> list[Notice]:
    notices = found.maximum.warnings
    if found.family.parameter and is_poisson(found):
        message = (
            "The counts vary no more than Poisson counts do, so k is estimated as infinite. "
            "The fit is valid, and the same as one with `family` poisson."
        )
        notices.append(Notice(code="no_overdispersion", message=message))
    if found.family.link.name == "logit" and (spread := np.linalg.norm(found.scales)) > EXTREME_SPREAD:
        message = (
            f"The random effects have a standard deviation of {spread:.3g} on the logit scale, so they nearly separate "
            f"the values of '{encoding.response_name}'. Their variance and the size of every coefficient are poorly "
            "determined, and the Laplace approximation is far off. For population effects, use `method` 'gee'."
        )
        notices.append(Notice(code="near_separation", message=message))
    return notices


def residual_document(found: Estimate, level: float) -> Residual:
    family = found.family
    if family.parameter is None:
        return Residual(variance=None)
    with np.errstate(all="ignore"):
        value, nudged = np.log(family.reported(family.dispersion * np.array([1, 1 + NUDGE])))
    deviations = found.dispersion_deviations * (nudged - value) / (NUDGE * family.dispersion)
    limits = wald_limits(np.array([np.inf if is_poisson(found) else value]), deviations[:, None], level, np.exp)
    reported = limits.named([family.parameter])
    if family.parameter != "variance":
        return Residual(variance=None, parameters=reported)
    return Residual(variance=reported[0].estimate, lower=reported[0].lower, upper=reported[0].upper)


def icc(encoding: Encoding, found: Estimate, level: float) -> Interval | None:
    """On the link's scale, where that is the same for every row, with a Wald interval for its logit."""
    family = found.family
    within, nudged = family.link_variance(), type(family)(family.dispersion * (1 + NUDGE)).link_variance()
    if encoding.random_names != ("Intercept",) or within is None or nudged is None:
        return None
    between = found.random_factor[0, 0] ** 2
    if not between:
        return Interval(estimate=0.0, std_error=None, lower=0.0, upper=None)
    of_within = found.dispersion_deviations * (nudged / within - 1) / (NUDGE * family.dispersion)
    deviations = found.random_deviations[:, 0, 0] / between - of_within
    limits = wald_limits(np.log(between / within), deviations, level, expit)
    share = float(limits.estimate)
    return Interval(
        estimate=share,
        std_error=defined(share * (1 - share) * np.linalg.norm(deviations)),
        lower=defined(limits.lower),
        upper=defined(limits.upper),
    )


def describe(encoding: Encoding, design: Design, found: Estimate, vcov: str) -> Description:
    family, effects = found.family, encoding.random_names
    rows = f"Given the mean μ, measurements are independent and {family.words}."
    if design.censoring is not None:
        below, above = np.count_nonzero(design.censoring < 0), np.count_nonzero(design.censoring > 0)
        rows += f" {below} are known only to lie below a limit, and {above} above one."
    if family.link.name != "identity" and effects == ("Intercept",) and family.link_variance() is not None:
        rows += f" The ICC is on the {family.link.name} scale."
    integration = f" using {found.maximum.words}" if effects else ""
    return Description(
        mean=mean_words(encoding, family.link.name),
        participant_effects=describe_effects(str(encoding.spec.subject), effects, encoding.random_blocks)
        if effects
        else "There are no random effects.",
        residual_covariance=rows,
        method=f"Fitted by maximum likelihood (ML){integration}, with {vcov} standard errors and normal (z) tests.",
    )
