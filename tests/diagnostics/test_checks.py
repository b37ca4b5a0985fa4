"""A small version of the calibration, and what must not change the verdicts."""

from dataclasses import replace

import numpy as np
import pytest

import longmix
from benchmarks.calibration import concern_rates
from benchmarks.calibration_studies import CORRECT, FAULTS, LEVELS, Study, bend, heavy, one_at, skewed
from longmix.diagnostics import run

CURABLE = {"curvature", "spread", "dispersion", "serial_correlation", "transformation", "boundary"}
MAIN_CHECKS = {"curvature", "spread", "serial_correlation", "normality"}


def checks_of(frame, spec):
    return {check.name: check for check in longmix.fit(frame, spec).diagnostics().checks}


def concerns_of(frame, spec):
    return {name for name, check in checks_of(frame, spec).items() if check.status == "concern"}


@pytest.mark.parametrize("name", ["Random slopes, 100 × 6", "Small, 20 × 5", "Irregular, with covariates", "Poisson"])
def test_a_correct_model_seldom_raises_a_concern(name):
    assert max(concern_rates(CORRECT[name], 40).values()) <= 0.05


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught_and_the_suggested_spec_ends_the_concern(name):
    check, study = FAULTS[name]
    frames = [study.simulate(seed) for seed in range(3)]
    caught = [(own, found) for own in frames if (found := checks_of(own, study.spec)[check]).status == "concern"]
    assert len(caught) >= 2
    frame, found = caught[0]
    if check in CURABLE:
        (suggestion,) = found.suggestions
        assert suggestion.verified
        assert check not in concerns_of(frame, suggestion.model_dump(mode="json")["spec"])


@pytest.mark.parametrize(
    ("check", "fault"),
    [
        ("curvature", {"mean": bend(0.2)}),
        ("spread", {"error_sd": lambda rows: 0.4 + 0.2 * rows.t}),
        ("serial_correlation", {"correlation": 0.7}),
        ("normality", {"errors": skewed(1)}),
        ("random_effects_normality", {"intercepts": skewed(0.5)}),
    ],
)
def test_one_strong_fault_does_not_pass_for_another(check, fault):
    study = Study(subjects=150, visits=10, **fault)
    assert concerns_of(study.simulate(0), study.spec) & {*MAIN_CHECKS, check} == {check}


def test_trivial_departures_in_many_rows_are_detected_but_are_no_concern():
    faults = {"mean": bend(0.005), "errors": heavy(30), "correlation": 0.04, "error_sd": lambda rows: 1 + rows.t / 150}
    study = Study(subjects=15_000, visits=10, **faults)
    checks = checks_of(study.simulate(0), study.spec)
    assert all(checks[name].p_value < 1e-3 and "too small" in checks[name].message for name in MAIN_CHECKS)
    assert all(check.status != "concern" for check in checks.values())


def test_with_too_many_rows_to_try_them_suggestions_are_offered_unverified(monkeypatch):
    monkeypatch.setattr(run, "MOST_ROWS_TO_TRY", 100)
    study = Study(mean=bend(0.1))
    first = checks_of(study.simulate(0), study.spec)["curvature"].suggestions[0]
    assert (first.spec.formula, first.verified) == ("y ~ ns(t, 3) + (t | id)", False)


@pytest.mark.parametrize("name", [name for name in CORRECT if not name.startswith("Large")])
def test_every_kind_gives_the_same_diagnostics_when_shuffled_saved_and_loaded(name):
    study = CORRECT[name]
    frame = study.simulate(1)
    saved = longmix.fit(frame.sample(frac=1, random_state=1), **study.spec).save()
    first = longmix.fit(frame, **study.spec).diagnostics()
    second = longmix.Model.load(saved.state, saved.pages.__getitem__).diagnostics()
    assert [check.status for check in first.checks] == [check.status for check in second.checks]
    assert [own.p_value for own in first.checks] == pytest.approx([own.p_value for own in second.checks], abs=2e-3)
    assert first.influence[0].subject == second.influence[0].subject


def test_rows_that_share_a_time_may_come_in_any_order():
    study = replace(LEVELS, irregular=True, correlation=0.5)
    frame = study.simulate(0).round({"t": 0})
    first, second = (checks_of(own, study.spec)["serial_correlation"] for own in (frame, frame[::-1]))
    assert first.status == "concern"
    assert first.statistic == pytest.approx(second.statistic)


def test_units_and_origins_change_nothing():
    study = Study(irregular=True, mean=bend(0.05))
    frame = study.simulate(2)
    moved = frame.assign(t=1.7e9 + 86_400 * frame.t, y=frame.y * 1e-9)
    first, second = checks_of(frame, study.spec), checks_of(moved, study.spec)
    for name in (*MAIN_CHECKS, "outlying_observations", "boundary"):
        assert first[name].statistic == pytest.approx(second[name].statistic, rel=1e-3)
    assert second["curvature"].suggestions


def test_an_outlier_is_named_by_its_row_in_the_dataset():
    frame = Study().simulate(0).sample(frac=1, random_state=0).reset_index(drop=True)
    frame.loc[:9, "y"] = np.nan
    frame.loc[77, "y"] += 15
    checks = checks_of(frame, Study().spec)
    assert checks["outlying_observations"].rows == checks["normality"].rows == [77]
    assert checks["outlying_subjects"].status == "ok"


def test_an_outlying_subject_is_named():
    study = Study(intercepts=one_at(8))
    frame = study.simulate(0)
    assert checks_of(frame, study.spec)["outlying_subjects"].subjects == [str(frame.groupby("id").y.mean().idxmax())]


def test_too_few_subjects_for_the_slopes_suggest_dropping_them():
    study = Study(subjects=8)
    found = checks_of(study.simulate(0), study.spec)["sample_size"]
    assert "8 levels for 3 covariance parameters" in found.message
    assert found.suggestions[0].spec.formula == "y ~ t + (1 | id)"


def test_too_few_visits_for_the_slopes_are_a_concern():
    frame = Study(visits=3).simulate(0).query("visit < 2 or id < 10")
    assert "10 rows to spare" in checks_of(frame, Study().spec)["sample_size"].message


def test_a_concern_that_no_suggestion_ends_says_what_was_tried():
    study = Study(error_sd=lambda rows: np.where(rows.arm == "A", 1, 3) * np.exp(rows.t / 6 - 1))
    found = checks_of(study.simulate(0), study.spec | {"formula": "y ~ t + arm + (t | id)"})["spread"]
    assert not found.suggestions
    assert "for each level of 'arm'" in found.message


@pytest.mark.parametrize(
    "spec",
    [{"censoring": {"lower_limit": 0.5}}, {"exposure_response": {"exposure": "exposure", "curve": "linear"}}],
)
def test_the_logarithm_is_tried_where_there_is_no_box_cox_profile(spec):
    study = longmix.example_study()
    study["marker"] = np.exp((study.marker - 52) / 5)
    (suggestion,) = checks_of(study, {"formula": "marker ~ years * arm + (years | id)"} | spec)["normality"].suggestions
    assert suggestion.verified
    assert suggestion.spec.formula == "log(marker) ~ years * arm + (years | id)"


def test_the_within_estimator_is_sent_to_a_sandwich_for_correlated_errors():
    spec = {"formula": "marker ~ years", "subject": "id", "time": "years", "method": "fixed_effects", "vcov": "model"}
    (suggestion,) = checks_of(longmix.example_study(), spec)["serial_correlation"].suggestions
    assert (suggestion.spec.vcov, suggestion.verified) == ("cr2", True)
