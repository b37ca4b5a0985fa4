"""Questions to a fitted curve."""

import numpy as np
import pytest
from scipy.stats import norm

import longmix
from benchmarks.curve_recovery import BASELINE, TIMES, Scenario, mean_response
from longmix.curves.response import exposure_curve

TURNOVER = Scenario("emax", "turnover_loss")
VARIED = Scenario("emax", spreads={"ec50": 0.5})
VARIED_DELAY = Scenario("emax", "effect_compartment", spreads={"ke0": 0.4})
PROFILE = 30 * np.exp(-0.1 * TIMES)
GRID = np.linspace(-6, 6, 601)


@pytest.fixture(scope="module")
def varied():
    return longmix.fit(VARIED.study(seed=1, n_subjects=400), VARIED.spec)


def coefficients(model):
    return {effect.term: effect.estimate for effect in model.summary().fixed_effects}


def column(reply, band, field="estimate"):
    return np.array([getattr(getattr(row, band), field) for row in reply.predictions])


def profile_rows(**fields):
    return [{"time": time, "conc": conc} | fields for time, conc in zip(TIMES.tolist(), PROFILE.tolist(), strict=True)]


def test_a_new_exposure_profile_is_predicted_for_the_population_and_a_subject():
    model = longmix.fit(TURNOVER.study(seed=1), TURNOVER.spec)
    own, reply = coefficients(model), model.predict(rows=profile_rows(id="S3"))
    expected = mean_response("emax", "turnover_loss", PROFILE[:, None], own)[:, 0] * own["Intercept"] / BASELINE
    effect = next(row for row in model.random_effects().subjects if row.subject == "S3").effects[0].estimate
    np.testing.assert_allclose(column(reply, "population"), expected, rtol=1e-6)
    np.testing.assert_allclose(column(reply, "latent"), expected + effect, rtol=1e-6)
    assert (column(reply, "observed", "lower") < column(reply, "latent", "lower")).all()


@pytest.mark.parametrize("scenario", [TURNOVER, VARIED_DELAY])
def test_a_saved_model_answers_alike_and_a_subject_keeps_their_measured_exposure(scenario):
    model = longmix.fit(scenario.study(seed=2), scenario.spec)
    saved = model.save()
    loaded = longmix.Model.load(saved.state, saved.pages.__getitem__)
    reply = loaded.predict(subjects=["S3"], times=TIMES.tolist())
    assert loaded.summary() == model.summary() and reply == model.predict(subjects=["S3"], times=TIMES.tolist())
    fitted = [row.latent for row in loaded.residuals().rows if row.subject == "S3"]
    np.testing.assert_allclose(column(reply, "latent"), fitted, rtol=1e-6)


@pytest.mark.parametrize("scenario", [TURNOVER, VARIED_DELAY, Scenario("emax", "turnover_production")])
def test_the_plotted_curve_is_the_prediction_after_a_long_constant_exposure(scenario):
    model = longmix.fit(scenario.study(seed=3), scenario.spec)
    band = exposure_curve(model.fitted, np.array([0.0, 20.0]), 0.9)
    rows = [{"id": f"new {conc}", "time": time, "conc": conc} for conc in (0, 20) for time in (0, 1000)]
    reply = model.predict(rows=rows, level=0.9)
    for field in ("estimate", "lower", "upper"):
        np.testing.assert_allclose(getattr(band, field), column(reply, "population", field)[1::2], rtol=1e-6)


def latent_law(model, exposure, history):
    """Nodes and weights of the latent value, by brute force over both effects."""
    own, summary = coefficients(model), model.summary()
    between, spread = np.sqrt(np.diag(summary.random_effects[0].covariance))

    def latent(conc):
        return (
            own["Intercept"]
            + between * GRID[:, None]
            + own["emax"] * conc / (own["ec50"] * np.exp(spread * GRID) + conc)
        )

    weights = np.outer(norm.pdf(GRID), norm.pdf(GRID))
    for row in history:
        weights *= norm.pdf(row["y"], latent(row["conc"]), np.sqrt(summary.residual.variance))
    order = np.argsort(latent(exposure), axis=None)
    return latent(exposure).ravel()[order], weights.ravel()[order] / weights.sum()


@pytest.mark.parametrize("history", [[], [{"conc": 0, "y": 47}, {"conc": 30, "y": 66}]])
@pytest.mark.parametrize("exposure", [2, 10, 50])
def test_a_latent_interval_matches_the_conditional_distribution(varied, exposure, history):
    found = varied.predict(rows=[{"conc": exposure}], history=history or None).predictions[0]
    values, weights = latent_law(varied, exposure, history)
    ends = np.interp([0.025, 0.975], weights.cumsum(), values)
    assert [found.latent.lower, found.latent.upper] == pytest.approx(ends, abs=0.02 * np.ptp(ends))
    if not history:
        assert found.population_average.estimate == pytest.approx(weights @ values, rel=1e-6)
        assert found.latent.estimate == pytest.approx(found.population.estimate)


def test_given_effects_reproduce_a_subjects_trajectory(varied):
    subject = varied.random_effects(limit=1, offset=3).subjects[0]
    effects = {effect.term: effect.estimate for effect in subject.effects}
    given = varied.predict(rows=profile_rows(), random_effects=effects)
    own, fitted = coefficients(varied), varied.predict(rows=profile_rows(id=subject.subject))
    expected = (
        own["Intercept"]
        + effects["Intercept"]
        + own["emax"] * PROFILE / (own["ec50"] * np.exp(effects["ec50"]) + PROFILE)
    )
    np.testing.assert_allclose([column(given, "latent"), column(fitted, "latent")], [expected] * 2)


def test_the_marginal_covariance_includes_the_curves_effects(varied):
    values, weights = latent_law(varied, 10, [])
    found = varied.covariance(rows=[{"conc": 0}, {"conc": 10}])
    assert found.random[1][1] == pytest.approx(weights @ (values - weights @ values) ** 2, rel=1e-5)
    assert found.random[0][1] == pytest.approx(varied.summary().random_effects[0].covariance[0][0])


def test_the_average_on_the_response_scale_is_the_arithmetic_mean():
    study = VARIED.study(seed=4).assign(y=lambda own: np.exp(own.y / 10))
    model = longmix.fit(study, VARIED.spec | {"formula": "log(y) ~ 1 + (1 | id)"})
    values, weights = latent_law(model, 10, [])
    found = model.predict(rows=[{"conc": 10}], scale="response").predictions[0].population_average
    assert found.estimate == pytest.approx(weights @ np.exp(values + model.summary().residual.variance / 2), rel=1e-5)


@pytest.mark.parametrize("fields", [{}, {"censoring": {"lower_limit": 52}}])
def test_normalised_residuals_are_standard_normal(fields):
    model = longmix.fit(VARIED.study(seed=5, n_subjects=100), VARIED.spec | fields)
    values = model.fitted.state.row_fit(model.fitted.rows.design).normalised
    assert abs(values.mean()) < 0.1 and values.std() == pytest.approx(1, abs=0.05)


def test_censored_residuals_do_not_depend_on_the_order_of_the_rows():
    study, spec = Scenario("emax").study(seed=1), Scenario("emax").spec | {"censoring": {"lower_limit": 52}}
    found = []
    for seed in range(4):
        fitted = longmix.fit(study.sample(frac=1, random_state=seed), spec).fitted
        found.append(np.sort(fitted.state.row_fit(fitted.rows.design).normalised))
    np.testing.assert_allclose(found, [found[0]] * 4, atol=1e-3)
