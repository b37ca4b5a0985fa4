"""What GEE and the within estimator share: they have no random effects, and treat each subject as one cluster."""

from collections.abc import Sequence

import numpy as np

from longmix.design.encoding import Encoding
from longmix.design.learn import Prepared
from longmix.errors import InputError, listing
from longmix.estimation.sandwich import ClusterScores
from longmix.formula.syntax import INTERCEPT
from longmix.schemas.base import Notice
from longmix.schemas.spec import Spec

# The uncorrected sandwich is too small by roughly the number of terms over the number of clusters, and by more when
# they differ in size. Forty is the usual advice for when that stops mattering.
FEW_CLUSTERS = 40
# A sandwich compares clusters with each other, so it cannot see the error of one that makes most of an estimate.
DOMINANT_SHARE = 0.8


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


def sandwich_notices(scores: ClusterScores, names: Sequence[str], n_clusters: int) -> list[Notice]:
    notices = []
    if scores.kind == "cr0" and n_clusters < FEW_CLUSTERS:
        message = f"With {n_clusters} subjects, `cr0` standard errors are too small. Use `vcov` 'cr2'."
        notices.append(Notice(code="few_clusters", message=message))
    parts = np.add.reduceat((scores.basis @ scores.orthonormal) ** 2, scores.starts[:-1], axis=1)
    dominated = parts.max(axis=1) > DOMINANT_SHARE * parts.sum(axis=1)
    if terms := [name for name, alone in zip(names, dominated, strict=True) if alone and name != INTERCEPT]:
        message = (
            f"Nearly all the information on {listing(terms)} comes from one subject, so the sandwich standard error "
            "is too small, and its interval and p-value should not be used."
        )
        notices.append(Notice(code="dominant_subject", message=message))
    return notices
