"""Tiny simulated studies, whose likelihoods have several optima or none."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import longmix
from tests.generalized.studies import spec, study

SIGMOID = {"exposure": "conc", "curve": "sigmoid_emax"}


def tiny(name):
    return pd.read_csv(Path(__file__).with_name("tiny_studies.csv")).query("study == @name")


def log_likelihood(name, formula, **fields):
    summary = longmix.fit(tiny(name), formula, **fields).summary()
    assert summary.converged
    return summary.log_likelihood


@pytest.mark.parametrize("effects", ["(t | id)", "(t || id)"])
def test_a_random_slope_never_fits_worse_than_an_intercept_alone(effects):
    plain = log_likelihood("counts", "y ~ t * arm + (1 | id)", family="poisson")
    assert log_likelihood("counts", f"y ~ t * arm + {effects}", family="poisson") > plain - 5e-4


@pytest.mark.parametrize(
    ("name", "formula", "fields", "best"),
    [
        ("censored", "log(y) ~ t * arm + (t | id)", {"censoring": {"lower_limit": 0.85636}}, -5.943),
        ("gamma", "y ~ factor(visit) + arm + (t | id)", {"family": "gamma"}, -10.516),
    ],
)
def test_an_optimum_with_large_correlated_effects_is_found(name, formula, fields, best):
    """`best` is the highest that random starts reached. The other optimum is at least 0.19 lower."""
    assert log_likelihood(name, formula, **fields) == pytest.approx(best, abs=0.01)


def test_too_few_measured_rows_are_refused():
    with pytest.raises(longmix.InputError) as caught:
        longmix.fit(tiny("few_measured"), "log(y) ~ factor(visit) + arm + (t || id)", censoring={"lower_limit": 2.2887})
    assert caught.value.code == "not_identifiable"


def test_random_effects_that_separate_binary_rows_are_refused():
    with pytest.raises(longmix.InputError, match="random effects of so few subjects") as caught:
        longmix.fit(study("binomial", 5, seed=1, intercept_sd=3, slope_sd=2, visits=4), spec("binomial"))
    assert caught.value.code == "separation"


def test_a_random_ec50_never_fits_worse_than_a_common_one():
    common = log_likelihood("steep", "y ~ 1 + (1 | id)", exposure_response=SIGMOID)
    assert log_likelihood("steep", "y ~ 1 + (1 | id)", exposure_response=SIGMOID | {"random": ["ec50"]}) > common - 5e-4


@pytest.mark.parametrize("seed", range(6))
def test_a_curve_fitted_to_noise_reports_the_likelihood_of_its_estimates(seed):
    """Such a curve is often a step, whose linearisation fits far better than it does."""
    generator, subject = np.random.default_rng(seed), np.repeat(np.arange(6), 4)
    conc = generator.lognormal(1, 1.1, 24) * (np.arange(24) % 4 > 0)
    y = generator.normal(0, 0.6, 6)[subject] + generator.normal(0, 0.25, 24)
    frame = pd.DataFrame({"id": subject, "conc": conc, "y": y})
    summary = longmix.fit(frame, "y ~ 1 + (1 | id)", exposure_response=SIGMOID).summary()
    baseline, emax, ec50, hill = (effect.estimate for effect in summary.fixed_effects)
    mean = baseline + emax * (conc / ec50) ** hill / (1 + (conc / ec50) ** hill)
    between = summary.random_effects[0].covariance[0][0] * (subject[:, None] == subject)
    exact = multivariate_normal(mean, between + summary.residual.variance * np.eye(24)).logpdf(y)
    assert summary.log_likelihood == pytest.approx(exact, abs=1e-3)
