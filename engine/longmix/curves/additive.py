"""The optimum of a curve whose random effects are additive, so that its likelihood is exactly Gaussian.

Two steps alternate. With V held, the curve is a weighted least-squares problem. With the curve linearised, V is that
of a linear mixed model. Where neither moves, the gradient of the exact likelihood is zero.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from longmix.arrays import Floats, Mask
from longmix.curves.descent import ACCEPTABLE_GAIN, Descent, descend
from longmix.curves.problem import CurveProblem, Gram, gram_of
from longmix.curves.profile import PROFILE_GAIN, WELL_KNOWN, Profile
from longmix.curves.starts import Starts, find_starts
from longmix.design.record import Design
from longmix.estimation.estimate import Estimate, estimate
from longmix.estimation.problem import Problem
from longmix.fitted.state import Progress
from longmix.linear.reweighting import depends_on_fitted, reweighted, with_residual
from longmix.schemas.spec import ResidualSpec

MAX_ROUNDS = 50
# A round that gains less deviance than this moves the estimates by under 1e-3 of their standard errors.
SETTLED_GAIN = 1e-6
# Enough to tell one valley from another.
ROUGH_GAIN = 1e-3
# V suits the optimum that it was fitted at, so another that is this much worse under it may yet be the better.
RIVAL_MARGIN = 2.0
# Two ends are the same optimum if the deviance predicts less than this between them.
SAME_OPTIMUM = 0.1
# At an optimum the curve and its linearisation agree to `ACCEPTABLE_GAIN` in deviance, far closer than this.
FALSE_PROMISE = 1e-3


@dataclass(frozen=True)
class AdditiveOptimum:
    descent: Descent
    covariance: Estimate
    """Of the linearised model."""
    held: Mask
    """The curve's parameters that it leaves out: those on the edge of their range, or that could not move."""

    @property
    def point(self) -> Floats:
        return self.descent.end.point


@dataclass(frozen=True)
class AdditiveSearch:
    problem: CurveProblem
    reml: bool

    def covariance(self, linear: Design, near: Estimate | None) -> Estimate:
        encoding = self.problem.encoding
        if depends_on_fitted(encoding.spec):
            return reweighted(linear, encoding, self.reml)
        return estimate(Problem(linear, encoding, self.reml), near)

    def settle(self, point: Floats) -> AdditiveOptimum:
        """From a point that is already near an optimum.

        Where a curve is all but a step, its linearisation can gain by a move of many orders of magnitude that the curve
        cannot follow. Its likelihood is then not the curve's, unless the parameters of the shape are held.
        """
        best = self._alternate(point, np.zeros_like(self.problem.curve.positive))
        # With σ² estimated, the weighted squares of a linear model sum to this.
        promised = self.problem.design.n_rows - self.reml * len(best.covariance.problem.basis.kept)
        if best.descent.end.value > promised + FALSE_PROMISE:
            return self._alternate(best.point, self.problem.curve.positive)
        return best

    def _alternate(self, point: Floats, stuck: Mask) -> AdditiveOptimum:
        problem, found, iterations = self.problem, None, 0
        for _ in range(MAX_ROUNDS):
            held = stuck | problem.space.on_edge(point)
            found = self.covariance(problem.linearised(point, held), found)
            descent = descend(problem.squares(gram_of(found)), problem.space, point)
            iterations += descent.iterations + 1
            if not descent.fallen > SETTLED_GAIN:
                return AdditiveOptimum(replace(descent, iterations=iterations), found, held)
            point = descent.end.point
        assert found is not None
        return AdditiveOptimum(replace(descent, gain=max(descent.fallen, ACCEPTABLE_GAIN)), found, held)

    def challenge(self, best: AdditiveOptimum, starts: list[Floats]) -> AdditiveOptimum:
        """The best of the optima that further starts lead to."""
        seen = [best.descent.end]
        for start in starts:
            end = descend(self.problem.squares(gram_of(best.covariance)), self.problem.space, start, ROUGH_GAIN).end
            gaps = ((end.point - other.point, other.curvature) for other in seen)
            known = any(gap @ curvature @ gap < 2 * SAME_OPTIMUM for gap, curvature in gaps)
            margin = best.descent.end.value - end.value
            if margin > ROUGH_GAIN or (not known and margin > -RIVAL_MARGIN):
                seen.append(end)
                rival = self.settle(end.point)
                if rival.covariance.log_likelihood > best.covariance.log_likelihood + SETTLED_GAIN:
                    best = rival
        return best

    @cached_property
    def starts(self) -> Starts:
        return find_starts(self.problem, self._drug_free_gram)

    def run(self, progress: Progress) -> AdditiveOptimum:
        problem, (first, *valleys) = self.problem, self.starts.valleys
        progress(0.3)
        best = self.settle(descend(problem.squares(self._drug_free_gram), problem.space, first, ROUGH_GAIN).end.point)
        progress(0.5)
        best = self.challenge(best, valleys)
        if not best.descent.converged or (self.profile(best).errors[problem.curve.positive] > WELL_KNOWN).any():
            best = self.challenge(best, self.starts.others)
        progress(0.7)
        return best

    def profile(self, best: AdditiveOptimum) -> Profile:
        """With V held, as it is for the standard errors."""
        space, surface, end = self.problem.space, self.problem.squares(gram_of(best.covariance)), best.descent.end

        def refit(position: int, value: float, near: Floats) -> tuple[float, Floats]:
            found = descend(surface, space.widened().holding(position, value), near, PROFILE_GAIN).end
            return found.value - end.value, found.point

        conditional = np.sqrt(2) / end.scales[space.own]
        return Profile(space, end.point, end.errors[space.own], next(iter(conditional), 1), refit)

    @cached_property
    def _drug_free_gram(self) -> Gram:
        """With independent residuals, since any other structure would take the missing effect for its own."""
        plain = with_residual(self.problem.encoding, ResidualSpec())
        return gram_of(estimate(Problem(self.problem.design, plain, reml=False)))
