"""Solving Σ_i D_i'V_i⁻¹(y_i − μ_i) = 0 by Fisher scoring (Liang and Zeger 1986).

D is dμ/dβ, and V = scale × A^½ C A^½ with A the family's variance function and C the working correlation. The
coefficients γ are those of orthonormal working columns, counted from a least-squares start.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from longmix.arrays import Floats
from longmix.design.encoding import Encoding
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.estimation.working import FixedBasis, orthonormal_columns
from longmix.families.catalogue import FAMILIES
from longmix.families.family import Family
from longmix.fitted.coefficients import Coefficients, DfRule
from longmix.gee.moments import matched_family, pearson_rows
from longmix.gee.working_correlation import working_correlation
from longmix.generalized.separation import refuse_separation
from longmix.residuals.covariance import ResidualCovariance

# In standard errors. The correlation and the coefficients take turns, so each digit costs about one iteration.
STEP_TOLERANCE = 1e-8
MAX_ITERATIONS = 200
# Where the equations have no solution, standard errors grow faster than the steps, so the steps must shrink too.
SETTLED_PREDICTOR = 1e-5
# A step may multiply a mean by e to this power. Under a log link, a longer one can overflow.
LONGEST_RISE = 5.0
# A step that undoes more than this share of the one before shows that full steps overshoot.
OVERSHOOT = 0.5


@dataclass(frozen=True)
class Solution:
    """r columns of X are not aliased."""

    basis: FixedBasis
    gamma: Floats
    family: Family
    working: ResidualCovariance
    """Its variance is the scale."""
    whitened: Floats
    """(r + 1, n) D, then y − μ, each times a root of scale × V⁻¹."""
    iterations: int = 0
    step_length: float = np.inf
    converged: bool = False

    def coefficients(self, names: Sequence[str], root: Floats, df: DfRule) -> Coefficients:
        return Coefficients(
            names=names,
            estimate=self.basis.least_squares + self.basis.to_fixed @ self.gamma,
            root=root,
            null_space=self.basis.null_space,
            aliased=self.basis.aliased,
            df=df,
        )

    def root(self, scale: float) -> Floats:
        """(p, r) a root of the model-based covariance."""
        slopes = self.whitened[:-1]
        return np.asarray(self.basis.to_fixed @ np.linalg.inv(np.linalg.cholesky(slopes @ slopes.T / scale)).T)


class Equations:
    def __init__(self, design: Design, encoding: Encoding) -> None:
        assert design.response is not None
        self.design, self.encoding, self.family = design, encoding, FAMILIES[encoding.spec.family]()
        self.family.refuse_outside_support(design, encoding.response_name)
        refuse_separation(encoding, design, self.family)
        linked = self.family.link.forward(self.family.starting_mean(design.response))
        net = linked if design.offset is None else linked - design.offset
        columns, self.basis = orthonormal_columns(design.fixed, net, encoding.has_intercept)
        if not len(self.basis.kept):
            raise InputError("invalid_formula", "The formula leaves no coefficient to estimate. Add a term.")
        self.columns, residuals = columns[:-1], self.basis.scale * columns[-1]
        self.is_linear = self.family.link.name == "identity"
        # A linear model is solved about its start, where a response far from zero has no digits to lose.
        self.response: Floats = residuals if self.is_linear else design.response
        self.start: Floats | float = 0.0 if self.is_linear else linked - residuals

    def _at(self, gamma: Floats, working: ResidualCovariance) -> Solution:
        predictor = self.start + gamma @ self.columns
        family = matched_family(self.family, self.response, predictor)
        rows = np.empty((len(self.columns) + 1, len(predictor)))
        weights, rows[-1] = pearson_rows(family, self.response, predictor)
        np.multiply(self.columns, weights, out=rows[:-1])
        working, precision = working_correlation(working, self.design, rows[-1])
        return Solution(self.basis, gamma, family, working, precision.whiten(rows))

    def _iterate(self, gamma: Floats, working: ResidualCovariance) -> Solution:
        rate, previous, iteration = 1.0, np.zeros(len(gamma)), 0
        while True:
            found = self._at(gamma, working)
            gram, working = found.whitened @ found.whitened.T, found.working
            information, score = gram[:-1, :-1], gram[:-1, -1]
            step = np.linalg.lstsq(information, score)[0]
            length = np.sqrt(abs(step @ score) / working.variance)
            converged = length < STEP_TOLERANCE and (self.is_linear or np.linalg.norm(step) < SETTLED_PREDICTOR)
            if converged or iteration == MAX_ITERATIONS:
                return replace(found, iterations=iteration, step_length=length, converged=bool(converged))
            if -(score @ previous) > OVERSHOOT * (previous @ information @ previous):
                rate /= 2
            previous, iteration = step, iteration + 1
            gamma = gamma + rate * self._bounded(step)

    def _bounded(self, step: Floats) -> Floats:
        if self.family.link.name != "log":
            return step
        return step * (LONGEST_RISE / max(LONGEST_RISE, float((step @ self.columns).max())))

    def independent(self) -> Solution:
        """The fit that takes every row for a different subject."""
        return self._iterate(np.zeros(len(self.columns)), ResidualCovariance())

    def solve(self) -> Solution:
        first, spec = self.independent(), self.encoding.spec.residual
        if spec.correlation == "independent":
            return first
        starts = ResidualCovariance.starts(spec, self.design, self.encoding.visits or (), (), first.whitened[-1])
        return self._iterate(first.gamma, starts[0])
