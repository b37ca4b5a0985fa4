import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

import longmix
from benchmarks.workloads import panel
from longmix import InputError

FORMULA = "y ~ t * arm + (t | id)"
TABLE = panel(12, n_subjects=24)
# One biomarker is constant, one is never measured, one lacks an arm's later visits, and one lacks most subjects.
TABLE.loc[TABLE["analyte"] == "protein3", "y"] = 1.0
TABLE.loc[TABLE["analyte"] == "protein4", "y"] = np.nan
TABLE.loc[TABLE.eval("analyte == 'protein5' and arm == 'B' and t > 0"), "y"] = np.nan
TABLE.loc[TABLE.eval("analyte == 'protein6' and id > 'P000005'"), "y"] = np.nan
TABLE = TABLE.sample(frac=1, random_state=0)
PANEL = longmix.fit_panel(TABLE, by="analyte", formula=FORMULA)


@pytest.mark.parametrize(
    "spec",
    [
        {"formula": FORMULA},
        {"formula": "y ~ ns(t, 2) + arm + (1 | id)", "df": "kenward_roger", "where": {"t": {"max": 4}}},
        {"formula": "y ~ t + (1 | id)", "time": "t", "residual": {"correlation": "car1"}},
        {"formula": "y ~ t + (1 | id)", "method": "gee"},
    ],
)
def test_each_result_equals_the_single_fit(spec):
    fitted = longmix.fit_panel(TABLE, spec, by="analyte")
    assert len(fitted.models) == 10
    for name, model in fitted.models.items():
        ours, alone = model.summary(), longmix.fit(TABLE, model.summary().spec).summary()
        assert ours.spec.where["analyte"] == [name]
        assert (ours.converged, ours.singular, ours.aliased) == (alone.converged, alone.singular, alone.aliased)
        for effect, other in zip(ours.fixed_effects, alone.fixed_effects, strict=True):
            assert vars(effect) == pytest.approx(vars(other))


def test_a_degenerate_biomarker_fails_alone_with_its_reason():
    failed = PANEL.results(status="failed").results
    assert [result.by for result in failed] == ["protein3", "protein4"]
    assert "'y'" in failed[0].error.detail and "protein3 failed" in str(PANEL)


def test_p_values_are_adjusted_per_term_over_the_whole_panel():
    effects = [effect for result in PANEL.results(term="t:arm[B]").results for effect in result.fixed_effects]
    assert len(effects) == 9
    assert [effect.p_adjusted for effect in effects] == pytest.approx(
        false_discovery_control([e.p_value for e in effects])
    )
    top = PANEL.results(term="t:arm[B]", sort="p_value", limit=2)
    assert top.total == 12
    assert [result.fixed_effects[0] for result in top.results] == sorted(effects, key=lambda e: e.p_value)[:2]
    cut = sorted(effect.p_adjusted for effect in effects)[3]
    assert PANEL.results(term="t:arm[B]", max_p_adjusted=cut).total == sum(e.p_adjusted <= cut for e in effects)


def test_a_biomarkers_model_answers_with_the_datasets_row_numbers():
    saved = PANEL.models["protein7"].save()
    rows = longmix.Model.load(saved.state, saved.pages.__getitem__).residuals().rows
    assert [row.row for row in rows] == np.flatnonzero(TABLE.eval("analyte == 'protein7' and y.notna()")).tolist()
    history = pd.DataFrame({"id": "new", "t": [0, 1], "arm": "A", "y": [12, 13]})
    reply = PANEL.models["protein7"].predict(subjects=["new", "P000001"], times=[2], history=history)
    assert [row.conditioned_on for row in reply.predictions] == ["history", "fitted_rows"]


@pytest.mark.parametrize(("by", "words"), [("analite", "Did you mean 'analyte'"), ("arm", "own model")])
def test_a_bad_by_is_refused(by, words):
    with pytest.raises(InputError, match=words):
        longmix.fit_panel(TABLE, by=by, formula=FORMULA)


def test_a_comparison_with_another_reference_level_is_kept_out_of_the_adjustment():
    table = panel(4, n_subjects=30)
    table = table.assign(
        arm=np.array(list("ABC"))[pd.factorize(table["id"])[0] % 3], age=table["id"].str[-1].astype(int)
    )
    table = table.query("analyte != 'protein1' or arm != 'A'")
    results = longmix.fit_panel(table, "y ~ t * arm + age + (1 | id)", by="analyte").results().results
    assert [effect.term for effect in results[1].fixed_effects if effect.p_adjusted is not None] == ["age"]
    assert "other_reference_level" in [warning.code for warning in results[1].warnings]
    assert all(effect.p_adjusted is not None for effect in results[0].fixed_effects)
