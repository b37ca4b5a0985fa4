"""What the checks share. Each finding is computed once, when a check first asks for it.

Later findings are made with the earlier faults taken out: spread after any bend, and the shape of the residuals after
any change in spread. One fault then seldom raises another's concern.
"""

from functools import cached_property

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.design.response import response_transformation
from longmix.diagnostics.axes import continuous_axes, time_axis
from longmix.diagnostics.bends import Bends, find_bends
from longmix.diagnostics.box_cox import Power, best_power
from longmix.diagnostics.covariance_scores import CovarianceScores
from longmix.diagnostics.edits import suggest, with_response
from longmix.diagnostics.evidence import SIGNIFICANCE, Departure
from longmix.diagnostics.influence import Deletion, deletions
from longmix.diagnostics.linearise import linearise
from longmix.diagnostics.moments import outlier_p_values
from longmix.diagnostics.residuals import row_residuals
from longmix.diagnostics.subject_effects import StandardisedEffect, standardised_effects
from longmix.diagnostics.trends import Trend, find_trends
from longmix.diagnostics.working import WorkingModel
from longmix.fitted.record import Fitted
from longmix.hypotheses.scale import is_measured_scale
from longmix.linear.state import LinearState
from longmix.schemas.diagnostics import Suggestion

# Below this many residual degrees of freedom no test has power, and the approximations fail.
FEWEST_DF = 10
# No row nearer than this can be an outlier among FEWEST_DF or more, so only the others need a p-value.
LEAST_OUTLYING = 2.5


class Examination:
    def __init__(self, fitted: Fitted) -> None:
        self.fitted, self.encoding, self.spec = fitted, fitted.state.encoding, fitted.state.encoding.spec
        self.residuals = row_residuals(fitted)
        self.design = self.residuals.design
        self.linearised = linearise(fitted.state, self.residuals)
        self.time = time_axis(fitted)
        self.axes = continuous_axes(fitted, self.time)

    @property
    def is_gaussian(self) -> bool:
        """Whether the errors are normal and seen in full, so that a residual structure can be asked for."""
        return self.linearised.errors is None and self.linearised.trusts_covariance

    @cached_property
    def errors_untestable(self) -> str | None:
        """Why the checks of the errors do not apply, if they do not."""
        if not self.linearised.trusts_covariance:
            return "This method assumes only the mean, and not how the errors are distributed."
        if self.scores.df < FEWEST_DF or not self.errors.rescaled.any():
            return "Too little is left over from the fit to judge the errors."
        return None

    @cached_property
    def bends(self) -> Bends:
        return find_bends(self.linearised.mean, self.axes, self.linearised.trusts_covariance)

    @cached_property
    def errors(self) -> WorkingModel:
        model = self.linearised.errors
        if model is None:
            return self.bends.straightened
        return model.extended(np.vstack([own.columns() for own in self.bends.cures])) if self.bends.cures else model

    @cached_property
    def scores(self) -> CovarianceScores:
        return CovarianceScores.of(self.errors)

    @cached_property
    def trends(self) -> list[Departure[Trend]]:
        predictions = self.residuals.population
        if self.is_gaussian:
            # A row's fitted value holds some of its own error; its prediction from the other rows does not.
            model = self.linearised.mean
            leverage = np.where(model.informative, 1 - model.variances, 0)
            predictions = self.residuals.latent - model.conditional * model.scales * leverage / (1 - leverage)
        return find_trends(self.fitted, self.scores, predictions, self.axes)

    @cached_property
    def levelled(self) -> Floats:
        """(n,) standardised residuals, with the clearest change in spread divided out."""
        if not self.trends or not self.trends[0].is_concern:
            return self.errors.standardised
        trend = self.trends[0].topic
        return np.asarray(self.errors.standardised / trend.deviations(self.errors)[trend.groups])

    def row_p_values(self, rows: Integers) -> Floats:
        """For so extreme a residual anywhere in the data."""
        return (outlier_p_values(self.levelled[rows], self.scores.df) * self.design.n_rows).clip(max=1)

    @cached_property
    def outliers(self) -> Integers:
        """The most extreme first. An outlier distorts its subject's other residuals, so a subject has only one."""
        rows = np.flatnonzero(abs(self.levelled) > LEAST_OUTLYING)
        rows = rows[self.row_p_values(rows) < SIGNIFICANCE]
        rows = rows[np.argsort(-abs(self.levelled[rows]), kind="stable")]
        return rows[np.sort(np.unique(self.design.owner[rows], return_index=True)[1])]

    @cached_property
    def effect_blocks(self) -> list[list[int]]:
        """The sets of a subject's standard normal effects that D correlates. A curve's own come first, each alone."""
        q = len(self.fitted.state.effect_names)
        of_curve = q - len(self.encoding.random_names)
        blocks = [[of_curve + at for at in block] for block in self.encoding.random_blocks if block]
        return [[at] for at in range(of_curve)] + blocks if q else []

    @cached_property
    def effects(self) -> list[StandardisedEffect]:
        named, drawn = self.linearised.effects, self.linearised.drawn_effects
        if drawn is None:
            return list(standardised_effects(named, *self.bends.straightened.effects))
        return list(standardised_effects(named, drawn, np.eye(len(drawn))[:, :, None].repeat(drawn.shape[1], axis=2)))

    @cached_property
    def power(self) -> Departure[Power] | None:
        """None where the Box-Cox family does not apply."""
        transformation, design, state = response_transformation(self.encoding), self.design, self.fitted.state
        rigid = self.spec.residual.variance or self.spec.exposure_response or design.offset is not None
        if rigid or not isinstance(state, LinearState) or transformation is None or self.errors_untestable:
            return None
        held = [np.ones(design.n_rows)]
        if state.groups:
            held.append(state.groups.at_rows(design, state.groups.estimate))
        return best_power(self.scores, self.residuals.observed, transformation, np.array(held))

    @property
    def rescalings(self) -> list[Suggestion]:
        """Another scale for the response, if the Box-Cox profile asks for one. It may cure several concerns at once."""
        if self.power is not None and self.power.is_concern:
            response = self.power.topic.response
        elif self.power is None and self._is_skewed_like_a_concentration():
            response = f"log({self.encoding.response_name})"
        else:
            return []
        return [suggest(f"Model {response}.", self.spec, formula=with_response(self.spec.formula, response))]

    def _is_skewed_like_a_concentration(self) -> bool:
        """Censored models and curves have no Box-Cox profile. An offset or a held value would lose its meaning."""
        curve, observed = self.spec.exposure_response, self.residuals.observed
        in_units = self.design.offset is not None or (curve is not None and bool(curve.hold))
        if in_units or not is_measured_scale(self.encoding) or observed.min() <= 0:
            return False
        return bool(((observed - observed.mean()) ** 3).sum() > 0)

    @cached_property
    def deletions(self) -> list[Deletion]:
        return deletions(self.linearised.mean, self.fitted.state.coefficients) if self.spec.subject else []
