"""Curves with random parameters or a censored response."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm

import longmix
from benchmarks.curve_recovery import RANDOM, TIMES, Scenario
from longmix.arguments import as_table
from longmix.curves.additive import AdditiveSearch
from longmix.curves.curve import Curve
from longmix.curves.density import CurveDensity
from longmix.curves.parameter_map import ParameterMap
from longmix.curves.problem import CurveProblem
from longmix.design.learn import prepare
from longmix.integration.quadrature import Quadrature
from longmix.kinds import ignore_progress
from longmix.schemas.spec import Spec

VARIED = Scenario("emax", spreads={"ec50": 0.5})
GRID = np.linspace(-7, 7, 281)
LOG_WEIGHTS = norm.logpdf(GRID) + np.log(GRID[1] - GRID[0])


def estimates(summary):
    return [effect.estimate for effect in summary.fixed_effects]


def codes(summary):
    return [warning.code for warning in summary.warnings]


@pytest.mark.parametrize("scenario", RANDOM, ids=lambda own: f"{own.curve}-{own.delay}-{'-'.join(own.spreads)}")
def test_random_parameters_are_recovered(scenario):
    summary = longmix.fit(scenario.study(seed=1, n_subjects=60), scenario.spec).summary()
    assert summary.converged and not codes(summary)
    for found in summary.fixed_effects[1:]:
        assert abs(found.estimate - scenario.truth[found.term]) < 4 * found.std_error
    effects = summary.random_effects[0]
    for name, spread in scenario.spreads.items():
        at = effects.terms.index(name)
        assert np.sqrt(effects.covariance[at][at]) == pytest.approx(spread, rel=0.4)


def test_the_likelihood_is_the_integral_with_serial_correlation():
    study, gaps = VARIED.study(seed=2, n_subjects=20), abs(TIMES[:, None] - TIMES)
    study["y"] += np.random.default_rng(0).multivariate_normal(0 * TIMES, 6 * 0.7**gaps, 20).ravel()
    summary = longmix.fit(study, VARIED.spec | {"residual": {"correlation": "car1"}}).summary()
    (intercept, emax, ec50), (between, spread) = estimates(summary), np.diag(summary.random_effects[0].covariance)
    exposure, response = (study[name].to_numpy().reshape(20, 1, -1) for name in ("conc", "y"))
    left = response - intercept - emax * exposure / (ec50 * np.exp(np.sqrt(spread) * GRID[:, None]) + exposure)
    densities = multivariate_normal(cov=between + summary.residual.variance * summary.residual.phi**gaps).logpdf(left)
    assert summary.log_likelihood == pytest.approx(logsumexp(densities + LOG_WEIGHTS, axis=1).sum(), abs=1e-3)


def test_the_likelihood_is_the_integral_under_censoring():
    study, limits = VARIED.study(seed=3, n_subjects=12), {"lower_limit": 51, "upper_limit": 74}
    summary = longmix.fit(study, VARIED.spec | {"censoring": limits}).summary()
    (intercept, emax, ec50), sigma = estimates(summary), np.sqrt(summary.residual.variance)
    between, spread = np.sqrt(np.diag(summary.random_effects[0].covariance))
    total = 0
    for _, rows in study.groupby("id"):
        exposure, y = rows.conc.to_numpy(), rows.y.to_numpy()
        curve = emax * exposure / (ec50 * np.exp(spread * GRID[:, None]) + exposure)
        law = norm(intercept + between * GRID[:, None, None] + curve, sigma)
        densities = np.where(y < 51, law.logcdf(51), np.where(y > 74, law.logsf(74), law.logpdf(y)))
        total += logsumexp(densities.sum(axis=2) + LOG_WEIGHTS + LOG_WEIGHTS[:, None])
    assert summary.log_likelihood == pytest.approx(total, abs=1e-3)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"quadrature_points": 1},
        {"residual": {"correlation": "ar1"}, "visit": "time"},
        {"residual": {"variance": {"form": "power", "of": "fitted"}}},
        {"censoring": {"lower_limit": 49}},
    ],
)
def test_a_random_linear_slope_is_a_linear_mixed_model(fields):
    scenario = Scenario("linear", spreads={"slope": 0.1})
    study = scenario.study(seed=4)
    curve = longmix.fit(study, scenario.spec | fields)
    line = longmix.fit(study, formula="y ~ conc + (conc || id)", method="ml", time="time", **fields)
    ours, theirs = curve.summary(), line.summary()
    assert ours.aic == pytest.approx(theirs.aic, abs=5e-3)
    assert estimates(ours) == pytest.approx(estimates(theirs), rel=1e-4)
    for field in ("covariance", "covariance_lower"):
        found, expected = (np.diag(getattr(own.random_effects[0], field)).astype(float) for own in (ours, theirs))
        np.testing.assert_allclose(found, expected, rtol=0.01)
    rows = [{"id": subject, "conc": 20, "time": 3} for subject in ("S2", "S4", "new")]
    for one, other in zip(*(own.predict(rows=rows).predictions for own in (curve, line)), strict=True):
        for band in ("population", "latent", "observed"):
            found, expected = getattr(one, band), getattr(other, band)
            assert found.estimate == pytest.approx(expected.estimate, abs=0.05 * expected.std_error + 1e-3)
            assert found.std_error == pytest.approx(expected.std_error, rel=0.02, abs=1e-3)


@pytest.mark.parametrize(
    "fields",
    [
        {"residual": {"correlation": "car1", "variance": {"form": "exponential", "of": "time"}}},
        {"residual": {"correlation": "toeplitz"}, "visit": "time", "formula": "y ~ time"},
        {"censoring": {"lower_limit": 45}, "residual": {"variance": {"form": "exponential", "of": "time"}}},
    ],
)
def test_the_gradient_matches_finite_differences(fields):
    scenario = Scenario("sigmoid_emax", "turnover_loss", spreads={"emax": 0.2, "baseline": 0.1})
    spec = Spec.model_validate(scenario.spec | {"formula": "y ~ time + (time | id)"} | fields)
    prepared = prepare(as_table(scenario.study(seed=5, n_subjects=24)), spec)
    problem = CurveProblem(prepared.design, prepared.encoding, Curve.of(prepared.encoding))
    mapping = ParameterMap.around(problem, AdditiveSearch(problem, reml=False).run(ignore_progress))
    density = CurveDensity.of(problem.curve, replace(problem.design, fixed=problem.columns.T), mapping.locate)
    quadrature, start, step = Quadrature(density, 2), mapping.coordinates(mapping.origin), 1e-5
    here = quadrature.evaluate(start)
    for slope, move in zip(here.gradient, step * np.eye(len(start)), strict=True):
        up, down = (quadrature.evaluate(start + sign * move, here).log_likelihood for sign in (1, -1))
        assert slope == pytest.approx((up - down) / (2 * step), rel=1e-3, abs=0.01)


def test_censoring_removes_the_bias_of_a_limit():
    scenario = Scenario("emax", inhibits=True)
    study = scenario.study(seed=6, n_subjects=100)
    found = longmix.fit(study, scenario.spec | {"censoring": {"lower_limit": 32}}).summary()
    naive = longmix.fit(study.assign(y=study.y.clip(32)), scenario.spec).summary().fixed_effects[1]
    assert found.fixed_effects[1].lower < -30 < found.fixed_effects[1].upper < naive.lower
    assert found.icc.lower < 9 / 13 < found.icc.upper


def test_a_parameter_that_does_not_vary_is_singular():
    study = Scenario("emax").study(seed=2)
    summary, additive = (longmix.fit(study, own.spec).summary() for own in (VARIED, Scenario("emax")))
    assert summary.converged and summary.singular and summary.random_effects[0].covariance[1][1] == 0
    assert summary.log_likelihood == pytest.approx(additive.log_likelihood, abs=1e-5)


def test_no_plateau_is_reported_with_random_parameters_too():
    study = Scenario("linear", spreads={"slope": 0.08}).study(seed=1)
    summary = longmix.fit(study, Scenario("emax", spreads={"emax": 0}).spec).summary()
    assert summary.converged and codes(summary) == ["no_plateau"]
    assert [effect.upper for effect in summary.fixed_effects[1:]] == [None, None]


def test_emax_keeps_its_bound_with_random_parameters():
    scenario = Scenario("emax", "turnover_production", True, {"baseline": 0.1})
    summary = longmix.fit(scenario.study(seed=8, n_subjects=20, emax=-1.1), scenario.spec).summary()
    emax = summary.fixed_effects[1]
    assert (
        summary.converged
        and codes(summary) == ["parameter_on_bound"]
        and emax.estimate == emax.lower == -1 < emax.upper
    )


def test_units_do_not_matter():
    scenario = Scenario("emax", spreads={"emax": 4, "ec50": 0.4})
    study = scenario.study(seed=9)
    before = longmix.fit(study, scenario.spec).summary()
    after = longmix.fit(study.assign(conc=study.conc * 1e-9, y=study.y * 1e6), scenario.spec).summary()
    np.testing.assert_allclose(estimates(after), np.array(estimates(before)) * [1e6, 1e6, 1e-9], rtol=1e-4)
    assert after.log_likelihood + len(study) * np.log(1e6) == pytest.approx(before.log_likelihood, abs=1e-3)


def test_the_shortcut_for_large_studies_gives_the_general_answer():
    study = VARIED.study(seed=10, n_subjects=300)
    short, general = (longmix.fit(study, VARIED.spec | own).summary() for own in ({}, {"quadrature_points": 19}))
    assert short.converged and short.log_likelihood == pytest.approx(general.log_likelihood, abs=1e-3)
    for ours, theirs in zip(short.fixed_effects, general.fixed_effects, strict=True):
        assert ours.estimate == pytest.approx(theirs.estimate, abs=2e-3 * theirs.std_error)
        assert ours.std_error == pytest.approx(theirs.std_error, rel=2e-3)
