"""Walks the table of docs/questions.md: every question, of a saved and reloaded model of every kind."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import longmix
from longmix.charts.catalogue import KINDS as CHARTS
from longmix.kinds import KINDS


def read_table():
    page = (Path(__file__).parents[1] / "docs" / "questions.md").read_text(encoding="utf-8")
    lines = next(block for block in page.split("\n\n") if block.startswith("| Question")).splitlines()
    (_, *kinds), _, *rows = ([cell.strip(" ¹²³⁴⁵⁶⁷⁸⁹") for cell in line.strip("|").split("|")] for line in lines)
    return {(kind, question): answer for question, *row in rows for kind, answer in zip(kinds, row, strict=True)}


def simulate():
    study, random = longmix.example_study(24, seed=5), np.random.default_rng(5)
    subject = study.id.str[1:].astype(int) - 1
    conc = random.lognormal(1, 1.2, len(study)) * (study.years > 0)
    emax = random.normal(20, 4, 24)[subject]
    return study.assign(
        site=subject // 4,
        conc=conc,
        marker=study.marker + 3 * (subject // 4),
        inhibited=study.marker - emax * conc / (2 + conc),
        count=random.poisson(np.exp(study.marker / 10 - 3)),
    )


TABLE, STUDY = read_table(), simulate()
OWN = STUDY[STUDY.id == "S002"]
CURVE = {"exposure": "conc", "curve": "emax"}
SPECS = {
    "Linear": {"formula": "log(marker) ~ years * arm + (years | id)"},
    "With sites": {"formula": "log(marker) ~ years * arm + (1 | id) + (1 | site)"},
    "Declared": {"formula": "log(marker) ~ years + arm + (1 | id)", "factors": {"arm": ["control", "treated"]}},
    "Other families": {"formula": "count ~ years * arm + (1 | id)", "family": "poisson"},
    "Censored": {"formula": "log(marker) ~ years * arm + (1 | id)", "censoring": {"lower_limit": 55}},
    "Curve": {"formula": "log(inhibited) ~ years + arm + (1 | id)", "exposure_response": CURVE},
    "Random curve": {
        "formula": "inhibited ~ years + arm + (1 | id)",
        "exposure_response": CURVE | {"random": ["ec50"]},
    },
    "GEE": {"formula": "count ~ years * arm", "family": "poisson", "method": "gee"},
    "Fixed effects": {"formula": "log(marker) ~ years + years:arm", "method": "fixed_effects"},
}
KNOWN = {
    "fixed_effects": {"Intercept": 4, "years": 0.03, "arm[treated]": -0.02},
    "random_effects": [[0.01]],
    "residual": {"variance": 0.001},
}


@cache
def model_of(kind):
    spec = SPECS[kind] | {"subject": "id", "time": "years"}
    state, pages = (longmix.declare(spec, KNOWN) if kind == "Declared" else longmix.fit(STUDY, spec)).save()
    return longmix.Model.load(state, pages.__getitem__)


def predicted(entry, **request):
    def ask(model):
        band = getattr(model.predict(rows=OWN[-1:], scale="response", **request).predictions[0], entry)
        return band and [band.estimate, band.lower, band.upper]

    return ask


def drawn(name):
    def ask(model):
        is_declared = model.summary().n_observations is None
        chart = model.plot(name, **({"history": OWN, "times": [0, 1, 2]} if is_declared else {}))
        return [len(json.dumps(chart, allow_nan=False))]

    return ask


GRID = {"factor": "arm", "at": {"years": 1}}
OF_RESIDUALS = ["observed_predicted", "residuals_fitted", "residuals_time", "qq_residuals", "variogram"]
CHART_QUESTIONS = {
    "Charts of trajectories and residuals": ["trajectories", *OF_RESIDUALS],
    "Chart of one subject": ["subject"],
    "Chart of marginal means": ["marginal_means"],
    "Chart of the exposure-response curve": ["exposure_response"],
    "Chart of the correlation": ["correlation"],
    "Charts of random effects": ["random_effects", "qq_random_effects"],
}
# Each gives numbers from its reply.
QUESTIONS = {
    "`population` prediction": [predicted("population")],
    "`population_average` prediction": [predicted("population_average")],
    "`latent` prediction": [predicted("latent")],
    "`observed` prediction": [predicted("observed")],
    "Prediction from `history`": [predicted("latent", history=OWN[:2])],
    "Covariance": [lambda model: model.covariance(rows=OWN).marginal],
    "Random effects": [lambda model: [own.effects[0].estimate for own in model.random_effects().subjects]],
    "Contrasts": [lambda model: [own.estimate for own in model.contrasts(weights=[{"years": 1}]).contrasts]],
    "Type III tests": [lambda model: [own.p_value for own in model.anova().terms]],
    "Marginal means": [lambda model: [own.estimate for own in model.marginal_means(scale="response", **GRID).means]],
    "Marginal slopes": [lambda model: [own.estimate for own in model.marginal_slopes(**GRID).slopes]],
    "Comparisons": [lambda model: [own.aic for own in longmix.compare([model, model]).models]],
    "Bootstrap": [lambda model: [own.lower for own in model.bootstrap(replicates=5).intervals]],
    "Residuals": [lambda model: [own.normalised for own in model.residuals().rows]],
    "Diagnostics": [lambda model: [own.p_value for own in model.diagnostics().checks if own.name == "curvature"]],
    "Report": [lambda model: [model.report().index("years")]],
} | {question: [drawn(name) for name in names] for question, names in CHART_QUESTIONS.items()}


def test_the_table_covers_every_kind_question_and_chart():
    assert set(TABLE) == {(kind, question) for kind in SPECS for question in QUESTIONS}
    assert {model_of(kind).fitted.state.kind for kind in SPECS} == set(KINDS)
    # That one depends on the formula's covariates, and not on the kind.
    assert {name for names in CHART_QUESTIONS.values() for name in names} == set(CHARTS) - {"residuals_exposure"}


@pytest.mark.parametrize(("kind", "question"), TABLE)
def test_each_cell_is_true(kind, question):
    answer, model = TABLE[kind, question], model_of(kind)
    for ask in QUESTIONS[question]:
        if answer == "no":
            with pytest.raises(longmix.InputError) as refusal:
                ask(model)
            assert refusal.value.code == "not_applicable"
        elif answer == "null":
            assert ask(model) is None
        else:
            numbers = np.array(ask(model), dtype=float)
            assert answer == "yes"
            assert numbers.size
            assert np.isfinite(numbers).all()


@pytest.mark.parametrize("kind", SPECS)
@pytest.mark.parametrize("scale", ["model", "response"])
def test_predictions_as_json_are_those_of_the_reply(kind, scale):
    model, rows = model_of(kind), STUDY.groupby("id").tail(1)[:3].assign(years=[0, 1, 99], id=["S002", None, "new"])
    assert (
        model.predict_json(rows=rows, scale=scale).decode() == model.predict(rows=rows, scale=scale).model_dump_json()
    )
