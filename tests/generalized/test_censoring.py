"""The ways to state censoring, and what it does to a fit."""

import numpy as np
import pytest

import longmix
from benchmarks.censoring import recovery
from longmix import InputError
from tests.generalized.studies import LOWER, UPPER, dense_posterior, fitted, spec, study, table

FRAME, FORMULA = study("gaussian"), spec("gaussian")["formula"]


def test_marked_cells_and_limit_columns_give_the_same_fit():
    cells = FRAME.y.map(repr).mask(FRAME.y < LOWER, f"<{LOWER}").mask(FRAME.y > UPPER, f">{UPPER}")
    columns = {"lower_limit": "low", "upper_limit": "high"}
    for model in (
        longmix.fit(FRAME.assign(y=cells), formula=FORMULA),
        longmix.fit(FRAME.assign(low=LOWER, high=UPPER), formula=FORMULA, censoring=columns),
    ):
        np.testing.assert_allclose(table(model), table(fitted("gaussian")), rtol=1e-6)


@pytest.mark.parametrize(
    ("response", "inverse"),
    [("log(y)", np.exp), ("I(-y)", np.negative), ("I(1e-6 * y - 1e4)", lambda value: 1e6 * (value + 1e4))],
)
def test_limits_are_on_the_raw_scale(response, inverse):
    limits = dict(zip(("lower_limit", "upper_limit"), np.sort(inverse(np.array([LOWER, UPPER]))), strict=True))
    model = longmix.fit(FRAME.assign(y=inverse(FRAME.y)), formula=response + FORMULA[1:], censoring=limits)
    np.testing.assert_allclose(table(model), table(fitted("gaussian")), rtol=1e-5)


def test_the_units_and_origin_of_the_response_do_not_matter():
    limits = {"lower_limit": 1e10 + 1e6 * LOWER, "upper_limit": 1e10 + 1e6 * UPPER}
    model = longmix.fit(FRAME.assign(y=1e10 + 1e6 * FRAME.y), formula=FORMULA, censoring=limits)
    np.testing.assert_allclose(table(model)[1:] / 1e6, table(fitted("gaussian"))[1:], rtol=1e-5)


def test_a_limit_that_says_nothing_is_a_missing_row():
    model = longmix.fit(FRAME.assign(y=FRAME.y.map(repr).mask(FRAME.index == 7, "<50")), formula=FORMULA).summary()
    linear = longmix.fit(FRAME.drop(7), formula=FORMULA, method="ml").summary()
    assert model.log_likelihood == pytest.approx(linear.log_likelihood, abs=1e-7)
    np.testing.assert_allclose(model.random_effects[0].covariance, linear.random_effects[0].covariance, rtol=1e-4)
    assert (model.residual.lower, model.residual.upper) == pytest.approx(
        (linear.residual.lower, linear.residual.upper), rel=1e-3
    )
    for end in ("covariance_lower", "covariance_upper"):
        ours, theirs = (getattr(own.random_effects[0], end) for own in (model, linear))
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)


def test_a_precise_assay_with_wholly_censored_subjects_is_integrated_accurately():
    frame = study("gaussian", slope_sd=0).assign(y=lambda own: own.eta + (own.y - own.eta) / 30)
    summary = longmix.fit(frame, spec("gaussian", "(1 | id)")).summary()
    assert (summary.converged, summary.warnings) == (True, [])
    assert summary.residual.lower < 0.3 / 900 < summary.residual.upper


def test_rows_without_any_residual_are_refused():
    with pytest.raises(InputError, match="no residual variance"):
        longmix.fit(study("gaussian", 12, slope_sd=0).assign(y=lambda own: own.eta), spec("gaussian", "(1 | id)"))


def test_a_declared_linear_model_takes_censored_history_as_a_limit():
    coefficients, covariance = {"Intercept": 0.3, "t": 0.25, "arm": -0.4}, [[0.6, 0.05], [0.05, 0.06]]
    known = {"fixed_effects": coefficients, "random_effects": covariance, "residual": {"variance": 0.3}}
    history = FRAME[:3].assign(y=[0, 0, 0.9])
    effects, mass = dense_posterior("gaussian", history, list(coefficients.values()), np.array(covariance), 0.3)
    eta, marked = 0.8 + effects @ [1, 2], history.assign(y=[f"<{LOWER}", f"<{LOWER}", "0.9"])
    reply = longmix.declare({"formula": FORMULA}, known).predict(rows=history[:1].assign(t=2), history=marked)
    assert reply.predictions[0].latent.estimate == pytest.approx(np.average(eta, weights=mass), abs=1e-5)
    assert reply.predictions[0].latent.std_error == pytest.approx(np.cov(eta, aweights=mass, ddof=0) ** 0.5, rel=1e-4)


def test_censored_history_leaves_other_subjects_of_a_linear_model_alone():
    model, history = longmix.fit(FRAME, formula=FORMULA), FRAME[:2].assign(y="<0.5")
    alone, beside = model.predict(rows=FRAME[6:7]), model.predict(rows=FRAME.loc[[6, 0]], history=history)
    for band in ("population", "latent", "observed"):
        ours, theirs = (getattr(reply.predictions[0], band).model_dump() for reply in (beside, alone))
        assert ours == pytest.approx(theirs)
    serial = longmix.fit(FRAME, formula=FORMULA, time="t", residual={"correlation": "car1"})
    with pytest.raises(InputError, match="censored in row 0"):
        serial.predict(rows=FRAME[:1], history=history)


def test_another_family_refuses_censored_values():
    with pytest.raises(InputError, match="censored"):
        longmix.fit(study("gamma"), spec("gamma") | {"censoring": {"lower_limit": 0.5}})


def test_the_likelihood_removes_the_bias_of_half_the_limit():
    results = recovery(replicates=25, n_subjects=60)
    exact, halved = results["Censored likelihood"], results["Half the limit"]
    assert abs(exact.bias) < 3 * exact.bias_error
    assert halved.bias > 5 * halved.bias_error
    assert exact.coverage > 0.85 > halved.coverage
