"""Every chart of every kind of model is valid Vega-Lite that renders, or says why it does not apply."""

from typing import get_args
from xml.etree import ElementTree

import pytest

import longmix
from longmix.charts.catalogue import KINDS, plot_list
from longmix.charts.render import to_png, to_svg
from longmix.errors import InputError
from longmix.schemas.plots import PlotName
from tests.charts.schema import validate
from tests.charts.studies import SPECS, dosing, layers, model

EXPOSURE = {"exposure_response", "residuals_exposure"}
EFFECTS = {"random_effects", "qq_random_effects"}
TIMED = {"trajectories", "subject", "marginal_means", "residuals_time", "variogram", "correlation"}
ABSENT = {
    "timeless": EXPOSURE | TIMED,
    "no_subjects": EXPOSURE | TIMED | EFFECTS,
    "unstructured": EXPOSURE | EFFECTS,
    "lagged": {"exposure_response"},
    "gee": EXPOSURE | EFFECTS | {"correlation"},
    "fixed_effects": EXPOSURE | EFFECTS | {"correlation", "marginal_means"},
    "curve": {"marginal_means"},
    "random_curve": {"marginal_means"},
    "delayed": {"marginal_means"},
    "declared": set(KINDS),
}


def test_the_schema_names_every_chart():
    assert list(get_args(PlotName)) == list(KINDS)


@pytest.mark.parametrize("kind", SPECS)
def test_each_chart_is_valid_or_not_applicable(kind):
    absent = ABSENT.get(kind, EXPOSURE)
    assert {entry.name for entry in plot_list(model(kind).fitted).plots} == set(KINDS) - absent
    for name in KINDS:
        if name in absent:
            with pytest.raises(InputError) as refusal:
                model(kind).plot(name)
            assert refusal.value.code == "not_applicable"
            continue
        chart = model(kind).plot(name)
        validate(chart)
        assert all(rows.notna().all(axis=None) for rows in layers(chart)), name


@pytest.mark.parametrize("kind", ["curve", "unstructured"])
def test_charts_render(kind):
    for entry in plot_list(model(kind).fitted).plots:
        chart = model(kind).plot(entry.name)
        texts = list(ElementTree.fromstring(to_svg(chart)).itertext())
        assert chart["title"]["text"] in texts
        assert not {"NaN", "undefined"} & set(texts)
    assert to_png(chart).startswith(b"\x89PNG")


@pytest.mark.parametrize("kind", ["slopes", "unstructured", "dates"])
def test_a_stored_model_has_the_same_charts(kind):
    state, pages = model(kind).save()
    stored = longmix.Model.load(state, pages.__getitem__)
    for entry in plot_list(stored.fitted).plots:
        assert stored.plot(entry.name) == model(kind).plot(entry.name)


def test_a_delayed_curve_with_random_parameters_has_a_correlation():
    curve = {"exposure": "plasma", "curve": "linear", "delay": "effect_compartment", "random": ["slope"]}
    chart = longmix.fit(dosing(), "response ~ 1 + (1 | id)", time="hours", exposure_response=curve).plot("correlation")
    assert layers(chart)[0].Correlation.between(0, 1 + 1e-9).all()
