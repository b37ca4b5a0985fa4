"""What GEE and the within estimator share: they have no random effects, and treat each subject as one cluster."""

from itertools import compress

import numpy as np
from scipy.special import chdtrc

from longmix.design.encoding import Encoding
from longmix.design.learn import Prepared
from longmix.errors import InputError, listing
from longmix.estimation.sandwich import ClusterScores
from longmix.fitted.coefficients import Coefficients
from longmix.fitted.summarise import effects_at
from longmix.formula.syntax import INTERCEPT
from longmix.schemas.base import Notice
from longmix.schemas.spec import Spec
from longmix.schemas.summary import FixedEffect

# The uncorrected sandwich is too small by roughly the number of terms over the number of clusters, and by more when
# they differ in size. Forty is the usual advice for when that stops mattering.
FEW_CLUSTERS = 40
# Standard errors too small by this factor double the rate of false positives at 5%.
NOTABLE_RATIO = 1.2
# Every fit with `vcov` 'model' is tested, so a false alarm must be rare.
UNDERSTATED_P_VALUE = 0.001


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


def tested_effects(
    coefficients: Coefficients, positions: list[int], scores: ClusterScores | None, level: float
) -> tuple[list[FixedEffect], list[Notice]]:
    """The table of some coefficients, with a warning about those whose error the sandwich cannot see."""
    names = [coefficients.names[at] for at in positions]
    notices = []
    if scores is not None and (alone := scores.decided_by_one_cluster()[positions]).any():
        message = (
            f"A single subject decides the estimate of {listing(compress(names, alone))}, so its standard error is not "
            "robust: it assumes that this subject varies as the others do. Merge rare levels."
        )
        notices.append(Notice(code="single_subject_term", message=message))
    return effects_at(coefficients, positions, level), notices


def understated_notices(coefficients: Coefficients, positions: list[int], robust: ClusterScores) -> list[Notice]:
    """Holds model-based standard errors, which trust a working covariance, against the sandwich's."""
    weights = np.eye(len(coefficients.names))[positions]
    ratios = np.linalg.norm(weights @ robust.root(), axis=1) / np.linalg.norm(weights @ coefficients.root, axis=1)
    df = robust.df().of(weights)
    understated = (ratios > NOTABLE_RATIO) & (chdtrc(df, df * ratios**2) < UNDERSTATED_P_VALUE / len(positions))
    if not understated.any():
        return []
    names = listing(coefficients.names[at] for at in compress(positions, understated))
    message = (
        f"The data contradict the covariance that `vcov` 'model' assumes: the sandwich standard errors of {names} are "
        f"up to {ratios[understated].max():.1f} times as large. Use `vcov` 'cr2'."
    )
    return [Notice(code="errors_understated", message=message)]
