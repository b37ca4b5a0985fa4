"""Does the residuals' spread change with the fitted value, time, exposure, a covariate or a factor?"""

from collections.abc import Iterator

from longmix.diagnostics.edits import suggest
from longmix.diagnostics.evidence import not_applicable, verdict
from longmix.diagnostics.examination import Examination
from longmix.diagnostics.trends import Trend
from longmix.schemas.diagnostics import Check, Suggestion
from longmix.schemas.spec import VarianceForm, VarianceSpec

NAME = "spread"
DESCRIPTIONS: dict[VarianceForm, str] = {
    "power": "Make the residual standard deviation a power of '{}'.",
    "exponential": "Let the residual standard deviation change exponentially with '{}'.",
    "per_level": "Estimate a residual variance for each level of '{}'.",
}


def check(exam: Examination) -> Check:
    if exam.errors_untestable or not exam.trends:
        return not_applicable(NAME, exam.errors_untestable or "There is nothing with which the spread could change.")
    worst = exam.trends[0]
    here, there = worst.topic.words
    seen = f"Beyond what the model allows, the residuals' spread {here} is {worst.effect_size:.3g} times that {there}."
    unseen = "No change in spread was seen with the fitted value, time or the model's variables."
    remedy = "a variance function or another scale" if exam.is_gaussian else "another family or scale"
    advice = f"Intervals will be too narrow for some rows and too wide for others. Try {remedy}."
    suggestions = list(_suggestions(exam)) if worst.is_concern else []
    return verdict(NAME, worst, seen, unseen, advice, suggestions=suggestions)


def _suggestions(exam: Examination) -> Iterator[Suggestion]:
    yield from exam.rescalings
    trends = [own.topic for own in exam.trends if own.is_concern and exam.is_gaussian]
    # The best form for every variable comes before the second best for any.
    options = sorted((rank, at, form) for at, trend in enumerate(trends) for rank, form in enumerate(_forms(trend)))
    for form, column in dict.fromkeys((form, trends[at].column) for _, at, form in options):
        if column is not None:
            residual = exam.spec.residual.model_copy(update={"variance": VarianceSpec(form=form, of=column)})
            yield suggest(DESCRIPTIONS[form].format(column), exam.spec, residual=residual)


def _forms(trend: Trend) -> Iterator[VarianceForm]:
    if trend.form == "monotone":
        yield from ("power", "exponential") if trend.positive else ("exponential",)
    if trend.few_values:
        yield "per_level"
