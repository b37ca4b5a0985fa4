"""Type III tests and contrasts: invariances, exact cases, and what cannot be estimated."""

import numpy as np
import pytest
from scipy import stats

from longmix import example_study
from tests.inference.trial import TRIAL, by_visit, codes, declared, fit, refusal

COMPLETE = TRIAL.groupby("id").filter(lambda own: len(own) == 4)


def table(model):
    return {
        frozenset(test.term.split(":")): (test.numerator_df, test.denominator_df, test.statistic)
        for test in model.anova().terms
    }


@pytest.mark.parametrize("response", ["y", "gap"])
@pytest.mark.parametrize("options", [{}, {"df": "kenward_roger"}, {"vcov": "cr2"}])
def test_type_three_ignores_term_order_and_reference_levels(response, options):
    plain = table(fit(f"{response} ~ arm * visit + sex * age + (1 | id)", **options))
    levels = {"arm": ["C", "D", "A", "B"], "visit": ["V4", "V2", "V3", "V1"], "sex": ["M", "F"]}
    other = table(fit(f"{response} ~ age * sex + visit * arm + (1 | id)", factors=levels, **options))
    assert other == {term: pytest.approx(values, rel=1e-6) for term, values in plain.items()}


def test_an_outer_factor_is_averaged_over_the_one_nested_in_it():
    nested, crossed = (table(fit(f"y ~ sex {operator} visit + (1 | id)")) for operator in "/*")
    assert nested[frozenset(["sex"])] == pytest.approx(crossed[frozenset(["sex"])])
    assert nested[frozenset(["sex", "visit"])][0] == 6


def test_cell_means_coding_tests_equality_of_the_cells():
    assert fit("y ~ sex:visit + (1 | id)").anova().terms[0].numerator_df == 7
    assert fit("y ~ 0 + sex:visit + (1 | id)").anova().terms[0].numerator_df == 8


def test_confounded_terms_have_no_test_and_leave_the_others_alone():
    reply = fit("y ~ age + months + arm + (1 | id)", TRIAL.assign(months=TRIAL.age * 12)).anova()
    assert [(test.numerator_df, test.p_value) for test in reply.terms[:2]] == [(0, None)] * 2
    assert reply.terms[2].p_value == pytest.approx(fit("y ~ age + arm + (1 | id)").anova().terms[1].p_value)
    assert "not_estimable" in codes(reply)


@pytest.mark.parametrize("options", [{"df": "kenward_roger"}, {"vcov": "cr2"}])
def test_small_sample_tests_are_hotellings_on_complete_data(options):
    test = fit("y ~ visit", COMPLETE, **options, **by_visit("unstructured")).anova().terms[0]
    changes = np.diff(COMPLETE.y.to_numpy().reshape(-1, 4))
    n, mean = len(changes), changes.mean(axis=0)
    statistic = n * mean @ np.linalg.solve(np.cov(changes.T), mean) * (n - 3) / (3 * (n - 1))
    assert (test.statistic, test.denominator_df) == pytest.approx((statistic, n - 3), rel=1e-4)
    assert test.p_value == pytest.approx(stats.f.sf(statistic, 3, n - 3), rel=1e-3)


@pytest.mark.parametrize("df", ["satterthwaite", "kenward_roger"])
def test_a_joint_statistic_ignores_repeated_and_rescaled_rows(df):
    model = fit("y ~ arm + t + (t | id)", df=df)
    plain = model.contrasts(weights=[{"arm[B]": 1}, {"t": 1}]).joint
    other = model.contrasts(weights=[{"arm[B]": 1e-12}, {"t": 1e6}, {"arm[B]": 1, "t": -1}]).joint
    assert (other.numerator_df, other.statistic) == (2, pytest.approx(plain.statistic))


def test_time_in_epoch_seconds_changes_no_joint_test():
    data = TRIAL.assign(seconds=1.7e9 + 604_800 * TRIAL.t)
    weeks, seconds = (
        fit(f"y ~ {time} + (1 | id)", data).contrasts(weights=[{"Intercept": 1}, {time: 1}]).joint
        for time in ("t", "seconds")
    )
    assert (seconds.numerator_df, seconds.statistic) == (2, pytest.approx(weeks.statistic))


def test_a_contrast_through_an_empty_cell_is_flagged():
    reply = fit("gap ~ arm * visit + (1 | id)").contrasts(weights=[{"arm[C]:visit[V4]": 1}, {"arm[B]": 1}])
    assert [(own.estimable, own.estimate is None) for own in reply.contrasts] == [(False, True), (True, False)]
    assert (reply.joint, codes(reply)) == (None, ["not_estimable"])


def test_a_contrast_of_a_log_response_becomes_a_ratio():
    model = fit("log10(y) ~ arm + (1 | id)")
    plain, ratio = (
        model.contrasts(weights=[{"arm[B]": 1}], scale=scale).contrasts[0] for scale in ("model", "response")
    )
    assert (ratio.estimate, ratio.lower, ratio.p_value) == pytest.approx(
        (10**plain.estimate, 10**plain.lower, plain.p_value)
    )
    assert refusal(model.contrasts, weights=[{"Intercept": 1}], scale="response").code == "not_applicable"


@pytest.mark.parametrize(
    ("weights", "code"),
    [
        ([{"tt": 1}], "unknown_term"),
        ([{}], "invalid_request"),
        ([{"t": 1e300}], "invalid_request"),
        ([], "invalid_request"),
    ],
)
def test_bad_weights_are_refused(weights, code):
    assert refusal(fit("y ~ t + (1 | id)").contrasts, weights=weights).code == code


def test_a_declared_model_has_estimates_but_no_tests():
    reply = declared().contrasts(weights=[{"t": 1, "t:arm[B]": 1}])
    assert (reply.contrasts[0].estimate, reply.contrasts[0].p_value, reply.joint) == (pytest.approx(0.4), None, None)
    assert refusal(declared().anova).code == "not_applicable"


def test_without_an_intercept_one_mean_is_still_no_ratio():
    model = fit("log(marker) ~ 0 + arm + years + (1 | id)", example_study(20))
    assert refusal(model.contrasts, weights=[{"arm[treated]": 1}], scale="response").code == "not_applicable"
    (ratio,) = model.contrasts(weights=[{"arm[treated]": 1, "arm[control]": -1}], scale="response").contrasts
    assert ratio.estimate == pytest.approx(model.marginal_means(factor="arm", scale="response").contrasts[0].estimate)


def test_contrasts_withhold_the_wald_tests_that_a_curve_withholds():
    study = example_study(30)
    study["marker"] -= 30 * study.exposure / (4 + study.exposure)
    study.loc[study.years == 0, ["exposure", "marker"]] = example_study(30).assign(exposure=0.0)
    model = fit("marker ~ years + (1 | id)", study, exposure_response={"exposure": "exposure", "curve": "emax"})
    reply, (*_, emax, ec50) = model.contrasts(weights=[{"emax": 1}, {"ec50": 1}]), model.summary().fixed_effects
    assert reply.contrasts[0].statistic == pytest.approx(emax.statistic)
    assert (reply.contrasts[1].estimate, reply.contrasts[1].lower) == (ec50.estimate, None)
    assert (reply.joint, codes(reply)) == (None, ["no_wald_test"])
    assert refusal(model.marginal_slopes, of="exposure").code == "not_applicable"


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_df_do_not_depend_on_the_size_of_the_weights(scale):
    rule = fit("y ~ t + (t | id)").fitted.state.coefficients.df
    assert rule.of(scale * np.eye(2)) == pytest.approx(rule.of(np.eye(2)))
