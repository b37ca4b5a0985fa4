"""An optimum, taken back to the user's units, with the sampling error of every parameter.

The covariance of the variance parameters is twice the inverse Hessian of the deviance (the observed information).
It is carried as deviations (see `longmix.intervals`): one for each axis of the Hessian, and one for σ².
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats
from longmix.errors import InputError
from longmix.estimation.identification import SUSPECT_CURVATURE, refuse_unidentified
from longmix.estimation.newton import FLAT_CURVATURE, Optimum
from longmix.estimation.problem import Problem
from longmix.estimation.search import find_optima, find_optimum
from longmix.residuals.covariance import ResidualCovariance

# A standard deviation below this share of σ is zero, as in lme4; but in orthonormal coordinates, so free of units.
ZERO_SCALE = 1e-4
# A parameter with more than this share of a flat axis has no usable standard error.
ON_FLAT_AXIS = 0.1


@dataclass(frozen=True)
class Estimate:
    """p columns of X, r of them not aliased; J deviations; q effects in all of `problem.effect_sets`."""

    problem: Problem
    optimum: Optimum
    log_likelihood: float
    coefficients: Floats
    """(p,) β, zero where aliased."""
    root: Floats
    """(p, r) F, with F F' = (X'V⁻¹X)⁻¹."""
    sensitivities: Floats
    """(J, r, r): deviation j changes F F' by F × sensitivities[j] × F'."""
    scales: Floats
    """(q,) root eigenvalues of D / σ² in working coordinates, exactly zero on the boundary."""
    random_factor: Floats
    """(q, q) L, with D = L L'."""
    random_deviations: Floats
    """(J, q, q) of D."""
    residual: ResidualCovariance
    residual_deviations: Floats
    """(J, parameters of R), NaN for one that is on its boundary."""
    log_variance_deviations: Floats
    """(J,) of log σ²."""
    directions: Floats
    """(J − 1, k) the deviations in the likelihood's own parameters."""

    @property
    def n_parameters(self) -> int:
        return len(self.problem.basis.kept) + len(self.optimum.curvatures) + 1

    def kenward_roger_root(self) -> Floats:
        """A root of the covariance of β with the linear Kenward-Roger (1997) adjustment.

        That is Φ + 2Φ Σ_j (Q_j − P_j Φ P_j) Φ over the deviations j, with P = X'W V' W X and Q = X'W V' W V' W X.
        The deviation of σ² adds nothing, since it changes V in proportion to itself.
        """
        terms, rank = self.problem.row_terms(self.optimum.point, self.problem.columns), self.root.shape[1]
        mixture = self.optimum.deviance.root[0, :, :rank]
        changes = self.sensitivities[:-1] - self.log_variance_deviations[:-1, None, None] * np.eye(rank)
        inflation = np.eye(rank) - 2 * (changes @ changes).sum(axis=0)
        for direction in self.directions:
            inflation += 2 * terms.weighted_gram(terms.variation(direction, mixture))
        return np.asarray(self.root @ np.linalg.cholesky(inflation))


def _boundary_scales(problem: Problem, optimum: Optimum) -> Floats:
    # Newton's method closes on the boundary cubically, so the step not taken shows whether that is where it is going.
    pattern, point = problem.pattern, optimum.point
    on_diagonal, following = (pattern.row == pattern.column).nonzero()[0], point.scales[0].copy()
    following[pattern.row[on_diagonal]] += optimum.step[on_diagonal] * point.units(pattern)[0, on_diagonal]
    return np.where((abs(following) < ZERO_SCALE) & optimum.converged, 0, point.scales[0])


def _estimate(problem: Problem, optimum: Optimum) -> Estimate:
    if not np.isfinite(optimum.value):
        raise InputError("not_identifiable", "The likelihood cannot be evaluated for these rows. Use a simpler model.")
    if optimum.smallest_curvature < SUSPECT_CURVATURE or not optimum.converged:
        refuse_unidentified(problem)
    basis, pattern, point, df = problem.basis, problem.pattern, optimum.point, problem.df
    root, relative, entries = optimum.deviance.root[0], optimum.deviance.relative_slopes[0], len(pattern.row)
    sigma = abs(basis.scale / root[-1, -1]) / np.sqrt(df)
    constant = df * (1 + np.log(2 * np.pi * basis.scale**2 / df)) + problem.reml * basis.log_determinant

    curved = optimum.curvatures > FLAT_CURVATURE
    steps = np.zeros((curved.sum() + 1, len(curved)))
    steps[:-1] = (optimum.axes[:, curved] * np.sqrt(2 / optimum.curvatures[curved])).T
    changes = (steps @ relative.reshape(len(relative), root.size)).reshape(len(steps), *root.shape)
    log_variance = changes[:, -1, -1].copy()
    log_variance[-1] = np.sqrt(2 / df)
    directions = steps * point.jacobian(pattern)

    scales, to_user = _boundary_scales(problem, optimum), sigma * problem.to_random @ point.rotation[0]
    factor = to_user * scales
    entry_changes = (pattern.directions.T @ directions[:, :entries].T).T
    on_flat_axis = (abs(optimum.axes[entries:, ~curved]) > ON_FLAT_AXIS).any(axis=1)
    return Estimate(
        problem,
        optimum,
        log_likelihood=-float(optimum.value + constant) / 2,
        coefficients=basis.least_squares - basis.scale * basis.to_fixed @ root[:-1, -1] / root[-1, -1],
        root=sigma * basis.to_fixed @ root[:-1, :-1],
        sensitivities=log_variance[:, None, None] * np.eye(len(root) - 1) - changes[:, :-1, :-1],
        scales=scales,
        random_factor=factor,
        random_deviations=to_user @ entry_changes @ to_user.T + log_variance[:, None, None] * (factor @ factor.T),
        residual=problem.residual.at(point.residual[0], float(sigma**2)),
        residual_deviations=np.where(on_flat_axis, np.nan, steps[:, entries:]),
        log_variance_deviations=log_variance,
        directions=directions[:-1],
    )


def estimate(problem: Problem, near: Estimate | None = None) -> Estimate:
    """`near` is the estimate of a nearly equal problem, to start from."""
    return _estimate(problem, find_optimum(problem, near.optimum.point if near else None))


def estimate_all(problems: Sequence[Problem]) -> list[Estimate | InputError]:
    """Each problem's estimate, or the reason it has none."""
    results: list[Estimate | InputError] = []
    for problem, optimum in zip(problems, find_optima(problems), strict=True):
        try:
            results.append(_estimate(problem, optimum))
        except InputError as error:
            results.append(error)
    return results
