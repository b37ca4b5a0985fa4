"""From a design to the maximum of its likelihood in working coordinates, and back to the user's units."""

from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats
from longmix.design.encoding import Encoding
from longmix.design.record import Design
from longmix.estimation.estimate import ZERO_SCALE
from longmix.estimation.search import RESTART_SCALES
from longmix.estimation.working import FixedBasis, orthonormal_columns, orthonormal_random, triangle
from longmix.families.family import Family
from longmix.fitted.state import Progress
from longmix.generalized.density import RowDensity, Rows
from longmix.generalized.refusals import refuse_unidentified
from longmix.integration.maximise import Maximum, is_tiny, maximise
from longmix.likelihood.parameters import Pattern

# The effects start with at least this share of the variance on the link's scale, so as not to begin on a boundary.
SMALLEST_SHARE = 0.05
# Counts and binary values show less of their subjects' spread than there is.
DISCRETE_START = 0.7
# Effects after the first start at this share of it.
LATER_START = 0.4
# Beside a correlated pair that starts with nearly all the variation, other directions have about this SD.
FAINT_START = 0.05
# Inside every family's range.
LARGEST_DISPERSION_START = 0.5


@dataclass(frozen=True)
class Estimate:
    """Sampling error is carried as J deviations (see `longmix.intervals`), of which only the first r change β."""

    maximum: Maximum[RowDensity]
    basis: FixedBasis
    coefficients: Floats
    root: Floats
    """(p, r) the deviations of β."""
    scales: Floats
    """(q,) root eigenvalues of D in working coordinates, on the link's scale and exactly zero on the boundary."""
    random_factor: Floats
    random_deviations: Floats
    """(J, q, q) of D."""
    family: Family
    dispersion_deviations: Floats
    """(J,)."""


def _dispersion(family: Family, linked: Floats, variance: float) -> float:
    """The one that gives a typical row this variance on the link's scale."""
    if family.link.name == "identity":
        return variance
    typical = np.median(linked)
    per_unit = family.link.slope(typical) ** 2 / family.variance(family.link.inverse(typical))
    return min(float(variance * per_unit), LARGEST_DISPERSION_START)


def _start(density: RowDensity, residual: Floats, unit: float) -> Floats:
    """From how the least-squares residuals of the linked response divide between and within subjects."""
    rows, family, pattern = density.rows, density.family, density.pattern
    total = within = residual @ residual / len(residual)
    if density.n_effects and len(residual) > len(rows.sizes):
        deviations = residual - rows.spread(rows.total(residual) / rows.sizes)
        within = deviations @ deviations / (len(residual) - len(rows.sizes))
    spread = max(np.sqrt(max(total - within, SMALLEST_SHARE * total)), DISCRETE_START * family.discrete) / unit
    entries = spread * (pattern.row == pattern.column) * np.where(pattern.row, LATER_START, 1)
    dispersion = density.reference_dispersion * np.clip(within / total, ZERO_SCALE, 1)
    return np.concatenate(
        [np.zeros(len(rows.fixed)), entries, [family(dispersion).coordinate] if family.parameter else []]
    )


def _restarts(density: RowDensity, start: Floats) -> list[Floats]:
    """With smaller and larger random effects and, in a tiny study, with all of their variation along one direction."""
    entries, pattern, q = start[density.entries], density.pattern, density.n_effects
    others = [scale * entries for scale in RESTART_SCALES if q]
    if is_tiny(density):
        axes, pairs = np.eye(q), zip(pattern.row, pattern.column, strict=True)
        tied = [axes[column] + sign * axes[row] for row, column in pairs if row != column for sign in (1, -1)]
        # An SD that starts at 0 stays there, so these find the optima of the models with one effect.
        factors = [np.diag(axis) for axis in axes]
        for direction in (max(RESTART_SCALES) * own for own in tied):
            factors.append(np.linalg.cholesky(np.outer(direction, direction) + FAINT_START**2 * axes))
        others += [entries.max() * factor[pattern.row, pattern.column] for factor in factors]
    return [np.concatenate([start[: density.entries.start], own, start[density.entries.stop :]]) for own in others]


def _working(encoding: Encoding, design: Design, family: Family) -> tuple[RowDensity, Floats, FixedBasis, float]:
    """The density about the least-squares fit, its start, and the change in η that a working parameter of 1 makes."""
    assert design.response is not None
    offset = np.zeros(design.n_rows) if design.offset is None else design.offset
    linked = family.link.forward(family.starting_mean(design.response))
    columns, basis = orthonormal_columns(design.fixed, linked - offset, encoding.has_intercept)
    response, residual, unit = design.response, columns[-1] * basis.scale, abs(basis.scale)
    if family.link.name == "identity":
        # A response far from zero would lose digits in every y − η.
        response, offset = residual, np.zeros(design.n_rows)
    else:
        offset, unit = linked - residual, 1.0 if family.discrete else min(unit, 1.0)
    random, to_random = orthonormal_random(design.random, encoding.random_blocks, encoding.random_names)
    rows = Rows(response, offset, design.censoring, unit * columns[:-1], unit * random, design.sizes)
    pattern, dispersion = Pattern.of(encoding.random_blocks), _dispersion(family, linked, basis.scale**2)
    density = RowDensity(rows, type(family), pattern, unit * to_random, dispersion)
    return density, _start(density, residual, unit), basis, unit


def estimate(encoding: Encoding, design: Design, family: Family, progress: Progress) -> Estimate:
    density, start, basis, unit = _working(encoding, design, family)
    refuse_unidentified(encoding, design, density)
    maximum = maximise(density, start, encoding.spec.quadrature_points, progress, _restarts(density, start))
    density, parameters, rank = maximum.density, maximum.at.parameters, len(basis.kept)

    deviations = maximum.deviations
    if encoding.spec.vcov == "cr0":
        deviations = maximum.at.scores.T @ deviations.T @ deviations
    deviations = triangle(deviations.T) if deviations.size else np.zeros((len(parameters),) * 2)

    family, dispersion_slope = density.family_at(parameters)
    rotation, scales = density.axes(parameters)
    if maximum.optimum.converged:
        # Newton's method closes on a boundary cubically, so the step not taken shows whether it is going there.
        following = unit * density.axes(parameters + maximum.optimum.step)[1]
        scales = np.where(following < ZERO_SCALE * np.sqrt(min(family.link_variance() or 1, unit**2)), 0, scales)
    kept = rotation * (scales > 0) @ rotation.T
    changes = density.to_random @ density.factor(deviations) @ (density.to_random @ kept @ density.factor(parameters)).T
    return Estimate(
        maximum,
        basis,
        coefficients=basis.least_squares + unit * basis.to_fixed @ parameters[:rank],
        root=unit * basis.to_fixed @ deviations[:rank, :rank].T,
        scales=unit * scales,
        random_factor=density.to_random @ rotation * scales,
        random_deviations=changes + changes.mT,
        family=family,
        dispersion_deviations=dispersion_slope * deviations[:, -1:].sum(axis=1),
    )
