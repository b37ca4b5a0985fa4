"""What the charts show is what the model answers when it is asked directly."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import longmix
from longmix.charts.catalogue import KINDS, applicable
from longmix.charts.marks import bins_along
from longmix.charts.render import to_svg
from longmix.charts.vega import data
from longmix.errors import InputError
from tests.charts.studies import SLOPES, layers, model, study

# Charts keep six significant digits.
ROUNDING = 1e-4


def ends(intervals):
    return np.array([(own.estimate, own.lower, own.upper) for own in intervals]).T


def drawn(chart, series):
    """The x, and the estimate and limits, of a line in its band."""
    band, line = layers(chart, "area", series)[0], layers(chart, "line", series)[-1]
    return line.x.tolist(), [line.y, band.y, band.y2]


def test_the_population_curve_is_the_prediction_at_the_mean_age():
    x, curve = drawn(model("slopes").plot("trajectories", level=0.8), "treated")
    rows = [{"years": years, "arm": "treated", "age": study().age.mean()} for years in x]
    expected = model("slopes").predict(rows=rows, level=0.8).predictions
    assert_allclose(curve, ends(row.population for row in expected), rtol=ROUNDING)


@pytest.mark.parametrize(("kind", "scale"), [("slopes", "model"), ("censored", "response"), ("counts", "response")])
def test_a_subject_has_their_measurements_trajectory_and_forecast(kind, scale):
    chart, own = model(kind).plot("subject", subject="S001", until=5, scale=scale), study().query("id == 'S001'")
    (dots,) = layers(chart, "point", "Measurement")
    assert_allclose(dots[["x", "y"]], own[["years", "events" if kind == "counts" else "marker"]], rtol=ROUNDING)
    for series, field in (("Latent trajectory", "latent"), ("Forecast", "observed")):
        x, band = drawn(chart, series)
        expected = model(kind).predict(subjects=["S001"], times=x, scale=scale).predictions
        assert_allclose(band, ends(getattr(row, field) for row in expected), rtol=ROUNDING)
    assert x[0] >= own.years.max() and x[-1] == 5


def test_without_a_stated_time_it_is_the_one_covariate_that_changes():
    chart = longmix.fit(study(), formula="marker ~ age + years + arm + (1 | id)").plot("trajectories")
    assert chart["layer"][0]["encoding"]["x"]["axis"]["title"] == "years"


def test_a_forecast_past_the_data_says_so():
    assert "extrapolated" in model("slopes").plot("subject", until=9)["description"]
    assert "extrapolated" not in model("slopes").plot("subject", until=2.9)["description"]


def test_the_chart_of_an_unconverged_fit_says_so():
    fitted = model("slopes").fitted
    state = fitted.state.model_copy(update={"summary": fitted.state.summary.model_copy(update={"converged": False})})
    assert "did not converge" in to_svg(longmix.Model(replace(fitted, state=state)).plot("variogram"))


def test_rows_without_a_time_are_left_out():
    partly = study().assign(years=study().years.where(study().id != "S001"))
    fitted = longmix.fit(partly, formula="marker ~ arm + (1 | id)", time="years")
    assert fitted.plot("subject")["title"]["text"] == "Subject S002"
    timeless = longmix.fit(study().assign(years=np.nan), formula="marker ~ arm + (1 | id)", time="years")
    assert not {"trajectories", "subject", "correlation"} & dict(applicable(timeless.fitted, KINDS)).keys()


def test_a_link_is_undone_and_a_transformation_is_kept():
    fitted = longmix.fit(study(), formula="I(marker / 100) ~ years + (1 | id)", family="beta")
    chart = fitted.plot("subject")
    assert_allclose(drawn(chart, "Latent trajectory")[1][0].mean(), layers(chart, "point")[0].y.mean(), atol=0.03)


def test_censored_values_are_open_circles_at_their_limit():
    lowest = study().loc[study().marker.idxmin()].id
    chart = model("censored").plot("subject", subject=lowest, scale="response")
    (censored,) = (rows for rows in layers(chart, "point") if "Limit" in rows)
    assert censored.y.tolist() == [48] * (study().query("id == @lowest").marker < 48).sum()


def test_a_declared_model_draws_a_new_subject_from_their_history():
    history = [{"years": 0, "marker": 61}, {"years": 1, "marker": 60}]
    x, band = drawn(model("declared").plot("subject", history=history), "Latent trajectory")
    expected = model("declared").predict(history=history, times=x).predictions
    assert_allclose(band, ends(row.latent for row in expected), rtol=ROUNDING)


def test_one_subject_reads_one_page_of_a_stored_model():
    state, pages = longmix.fit(longmix.example_study(1_500), formula=SLOPES).save()
    read = []
    longmix.Model.load(state, lambda number: read.append(number) or pages[number]).plot("subject", subject="S700")
    assert len(pages) > 1 and len(read) == 1


def test_marginal_means_are_in_visit_order():
    chart = model("unstructured").plot("marginal_means")
    visits = chart["params"][0]["value"]
    assert visits == [f"Month {month}" for month in (0, 3, 6, 12, 18, 24, 36)]
    means = model("unstructured").marginal_means(factor="arm", by=["visit"]).means
    expected = {mean.levels["visit"]: mean for mean in means if mean.levels["arm"] == "treated"}
    (dots,) = layers(chart, "circle", "treated")
    shown = ends(expected[visits[round(x)]] for x in dots.x)
    assert_allclose(dots[["y", "Lower", "Upper"]].T, shown, rtol=ROUNDING)


def test_the_correlation_of_a_declared_model_is_zdz_plus_r():
    times = np.array([0, 1, 4])
    z = np.stack([np.ones(3), times], axis=1)
    v = z @ [[16, 1.2], [1.2, 1]] @ z.T + 2.25 * np.eye(3)
    (cells,) = layers(model("declared").plot("correlation", times=times), "rect")
    assert_allclose(cells.Correlation, (v / np.sqrt(np.outer(v.diagonal(), v.diagonal()))).ravel(), rtol=ROUNDING)


def test_residual_dots_name_their_dataset_rows():
    shuffled = study().sample(frac=1, random_state=1).reset_index(drop=True)
    fitted = longmix.fit(shuffled, formula=SLOPES)
    (dots,) = layers(fitted.plot("residuals_time", residuals="conditional"), "circle")
    conditional = np.array([row.conditional for row in fitted.residuals().rows])
    assert dots.Subject.tolist() == shuffled.id[dots.Row].tolist()
    assert_allclose(dots[["x", "y"]].T, [shuffled.years[dots.Row], conditional[dots.Row]], rtol=ROUNDING)


def test_quantiles_are_those_of_r_qqnorm():
    (dots,) = layers(model("slopes").plot("qq_residuals"), "circle")
    normalised = sorted(row.normalised for row in model("slopes").residuals().rows)
    assert_allclose(dots.y, normalised, rtol=ROUNDING)
    assert_allclose(dots.x, stats.norm.ppf((np.arange(len(dots)) + 0.5) / len(dots)), rtol=ROUNDING, atol=1e-12)


@pytest.mark.parametrize("group", ["id", "plate"])
def test_random_effects_are_ranked(group):
    (dots,) = layers(model("sites").plot("random_effects", group=group), "circle")
    expected = {own.subject: own.effects[0].estimate for own in model("sites").random_effects(group=group).subjects}
    assert dots.y.is_monotonic_increasing
    assert dict(zip(dots.Level, dots.y, strict=True)) == pytest.approx(expected, rel=ROUNDING, abs=1e-9)


def test_a_large_study_is_binned_and_keeps_its_outlier():
    frame = longmix.example_study(10_000)
    frame.loc[777, "marker"] += 40
    fitted = longmix.fit(frame, formula=SLOPES)
    charts = dict(applicable(fitted.fitted, KINDS))
    assert max(len(json.dumps(chart)) for chart in charts.values()) < 1e6
    largest = max(row.normalised for row in fitted.residuals().rows)
    (cells,) = layers(charts["residuals_time"], "rect")
    assert cells.Rows.sum() == len(frame) and cells.y2.max() == pytest.approx(largest, rel=ROUNDING)
    assert layers(charts["qq_residuals"], "circle")[0].Row.iloc[-1] == 777


def test_a_few_long_subjects_stay_small():
    random, t = np.random.default_rng(1), np.tile(np.linspace(0, 1, 5_000), 6)
    frame = pd.DataFrame({"id": np.repeat(range(6), 5_000), "t": t, "x": random.normal(size=len(t))})
    fitted = longmix.fit(
        frame.assign(y=frame.id + random.normal(size=len(t))), formula="y ~ t + x + (1 | id)", time="t"
    )
    assert max(len(json.dumps(chart)) for _, chart in applicable(fitted.fitted, KINDS)) < 1e6


def test_the_rows_of_a_visit_share_a_bin():
    frame = longmix.example_study()
    assert pd.Series(bins_along(frame.years.to_numpy())).groupby(frame.visit).nunique().max() == 1


def test_rounding_keeps_times_far_from_zero_apart():
    times = 1.7e9 + np.array([0, 0.5, 60])
    assert [row["x"] for row in data({"x": times})["values"]] == times.tolist()


def test_axes_carry_the_labels_of_the_file(tmp_path):
    labels = {"years": "Time on study", "marker": "Albumin, g/L"}
    study()[["id", "years", "marker"]].to_stata(tmp_path / "study.dta", variable_labels=labels, write_index=False)
    state, pages = longmix.fit(tmp_path / "study.dta", formula="log(marker) ~ years + (1 | id)").save()
    picture = to_svg(longmix.Model.load(state, pages.__getitem__).plot("subject"))
    assert ">Time on study (years)<" in picture and ">Albumin, g/L: log(marker)<" in picture


@pytest.mark.parametrize(
    ("name", "options", "code"),
    [
        ("trajectory", {}, "unknown_plot"),
        ("subject", {"subject": "nobody"}, "unknown_subject"),
        ("trajectories", {"by": "age"}, "invalid_request"),
        ("residuals_exposure", {"column": "weight"}, "unknown_column"),
        ("random_effects", {"group": "site"}, "unknown_group"),
        ("subject", {"colour": "red"}, "invalid_request"),
    ],
)
def test_bad_requests_are_refused(name, options, code):
    with pytest.raises(InputError) as refusal:
        model("slopes").plot(name, **options)
    assert refusal.value.code == code
