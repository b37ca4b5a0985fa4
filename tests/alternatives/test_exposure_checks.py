import numpy as np
import pandas as pd
import pytest

import longmix
from longmix.design.learn import prepare
from longmix.estimation.estimate import estimate
from longmix.estimation.problem import Problem
from longmix.linear.exposure_checks import slope_differences
from longmix.tables.table import Table


def study(between=1.0, within_sd=1.0, n_subjects=80, seed=0):
    """The slope on x within subjects is 1."""
    random = np.random.default_rng(seed)
    sizes = random.integers(2, 7, n_subjects)
    subject = np.repeat(np.arange(n_subjects), sizes)
    frame = pd.DataFrame({"id": subject, "site": subject % 8, "arm": np.where(subject % 3, "A", "B")})
    frame["t"] = frame.groupby("id").cumcount()
    frame["x"] = random.normal(5, 1, n_subjects)[subject] + within_sd * random.normal(size=len(frame))
    mean = frame.groupby("id").x.transform("mean")
    shared = random.normal(size=n_subjects)[subject] + random.normal(size=8)[frame.site] / 2
    own_slope = random.normal(0, 0.3, n_subjects)[subject]
    frame["y"] = frame.x + (between - 1) * mean + shared + own_slope * frame.t + random.normal(size=len(frame))
    return frame


def codes(frame, formula, **spec):
    return [warning.code for warning in longmix.fit(frame, formula=formula, **spec).summary().warnings]


@pytest.mark.parametrize("terms", ["within(x) + between(x)", "x + within(x)", "x + within(x) + between(x)"])
def test_every_spelling_tests_the_coefficient_of_the_added_mean(terms):
    frame = study(between=2)
    added = longmix.fit(frame, formula="y ~ x + between(x) + (1 | id)").summary().fixed_effects[2]
    (test,) = longmix.fit(frame, formula=f"y ~ {terms} + (1 | id)").summary().within_between
    assert test.exposure == "x"
    for field in ("estimate", "std_error", "df", "p_value"):
        assert getattr(test, field) == pytest.approx(getattr(added, field), rel=1e-5)


def test_expressions_and_interactions_are_tested():
    summary = longmix.fit(study(), formula="y ~ (within(exp(x/9)) + between(exp(x/9))) * arm + (1 | id)").summary()
    estimates = {effect.term: effect.estimate for effect in summary.fixed_effects}
    assert [test.exposure for test in summary.within_between] == ["exp(x/9)", "exp(x/9):arm[B]"]
    expected = estimates["between(exp(x/9)):arm[B]"] - estimates["within(exp(x/9)):arm[B]"]
    assert summary.within_between[1].estimate == pytest.approx(expected)


def test_no_test_without_both_slopes():
    frame = study().query("t < 2")
    for terms in ("within(x)", "within(t) + between(t)", "within(x) + between(t)"):
        assert longmix.fit(frame, formula=f"y ~ {terms} + (1 | id)").summary().within_between == []


@pytest.mark.parametrize(
    ("effects", "correlation"),
    [
        ("+ (1 | id)", "independent"),
        ("+ (t | id)", "independent"),
        ("+ (t || id)", "independent"),
        ("+ (0 + t | id) + (1 | id)", "independent"),
        ("+ (1 | id) + (1 | site)", "independent"),
        ("+ (1 | id)", "car1"),
        ("", "compound_symmetry"),
    ],
)
def test_score_test_equals_dense_generalised_least_squares(effects, correlation):
    frame = study(between=2, n_subjects=40)
    fields = {"subject": "id", "time": "t", "residual": {"correlation": correlation}}
    spec = longmix.Spec(formula=f"y ~ t + x {effects}", **fields)
    prepared = prepare(Table.from_frame(frame), spec)
    difference, statistic, _ = slope_differences(estimate(Problem(prepared.design, prepared.encoding, True)), [2])

    model = longmix.fit(frame, spec)
    covariance = np.zeros((len(frame),) * 2)
    if "site" in effects:
        covariance += model.summary().random_effects[1].covariance[0][0] * np.equal.outer(*[frame.site.values] * 2)
    for _, own in frame.groupby("id"):
        covariance[np.ix_(own.index, own.index)] = model.covariance(rows=own[["t", "site"]]).marginal
    columns = np.column_stack([np.ones(len(frame)), frame.t, frame.x, frame.groupby("id").x.transform("mean")])
    weighted = np.linalg.solve(covariance, columns)
    inverse = np.linalg.inv(weighted.T @ columns)
    expected = (inverse @ weighted.T @ frame.y)[-1]
    assert difference[0] == pytest.approx(expected, rel=1e-6)
    assert statistic[0] == pytest.approx(expected / np.sqrt(inverse[-1, -1]), rel=1e-6)


@pytest.mark.parametrize(("scale", "origin"), [(1, 0), (1e-6, 0), (86_400, 1.7e9)])
def test_pooling_different_slopes_is_flagged_in_any_units(scale, origin):
    frame = study(between=-1).assign(x=lambda rows: rows.x * scale + origin)
    assert codes(frame, "y ~ x + (1 | id)") == ["within_between_differ"]


def test_a_separated_exposure_is_not_flagged():
    assert codes(study(between=-1), "y ~ within(x) + between(x) + (1 | id)") == []
    assert codes(study(between=-1), "y ~ x + between(x) + (1 | id)") == []
    own_mean = study(between=-1).assign(usual=lambda rows: rows.groupby("id").x.transform("mean"))
    assert codes(own_mean, "y ~ x + usual + (1 | id)") == []


def test_time_is_not_an_exposure():
    frame = study(between=-1)
    assert codes(frame, "y ~ x + (1 | id)", time="x") == []
    assert codes(frame.rename(columns={"x": "study_day"}), "y ~ study_day + (1 | id)") == []
    named_like_time = frame.rename(columns={"x": "hours_slept"})
    assert codes(named_like_time, "y ~ hours_slept + (1 | id)", time="t") == ["within_between_differ"]


def test_equal_or_nearly_equal_slopes_are_not_flagged():
    # At one false alarm in a thousand, three in a hundred would happen once in 6,000 runs.
    assert sum(len(codes(study(seed=seed), "y ~ x + (1 | id)")) for seed in range(100)) < 3
    assert codes(study(between=1.08, n_subjects=20_000), "y ~ x + (1 | id)") == []


def test_a_random_slope_needs_variation_within_subjects():
    assert "little_within_variation" in codes(study(within_sd=0.05), "y ~ x + (x | id)")
    assert "little_within_variation" not in codes(study(), "y ~ x + (x | id)")
    assert "little_within_variation" not in codes(study(within_sd=0.05), "y ~ x + (t | id)")
