"""Are the residuals skewed, or their tails heavier or lighter than the model's?"""

import numpy as np

from longmix.diagnostics.evidence import Departure, counted, not_applicable, ranked, verdict
from longmix.diagnostics.examination import Examination
from longmix.diagnostics.moments import FEWEST_VALUES, shape, two_sided
from longmix.schemas.diagnostics import Check

NAME = "normality"
# Up to this many outliers are better looked at one by one than blamed on the distribution.
FEW_OUTLIERS = 3
# Below this, a conditional residual says too little about its own error for the correction to be trusted.
LEAST_PURITY = 0.6


def check(exam: Examination) -> Check:
    if exam.errors_untestable or exam.errors.informative.sum() < FEWEST_VALUES + FEW_OUTLIERS:
        return not_applicable(NAME, exam.errors_untestable or "There are too few residuals to judge their shape.")
    if exam.spec.method == "fixed_effects":
        return not_applicable(NAME, "The within estimator leaves no independent residuals to test.")
    # The normalised residuals are independent, so their test is exact, but they hold the random effects too. The
    # conditional ones are nearly free of those. A concern needs both.
    own, normalised = exam.levelled[exam.errors.informative], exam.residuals.normalised
    purity, tests = max(exam.errors.variances[exam.errors.informative].mean(), LEAST_PURITY), []
    for moment, exact in zip(shape(own, purity), shape(normalised), strict=True):
        deviate = min(moment.deviate, exact.deviate, key=abs)
        tests.append(Departure(moment.words, deviate, two_sided(deviate), moment.value, moment.notable))
    worst = ranked(tests)[0]
    kind = "residuals" if exam.is_gaussian else "quantile residuals"
    seen, unseen = f"The {kind} {worst.topic}.", f"Neither skewness nor unusual tails were seen in the {kind}."
    if worst.is_concern and _due_to_outliers(exam):
        advice = f"That comes from {counted(len(exam.outliers), 'outlying row')}: look at the data there first."
        return verdict(NAME, worst, seen, unseen, advice, rows=exam.residuals.row[exam.outliers].tolist())
    advice = (
        "Prediction intervals will not have their stated coverage; tests of the fixed effects suffer much less. "
        "Try another scale or family."
    )
    return verdict(NAME, worst, seen, unseen, advice, suggestions=exam.rescalings if worst.is_concern else [])


def _due_to_outliers(exam: Examination) -> bool:
    if not 0 < len(exam.outliers) <= FEW_OUTLIERS:
        return False
    rest = exam.levelled[exam.errors.informative & ~np.isin(exam.design.owner, exam.design.owner[exam.outliers])]
    return len(rest) >= FEWEST_VALUES and not any(moment.notable for moment in shape(rest))
