"""Curves with additive random effects."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import minimize, minimize_scalar
from scipy.stats import multivariate_normal, t

import longmix
from benchmarks.curve_recovery import ADDITIVE, TIMES, Scenario, replicates
from longmix.errors import InputError

EMAX = Scenario("emax")
TURNOVER = Scenario("emax", "turnover_production", inhibits=True)


def fit(study, scenario=EMAX, formula=None, curve=None, **fields):
    spec = scenario.spec | ({"formula": formula} if formula else {}) | fields
    return longmix.fit(study, spec | {"exposure_response": spec["exposure_response"] | (curve or {})})


def effects(model):
    return {effect.term: effect for effect in model.summary().fixed_effects}


def codes(model):
    return [warning.code for warning in model.summary().warnings]


def label(scenario):
    return f"{scenario.curve}-{scenario.delay}-{'down' if scenario.inhibits else 'up'}"


@pytest.mark.parametrize("scenario", ADDITIVE, ids=label)
def test_every_curve_and_delay_is_recovered_from_automatic_starts(scenario):
    model = fit(scenario.study(seed=1, n_subjects=60), scenario)
    assert model.summary().converged and not codes(model)
    for name, true in scenario.truth.items():
        found = effects(model)[name]
        assert abs(found.estimate - true) < 4 * found.std_error < abs(true)


def test_intervals_cover_about_95_percent():
    scenarios = [EMAX, TURNOVER, Scenario("sigmoid_emax", "effect_compartment")]
    covered = [record["covered"] for own in scenarios for record in replicates(own, 40)]
    assert 0.91 < np.mean(covered) < 0.99


def test_the_likelihood_is_exact_with_a_covariate_serial_correlation_and_a_variance_function():
    study, random = EMAX.study(seed=2, n_subjects=12), np.random.default_rng(0)
    gaps = abs(TIMES[:, None] - TIMES)
    study["age"] = random.normal(50, 10, 12).repeat(len(TIMES))
    study["y"] += 0.2 * study.age + random.multivariate_normal(0 * TIMES, 9 * 0.8**gaps, 12).ravel()
    residual = {"correlation": "car1", "variance": {"form": "exponential", "of": "time"}}
    model = fit(study, formula="y ~ age + (1 | id)", residual=residual)

    def deviance(values):
        intercept, age, emax, ec50, between, variance, phi, delta = values
        scales = np.exp(delta * TIMES)
        covariance = between + variance * phi**gaps * np.outer(scales, scales)
        left = study.y - intercept - age * study.age - emax * study.conc / (ec50 + study.conc)
        return -2 * multivariate_normal(cov=covariance).logpdf(left.to_numpy().reshape(12, -1)).sum()

    summary = model.summary()
    found = [effect.estimate for effect in summary.fixed_effects] + [summary.random_effects[0].covariance[0][0]]
    found = np.array(
        [*found, summary.residual.variance, summary.residual.phi, summary.residual.parameters[-1].estimate]
    )
    assert deviance(found) == pytest.approx(-2 * summary.log_likelihood, abs=1e-5)
    assert minimize(lambda share: deviance(found * (1 + share / 100)), np.zeros(8)).fun > deviance(found) - 1e-5
    assert summary.n_parameters == 8


def test_sites_are_part_of_the_likelihood():
    study = EMAX.study(seed=3, n_subjects=18)
    study["site"] = (np.arange(18) // 3).repeat(len(TIMES))
    study["y"] += np.random.default_rng(0).normal(0, 5, 6)[study.site]
    model = fit(study, formula="y ~ 1 + (1 | id) + (1 | site)")
    intercept, emax, ec50 = (effect.estimate for effect in model.summary().fixed_effects)
    subject, site = (own.covariance[0][0] for own in model.summary().random_effects)
    covariance = site + block_diag(*[subject + model.summary().residual.variance * np.eye(len(TIMES))] * 3)
    left = (study.y - intercept - emax * study.conc / (ec50 + study.conc)).to_numpy().reshape(6, -1)
    expected = multivariate_normal(cov=covariance).logpdf(left).sum()
    assert model.summary().log_likelihood == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "fields",
    [
        {"method": "ml"},
        {"method": "reml", "df": "kenward_roger"},
        {"method": "ml", "vcov": "cr2"},
        {"method": "ml", "residual": {"correlation": "ar1"}, "visit": "time"},
        {"method": "ml", "residual": {"variance": {"form": "power", "of": "fitted"}}},
    ],
)
def test_a_held_ec50_gives_the_linear_model_in_the_occupancy(fields):
    study = EMAX.study(seed=4).eval("occupancy = conc / (8 + conc)")
    curve = fit(study, curve={"hold": {"ec50": 8}}, **fields).summary()
    line = longmix.fit(study, formula="y ~ occupancy + (1 | id)", **fields).summary()
    assert curve.aic == pytest.approx(line.aic, abs=1e-3)
    for ours, theirs in zip(curve.fixed_effects, line.fixed_effects, strict=True):
        assert ours.model_dump(exclude={"term"}) == pytest.approx(theirs.model_dump(exclude={"term"}), rel=1e-3)


@pytest.mark.parametrize("scenario", [Scenario("sigmoid_emax", "effect_compartment", True), TURNOVER], ids=label)
@pytest.mark.parametrize("unit", [1e-9, 1e7])
def test_units_origin_and_row_order_do_not_matter(scenario, unit):
    study = scenario.study(seed=5)
    changed = study.assign(conc=study.conc * unit, time=1.7e9 + 3600 * study.time, y=study.y / unit)
    before, after = effects(fit(study, scenario)), effects(fit(changed.sample(frac=1, random_state=0), scenario))
    emax = 1 if scenario is TURNOVER else 1 / unit
    factors = {"Intercept": 1 / unit, "emax": emax, "ec50": unit, "hill": 1, "ke0": 1 / 3600, "kout": 1 / 3600}
    for name, own in before.items():
        expected = factors[name] * np.array([own.estimate, own.lower, own.upper])
        np.testing.assert_allclose([after[name].estimate, after[name].lower, after[name].upper], expected, rtol=1e-4)


def test_exposure_and_response_may_be_on_separate_rows():
    study = TURNOVER.study(seed=6)
    apart = study.loc[study.index.repeat(2)].reset_index(drop=True)
    apart.loc[::2, "conc"] = apart.loc[1::2, "y"] = np.nan
    together, separate = fit(study, TURNOVER).summary(), fit(apart, TURNOVER).summary()
    assert separate.log_likelihood == pytest.approx(together.log_likelihood) and not separate.dropped


def test_the_better_of_two_optima_is_found():
    """Two separate rises: a steep curve can sit on either, and the later one is the larger."""
    random = np.random.default_rng(7)
    exposure = np.geomspace(0.1, 100, 300)
    response = 3 * (exposure > 0.3) - 3 * (exposure > 2) + 4 * (exposure > 30) + random.normal(0, 0.3, 300)
    rows = [{"conc": x, "y": y} for x, y in zip(exposure.tolist(), response.tolist(), strict=True)]
    curve = {"exposure": "conc", "curve": "sigmoid_emax", "hold": {"hill": 10}}
    found = longmix.fit(rows, formula="y ~ 1", exposure_response=curve).summary()
    grid = np.geomspace(0.05, 200, 2000)
    squares = [np.polyfit(1 / (1 + (ec50 / exposure) ** 10), response, 1, full=True)[1][0] for ec50 in grid]
    assert found.fixed_effects[-1].estimate == pytest.approx(grid[np.argmin(squares)], rel=0.01)


def test_a_weak_ec50_gets_its_profile_interval():
    study = EMAX.study(seed=8, n_subjects=12, emax=7)
    model = fit(study, formula="y ~ 1")
    found, variance = effects(model)["ec50"], model.summary().residual.variance

    def squares(log_ec50):
        return np.polyfit(study.conc / (np.exp(log_ec50) + study.conc), study.y, 1, full=True)[1][0]

    least = minimize_scalar(squares, bounds=(-5, 8)).fun
    rises = [np.sqrt((squares(np.log(end)) - least) / variance) for end in (found.lower, found.upper)]
    assert rises == pytest.approx([t.ppf(0.975, found.df)] * 2, rel=0.011)
    assert "profile" in model.summary().description.method and found.p_value is None


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("delay", ["none", "effect_compartment", "turnover_loss"])
def test_data_without_a_plateau_get_a_warning_and_no_confident_number(delay, seed):
    study = Scenario("linear", delay).study(seed, n_subjects=16)
    model, line = fit(study, Scenario("emax", delay)), fit(study, Scenario("linear", delay))
    emax, ec50 = effects(model)["emax"], effects(model)["ec50"]
    assert model.summary().converged and "no_plateau" in codes(model)
    assert model.summary().log_likelihood > line.summary().log_likelihood - 0.01
    assert emax.std_error is emax.p_value is ec50.std_error is None
    if model.summary().log_likelihood < line.summary().log_likelihood + 1.5:
        assert emax.upper is ec50.upper is None
    assert ec50.lower > study.conc.max() and emax.lower > 0.5 * effects(line)["slope"].lower * ec50.lower
    rows = study.head(10).drop(columns="y")
    for ours, theirs in zip(*(own.predict(rows=rows).predictions for own in (model, line)), strict=True):
        assert abs(ours.population.estimate - theirs.population.estimate) < 1 and ours.population.std_error < 1.5


def test_a_delay_that_the_data_do_not_show_is_reported():
    model = fit(EMAX.study(seed=1), Scenario("emax", "effect_compartment"))
    assert codes(model) == ["undetermined_parameter"] and model.summary().converged
    assert effects(model)["ke0"].upper is None and effects(model)["ke0"].lower > 5


def test_emax_stays_at_or_above_minus_one_under_turnover():
    study = TURNOVER.study(seed=9, emax=-1.1)
    model, held = fit(study, TURNOVER), fit(study, TURNOVER, curve={"hold": {"emax": -1}})
    emax = effects(model)["emax"]
    assert (emax.estimate, emax.lower) == (-1, -1) and emax.upper > -1 and codes(model) == ["parameter_on_bound"]
    assert model.summary().log_likelihood == pytest.approx(held.summary().log_likelihood, abs=1e-5)
    assert model.summary().n_parameters == held.summary().n_parameters + 1 and "emax" not in effects(held)


def test_every_parameter_may_be_held_and_an_aliased_column_is_dropped():
    study = TURNOVER.study(seed=10).assign(twice=2.0)
    model = fit(study, TURNOVER, "y ~ twice + (1 | id)", {"hold": TURNOVER.truth})
    assert list(effects(model)) == ["Intercept"] and model.summary().aliased == ["twice"]
    assert effects(model)["Intercept"].estimate == pytest.approx(50, abs=2)


@pytest.mark.parametrize(
    ("changes", "code", "named"),
    [
        ({"curve": {"hold": {"ec5": 1}}}, "unknown_parameter", "Did you mean 'ec50'"),
        ({"curve": {"hold": {"baseline": 1}}}, "unknown_parameter", "baseline"),
        ({"curve": {"random": ["hill"]}}, "unknown_parameter", "hill"),
        ({"curve": {"random": ["ec50", "ec50"]}}, "invalid_spec", "twice"),
        ({"curve": {"hold": {"ec50": 0}}}, "invalid_spec", "positive"),
        ({"curve": {"hold": {"emax": -2}, "delay": "turnover_loss"}}, "invalid_spec", "at least -1"),
        ({"curve": {"hold": {"emax": 0}}}, "not_identifiable", "ec50"),
        ({"curve": {"exposure": "dosed"}}, "not_identifiable", "too few values"),
        ({"curve": {"exposure": "never"}}, "not_identifiable", "never"),
        ({"curve": {"curve": "linear"}, "formula": "y ~ conc + (1 | id)"}, "not_identifiable", "slope"),
        ({"formula": "y ~ emax + (1 | id)"}, "invalid_spec", "Rename"),
        ({"family": "gamma"}, "invalid_spec", "gaussian"),
        ({"df": "kenward_roger"}, "invalid_spec", "reml"),
        ({"curve": {"random": ["ec50"]}, "method": "reml"}, "invalid_spec", "reml"),
        ({"curve": {"random": ["ec50"]}, "vcov": "cr2"}, "invalid_spec", "cr2"),
        ({"curve": {"random": ["ec50"]}, "formula": "y ~ (1 | id) + (1 | dosed)"}, "invalid_spec", "dosed"),
        ({"censoring": {"lower_limit": 50}, "residual": {"correlation": "car1"}}, "invalid_spec", "car1"),
    ],
)
def test_what_cannot_be_honoured_is_refused(changes, code, named):
    study = EMAX.study(seed=11).eval("emax = time").assign(dosed=lambda own: 5 * (own.conc > 3), never=0.0)
    with pytest.raises(InputError, match=named) as refusal:
        fit(study, **changes)
    assert refusal.value.code == code
