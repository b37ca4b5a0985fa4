"""Did the fit reach an optimum? The other checks assume that it did."""

from longmix.diagnostics.edits import simpler_random_parts
from longmix.diagnostics.examination import Examination
from longmix.fitted.summarise import NOT_CONVERGED
from longmix.schemas.diagnostics import Check

NAME = "convergence"


def check(exam: Examination) -> Check:
    if exam.fitted.state.summary.converged:
        return Check(name=NAME, status="ok", message="The fit ended at an optimum.")
    suggestions = list(simpler_random_parts(exam.spec, exam.encoding.subject_grouping, to_none=False))
    message = f"{NOT_CONVERGED.message} The other checks are unreliable too."
    return Check(name=NAME, status="concern", message=message, suggestions=suggestions)
