"""Are the subjects' random effects skewed, or their tails heavier or lighter than normal ones?"""

from longmix.diagnostics.evidence import Departure, not_applicable, ranked, verdict
from longmix.diagnostics.examination import Examination
from longmix.diagnostics.moments import FEWEST_VALUES, shape, two_sided
from longmix.schemas.diagnostics import Check

NAME = "random_effects_normality"


def check(exam: Examination) -> Check:
    if not exam.linearised.effects:
        return not_applicable(NAME, "The model has no random effects of subjects whose predictions should look normal.")
    tests = [
        Departure(f"'{effect.name}' {own.words}", own.deviate, two_sided(own.deviate), own.value, own.notable)
        for effect in exam.effects
        if len(effect.values) >= FEWEST_VALUES
        for own in shape(effect.values)
    ]
    if not tests:
        return not_applicable(NAME, f"Judging their shape takes {FEWEST_VALUES} subjects whose effects vary.")
    worst = ranked(tests)[0]
    seen = f"The subjects' random effects for {worst.topic}."
    unseen = "Neither skewness nor unusual tails were seen in the subjects' random effects."
    advice = (
        "Predictions for subjects with few rows suffer most. "
        "Try another scale, or look for a missing covariate that sets some subjects apart."
    )
    return verdict(NAME, worst, seen, unseen, advice, suggestions=exam.rescalings if worst.is_concern else [])
