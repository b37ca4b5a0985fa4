import numpy as np
import pandas as pd
import pytest

import longmix

FORMULA = "gaussian ~ visit * arm + x"


def within(frame, formula=FORMULA, **spec):
    return longmix.fit(frame, formula=formula, subject="id", method="fixed_effects", **spec)


def column(model, field):
    return np.array([getattr(effect, field) for effect in model.summary().fixed_effects])


def messages(model):
    return {warning.code: warning.message for warning in model.summary().warnings}


def ends(interval):
    return [interval.estimate, interval.lower, interval.upper]


def test_agrees_with_least_squares_on_subject_indicators(frame, reference):
    expected, model = reference["within"], within(frame, vcov="model")
    assert list(column(model, "term")) == ["visit", "x", "visit:arm[B]"]
    for field in ("estimate", "std_error", "df"):
        assert column(model, field) == pytest.approx(expected[field], rel=1e-8)
    assert model.summary().residual.variance == pytest.approx(expected["variance"])
    assert column(within(frame, vcov="cr0"), "std_error") == pytest.approx(expected["cr0"], rel=1e-8)
    assert [row.latent for row in model.residuals().rows] == pytest.approx(expected["fitted"], abs=1e-8)


def test_a_saved_model_predicts_subjects_as_lm_does(frame, reference):
    expected, saved = reference["within"], within(frame, vcov="model").save()
    reply = longmix.Model.load(saved.state, saved.pages.__getitem__).predict(rows=expected["rows"])
    for name in ("latent", "observed"):
        found = [ends(getattr(row, name)) for row in reply.predictions]
        assert np.array(found) == pytest.approx(np.array(expected[name]), abs=1e-8)
    assert [row.population.estimate for row in reply.predictions] == [None] * 3
    assert "arm[B]" in reply.warnings[-1].message


def test_default_errors_equal_cr2_on_subject_indicators(frame):
    """Bell and McCaffrey's definitions, with a generalised inverse as in Pustejovsky and Tipton (2018)."""
    columns = np.column_stack([frame.visit, frame.x, pd.get_dummies(frame.id)]).astype(float)
    solver = np.linalg.pinv(columns)
    leftover = np.eye(len(frame)) - columns @ solver
    parts = []
    for rows in frame.groupby("id").indices.values():
        values, vectors = np.linalg.eigh(leftover[np.ix_(rows, rows)])
        adjustment = (vectors * (values > 1e-9) / np.sqrt(np.maximum(values, 1e-9))) @ vectors.T
        parts.append(solver[1, rows] @ adjustment @ leftover[rows])
    gram = np.array(parts) @ np.array(parts).T
    effect = within(frame, "gaussian ~ visit + x").summary().fixed_effects[1]
    assert effect.std_error == pytest.approx(np.linalg.norm(np.array(parts) @ frame.gaussian))
    assert effect.df == pytest.approx(np.trace(gram) ** 2 / (gram**2).sum())


@pytest.mark.parametrize("vcov", ["model", "cr2"])
def test_population_is_the_mean_of_the_subjects(frame, vcov):
    """At the mean covariate its error is that of a mean of the subjects' levels, with their df."""
    frame["x"] -= frame.groupby("id").x.transform("mean")
    reply, levels = (
        within(frame, "gaussian ~ x", vcov=vcov).predict(rows=[{"x": 0}]),
        frame.groupby("id").gaussian.mean(),
    )
    (row,) = reply.predictions
    assert [row.population.estimate, row.population.std_error] == pytest.approx([levels.mean(), levels.sem()])
    assert (row.latent, row.observed) == (None, None)


def test_history_gives_a_new_subject_an_intercept(frame):
    model, row = within(frame, "log(gamma) ~ x + arm + offset(visit)"), {"x": 1, "arm": "A", "visit": 2}
    rows = [row | {"id": "new"}, row | {"id": 10}, row | {"id": "unseen"}, row | {"id": 10, "arm": "B"}]
    reply = model.predict(rows=rows, history=frame[frame.id == 10].assign(id="new"), scale="response")
    new, known, unseen, switched = (row.latent for row in reply.predictions)
    own, slope = frame[frame.id == 10], column(model, "estimate")[0]
    assert new == known
    assert known.estimate == pytest.approx(np.exp((np.log(own.gamma) - own.visit - slope * own.x).mean() + slope + 2))
    assert unseen.estimate is None and switched.estimate is None


def test_absorbed_terms_and_single_rows_are_reported(frame):
    age = 40.1 + frame.id / 7 + frame.visit / 3
    frame = frame.assign(age=age, entry=age - frame.visit / 3, site=frame.id % 5)
    model = within(frame, "gaussian ~ arm + entry + visit + age + x + (1 | id) + (1 | site)")
    absorbed, in_step, single = (warning.message for warning in model.summary().warnings)
    assert model.summary().aliased == ["arm[B]", "entry", "age"]
    assert all(name in absorbed for name in ("arm[B]", "entry", "site")) and "'age'" in in_step
    assert single.startswith(f"{(frame.groupby('id').size() == 1).sum()} of the 70 subjects")
    assert column(model, "std_error") == pytest.approx(column(within(frame, "gaussian ~ visit + x"), "std_error"))


def test_only_changes_within_subjects_are_estimable(frame):
    assert list(within(frame).fitted.state.coefficients.estimable(np.eye(5))) == [False, True, False, True, True]


def test_contrasts_of_slopes_are_answered(frame):
    model = within(frame)
    (contrast,) = model.contrasts(weights=[{"visit": 1, "visit:arm[B]": 1}]).contrasts
    slope = within(frame.assign(arm=frame.arm.map({"A": "Z", "B": "B"}))).summary().fixed_effects[0]
    assert [contrast.estimate, contrast.std_error, contrast.df] == pytest.approx(
        [slope.estimate, slope.std_error, slope.df]
    )


def test_row_order_units_and_origin_do_not_matter(frame):
    moved = frame.sample(frac=1, random_state=0)
    moved = moved.assign(x=1.7e9 + 1e4 * moved.x, gaussian=1e-6 * (moved.gaussian + 1e3 * moved.id))
    for field in ("statistic", "df"):
        assert column(within(moved), field) == pytest.approx(column(within(frame), field), rel=1e-7)


def test_a_term_that_changes_in_one_subject_takes_the_pooled_variance(frame):
    frame["dose"] = (frame.id == 10) * frame.visit
    model, plain = (within(frame, "gaussian ~ x + dose", vcov=vcov) for vcov in ("cr2", "model"))
    assert "'dose'" in messages(model)["single_subject_term"]
    assert column(model, "std_error")[1] == pytest.approx(column(plain, "std_error")[1], rel=0.01)
    assert column(model, "df")[1] == pytest.approx(frame.id.nunique() - 1, rel=0.05)


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"formula": "poisson ~ x", "family": "poisson"}, "family"),
        ({"residual": {"correlation": "compound_symmetry"}}, "residual.correlation"),
        ({"censoring": {"lower_limit": 0}}, "censored"),
        ({"formula": "gaussian ~ 0 + x"}, "intercept"),
        ({"formula": "gaussian ~ x + (1 | id) + (1 | span)"}, "span"),
        ({"formula": "gaussian ~ arm"}, "No term"),
        ({"formula": "between(gaussian) ~ x"}, "never changes"),
        ({"where": {"id": [1, 2, 10]}, "formula": "gaussian ~ x"}, "two subjects"),
    ],
)
def test_what_it_cannot_honour_is_refused(frame, spec, named):
    with pytest.raises(longmix.InputError, match=named):
        within(frame, **spec)


def test_questions_about_random_effects_are_refused(frame):
    model = within(frame, "gaussian ~ x + (1 | id)")
    for ask in (lambda: model.covariance(rows=[{"x": 0}]), model.random_effects):
        with pytest.raises(longmix.InputError) as caught:
            ask()
        assert caught.value.code == "not_applicable"
