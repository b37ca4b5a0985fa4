"""Boundaries, aliasing, refusals and hard fits."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import longmix
from benchmarks.workloads import MMRM, trial
from longmix import InputError
from tests.linear.dense import Dense, study

TABLE = study()
BY_VISIT = {"subject": "id", "visit": "visit", "time": "t"}


def codes(summary):
    return [warning.code for warning in summary.warnings]


def small_study(seed):
    """Few subjects and little slope variance, so that many optima lie on the boundary."""
    table, random = study(8, seed), np.random.default_rng(seed)
    subject = pd.factorize(table["id"])[0]
    return table.assign(y=random.normal(size=len(table)) + random.normal(0, 0.6, 8)[subject])


@pytest.mark.parametrize("seed", range(6))
def test_no_general_optimiser_finds_a_higher_likelihood(seed):
    table = small_study(seed)
    summary = longmix.fit(table, formula="y ~ t + x + arm + (t | id)").summary()
    dense = Dense(summary)

    def deviance(root):
        return -dense.solve(
            table, np.array([root[0] ** 2, root[0] * root[1], root[1] ** 2 + root[2] ** 2, np.exp(root[3])])
        )[0]

    best = optimize.minimize(deviance, [0.5, 0, 0.3, 0], method="BFGS")
    assert summary.converged
    assert summary.log_likelihood == pytest.approx(dense.solve(table)[0], abs=1e-7)
    assert summary.log_likelihood > -best.fun - 1e-7
    assert summary.singular == (abs(best.x[0] * best.x[2]) < 1e-3)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 1000), st.integers(-8, 8), st.integers(-8, 8), st.sampled_from([0, -3e3, 2e4]))
def test_verdict_and_likelihood_ignore_units_and_origin(seed, t_power, y_power, origin):
    table, spec = small_study(seed), {"formula": "y ~ t * arm + (t | id)", "method": "ml"}
    changed = table.assign(t=(table["t"] + origin) * 10.0**t_power, y=(table["y"] + origin) * 10.0**y_power)
    ours, theirs = (longmix.fit(own, spec).summary() for own in (changed.sample(frac=1, random_state=seed), table))
    assert (ours.converged, ours.singular, ours.aliased) == (True, theirs.singular, [])
    assert ours.log_likelihood + len(table) * y_power * np.log(10) == pytest.approx(theirs.log_likelihood, abs=1e-6)


def test_correlations_survive_extreme_units():
    plain = longmix.fit(TABLE, "y ~ x + (x | id)").summary().random_effects[0]
    tiny = longmix.fit(TABLE.assign(y=TABLE["y"] * 1e-100), "y ~ x + (x | id)").summary().random_effects[0]
    assert tiny.correlation_upper[0][1] == pytest.approx(plain.correlation_upper[0][1])


def test_a_quadratic_in_epoch_seconds_is_not_aliased():
    formula = "y ~ t + I(t^2) + (t | id)"
    epoch = longmix.fit(TABLE.assign(t=TABLE["t"] * 86_400 + 1.7e9), formula=formula, method="ml")
    days = longmix.fit(TABLE, formula=formula, method="ml")
    assert epoch.summary().log_likelihood == pytest.approx(days.summary().log_likelihood, abs=1e-5)
    ours = epoch.predict(rows=[{"id": "s3", "t": 2 * 86_400 + 1.7e9}]).predictions[0].latent
    theirs = days.predict(rows=[{"id": "s3", "t": 2}]).predictions[0].latent
    assert (ours.estimate, ours.std_error) == pytest.approx((theirs.estimate, theirs.std_error), rel=1e-5)


def test_a_zero_variance_is_exact_and_says_what_to_remove():
    centred = TABLE.assign(y=TABLE["y"] - TABLE.groupby("id")["y"].transform("mean"))
    summary = longmix.fit(centred, formula="y ~ 1 + (1 | id)").summary()
    assert summary.converged and summary.singular
    assert (summary.random_effects[0].covariance, summary.random_effects[0].covariance_upper) == ([[0]], [[None]])
    assert "removing" in summary.warnings[0].message
    assert summary.fixed_effects[0].df == pytest.approx(len(TABLE) - 1, rel=1e-5)


def test_absent_serial_correlation_is_a_boundary():
    table = pd.DataFrame({"id": np.arange(200) // 10, "t": np.arange(200) % 10})
    table["y"] = (-1) ** table["t"] + np.random.default_rng(0).normal(size=200)
    summary = longmix.fit(table, formula="y ~ 1", subject="id", time="t", residual={"correlation": "car1"}).summary()
    assert summary.converged and summary.singular
    assert summary.residual.phi < 1e-6 and summary.residual.parameters[0].upper is None
    assert summary.log_likelihood == pytest.approx(longmix.fit(table, formula="y ~ 1").summary().log_likelihood)


def test_negative_compound_symmetry():
    noise = np.random.default_rng(0).normal(size=(80, 3))
    table = pd.DataFrame({"id": np.arange(240) // 3, "y": (noise - 0.5 * noise.mean(axis=1, keepdims=True)).ravel()})
    summary = longmix.fit(table, formula="y ~ 1", subject="id", residual={"correlation": "compound_symmetry"}).summary()
    between, within = 3 * table.groupby("id")["y"].mean().var(), table.groupby("id")["y"].var().mean()
    assert summary.residual.phi == pytest.approx((between - within) / (between + 2 * within), abs=1e-5)
    assert summary.residual.phi < 0 and not summary.singular


def test_icc_interval_is_exact_for_a_balanced_design():
    random = np.random.default_rng(3)
    table = pd.DataFrame({"id": np.arange(60) // 4, "y": random.normal(size=15).repeat(4) + random.normal(size=60)})
    ratio = 4 * table.groupby("id")["y"].mean().var() / table.groupby("id")["y"].var().mean()
    ends = ratio / stats.f.ppf([0.975, 0.025], 14, 45)
    icc = longmix.fit(table, formula="y ~ 1 + (1 | id)").summary().icc
    assert [icc.lower, icc.upper] == pytest.approx((ends - 1) / (ends + 3), abs=1e-4)


def test_the_later_aliased_column_is_dropped_and_its_rows_are_not_predicted():
    table = TABLE.assign(total=TABLE["t"] + 2 * TABLE["x"], one=5.0)
    model = longmix.fit(table, formula="y ~ t + x + total + one + arm + (1 | id)")
    plain = longmix.fit(table, formula="y ~ t + x + arm + (1 | id)").summary()
    assert model.summary().aliased == ["total", "one"] and "aliased_columns" in codes(model.summary())
    assert model.summary().aic == pytest.approx(plain.aic)
    assert model.fitted.state.coefficients.estimable(np.eye(6)).tolist() == [False] * 5 + [True]
    rows = [{"t": 1, "x": 1, "total": total, "one": 5, "arm": 0} for total in (3, 4)]
    reply = model.predict(rows=rows)
    assert [row.population.estimate is None for row in reply.predictions] == [False, True]
    assert "not_estimable" in [warning.code for warning in reply.warnings]


@pytest.mark.parametrize(
    ("table", "spec", "words"),
    [
        (TABLE.drop_duplicates("id"), {"formula": "y ~ t + (1 | id)"}, "one row"),
        (TABLE.query("id == 's0'"), {"formula": "y ~ 1 + (1 | id)"}, "one level"),
        (TABLE.assign(y=2 * TABLE["t"]), {"formula": "y ~ t + (1 | id)"}, "exactly"),
        (TABLE.assign(y=TABLE["site"]), {"formula": "y ~ t + (1 | id)"}, "within"),
        (TABLE.query("visit < 2"), {"formula": "y ~ visit + (visit | id)"}, "too few rows"),
        (TABLE, {"formula": "y ~ t + id + (1 | id)"}, "absorbed"),
        (TABLE, {"formula": "y ~ t + (arm | id)"}, "constant within"),
        (TABLE.assign(twice=2 * TABLE["t"]), {"formula": "y ~ t + (t + twice | id)"}, "twice"),
        (TABLE.assign(copy=TABLE["id"]), {"formula": "y ~ t + (1 | id) + (1 | copy)", "subject": "id"}, "same way"),
        *[
            (TABLE, {"formula": "y ~ t + (1 | id)", **BY_VISIT, "residual": {"correlation": name}}, name)
            for name in ("unstructured", "compound_symmetry", "toeplitz")
        ],
        (
            TABLE,
            {
                "formula": "y ~ t",
                **BY_VISIT,
                "residual": {"correlation": "unstructured", "variance": {"form": "per_level", "of": "visit"}},
            },
            "unstructured",
        ),
        (
            TABLE.query("visit != 3 * arm"),
            {"formula": "y ~ t", **BY_VISIT, "residual": {"correlation": "unstructured"}},
            "both '0' and '3'",
        ),
    ],
)
def test_a_model_that_the_data_cannot_identify_is_refused_with_the_reason(table, spec, words):
    with pytest.raises(InputError, match=words) as refusal:
        longmix.fit(table, spec)
    assert refusal.value.code == "not_identifiable"


def test_an_unbounded_likelihood_is_never_converged():
    table = trial(60, n_visits=6, retained=1.0)
    table = table[(table["visit"] != "V06") | (table["id"] < "P000004")]
    summary = longmix.fit(table, MMRM, formula="y ~ baseline + visit").summary()
    assert not summary.converged and codes(summary)[0] == "not_converged"


@pytest.mark.parametrize("correlation", ["unstructured", "toeplitz", "antedependence", "ar1", "compound_symmetry"])
@pytest.mark.parametrize("rho", [0.6, 0.9995])
def test_hard_trials_converge(correlation, rho):
    variance = None if correlation == "unstructured" else {"form": "per_level", "of": "visit"}
    table = trial(200, n_visits=12, retained=0.18, rho=rho, scale=1000, seed=4)
    summary = longmix.fit(table, MMRM, residual={"correlation": correlation, "variance": variance}).summary()
    assert summary.converged and not summary.singular


def test_a_visit_that_nobody_attended_counts_as_a_lag():
    table, listed = TABLE.query("visit != 2"), {"visit": [0, 1, 2, 3]}
    for name in ("ar1", "toeplitz"):
        spec = {"formula": "y ~ t + x + arm", **BY_VISIT, "residual": {"correlation": name}}
        summary = longmix.fit(table, spec, factors=listed).summary()
        assert summary.log_likelihood == pytest.approx(Dense(summary).solve(table)[0])


def peak_bytes(run):
    tracemalloc.start()
    try:
        return run(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_long_series_need_no_matrix_of_rows_by_rows():
    from scipy.signal import lfilter

    random = np.random.default_rng(0)
    y = lfilter([1], [1, -0.8], random.normal(size=(3, 10_000))) + np.array([[0], [3], [-2]])
    table = pd.DataFrame({"id": np.arange(30_000) // 10_000, "t": np.arange(30_000) % 10_000, "y": y.ravel()})

    def run():
        model = longmix.fit(
            table, formula="y ~ t + (1 | id)", time="t", residual={"correlation": "car1"}, df="kenward_roger"
        )
        return model.summary(), model.predict(rows=[{"id": 1, "t": 10_000}])

    (summary, reply), peak = peak_bytes(run)
    assert summary.converged and summary.residual.phi == pytest.approx(0.8, abs=0.01)
    assert reply.predictions[0].observed.std_error == pytest.approx(1, abs=0.02)
    assert peak < 50e6


def test_many_sites_need_no_matrix_of_subjects_by_sites():
    random, subject = np.random.default_rng(0), np.arange(40_000) // 2
    y = random.normal(size=400)[subject % 400] + random.normal(size=20_000)[subject] + random.normal(size=40_000)
    table = pd.DataFrame({"id": subject, "site": subject % 400, "y": y})
    summary, peak = peak_bytes(lambda: longmix.fit(table, formula="y ~ 1 + (1 | site/id)").summary())
    assert [effects.covariance[0][0] for effects in summary.random_effects] == pytest.approx([1, 1], abs=0.15)
    assert summary.icc.lower < 2 / 3 < summary.icc.upper
    assert peak < 20_000 * 400 * 8
