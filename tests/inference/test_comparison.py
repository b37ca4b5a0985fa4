"""Comparisons give a p-value only where it is valid."""

import numpy as np
import pytest
from scipy.stats import chi2

import longmix
from tests.inference.trial import REFERENCE, TRIAL, by_visit, codes, declared, fit, refusal, reloaded

DATA = TRIAL.assign(minutes=TRIAL.t * 10_080 + 1e6, person=TRIAL.id.str.lower(), uneven=TRIAL.week**2)
INTERCEPT, SLOPE = "y ~ t + (1 | id)", "y ~ t + (t | id)"


def compared(*models):
    return longmix.compare([fit(own, DATA) if isinstance(own, str) else fit(own[0], DATA, **own[1]) for own in models])


def variance(form, of):
    return {"residual": {"variance": {"form": form, "of": of}}}


def curve(name, **more):
    return INTERCEPT, {"exposure_response": {"exposure": "count", "curve": name, **more}}


def test_different_fixed_effects_are_refitted_by_ml():
    models = [fit("y ~ t + arm + (t | id)", df="kenward_roger"), fit("y ~ t * arm + (t | id)", vcov="cr2")]
    reply, expected = longmix.compare([reloaded(model) for model in models]), REFERENCE["fixed_effects"]
    for field in ("log_likelihood", "aic", "bic"):
        assert [getattr(model, field) for model in reply.models] == pytest.approx(expected[field], abs=1e-5)
    assert (reply.tests[0].statistic, reply.tests[0].p_value) == pytest.approx(
        (expected["statistic"], expected["p_value"])
    )
    assert [(model.method, model.refitted) for model in reply.models] == [("ml", True)] * 2


def test_reml_stays_for_the_same_fixed_effects_however_they_are_coded():
    plain, recoded = compared(INTERCEPT, SLOPE), compared(INTERCEPT, "y ~ minutes + (t | id)")
    assert [model.method for model in recoded.models] == ["reml"] * 2
    statistic = 2 * (fit(SLOPE).summary().log_likelihood - fit(INTERCEPT).summary().log_likelihood)
    assert (plain.tests[0].statistic, recoded.tests[0].statistic) == pytest.approx((statistic, statistic))


def test_the_order_of_two_models_does_not_matter():
    assert compared(INTERCEPT, SLOPE).tests[0].p_value == compared(SLOPE, INTERCEPT).tests[0].p_value


@pytest.mark.parametrize(
    ("small", "large", "df", "on_boundary"),
    [
        ("y ~ t", INTERCEPT, 1, True),
        (INTERCEPT, SLOPE, 2, True),
        (INTERCEPT, "y ~ t + (t || id)", 1, True),
        (INTERCEPT, "y ~ t * sex + (minutes | id)", 4, True),
        (INTERCEPT, "y ~ t + (1 | id) + (1 | visit)", 1, True),
        (INTERCEPT, ("y ~ t + (t | person)", {"subject": "person"}), 2, True),
        ("y ~ t + (t || id)", SLOPE, 1, False),
        ("y ~ week + (1 | id)", "y ~ visit + (1 | id)", 2, False),
        (INTERCEPT, "y ~ ns(t, 3) + (1 | id)", 2, False),
        ("y ~ offset(t) + (1 | id)", INTERCEPT, 1, False),
        (INTERCEPT, (INTERCEPT, by_visit("car1")), 1, True),
        (INTERCEPT, (INTERCEPT, by_visit("ar1")), 1, False),
        (INTERCEPT, ("y ~ t", by_visit("toeplitz")), 2, False),
        ("y ~ t + (week | id)", ("y ~ t", by_visit("unstructured")), 6, False),
        (("y ~ t", by_visit("ar1")), ("y ~ t", by_visit("antedependence")), 2, False),
        (("y ~ t", by_visit("car1")), ("y ~ t", by_visit("toeplitz")), 2, False),
        (("y ~ t", by_visit("car1") | {"time": "uneven"}), ("y ~ t", by_visit("antedependence")), 2, False),
        (("y ~ t", by_visit("compound_symmetry")), ("y ~ t", by_visit("unstructured")), 8, False),
        ((INTERCEPT, variance("exponential", "week")), (INTERCEPT, variance("per_level", "visit")), 2, False),
        (
            ("count ~ t + (1 | id)", {"family": "poisson"}),
            ("count ~ t + (1 | id)", {"family": "negative_binomial"}),
            1,
            True,
        ),
        (INTERCEPT, curve("linear"), 1, False),
        (curve("emax", hold={"ec50": 3}), curve("sigmoid_emax", hold={"ec50": 3}), 1, False),
    ],
)
def test_nested_models_get_the_right_null_distribution(small, large, df, on_boundary):
    (test,) = compared(small, large).tests
    assert (test.method, test.df) == ("chi_square_mixture" if on_boundary else "chi_square", df), test.message
    fewer = chi2.sf(test.statistic, df - 1) if df > 1 else float(test.statistic == 0)
    tail = chi2.sf(test.statistic, df)
    assert test.p_value == pytest.approx((fewer + tail) / 2 if on_boundary else tail)


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ("y ~ age + (1 | id)", "y ~ t + sex + (1 | id)"),
        ("y ~ t + offset(age) + (1 | id)", "y ~ t + sex + (1 | id)"),
        (SLOPE, "y ~ t * arm + (1 | id)"),
        ("y ~ t + (0 + minutes | id)", "y ~ t + (t || id)"),
        ("y ~ t + (1 | region)", SLOPE),
        (INTERCEPT, INTERCEPT),
        (INTERCEPT, ("y ~ t", by_visit("antedependence"))),
        (SLOPE, ("y ~ t", by_visit("unstructured"))),
        (("y ~ t", by_visit("car1") | {"time": "t"}), ("y ~ t", by_visit("unstructured"))),
        (("y ~ t", by_visit("car1") | {"time": "uneven"}), ("y ~ t", by_visit("toeplitz"))),
        (
            ("y ~ t", by_visit("ar1") | {"factors": {"visit": ["V2", "V1", "V4", "V3"]}}),
            ("y ~ t", by_visit("antedependence")),
        ),
        (("y ~ t", by_visit("ar1", variance={"form": "per_level", "of": "sex"})), ("y ~ t", by_visit("unstructured"))),
        ((INTERCEPT, variance("exponential", "age")), (INTERCEPT, variance("per_level", "visit"))),
        (INTERCEPT, ("y ~ t + sex + (1 | id)", {"family": "gamma"})),
        (INTERCEPT, "log(y) ~ t + sex + (1 | id)"),
    ],
)
def test_models_that_are_not_nested_get_criteria_but_no_test(small, large):
    reply = compared(small, large)
    assert (reply.tests[0].method, reply.tests[0].p_value) == ("not_nested", None)
    assert all(model.aic for model in reply.models)


def test_a_curve_whose_shape_is_undefined_without_an_effect_is_not_tested():
    data = TRIAL.assign(y=TRIAL.y + 5 * TRIAL["count"] / (3 + TRIAL["count"]))
    reply = longmix.compare([fit(INTERCEPT, data), fit(INTERCEPT, data, **curve("emax")[1])])
    assert (reply.tests[0].method, reply.tests[0].p_value) == ("not_nested", None)


def test_transformed_responses_include_the_jacobian():
    reply = compared(*(f"{response} ~ t + (1 | id)" for response in ("y", "log(y)", "sqrt(y)", "log10(y)")))
    expected = [*REFERENCE["jacobian"], REFERENCE["jacobian"][1]]
    assert [model.log_likelihood for model in reply.models] == pytest.approx(expected, abs=1e-5)
    assert codes(reply) == ["refitted_by_ml", "jacobian_included"]


def test_censored_rows_have_no_jacobian():
    limit = {"censoring": {"lower_limit": 11.5}}
    reply = compared(("log(y) ~ t + (1 | id)", limit), ("log2(y) ~ t + (1 | id)", limit))
    assert reply.models[0].log_jacobian == pytest.approx(-np.log(TRIAL.y[TRIAL.y >= 11.5]).sum())
    assert reply.models[1].aic == pytest.approx(reply.models[0].aic)


@pytest.mark.parametrize(
    ("first", "second", "code"),
    [
        (INTERCEPT, "gap ~ t + (1 | id)", "different_rows"),
        (INTERCEPT, "count ~ t + (1 | id)", "different_response"),
        (INTERCEPT, "I(y / age) ~ t + (1 | id)", "different_response"),
        (INTERCEPT, (INTERCEPT, {"censoring": {"lower_limit": 11}}), "different_response"),
        ("count ~ t + (1 | id)", "sqrt(count) ~ t + (1 | id)", "not_comparable"),
        ("count ~ t + (1 | id)", ("count ~ t + (1 | id)", {"family": "poisson"}), "not_comparable"),
        (INTERCEPT, ("y ~ t", {"method": "gee"}), "not_applicable"),
        (INTERCEPT, ("y ~ t", {"method": "fixed_effects"}), "not_applicable"),
    ],
)
def test_likelihoods_of_different_things_are_refused(first, second, code):
    assert refusal(compared, first, second).code == code


def test_equally_many_but_different_rows_are_refused():
    assert refusal(longmix.compare, [fit(INTERCEPT, TRIAL[1:]), fit(SLOPE, TRIAL[:-1])]).code == "different_rows"


def test_the_same_rows_may_come_from_another_table():
    reply = longmix.compare([fit("gap ~ t + (1 | id)"), fit("gap ~ t + (t | id)", TRIAL.dropna())])
    assert reply.tests[0].method == "chi_square_mixture"


def test_declared_and_lone_models_are_refused():
    assert refusal(longmix.compare, [fit(INTERCEPT), declared()]).code == "not_applicable"
    assert refusal(longmix.compare, [fit(INTERCEPT)]).code == "invalid_request"


def test_an_unconverged_model_has_no_criteria_and_no_test():
    saved = fit(SLOPE).save()
    unconverged = longmix.Model.load(
        saved.state.replace(b'"converged":true', b'"converged":false'), saved.pages.__getitem__
    )
    reply = longmix.compare([fit(INTERCEPT), unconverged])
    assert (reply.models[1].aic, reply.tests[0].p_value, codes(reply)) == (None, None, ["not_converged"])


def test_likelihoods_approximated_differently_are_not_tested():
    laplace = {"family": "binomial", "quadrature_points": 1}
    reply = compared(("high ~ t + (1 | id)", laplace), ("high ~ t + sex + (1 | id)", {"family": "binomial"}))
    assert (reply.tests[0].method, reply.tests[0].p_value) == ("not_applicable", None)
