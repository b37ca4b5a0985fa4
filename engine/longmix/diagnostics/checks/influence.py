"""Does one subject move a coefficient further than chance allows, and far enough to change a conclusion?"""

from longmix.diagnostics.evidence import Departure, not_applicable, verdict
from longmix.diagnostics.examination import Examination
from longmix.schemas.diagnostics import Check

NAME = "influence"
# In standard errors. A shift of this size takes a p-value of 0.05 to about 0.15.
NOTABLE_CHANGE = 0.5
# Where only the mean is assumed, or the effects act through a curve, subjects' scores have heavy tails even if the
# model is right. A subject then has to make up most of the coefficient's variance.
NOTABLE_WITH_HEAVY_TAILS = 0.75


def check(exam: Examination) -> Check:
    curve = exam.spec.exposure_response
    heavy_tails = not exam.linearised.trusts_covariance or (curve is not None and curve.random)
    notable = NOTABLE_WITH_HEAVY_TAILS if heavy_tails else NOTABLE_CHANGE
    # Their p-values already allow for every subject and coefficient.
    tests = [
        Departure(own.document, change, own.p_value, abs(change), abs(change) > notable)
        for own in exam.deletions
        if (change := own.document.change_in_std_errors) is not None
    ]
    if not tests:
        return not_applicable(NAME, "Influence needs several subjects who inform the same coefficients.")
    tests.sort(key=lambda own: (not own.is_concern, -own.effect_size))
    worst = tests[0]
    moves = f"subject '{worst.topic.subject}' would move '{worst.topic.term}' by {worst.statistic:.2f} standard errors"
    seen, unseen = f"Leaving out {moves}.", f"No undue influence was seen. At most, leaving out {moves}."
    advice = "Check that subject's records, and report the result with and without them."
    return verdict(NAME, worst, seen, unseen, advice, subjects=[own.topic.subject for own in tests if own.is_concern])
