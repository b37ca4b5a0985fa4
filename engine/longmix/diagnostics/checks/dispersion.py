"""Do counts vary more, or less, than Poisson's distribution allows?"""

import numpy as np

from longmix.diagnostics.edits import suggest
from longmix.diagnostics.evidence import Departure, not_applicable, verdict
from longmix.diagnostics.examination import Examination
from longmix.diagnostics.moments import two_sided
from longmix.schemas.diagnostics import Check

NAME = "dispersion"
# Of the quantile residuals' variance to 1. Standard errors are then out by 5%.
NOTABLE_RATIO = 1.1


def check(exam: Examination) -> Check:
    if exam.errors_untestable or exam.spec.family != "poisson":
        return not_applicable(NAME, exam.errors_untestable or "Only the Poisson family takes its dispersion as known.")
    model = exam.errors
    df = model.variances.sum()
    ratio = model.conditional @ model.conditional / df
    # Wilson and Hilferty's normal approximation to chi-square.
    deviate = (np.cbrt(ratio) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df))
    worst = Departure(None, deviate, two_sided(deviate), ratio, not 1 / NOTABLE_RATIO < ratio < NOTABLE_RATIO)
    seen = f"The quantile residuals have variance {ratio:.2f}, where Poisson counts would give 1."
    unseen = "No overdispersion or underdispersion was seen."
    if ratio < 1:
        return verdict(NAME, worst, seen, unseen, "Standard errors are too large. Try `vcov` 'cr0'.")
    suggestion = suggest("Use the negative binomial family.", exam.spec, family="negative_binomial")
    advice = "Standard errors are too small. Try a family with a dispersion."
    return verdict(NAME, worst, seen, unseen, advice, suggestions=[suggestion])
