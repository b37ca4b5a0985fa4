"""Running every check, and trying out what they suggest."""

from collections.abc import Callable
from typing import TypeAlias

from longmix.design.learn import prepare
from longmix.diagnostics.checks import (
    boundary,
    convergence,
    curvature,
    dispersion,
    influence,
    normality,
    outlying_observations,
    outlying_subjects,
    random_effects_normality,
    sample_size,
    serial_correlation,
    spread,
    transformation,
)
from longmix.diagnostics.examination import Examination
from longmix.errors import InputError
from longmix.fitted.record import Fitted
from longmix.fitted.rows import RowsInMemory
from longmix.kinds import fit_prepared
from longmix.schemas.diagnostics import Check, Diagnostics
from longmix.schemas.spec import Spec

Checker: TypeAlias = Callable[[Examination], Check]

CHECKS: tuple[Checker, ...] = (
    curvature.check,
    spread.check,
    dispersion.check,
    serial_correlation.check,
    normality.check,
    random_effects_normality.check,
    transformation.check,
    outlying_observations.check,
    outlying_subjects.check,
    influence.check,
    boundary.check,
    sample_size.check,
    convergence.check,
)
# Each suggestion that is tried costs a fit. Beyond this many rows, that is left to the user.
MOST_ROWS_TO_TRY = 50_000
MOST_SUGGESTIONS = 5


def diagnose(fitted: Fitted) -> Diagnostics:
    exam = Examination(fitted)
    trials = Trials(exam)
    checks = [trials.sifted(checker, checker(exam)) for checker in CHECKS]
    return Diagnostics(checks=checks, influence=[deletion.document for deletion in exam.deletions])


class Trials:
    """Fits of suggested specs to the model's own rows. Several checks may suggest the same one."""

    def __init__(self, exam: Examination) -> None:
        self._exam = exam
        self._tried: dict[str, Examination | None] = {}

    def sifted(self, checker: Checker, check: Check) -> Check:
        """With only the first suggestion that ends the concern. If none does, the message says what was tried."""
        distinct = {own.spec.model_dump_json(): own for own in check.suggestions if own.spec != self._exam.spec}
        suggestions, tried = list(distinct.values())[:MOST_SUGGESTIONS], []
        if self._exam.design.n_rows > MOST_ROWS_TO_TRY:
            return check.model_copy(update={"suggestions": suggestions})
        for suggestion in suggestions:
            if refitted := self._refitted(suggestion.spec):
                if checker(refitted).status != "concern":
                    return check.model_copy(update={"suggestions": [suggestion.model_copy(update={"verified": True})]})
                tried.append(suggestion.description)
        note = f" These changes were tried, and none ends it alone: {' '.join(tried)}" if tried else ""
        return check.model_copy(update={"suggestions": [], "message": check.message + note})

    def _refitted(self, spec: Spec) -> Examination | None:
        key, table = spec.model_dump_json(), self._exam.fitted.rows.whole.table
        if key not in self._tried:
            try:
                prepared = prepare(table, spec)
                state = fit_prepared(prepared)
            except InputError:
                self._tried[key] = None
            else:
                refitted = Fitted(state, RowsInMemory(table, prepared))
                self._tried[key] = Examination(refitted) if state.summary.converged else None
        return self._tried[key]
