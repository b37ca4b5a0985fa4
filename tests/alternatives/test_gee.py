from typing import get_args

import numpy as np
import pandas as pd
import pytest

import longmix
from longmix.gee import solver
from longmix.schemas.spec import CorrelationName

FAMILIES = ["gaussian", "binomial", "poisson", "gamma", "beta"]
CORRELATIONS = ["independent", "compound_symmetry", "ar1", "toeplitz", "unstructured"]


def gee(frame, formula="gaussian ~ visit + arm + x", correlation="compound_symmetry", **spec):
    spec = {"subject": "id", "visit": "visit", "residual": {"correlation": correlation}} | spec
    return longmix.fit(frame, formula=formula, method="gee", **spec)


def column(model, field):
    return np.array([getattr(effect, field) for effect in model.summary().fixed_effects])


def refusal(frame, *arguments, **spec):
    with pytest.raises(longmix.InputError) as caught:
        gee(frame, *arguments, **spec)
    return caught.value


def codes(model):
    return [warning.code for warning in model.summary().warnings]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("correlation", CORRELATIONS)
def test_agrees_with_geepack(frame, reference, family, correlation):
    (case,) = (own for own in reference["gee"] if (own["family"], own["correlation"]) == (family, correlation))
    robust, plain = (gee(frame, case["formula"], correlation, family=family, vcov=vcov) for vcov in ("cr0", "model"))
    residual = robust.summary().residual
    assert robust.summary().converged
    assert column(robust, "estimate") == pytest.approx(case["estimate"], abs=1e-7)
    assert column(robust, "std_error") == pytest.approx(case["std_error"], rel=1e-6)
    assert column(plain, "std_error") == pytest.approx(case["model_std_error"], rel=1e-6)
    assert residual.variance == pytest.approx(case["scale"], rel=1e-6)
    assert [parameter.estimate for parameter in residual.parameters] == pytest.approx(case["phi"], abs=1e-6)


def test_continuous_time_equals_ar1_at_whole_visits(frame):
    by_visit = gee(frame, correlation="ar1")
    by_time = gee(frame.assign(seconds=1.7e9 + 86_400 * frame.visit), correlation="car1", time="seconds")
    assert column(by_time, "estimate") == pytest.approx(column(by_visit, "estimate"), rel=1e-7)
    assert by_time.summary().residual.phi ** 86_400 == pytest.approx(by_visit.summary().residual.phi, rel=1e-7)


def test_continuous_time_falls_back_to_independence_when_neighbours_disagree(frame):
    frame["gaussian"] = np.random.default_rng(0).normal(size=len(frame)) + (-1) ** (frame.visit + frame.id)
    by_time, independent = (gee(frame, correlation=name, time="visit") for name in ("car1", "independent"))
    assert by_time.summary().converged
    assert column(by_time, "estimate") == pytest.approx(column(independent, "estimate"), abs=1e-8)


def test_antedependence_uses_adjacent_products(frame):
    model = gee(frame, correlation="antedependence")
    frame["residual"] = [row.marginal for row in model.residuals().rows]
    grid = frame.pivot(index="id", columns="visit", values="residual")
    expected = [(grid[at] * grid[at + 1]).mean() / (frame.residual**2).mean() for at in range(1, 5)]
    assert [parameter.estimate for parameter in model.summary().residual.parameters] == pytest.approx(expected)


def test_negative_binomial_solves_its_equations(frame):
    model = gee(frame, "poisson ~ x", family="negative_binomial")
    phi, k = (parameter.estimate for parameter in model.summary().residual.parameters)
    columns = np.column_stack([np.ones(len(frame)), frame.x])
    mean = np.exp(columns @ column(model, "estimate"))
    sd = np.sqrt(mean + mean**2 / k)
    pearson, slopes = (frame.poisson.to_numpy() - mean) / sd, columns * (mean / sd)[:, None]
    correlation = phi * np.equal.outer(*[frame.id.to_numpy()] * 2) + (1 - phi) * np.eye(len(frame))
    assert (pearson**2).mean() == pytest.approx(1)
    assert slopes.T @ np.linalg.solve(correlation, pearson) == pytest.approx([0, 0], abs=1e-6)


def test_negative_binomial_without_overdispersion_is_poisson(frame):
    counts, poisson = (gee(frame, "span ~ x", family=family) for family in ("negative_binomial", "poisson"))
    assert counts.summary().residual.parameters[-1].estimate is None
    assert column(counts, "std_error") == pytest.approx(column(poisson, "std_error"))


def test_default_errors_are_welchs_for_two_groups_of_equal_clusters(frame):
    frame = frame[frame.groupby("id").x.transform("size") == 4]
    model, means = gee(frame, "gaussian ~ arm"), frame.groupby(["arm", "id"]).gaussian.mean().groupby("arm")
    assert (model.summary().spec.vcov, model.summary().df_method) == ("cr2", "bell_mccaffrey")
    assert column(model, "std_error")[1] == pytest.approx(np.sqrt((means.var() / means.size()).sum()))
    assert column(model, "df")[0] == pytest.approx(means.size()["A"] - 1)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "gamma"])
@pytest.mark.parametrize("correlation", get_args(CorrelationName))
def test_row_order_units_and_origin_do_not_matter(frame, family, correlation):
    scale, origin = {"gaussian": (1e-3, 1e4), "binomial": (1, 0), "gamma": (1e-12, 0)}[family]
    moved = frame.sample(frac=1, random_state=0).assign(x=lambda rows: 1.7e9 + 1e5 * rows.x)
    moved = moved.assign(id="s" + (97 - moved.id).astype(str), **{family: moved[family] * scale + origin})
    first, second = (
        gee(rows, f"{family} ~ visit + x", correlation, family=family, time="visit") for rows in (frame, moved)
    )
    assert second.summary().converged
    for field in ("statistic", "df"):
        assert column(second, field)[1:] == pytest.approx(column(first, field)[1:], rel=1e-6)


@pytest.mark.parametrize("correlation", ["compound_symmetry", "ar1", "car1", "toeplitz", "unstructured"])
def test_an_invalid_working_correlation_is_a_failure(correlation):
    """Subjects who stay are far from the mean and those with one row are not, so the products exceed the scale."""
    random = np.random.default_rng(0)
    rows = [(id, visit, (-1) ** id * 5 + random.normal()) for id in range(10) for visit in range(4)]
    rows += [(id, id % 4, random.normal()) for id in range(10, 60)]
    error = refusal(pd.DataFrame(rows, columns=["id", "visit", "y"]), "y ~ 1", correlation, time="visit")
    assert error.code == "invalid_working_correlation"
    assert correlation in error.detail


def test_an_exchangeable_correlation_may_not_be_too_negative(frame):
    frame["gaussian"] -= frame.groupby("id").gaussian.transform("mean")
    assert refusal(frame, "gaussian ~ 1").code == "invalid_working_correlation"


@pytest.mark.parametrize(("family", "correlation"), [("binomial", "independent"), ("poisson", "compound_symmetry")])
def test_separation_names_the_term(frame, family, correlation):
    frame.loc[frame.arm == "B", family] = 0
    error = refusal(frame, f"{family} ~ arm + x", correlation, family=family)
    assert error.code == "separation"
    assert "arm" in error.detail


def test_a_far_outlier_on_its_own_side_is_not_separation(frame):
    plain = gee(frame.iloc[1:], "binomial ~ x", "independent", family="binomial")
    frame.loc[0, ["x", "binomial"]] = 500, 1
    model = gee(frame, "binomial ~ x", "independent", family="binomial")
    assert model.summary().converged
    assert column(model, "estimate") == pytest.approx(column(plain, "estimate"), abs=1e-7)


def test_a_very_skewed_response_converges(frame):
    frame["gamma"] = np.random.default_rng(1).gamma(0.05, np.exp(frame.x))
    model = gee(frame, "gamma ~ x", "independent", family="gamma")
    ratios = frame.gamma / np.exp(np.polyval(column(model, "estimate")[::-1], frame.x))
    assert model.summary().converged
    assert [ratios.mean(), ((ratios - 1) * frame.x).mean()] == pytest.approx([1, 0], abs=1e-7)


def test_running_out_of_iterations_is_reported(frame, monkeypatch):
    monkeypatch.setattr(solver, "MAX_ITERATIONS", 1)
    model = gee(frame, "binomial ~ x", family="binomial")
    assert not model.summary().converged
    assert codes(model) == ["not_converged"]


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"df": "kenward_roger"}, "kenward_roger"),
        ({"quadrature_points": 3}, "quadrature_points"),
        ({"censoring": {"lower_limit": 0}}, "censored"),
        ({"residual": {"variance": {"form": "per_level", "of": "arm"}}}, "residual.variance"),
        ({"exposure_response": {"exposure": "span", "curve": "emax"}}, "exposure_response"),
        ({"formula": "gaussian ~ x + (1 | id) + (1 | span)"}, "span"),
        ({"family": "poisson"}, "counts"),
        ({"formula": "gaussian ~ 0"}, "no coefficient"),
        ({"where": {"id": [10]}, "formula": "gaussian ~ 1"}, "two subjects"),
    ],
)
def test_what_it_cannot_honour_is_refused(frame, spec, named):
    assert named in refusal(frame, **spec).detail


def test_random_terms_only_name_the_subject(frame):
    plain = gee(frame, "gaussian ~ x")
    intercept, slope = (gee(frame, f"gaussian ~ x + ({effects} | id)", subject=None) for effects in ("1", "x"))
    assert intercept.summary().fixed_effects == slope.summary().fixed_effects == plain.summary().fixed_effects
    assert (codes(intercept), codes(slope)) == ([], ["random_effects_not_estimated"])


def test_the_plain_sandwich_is_flagged_with_few_subjects(frame):
    assert codes(gee(frame[frame.id < 20], vcov="cr0")) == ["few_clusters"]
    assert codes(gee(frame[frame.id < 20])) == []


@pytest.mark.parametrize("vcov", ["cr0", "cr2", "cr3"])
@pytest.mark.parametrize("correlation", ["independent", "compound_symmetry"])
def test_a_level_with_one_subject_is_as_uncertain_as_a_subjects_mean(vcov, correlation):
    random, subject = np.random.default_rng(3), np.arange(60).repeat(5)
    rows = pd.DataFrame({"id": subject, "visit": np.tile(range(5), 60), "arm": np.where(subject == 0, "B", "A")})
    rows["y"] = random.normal(0, 2, 60)[subject] + random.normal(size=300)
    model = gee(rows, "y ~ arm", correlation, vcov=vcov)
    means = model.marginal_means(factor="arm")
    assert codes(model) == [warning.code for warning in means.warnings] == ["single_subject_term"]
    assert means.means[1].std_error == pytest.approx(rows[rows.id > 0].groupby("id").y.mean().std())
    assert means.means[1].df == (None if vcov == "cr0" else pytest.approx(59))
    assert column(model, "std_error")[1] == pytest.approx(means.contrasts[0].std_error)


def test_a_saved_model_predicts_the_mean_over_subjects(frame):
    saved = gee(frame, "poisson ~ x + offset(log(span))", "unstructured", family="poisson").save()
    model = longmix.Model.load(saved.state, saved.pages.__getitem__)
    reply, intercept = (
        model.predict(rows=[{"id": 10, "x": 0, "span": 2, "visit": 1}], scale="response"),
        model.summary().fixed_effects[0],
    )
    (row,) = reply.predictions
    expected = 2 * np.exp([intercept.estimate, intercept.lower, intercept.upper])
    assert [row.population.estimate, row.population.lower, row.population.upper] == pytest.approx(expected)
    assert (row.latent, row.observed, row.conditioned_on) == (None, None, "prior")
    assert [warning.code for warning in reply.warnings] == ["population_only"]


def test_a_log_response_predicts_geometric_means(frame):
    reply = gee(frame, "log(gamma) ~ arm", "independent").predict(rows=[{"arm": "B"}], scale="response")
    expected = np.exp(np.log(frame.gamma[frame.arm == "B"]).mean())
    assert reply.predictions[0].population.estimate == pytest.approx(expected)
    assert reply.meaning.startswith("Geometric")


def test_history_may_supply_a_subjects_mean_exposure(frame):
    model = gee(frame, "gaussian ~ within(x) + between(x)")
    history = frame[frame.id == 10].assign(id="new")
    new, known = model.predict(rows=[{"id": "new", "x": 1}, {"id": 10, "x": 1}], history=history).predictions
    assert new.population.estimate == pytest.approx(known.population.estimate)
    assert len(model.summary().within_between) == 1


def test_questions_about_one_subject_are_refused(frame):
    model, rows = gee(frame, "gaussian ~ x + (1 | id)"), [{"id": 10, "x": 0, "visit": 1}]
    for ask in (
        lambda: model.predict(rows=rows, history=frame[frame.id == 10]),
        lambda: model.predict(rows=rows, random_effects={"Intercept": 1}),
        lambda: model.covariance(rows=rows),
        model.random_effects,
    ):
        with pytest.raises(longmix.InputError) as caught:
            ask()
        assert caught.value.code == "not_applicable"


@pytest.mark.parametrize("method", ["gee", "fixed_effects"])
def test_model_based_errors_that_the_data_contradict_are_flagged(method):
    study = longmix.example_study()
    study["noise"] = np.random.default_rng(1).normal(size=len(study))
    wrong, right = (
        longmix.fit(study, f"{response} ~ years + years:arm", subject="id", method=method, vcov="model")
        for response in ("marker", "noise")
    )
    assert (codes(wrong), codes(right)) == (["errors_understated"], [])
