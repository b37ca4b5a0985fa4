"""Marginal means and slopes: the grid, the response scale, and every kind of model."""

import numpy as np
import pytest

from longmix import example_study
from tests.inference.trial import TRIAL, by_visit, codes, declared, fit, refusal


def estimates(rows):
    return [row.estimate for row in rows]


def test_contrasts_say_which_cells_they_compare():
    reply = fit("y ~ arm * sex + age + region + (1 | id)").marginal_means(factor="arm", by=["sex"], contrast="pairwise")
    means = {(row.levels["arm"], row.levels["sex"]): row.estimate for row in reply.means}
    assert len(reply.contrasts) == 12
    for row in reply.contrasts:
        arm, sex = row.levels["arm"], row.levels["sex"]
        assert row.estimate == pytest.approx(means[arm, sex] - means[row.versus, sex])
        assert row.p_value >= row.p_unadjusted
    assert (reply.adjust, reply.averaged_over) == ("tukey", ["region"])
    assert float(reply.held_at["age"]) == pytest.approx(TRIAL.age.mean())


def test_at_chooses_and_orders_levels():
    reply = fit("y ~ factor(week) + sex + (1 | id)").marginal_means(
        factor="factor(week)", at={"week": [3, 1], "sex": "M"}
    )
    assert [(row.levels, row.versus) for row in reply.contrasts] == [({"week": "1"}, "3")]
    assert reply.held_at == {"sex": "M"}


def test_an_arm_coded_as_two_numbers_is_compared_at_both():
    data = TRIAL.assign(male=(TRIAL.sex == "M").astype(int))
    coded, named = (fit(f"y ~ {name} * t + (1 | id)", data).marginal_means(factor=name) for name in ("male", "sex"))
    assert estimates(coded.means) == pytest.approx(estimates(named.means))


def test_many_factors_do_not_multiply():
    generator = np.random.default_rng(1)
    noise = {f"f{at}": generator.choice(list("abc"), len(TRIAL)) for at in range(25)}
    model = fit(f"y ~ sex + {' + '.join(noise)} + (1 | id)", TRIAL.assign(**noise))
    effects = {effect.term: effect.estimate for effect in model.summary().fixed_effects}
    expected = effects["Intercept"] + sum(value for term, value in effects.items() if term[0] == "f") / 3
    assert model.marginal_means(factor="sex").means[0].estimate == pytest.approx(expected)


@pytest.mark.parametrize("by", [[], ["visit"]])
def test_the_population_average_of_a_log_response_uses_each_visits_variance(by):
    model = fit("log(y) ~ sex * visit", **by_visit("unstructured"))
    logs = np.array(estimates(model.marginal_means(factor="sex", by=by).means))
    reply = model.marginal_means(factor="sex", by=by, scale="response")
    inflation = np.exp(np.diag(model.summary().residual.covariance) / 2)
    assert estimates(reply.means) == pytest.approx(np.exp(logs))
    assert estimates(row.population_average for row in reply.means) == pytest.approx(
        np.exp(logs) * (inflation.repeat(2) if by else inflation.mean())
    )
    assert reply.meaning.startswith("Geometric means")
    assert reply.contrast_meaning.startswith("Ratios")


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("log(y) ~ sex + t + (t | id)", {"time": "t", "residual": {"correlation": "car1"}}),
        ("log(y) ~ sex + t + (1 | id) + (1 | region)", {"residual": {"variance": {"form": "power", "of": "fitted"}}}),
        ("1 / y ~ sex + t + (1 | id)", {"residual": {"variance": {"form": "exponential", "of": "age"}}}),
        ("count ~ sex + t + offset(log(days)) + (1 | id)", {"family": "poisson"}),
        ("high ~ sex + t + (1 | id)", {"family": "binomial"}),
        ("high ~ sex + t", {"family": "binomial", "method": "gee"}),
        ("log(y) ~ sex + t + (1 | id)", {"censoring": {"lower_limit": 11}}),
        ("log(y) ~ sex + t + (1 | id)", {"exposure_response": {"exposure": "days", "curve": "linear"}}),
    ],
)
def test_with_nothing_to_average_over_means_are_predictions(formula, options):
    model = fit(formula, **options)
    at = {name: value for name, value in {"t": 2, "age": 60, "days": 7}.items() if name in formula + str(options)}
    drug_free = {"days": 0} if "exposure_response" in options else {}
    means = model.marginal_means(factor="sex", at={k: v for k, v in at.items() if k not in drug_free}, scale="response")
    rows = [at | drug_free | {"sex": sex, "id": sex} for sex in "FM"]
    for mean, prediction in zip(means.means, model.predict(rows=rows, scale="response").predictions, strict=True):
        assert (mean.estimate, mean.lower) == pytest.approx(
            (prediction.population.estimate, prediction.population.lower)
        )
        assert dict(mean.population_average or {}) == pytest.approx(dict(prediction.population_average or {}))
    assert [test.numerator_df for test in model.anova().terms] == [1, 1]


def test_participant_fixed_effects_give_changes_but_not_levels():
    model = fit("y ~ arm * visit", method="fixed_effects")
    reply = model.marginal_means(factor="visit", by=["arm"], adjust="none")
    effects = {effect.term: effect.estimate for effect in model.summary().fixed_effects}
    assert not any(row.estimable for row in reply.means)
    assert reply.contrasts[3].estimate == pytest.approx(effects["visit[V2]"] + effects["arm[B]:visit[V2]"])
    assert [test.numerator_df for test in model.anova().terms] == [0, 3, 9]


def test_differences_of_square_roots_stay_on_the_model_scale():
    model = fit("sqrt(y) ~ sex + (1 | id)")
    plain, undone = (model.marginal_means(factor="sex", scale=scale) for scale in ("model", "response"))
    assert estimates(undone.means) == pytest.approx(np.square(estimates(plain.means)))
    assert (undone.contrasts, undone.contrast_meaning) == (plain.contrasts, "Differences in sqrt(y).")


def test_a_rescaled_response_gives_differences_in_the_measured_units():
    plain, scaled = (
        fit(f"{y} ~ sex + (1 | id)").marginal_means(factor="sex", scale="response") for y in ("y", "I(5 - y / 10)")
    )
    for ours, theirs in zip(scaled.means + scaled.contrasts, plain.means + plain.contrasts, strict=True):
        assert (ours.estimate, ours.lower, ours.std_error) == pytest.approx(
            (theirs.estimate, theirs.lower, theirs.std_error)
        )
    assert scaled.contrasts[0].statistic == pytest.approx(plain.contrasts[0].statistic)


def test_an_empty_cell_is_flagged_wherever_it_is_averaged_in():
    reply = fit("log(gap) ~ arm * visit + age + (1 | id)").marginal_means(factor="arm", scale="response")
    assert [row.estimable for row in reply.means] == [True, True, False, True]
    assert [row.p_value is None for row in reply.contrasts] == [False, True, False]
    assert (reply.means[2].population_average.estimate, codes(reply)) == (None, ["not_estimable"])


def test_slopes_do_not_depend_on_the_origin_of_time():
    data = TRIAL.assign(seconds=1.7e9 + 60 * TRIAL.t)
    minutes, seconds = (
        fit(f"y ~ arm * {time} + (1 | id)", data).marginal_slopes(of=time, factor="arm") for time in ("t", "seconds")
    )
    assert np.multiply(estimates(seconds.slopes), 60) == pytest.approx(estimates(minutes.slopes))


def test_a_difference_that_the_model_rules_out_is_zero_and_untested():
    reply = fit("y ~ arm + t + (1 | id)", time="t").marginal_slopes(factor="arm")
    assert [(row.estimate, row.p_value) for row in reply.contrasts] == [(0, None)] * 3


def test_a_slope_without_a_factor_is_averaged_over_all():
    model = fit("y ~ sex * t + (1 | id)", time="t")
    (overall,) = model.marginal_slopes().slopes
    assert overall.estimate == pytest.approx(np.mean(estimates(model.marginal_slopes(factor="sex").slopes)))


def test_a_declared_model_needs_values_for_its_covariates():
    assert refusal(declared().marginal_means, factor="arm").code == "needs_data"
    reply = declared().marginal_means(factor="arm", at={"t": 1}, scale="response")
    assert estimates(row.population_average for row in reply.means) == pytest.approx(np.exp([1.7, 1.8]))
    assert (reply.means[0].std_error, reply.contrasts[0].estimate) == (None, pytest.approx(np.exp(0.1)))
    assert estimates(declared().marginal_slopes(of="t", factor="arm", at={"t": 0}).slopes) == pytest.approx([0.5, 0.4])


def test_extrapolation_is_flagged():
    assert codes(fit("y ~ sex + t + (1 | id)").marginal_means(factor="sex", at={"t": 9})) == ["extrapolation"]


@pytest.mark.parametrize(
    ("request_", "code", "words"),
    [
        ({"factor": "Arm"}, "unknown_column", "Did you mean 'arm'"),
        ({"factor": "arm", "at": {"region": "E"}}, "unknown_column", "'region'"),
        ({"factor": "arm", "at": {"arm": ["A", "Z"]}}, "unknown_level", "'Z'"),
        ({"factor": "arm", "at": {"t": "soon"}}, "invalid_request", "'t'"),
        ({"factor": "arm", "at": {"t": ""}}, "invalid_request", "'t'"),
        ({"factor": "arm", "at": {"t": 1e300}}, "out_of_range", "`at`"),
        ({"factor": "arm", "by": ["arm"]}, "invalid_request", "only once"),
        ({"factor": "t"}, "invalid_request", "`at`"),
        ({"factor": "arm", "contrast": "pairwise", "adjust": "dunnett"}, "invalid_request", "tukey"),
        ({"factor": "arm", "by": ["t"], "at": {"t": list(range(600))}}, "grid_too_large", "2,400 cells"),
        ({"factor": "t", "contrast": "pairwise", "at": {"t": list(range(100))}}, "grid_too_large", "4,950 contrasts"),
    ],
)
def test_bad_requests_are_refused(request_, code, words):
    error = refusal(fit("y ~ arm + t + (1 | id)").marginal_means, **request_)
    assert (error.code, words in error.detail) == (code, True)


@pytest.mark.parametrize("shift", [0, 1])
def test_a_slope_is_exact_across_many_decades(shift):
    data = TRIAL.assign(conc=np.geomspace(1e-3, 1e5, len(TRIAL)))
    model, at = fit(f"y ~ log(conc + {shift}) + (1 | id)", data), np.array([1e-3, 1.5, 9e4])
    slopes = model.marginal_slopes(of="conc", by=["conc"], at={"conc": at}).slopes
    assert estimates(slopes) == pytest.approx(model.summary().fixed_effects[1].estimate / (at + shift), rel=1e-6)


def test_numeric_visits_are_shown_at_their_own_values():
    reply = fit("y ~ arm * week + (1 | id)", visit="week").marginal_means(factor="arm", by=["week"])
    assert sorted({float(mean.levels["week"]) for mean in reply.means}) == sorted(TRIAL.week.unique())


def test_one_column_needs_no_list_and_null_is_the_default():
    model = fit("y ~ arm * sex + (1 | id)")
    assert model.marginal_means(factor="arm", by="sex") == model.marginal_means(factor="arm", by=["sex"])
    nulls = dict.fromkeys(["by", "at", "weights", "contrast", "adjust"])
    assert model.marginal_means(factor="arm", **nulls) == model.marginal_means(factor="arm")
    assert model.contrasts(weights={"sex[M]": 1}) == model.contrasts(weights=[{"sex[M]": 1}])


@pytest.mark.parametrize("delay", ["none", "effect_compartment"])
def test_a_baseline_stays_drug_free_where_the_variance_reads_the_exposure(delay):
    study = example_study(30)
    spec = {
        "time": "years",
        "exposure_response": {"exposure": "exposure", "curve": "linear", "delay": delay},
        "residual": {"variance": {"form": "exponential", "of": "exposure"}},
    }
    model = fit("log(marker) ~ arm + (1 | id)", study.assign(marker=study.marker + 2 * study.exposure), **spec)
    logged, measured = (model.marginal_means(factor="arm", scale=scale).means for scale in ("model", "response"))
    assert estimates(measured) == pytest.approx(np.exp(estimates(logged)))


def test_a_log_normal_baseline_has_a_mean_over_subjects():
    curve = {"exposure": "exposure", "curve": "linear", "random": ["baseline"]}
    model = fit("marker ~ arm", example_study(30), exposure_response=curve)
    mean, variance = model.marginal_means(factor="arm", scale="response").means[0], model.summary().random_effects[0]
    assert mean.population_average.estimate == pytest.approx(mean.estimate * np.exp(variance.covariance[0][0] / 2))
