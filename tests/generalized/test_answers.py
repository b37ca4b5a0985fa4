"""Predictions, covariances and residuals, against dense integration and simulation."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import longmix
from longmix.families.catalogue import FAMILIES
from longmix.generalized import marginal
from longmix.generalized.predictive import measurement_band
from longmix.integration.skewed import Skewed
from tests.generalized.studies import (
    DISPERSION,
    FAMILY_NAMES,
    dense_posterior,
    distribution,
    fitted,
    parameters,
    spec,
    study,
)

ROWS = pd.DataFrame({"t": [0.0, 1.0, 3.0], "arm": 1})


@cache
def large(family):
    return longmix.fit(study(family, n_subjects=500, seed=5), spec(family))


def column(reply, band, field="estimate"):
    return np.array([getattr(getattr(own, band), field) for own in reply.predictions])


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_predictions_from_history_are_those_of_the_dense_posterior(family):
    model, history = large(family), study(family, 1, seed=8)[:3].assign(id="new", arm=1)
    if family in ("gaussian", "binomial", "poisson"):
        history["y"] = 0
    reply = model.predict(rows=ROWS.assign(id="new"), history=history)
    coefficients = parameters(model)[0]
    effects, mass = dense_posterior(family, history, *parameters(model), points=201)
    further = model.predict(rows=ROWS.assign(id="new"), history=history, scale="response")
    for t, own, measured in zip(ROWS.t, reply.predictions, further.predictions, strict=True):
        eta = coefficients @ [1, t, 1] + effects @ [1, t]
        assert own.conditioned_on == "history"
        assert mass[eta < own.latent.lower].sum() / mass.sum() == pytest.approx(0.025, abs=0.004)
        assert mass[eta > own.latent.upper].sum() / mass.sum() == pytest.approx(0.025, abs=0.004)
        expected = eta @ mass / mass.sum() if family == "gaussian" else eta[mass.argmax()]
        assert own.latent.estimate == pytest.approx(expected, abs=1e-4 if family == "gaussian" else 0.06)
        given = distribution(family, eta, parameters(model)[2])
        mean, square = np.average([given.mean(), given.var() + given.mean() ** 2], axis=1, weights=mass)
        assert measured.observed.estimate == pytest.approx(mean, rel=0.01, abs=1e-3)
        assert measured.observed.std_error == pytest.approx(np.sqrt(square - mean**2), rel=0.02)


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_intervals_from_history_cover(family):
    frame = study(family, n_subjects=1500, seed=6).assign(id=lambda own: "new" + own.id)
    last = frame.index % 6 == 5
    model, target = large(family), frame[last]
    latent = model.predict(rows=target, history=frame[~last], level=0.9)
    observed = model.predict(rows=target, history=frame[~last], level=0.9, scale="response")

    def coverage(reply, band, truth):
        return ((column(reply, band, "lower") <= truth) & (truth <= column(reply, band, "upper"))).mean()

    assert coverage(latent, "latent", target.eta) == pytest.approx(0.9, abs=0.035)
    assert 0.87 < coverage(observed, "observed", target.y) <= (1 if FAMILIES[family].discrete else 0.93)


@pytest.mark.parametrize("family", ["gamma", "beta", "poisson", "negative_binomial"])
@pytest.mark.parametrize(("mean", "sd", "precise"), [(0.5, 0.0, 1), (-3.0, 0.5, 1), (1.0, 1.5, 1), (3.0, 1.0, 1e-3)])
def test_the_ends_of_an_observed_interval_are_quantiles(family, mean, sd, precise):
    dispersion = DISPERSION[family] * precise
    band = measurement_band(FAMILIES[family](dispersion), Skewed.of(np.array([mean]), np.array([sd**2])), 0.9)
    given = distribution(family, mean + sd * stats.norm.ppf((np.arange(20000) + 0.5) / 20000), dispersion)
    for end, probability in ((band.lower[0], 0.05), (band.upper[0], 0.95)):
        if FAMILIES[family].discrete:
            assert given.cdf(end - 1).mean() < probability <= given.cdf(end).mean()
        else:
            assert given.cdf(end).mean() == pytest.approx(probability, abs=2e-4)


def test_a_count_far_outside_the_data_still_has_an_interval():
    reply = fitted("negative_binomial").predict(rows=ROWS.assign(t=40), scale="response", level=0.999999)
    assert reply.predictions[0].observed.lower == 0


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_marginal_moments_match_a_dense_sum(family):
    model = fitted(family)
    coefficients, covariance, dispersion = parameters(model)
    effects, mass = dense_posterior(family, study(family)[:0], coefficients, covariance, dispersion)
    t = ROWS.t.to_numpy()
    given = distribution(
        family, coefficients[0] + coefficients[1] * t + coefficients[2] + effects @ [t**0, t], dispersion
    )
    reply, predicted = model.covariance(rows=ROWS), model.predict(rows=ROWS, scale="response")
    np.testing.assert_allclose(reply.random, np.cov(given.mean().T, aweights=mass, ddof=0), rtol=1e-4)
    np.testing.assert_allclose(reply.residual, np.diag(mass @ given.var()), rtol=1e-4)
    band = "population" if family == "gaussian" else "population_average"
    np.testing.assert_allclose(column(predicted, band), mass @ given.mean(), rtol=1e-6)


def test_the_logistic_series_holds_for_a_large_variance():
    between, within = marginal.covariance_parts(FAMILIES["binomial"](), np.array([-2.0, 1.0]), np.full((2, 2), 36.0))
    means = 1 / (1 + np.exp(np.array([[2], [-1]]) - 6 * stats.norm.ppf((np.arange(200000) + 0.5) / 200000)))
    np.testing.assert_allclose(between, np.cov(means, ddof=0), rtol=1e-5)
    np.testing.assert_allclose(within.diagonal(), (means * (1 - means)).mean(axis=1), rtol=1e-5)


@pytest.mark.parametrize("family", ["poisson", "gaussian"])
def test_the_population_average_carries_the_error_of_the_variances(family):
    frame, own = study(family), spec(family, "(1 | id)")
    if family == "gaussian":
        frame["y"], own = np.exp(frame.y), {"formula": "log(y) ~ t + arm + (1 | id)", "censoring": {"lower_limit": 1}}
    model = longmix.fit(frame, own)
    state, average = (
        model.fitted.state,
        model.predict(rows=ROWS[:1], scale="response").predictions[0].population_average,
    )
    (coefficients, covariance, dispersion), normal = parameters(model), family == "gaussian"
    deviations = (state.random_deviations[:, 0, 0] + normal * state.dispersion_deviations) / 2
    deviations[:3] += [1, 0, 1] @ state.coefficients.root
    assert average.estimate == pytest.approx(
        np.exp(coefficients @ [1, 0, 1] + (covariance[0, 0] + normal * dispersion) / 2)
    )
    assert average.std_error == pytest.approx(average.estimate * np.linalg.norm(deviations))


def test_given_effects_an_offset_and_a_scaled_response():
    frame = study("beta").assign(y=lambda own: 100 * own.y, shift=0.5)
    model = longmix.fit(frame, formula="I(y / 100) ~ t + arm + offset(shift) + (t | id)", family="beta")
    fields = {"random_effects": {"Intercept": 1.0, "t": -0.2}, "scale": "response"}
    ours, plain = model.predict(rows=ROWS.assign(shift=0.5), **fields), fitted("beta").predict(rows=ROWS, **fields)
    eta = column(fitted("beta").predict(rows=ROWS), "population") + 1 - 0.2 * ROWS.t
    np.testing.assert_allclose(column(plain, "latent"), 1 / (1 + np.exp(-eta)))
    for band in ("population", "latent", "observed", "population_average"):
        np.testing.assert_allclose(column(ours, band, "upper"), 100 * column(plain, band, "upper"), rtol=1e-5)


@pytest.mark.parametrize("effects", ["(t | id)", "1"])
@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_a_saved_model_gives_the_same_answers(family, effects):
    frame = study(family, 30)
    model = longmix.fit(frame, spec(family, effects))
    saved = model.save()
    loaded = longmix.Model.load(saved.state, saved.pages.__getitem__)
    assert loaded.summary() == model.summary()
    assert loaded.predict(rows=frame[:8], scale="response") == model.predict(rows=frame[:8], scale="response")
    assert loaded.covariance(rows=ROWS) == model.covariance(rows=ROWS)
    assert loaded.residuals() == model.residuals()


def normalised(model):
    design = model.fitted.rows.design
    return model.fitted.state.row_fit(design).normalised[np.argsort(design.rows)]


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_quantile_residuals_are_independent_and_standard_normal(family):
    residuals = normalised(large(family))
    assert stats.kstest(residuals, "norm").pvalue > 0.01
    assert residuals.std() == pytest.approx(1, abs=0.04)
    assert abs(np.corrcoef(residuals.reshape(-1, 6).T) - np.eye(6)).max() < 0.15
    assert residuals.reshape(-1, 6).sum(axis=1).var() == pytest.approx(6, rel=0.2)


@pytest.mark.parametrize("effects", ["(1 | id)", "1"])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_quantile_residuals_ignore_row_order(family, effects):
    frame = study(family)
    shuffled = frame.sample(frac=1, random_state=0)
    first, second = (normalised(longmix.fit(own, spec(family, effects))) for own in (frame, shuffled))
    np.testing.assert_allclose(first[shuffled.index], second, atol=1e-5)


def test_row_scores_sum_to_zero_at_the_optimum():
    model = fitted("negative_binomial")
    design = model.fitted.rows.design
    scores, weights = model.fitted.state.condition(design).row_slopes()
    np.testing.assert_allclose(scores @ design.fixed, 0, atol=2e-3)
    assert (weights > 0).all()
