"""Does the mean bend over time, exposure or a covariate in a way that the model misses?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from longmix.diagnostics.axes import bases_in
from longmix.diagnostics.bends import Spline
from longmix.diagnostics.edits import suggest, with_variable
from longmix.diagnostics.evidence import not_applicable, verdict
from longmix.diagnostics.examination import Examination
from longmix.errors import listing
from longmix.schemas.diagnostics import Check, Suggestion
from longmix.schemas.spec import CurveName, ExposureResponseSpec

NAME = "curvature"
FURTHER_DF = (2, 5)
RICHER_CURVES: dict[CurveName, tuple[CurveName, ...]] = {
    "linear": ("emax", "sigmoid_emax"),
    "log_linear": ("emax", "sigmoid_emax"),
    "emax": ("sigmoid_emax",),
}


def check(exam: Examination) -> Check:
    tests = exam.bends.tests
    if not tests:
        return not_applicable(NAME, "There is no time or numeric covariate over which the mean could bend further.")
    worst = tests[0]
    seen = (
        f"The residuals follow a pattern over '{worst.topic.column}' that the mean misses, "
        f"of about {worst.effect_size:.2g} residual standard deviations."
    )
    unseen = f"No missed pattern was seen over {listing(dict.fromkeys(own.topic.column for own in tests))}."
    advice = "Estimates and forecasts may be biased. Try a more flexible mean."
    suggestions = list(_suggestions(exam)) if worst.is_concern else []
    return verdict(NAME, worst, seen, unseen, advice, suggestions=suggestions)


def _suggestions(exam: Examination) -> Iterator[Suggestion]:
    spec = exam.spec
    if spec.exposure_response is not None:
        for description, curve in _other_curves(exam, spec.exposure_response):
            yield suggest(description, spec, exposure_response=curve)
    # A spline in the exposure would compete with the curve.
    splines = [spline for spline in exam.bends.cures if spline.axis.role != "exposure"]
    if splines:
        yield _with_splines(exam, splines)
    yield from exam.rescalings
    # Once the bend no longer inflates the residual variance, finer detail may show.
    for further in FURTHER_DF if splines else ():
        yield _with_splines(exam, [replace(spline, df=spline.df + further) for spline in splines])


def _with_splines(exam: Examination, splines: Sequence[Spline]) -> Suggestion:
    formula = exam.spec.formula
    for spline in splines:
        replaced = {spline.axis.text, *(call.text for call in bases_in(exam.fitted, spline.axis.text))}
        formula = with_variable(formula, replaced, spline.text)
    return suggest(f"Let the mean bend, with {' and '.join(own.text for own in splines)}.", exam.spec, formula=formula)


def _other_curves(exam: Examination, curve: ExposureResponseSpec) -> Iterator[tuple[str, ExposureResponseSpec]]:
    roles = {test.topic.role for test in exam.bends.tests if test.is_concern}
    for name in RICHER_CURVES.get(curve.curve, ()) if "exposure" in roles else ():
        # The slope of a straight curve becomes the height of a saturating one.
        random = ["emax" if parameter == "slope" else parameter for parameter in curve.random]
        hold = {parameter: value for parameter, value in curve.hold.items() if parameter != "slope"}
        yield f"Use the '{name}' curve.", curve.model_copy(update={"curve": name, "random": random, "hold": hold})
    if curve.delay == "none" and exam.spec.time is not None and exam.spec.subject is not None and "time" in roles:
        yield "Let the effect lag behind the exposure.", curve.model_copy(update={"delay": "effect_compartment"})
