"""Whether the data can tell the covariance parameters apart.

They cannot when some combination of the derivatives of V, V itself included, vanishes on everything that X leaves.
That leaves a ridge in the likelihood, so only a fit that ends flat or unconverged needs this check. Applying each
derivative to a few random vectors finds the combination without forming V.
"""

import numpy as np

from longmix.arrays import Floats
from longmix.errors import InputError
from longmix.estimation.problem import Problem
from longmix.likelihood.parameters import Point

# Beside a curved ridge the curvature is not zero but of the order of the remaining gradient, which is far below this.
SUSPECT_CURVATURE = 0.1
# What the effects leave of the response is rounding error when its share of the sum of squares is below this.
NO_NOISE = 1e-13
N_PROBES = 4
# Squared, as a share of the largest: far above rounding, and far below what one subject in a million contributes.
DEPENDENT = 1e-12
# A parameter with less than this share in the combination is not worth naming.
INVOLVED = 1e-3


def _null_combination(problem: Problem) -> Floats | None:
    """Weights of the entries of D, the parameters of R and σ², in a combination that the data cannot see."""
    pattern, fixed = problem.pattern, problem.columns[:-1]
    generator = np.random.default_rng(0)
    residual = problem.residual_starts[-1].parameters
    point = Point(np.eye(pattern.size)[None], np.ones((1, pattern.size)), residual[None])
    directions = np.eye(len(pattern.row) + len(residual))
    gram = np.zeros((len(directions) + 1,) * 2)
    for _ in range(N_PROBES):
        columns = np.vstack([fixed, generator.normal(size=fixed.shape[1])])
        terms = problem.row_terms(point, columns)
        mixture = np.linalg.inv(np.linalg.cholesky(terms.gram[0])).T[:, -1:]
        whitened = problem.residual.at(residual).precision(problem.design).whiten(columns)
        changes = np.vstack(
            [*(terms.variation(direction, mixture) for direction in directions), whitened[-1:] * mixture[-1]]
        )
        basis = np.linalg.qr(whitened[:-1].T)[0]
        changes -= changes @ basis @ basis.T
        gram += changes @ changes.T
    values, vectors = np.linalg.eigh(gram)
    return vectors[:, 0] if values[0] < DEPENDENT * values[-1] else None


def _refuse_noiseless(problem: Problem) -> None:
    """With rows to spare and no residual at all, the likelihood rises without limit as σ² falls."""
    reduction, n_rows = problem.reduction, problem.design.n_rows
    within = reduction.within[0] / n_rows
    values, vectors = np.linalg.eigh(within[:-1, :-1])
    varying = values > NO_NOISE
    left = within[-1, -1] - ((within[-1, :-1] @ vectors[:, varying]) ** 2 / values[varying]).sum()
    if left < NO_NOISE and n_rows > np.count_nonzero(reduction.triangle.diagonal(axis1=1, axis2=2)) + varying.sum():
        raise InputError(
            "not_identifiable",
            f"{problem.encoding.response_name} does not vary within subjects beyond what the model reproduces exactly, "
            "so there is no residual variance. Check that it is measured anew in each row.",
        )


def refuse_unidentified(problem: Problem) -> None:
    _refuse_noiseless(problem)
    combination = _null_combination(problem)
    if combination is None:
        return
    involved, entries, spec = abs(combination) > INVOLVED, len(problem.pattern.row), problem.encoding.spec
    random, residual, variance = involved[:entries].any(), involved[entries:-1].any(), involved[-1]
    structure = f"'{spec.residual.correlation}' residual covariance"
    if spec.residual.variance is not None:
        structure += f" with a variance that depends on '{spec.residual.variance.of}'"
    if random and problem.design.groups and not residual and not variance:
        reason = "two grouping columns divide the rows in the same way, or the fixed effects absorb one. Remove it"
    elif random and residual:
        reason = f"the random effects describe what the {structure} already does. Remove one of the two"
    elif random and variance:
        reason = "subjects have too few rows to separate the random effects from the residuals. Remove a random effect"
    elif random:
        reason = (
            "a random effect is absorbed by the fixed effects, or takes too few values within subjects "
            "(as a slope on something constant within each subject does). Remove it"
        )
    else:
        reason = f"the rows do not determine every parameter of the {structure}. Use a simpler one"
    raise InputError("not_identifiable", f"The data cannot identify this model: {reason}.")
