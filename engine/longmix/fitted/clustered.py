"""What GEE and the within estimator share: they have no random effects, and treat each subject as one cluster."""

from itertools import compress

import numpy as np

from longmix.arrays import Mask
from longmix.design.encoding import Encoding
from longmix.design.learn import Prepared
from longmix.errors import InputError, listing
from longmix.estimation.leverage import leverage_axes
from longmix.estimation.sandwich import EXACT_FIT, ClusterScores
from longmix.fitted.coefficients import Coefficients, Estimates
from longmix.fitted.summarise import fixed_effects
from longmix.formula.syntax import INTERCEPT
from longmix.schemas.base import Notice
from longmix.schemas.spec import Spec
from longmix.schemas.summary import FixedEffect

# The uncorrected sandwich is too small by roughly the number of terms over the number of clusters, and by more when
# they differ in size. Forty is the usual advice for when that stops mattering.
FEW_CLUSTERS = 40
# A sandwich that misses more than this share of a variance understates the standard error by over a tenth.
UNSEEN_SHARE = 0.2


def refuse_unless_plain(prepared: Prepared, method: str) -> None:
    """Refuse what only a likelihood can fit."""
    spec = prepared.encoding.spec
    asked = {
        "a censored response": prepared.design.censoring is not None,
        "`exposure_response`": spec.exposure_response is not None,
        "`residual.variance`": spec.residual.variance is not None,
        "`quadrature_points`": spec.quadrature_points is not None,
        "`df` 'kenward_roger'": spec.df == "kenward_roger",
    }
    for feature, is_asked in asked.items():
        if is_asked:
            raise InputError("invalid_spec", f"The method '{method}' cannot honour {feature}. Fit a mixed model.")
    if prepared.design.n_subjects < 2:
        raise InputError("too_few_clusters", f"The method '{method}' needs two subjects, and '{spec.subject}' has one.")


def completed(prepared: Prepared) -> Spec:
    spec = prepared.encoding.spec
    refuse_unless_plain(prepared, str(spec.method))
    return spec.model_copy(update={"vcov": spec.vcov or "cr2"})


def unused_effects_notices(encoding: Encoding) -> list[Notice]:
    """A random intercept only names the subject. Anything more is worth saying."""
    slopes = [name for name in encoding.random_names if name != INTERCEPT]
    if not slopes:
        return []
    message = (
        f"The method '{encoding.spec.method}' has no random effects, so the random slope on {listing(slopes)} is not "
        "estimated. Sandwich standard errors allow for it; `vcov` 'model' does not."
    )
    return [Notice(code="random_effects_not_estimated", message=message)]


def few_clusters_notices(spec: Spec, n_clusters: int) -> list[Notice]:
    if spec.vcov != "cr0" or n_clusters >= FEW_CLUSTERS:
        return []
    message = f"With {n_clusters} subjects, `cr0` standard errors are too small. Use `vcov` 'cr2'."
    return [Notice(code="few_clusters", message=message)]


def _unseen(scores: ClusterScores) -> Mask:
    """(p,) the coefficients whose error lies largely where one subject is fitted exactly, and so leaves no residual."""
    sizes, orthonormal = np.diff(scores.starts), scores.orthonormal
    heavy = np.add.reduceat(np.einsum("rn,rn->n", orthonormal, orthonormal), scores.starts[:-1]) > 1 - EXACT_FIT
    if not heavy.any():
        return np.zeros(len(scores.basis), dtype=bool)
    axes, _ = leverage_axes(orthonormal[:, heavy.repeat(sizes)], np.append(0, sizes[heavy].cumsum()))
    exact = axes[(axes * axes).sum(axis=1) > 1 - EXACT_FIT]
    return np.asarray(((scores.basis @ exact.T) ** 2).sum(axis=1) > UNSEEN_SHARE * (scores.basis**2).sum(axis=1))


def tested_effects(
    coefficients: Coefficients, positions: list[int], scores: ClusterScores | None, level: float
) -> tuple[list[FixedEffect], list[Notice]]:
    """The table of some coefficients. One whose error the sandwich cannot see has only its estimate."""
    names = [coefficients.names[at] for at in positions]
    estimates, notices = coefficients.combine(np.eye(len(coefficients.names))[positions]), []
    if scores is not None and (unseen := _unseen(scores)[positions]).any():
        estimates = Estimates(estimates.estimate, *np.where(unseen, np.nan, [estimates.std_error, estimates.df]))
        message = (
            f"A single subject decides the estimate of {listing(compress(names, unseen))}. A sandwich compares "
            "subjects with each other, so it has no standard error for that, and understates those of contrasts and "
            "predictions that use it. Merge rare levels, or use `vcov` 'model'."
        )
        notices.append(Notice(code="single_subject_term", message=message))
    return fixed_effects(names, estimates, level), notices
