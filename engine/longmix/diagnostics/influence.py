"""What leaving out each subject would do to the coefficients, without refitting.

With the covariance held, the change is exact for a linear model: −(I − J)⁻¹ s in the mean's orthonormal basis, where
s is the subject's score and J their share of the information (Banerjee and Frees 1997).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from longmix.diagnostics.residuals import subject_name
from longmix.diagnostics.working import WorkingModel
from longmix.fitted.coefficients import Coefficients
from longmix.schemas.base import defined
from longmix.schemas.diagnostics import SubjectInfluence

SUBJECTS_LISTED = 20
# The exact change is found for this many, chosen by an upper bound on it. Each costs a matrix as large as the
# coefficients' covariance, so a model with very many coefficients gets fewer.
MOST_CANDIDATES = 60
MOST_CELLS = 10_000_000
# With less than this share of the information on some combination left, the subject alone determined it.
SOLE_SOURCE = 1e-7


@dataclass(frozen=True)
class Deletion:
    document: SubjectInfluence
    p_value: float
    """For so large a change in any coefficient by any subject, if the model is right."""


def deletions(model: WorkingModel, coefficients: Coefficients) -> list[Deletion]:
    """The most influential subjects, by Cook's distance."""
    basis, design, scores = model.basis, model.design, model.subject_scores
    rank = len(basis.rows)
    if not rank or design.n_subjects < 2:
        return []
    leverage = model.sums(np.einsum("rn,rn->n", basis.rows, basis.solved))
    bound = (np.linalg.norm(scores, axis=0) + SOLE_SOURCE) / np.maximum(1 - leverage, SOLE_SOURCE)
    chosen = np.argsort(-bound)[: min(MOST_CANDIDATES, MOST_CELLS // rank**2)]
    stretches = (slice(*design.starts[subject : subject + 2]) for subject in chosen)
    shares, vectors = np.linalg.eigh([basis.rows[:, rows] @ basis.solved[:, rows].T for rows in stretches])
    sole = shares > 1 - SOLE_SOURCE
    gain = 1 / np.where(sole, np.inf, 1 - shares)
    steps = -np.einsum("sra,rs->sa", vectors, scores[:, chosen]) * gain
    model_errors = np.linalg.norm(basis.to_coefficients, axis=1)
    loadings = basis.to_coefficients / np.where(model_errors > 0, model_errors, np.inf)[:, None] @ vectors
    changes = np.einsum("spa,sa->sp", loadings, steps) * model_errors
    errors = np.linalg.norm(coefficients.root[coefficients.kept], axis=1)
    in_errors = changes / np.where(errors > 0, errors, np.inf)
    undetermined = np.einsum("spa,sa->sp", loadings**2, sole) > SOLE_SOURCE
    spread = np.sqrt(np.einsum("spa,sa->sp", loadings**2, shares.clip(0) * gain))
    cooks = np.square(steps).sum(axis=1) / rank
    found = []
    for at in np.argsort(-cooks)[:SUBJECTS_LISTED]:
        term = np.where(undetermined[at], np.inf, abs(in_errors[at])).argmax()
        known = np.nan if undetermined[at, term] else 1
        document = SubjectInfluence(
            subject=subject_name(design, chosen[at]),
            n_observations=design.sizes[chosen[at]],
            cooks_distance=defined(cooks[at]),
            leverage=defined(leverage[chosen[at]]),
            term=coefficients.names[coefficients.kept[term]],
            change=defined(changes[at, term] * known),
            change_in_std_errors=defined(in_errors[at, term] * known),
        )
        deviate = abs(in_errors[at, term]) / (spread[at, term] or np.inf)
        found.append(Deletion(document, min(2 * ndtr(-deviate) * design.n_subjects * rank, 1.0)))
    return found
