"""The parametric bootstrap: its simulation, its intervals and its test."""

import numpy as np
import pytest

import longmix
from longmix.refits.simulation import simulated
from tests.inference.trial import REFERENCE, TRIAL, by_visit, codes, declared, fit, refusal, reloaded

INTERCEPT = "y ~ t + (1 | id)"


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ t + (t | id) + (1 | visit)", {}),
        (INTERCEPT, by_visit("car1", variance={"form": "exponential", "of": "t"})),
        *(("y ~ t", by_visit(name)) for name in ("compound_symmetry", "ar1", "antedependence", "unstructured")),
    ],
)
def test_simulated_responses_have_the_models_covariance(formula, options):
    model, generator = fit(formula, **options), np.random.default_rng(1)
    design = model.fitted.rows.design
    own = np.flatnonzero(design.owner == design.sizes.argmax())
    draws = np.array([simulated(model.fitted.state, design, generator)[own] for _ in range(1_500)])
    expected = np.array(model.covariance(rows=TRIAL.iloc[design.rows[own]]).marginal)
    whitened = np.linalg.solve(np.linalg.cholesky(expected), draws.T)
    assert np.cov(whitened) == pytest.approx(np.eye(4), abs=0.12)


def test_intervals_agree_with_lme4_within_simulation_error():
    reply, expected = fit(INTERCEPT).bootstrap(replicates=600), REFERENCE["bootstrap"]
    found = [own for own in reply.intervals if own.component != "fixed_effects"]
    assert [(own.component, own.name) for own in found] == [
        ("random_effects", "variance[Intercept]"),
        ("residual", "variance"),
        ("icc", "icc"),
    ]
    for own, spread, lower, upper in zip(
        found, expected["std_error"], expected["lower"], expected["upper"], strict=True
    ):
        assert own.std_error == pytest.approx(spread, rel=0.1)
        assert (own.lower, own.upper) == pytest.approx((lower, upper), abs=0.45 * spread)
    assert (reply.failed, reply.warnings) == (0, [])


@pytest.mark.parametrize("variance", [None, {"form": "power", "of": "fitted"}])
def test_a_seed_fixes_the_result_and_progress_rises_to_one(variance):
    model, shares = fit("y ~ t + (t | id)", residual={"variance": variance}), []
    reply = model.bootstrap(replicates=4, seed=7, progress=shares.append)
    assert reply == reloaded(model).bootstrap(replicates=4, seed=7) != model.bootstrap(replicates=4, seed=8)
    assert (shares[-1], codes(reply)) == (1, ["few_replicates"])
    assert "correlation[Intercept, t]" in [own.name for own in reply.intervals]


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ("y ~ t + (1 | id)", "y ~ t + region + (1 | id)"),
        ("y ~ I(100 * t) + (1 | id)", "y ~ t + (1 | id) + (0 + age | id)"),
    ],
)
def test_the_bootstrap_test_is_near_the_large_sample_one(small, large):
    asymptotic = longmix.compare([fit(small), fit(large)]).tests[0]
    test = fit(large).bootstrap(replicates=200, against={"formula": small}).test
    assert (test.method, test.statistic) == ("parametric_bootstrap", pytest.approx(asymptotic.statistic))
    assert test.p_value == pytest.approx(asymptotic.p_value, abs=0.12)


def test_the_null_model_is_fitted_to_the_same_rows():
    model = fit("y ~ t + age + (1 | id)", TRIAL.assign(age=TRIAL.age.where(TRIAL.gap.notna())))
    test = model.bootstrap(replicates=19, against={"formula": "y ~ age + (1 | id)"}).test
    assert (test.df, test.p_value) == (1, 0.05)


def test_what_cannot_be_bootstrapped_is_refused():
    model = fit(INTERCEPT)
    assert refusal(model.bootstrap, against={"formula": "y ~ t + (t | id)"}).code == "not_nested"
    assert refusal(model.bootstrap, against={"formula": "y ~ sqrt(t) + (1 | id)"}).code == "not_nested"
    assert refusal(model.bootstrap, replicates=10**6).code == "invalid_request"
    assert refusal(declared().bootstrap).code == "not_applicable"
    assert refusal(fit("high ~ t + (1 | id)", family="binomial").bootstrap).code == "not_applicable"
