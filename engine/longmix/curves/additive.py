"""The optimum of a curve whose random effects are additive, so that its likelihood is exactly Gaussian.

Two steps alternate. With V held, the curve is a weighted least-squares problem. With the curve linearised, V is that
of a linear mixed model. Where neither moves, the gradient of the exact likelihood is zero.
"""

from dataclasses import dataclass, replace

from longmix.arrays import Floats, Mask
from longmix.curves.descent import ACCEPTABLE_GAIN, Descent, descend
from longmix.curves.problem import CurveProblem, gram_of
from longmix.curves.profile import WELL_KNOWN, curve_errors
from longmix.curves.starts import find_starts
from longmix.design.record import Design
from longmix.estimation.estimate import Estimate, estimate
from longmix.estimation.problem import Problem
from longmix.fitted.state import Progress
from longmix.linear.reweighting import depends_on_fitted, reweighted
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


@dataclass(frozen=True)
class AdditiveOptimum:
    descent: Descent
    covariance: Estimate
    """Of the linearised model, with parameters on the edge of their range held there."""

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
            return reweighted(linear, encoding, self.reml, lambda _share: None)
        return estimate(Problem(linear, encoding, self.reml), near)

    def on_edge(self, point: Floats) -> Mask:
        return self.problem.space.on_edge(point)[self.problem.space.own]

    def settle(self, point: Floats) -> AdditiveOptimum:
        """From a point that is already near an optimum."""
        problem, found, iterations = self.problem, None, 0
        for _ in range(MAX_ROUNDS):
            found = self.covariance(problem.linearised(point, self.on_edge(point)), found)
            descent = descend(problem.squares(gram_of(found)), problem.space, point)
            iterations += descent.iterations + 1
            if not descent.fallen > SETTLED_GAIN:
                return AdditiveOptimum(replace(descent, iterations=iterations), found)
            point = descent.end.point
        assert found is not None
        return AdditiveOptimum(replace(descent, gain=max(descent.fallen, ACCEPTABLE_GAIN)), found)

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

    def run(self, progress: Progress) -> AdditiveOptimum:
        problem = self.problem
        gram = gram_of(self._drug_free_covariance())
        starts = find_starts(problem, gram)
        progress(0.3)
        best = self.settle(descend(problem.squares(gram), problem.space, starts.valleys[0], ROUGH_GAIN).end.point)
        progress(0.5)
        best = self.challenge(best, starts.valleys[1:])
        errors = curve_errors(best.descent.end, problem.space)
        if not best.descent.converged or (errors[problem.curve.positive] > WELL_KNOWN).any():
            best = self.challenge(best, starts.others)
        progress(0.7)
        return best

    def _drug_free_covariance(self) -> Estimate:
        """With independent residuals, since any other structure would take the missing effect for its own."""
        encoding = self.problem.encoding
        plain = encoding.model_copy(update={"spec": encoding.spec.model_copy(update={"residual": ResidualSpec()})})
        return estimate(Problem(self.problem.design, plain, reml=False))
