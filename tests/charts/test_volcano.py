import json

import numpy as np
import pandas as pd
import pytest

import longmix
from longmix.charts.render import to_svg
from longmix.charts.volcano import volcano
from longmix.errors import InputError
from longmix.panels.results import adjusted
from longmix.schemas.panel import BiomarkerResult, PanelEffect
from tests.charts.schema import validate
from tests.charts.studies import layers, study


def result(name, estimate, p_value, converged=True):
    effect = PanelEffect(term="arm[B]", estimate=estimate, p_value=p_value)
    return BiomarkerResult(by=name, status="succeeded", converged=converged, fixed_effects=[effect])


def test_a_panel_shows_its_last_term_and_counts_what_failed():
    frames = {"falls": study(), "rises": study().assign(marker=-study().marker), "flat": study().assign(marker=1.0)}
    long = pd.concat([frame.assign(analyte=name) for name, frame in frames.items()])
    panel = longmix.fit_panel(long, by="analyte", formula="marker ~ years * arm + (1 | id)")
    chart = panel.volcano()
    validate(chart)
    effect = panel.models["falls"].summary().fixed_effects[-1]
    (lower,) = layers(chart, "circle", "Lower")
    assert effect.term in chart["title"]["text"] and "no test of this term: 1." in chart["description"]
    assert lower.Biomarker.tolist() == ["falls"]
    assert [*lower.x, *lower.y] == pytest.approx([effect.estimate, -np.log10(effect.p_value)], rel=1e-5)
    with pytest.raises(InputError, match="Did you mean 'years'"):
        panel.volcano("year")


def test_an_unconverged_fit_is_marked_and_is_no_discovery():
    chart = volcano(adjusted([result("good", 1, 0.0), result("bad", 2, 1e-9, False), result("null", 0.1, 0.7)]))
    assert layers(chart, "point", "Not converged")[0].Biomarker.tolist() == ["bad"]
    assert layers(chart, "text")[0].text.tolist() == ["good"]
    assert chart["description"].startswith("1 of 3") and ">Not converged<" in to_svg(chart)


def test_a_large_panel_is_thinned_but_keeps_the_strongest():
    p_values = np.random.default_rng(1).random(12_000)
    chart = volcano(adjusted([result(f"protein {number}", 1 - p, p) for number, p in enumerate(p_values)]))
    assert len(json.dumps(chart)) < 1e6
    assert f"protein {p_values.argmin()}" in set(layers(chart, "circle")[0].Biomarker)


def test_the_default_term_is_the_last_with_a_test():
    effects = [PanelEffect(term="emax", estimate=2, p_value=0.01), PanelEffect(term="ec50", estimate=3)]
    results = adjusted([BiomarkerResult(by="crp", status="succeeded", converged=True, fixed_effects=effects)])
    assert volcano(results)["title"]["text"] == "Volcano plot of emax"
