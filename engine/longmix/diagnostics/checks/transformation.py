"""Would another power of the response fit better?"""

from longmix.diagnostics.evidence import not_applicable, verdict
from longmix.diagnostics.examination import Examination
from longmix.schemas.diagnostics import Check

NAME = "transformation"


def check(exam: Examination) -> Check:
    if exam.power is None:
        return not_applicable(
            NAME,
            exam.errors_untestable
            or "The Box-Cox profile needs a linear Gaussian model of one positive column, "
            "without censoring, an offset or a variance function.",
        )
    power, current = exam.power.topic, exam.encoding.response_name
    seen = (
        f"The Box-Cox profile prefers {power.response} (power {power.exponent:g}) to {current}: "
        f"on a common scale, the residual standard deviation falls by {exam.power.effect_size:.1%}."
    )
    unseen = f"The Box-Cox profile shows no better scale than {current}."
    advice = "Try that scale; `scale` 'response' gives predictions in the original units."
    return verdict(NAME, exam.power, seen, unseen, advice, suggestions=exam.rescalings)
