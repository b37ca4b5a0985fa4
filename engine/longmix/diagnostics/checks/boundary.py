"""Is a covariance on its boundary, or so near it that the data cannot tell?"""

from collections.abc import Iterator

import numpy as np

from longmix.diagnostics.edits import simpler_random_parts, suggest
from longmix.diagnostics.evidence import not_applicable
from longmix.diagnostics.examination import Examination
from longmix.schemas.diagnostics import Check, Suggestion
from longmix.schemas.summary import RandomEffects

NAME = "boundary"
# A variance less than this many standard errors from zero would be zero in a fifth of repeated studies or more.
NEAR = 0.85
# The smallest eigenvalue of a correlation matrix that was fitted as singular is rounding error, far below this.
SINGULAR = 1e-8


def check(exam: Examination) -> Check:
    summary, distance = exam.fitted.state.summary, _distance_from_zero(exam)
    if not summary.random_effects and exam.spec.residual.correlation == "independent":
        return not_applicable(NAME, "The model has no covariance parameter that could reach a boundary.")
    near = distance is not None and distance < NEAR
    if summary.singular:
        message = " ".join(notice.message for notice in summary.warnings if notice.code == "singular")
    elif near:
        message = (
            f"In one direction the variance of the subjects' random effects is only {distance:.2g} standard errors "
            "from zero, so their variances and correlations are poorly determined. Try a simpler random part."
        )
    else:
        return Check(name=NAME, status="ok", statistic=distance, message="No covariance was seen near its boundary.")
    return Check(name=NAME, status="concern", statistic=distance, message=message, suggestions=[*_simpler(exam, near)])


def _distance_from_zero(exam: Examination) -> float | None:
    """In standard errors, of the variance in the direction that the data reveal least. It is free of units."""
    if not exam.effect_blocks:
        return None
    distances = []
    for block in exam.effect_blocks:
        reliability = exam.linearised.mean.reliability[np.ix_(block, block)]
        weakest = np.linalg.eigh(reliability.sum(axis=2)).eigenvectors[:, 0]
        distances.append(np.linalg.norm(np.einsum("a,b,abn->n", weakest, weakest, reliability)) / np.sqrt(2))
    return float(min(distances))


def _is_singular(effects: RandomEffects) -> bool:
    covariance = np.nan_to_num(np.array(effects.covariance, dtype=float))
    deviations = np.sqrt(covariance.diagonal())
    return not deviations.all() or np.linalg.eigvalsh(covariance / np.outer(deviations, deviations))[0] < SINGULAR


def _simpler(exam: Examination, near: bool) -> Iterator[Suggestion]:
    spec, encoding, summary = exam.spec, exam.encoding, exam.fitted.state.summary
    groupings = {group.name: group.columns for group in encoding.groups}
    singular = [own for own in summary.random_effects if _is_singular(own) or (near and own.group not in groupings)]
    for effects in singular:
        yield from simpler_random_parts(spec, groupings.get(effects.group, encoding.subject_grouping))
    if spec.residual.correlation != "independent":
        residual = spec.residual.model_copy(update={"correlation": "independent"})
        yield suggest("Use independent residuals.", spec, residual=residual)
