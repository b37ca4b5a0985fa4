"""How prediction requests are read, and whether their intervals cover."""

import numpy as np
import pandas as pd
import pytest

import longmix
from longmix import InputError

STUDY = longmix.example_study()
MODEL = longmix.fit(STUDY, formula="marker ~ years * arm + age + (years | id)")
FIRST = STUDY.query("id == 'S001'")
ROW = {"years": 1.0, "arm": "control", "age": int(FIRST["age"].iloc[0])}


def test_the_short_form_fills_in_each_subjects_covariates():
    short = MODEL.predict(subjects=["S002", "S001"], times=[0, 2.5])
    rows = STUDY.drop_duplicates("id").iloc[[1, 1, 0, 0]].assign(years=[0, 2.5, 0, 2.5])
    assert [row.latent for row in short.predictions] == [row.latent for row in MODEL.predict(rows=rows).predictions]
    assert [(row.subject, row.time) for row in short.predictions] == [
        ("S002", 0),
        ("S002", 2.5),
        ("S001", 0),
        ("S001", 2.5),
    ]


def test_the_short_form_does_not_guess_a_covariate_that_changes():
    model = longmix.fit(STUDY, formula="marker ~ years + exposure + (1 | id)", time="years")
    with pytest.raises(InputError, match="'exposure' changes within subject 'S001'"):
        model.predict(subjects=["S001"], times=[1])
    given = model.predict(subjects=["S001"], times=[1], at={"exposure": 5}).predictions[0]
    assert given.latent == model.predict(rows=[{"id": "S001", "years": 1, "exposure": 5}]).predictions[0].latent


def test_history_replaces_the_fitted_rows_of_its_subject_only():
    rows = [ROW | {"id": name} for name in ("S001", "S003", "new")]
    reply = MODEL.predict(rows=rows, history=FIRST.head(2))
    renamed = MODEL.predict(rows=[ROW | {"id": "new"}], history=FIRST.head(2).assign(id="new"))
    assert [row.conditioned_on for row in reply.predictions] == ["history", "fitted_rows", "prior"]
    assert reply.predictions[0].latent.estimate == pytest.approx(renamed.predictions[0].latent.estimate)
    assert reply.predictions[1].latent.estimate == pytest.approx(
        MODEL.predict(rows=rows).predictions[1].latent.estimate
    )


def test_history_and_rows_without_a_subject_belong_together():
    anonymous = MODEL.predict(rows=[ROW], history=FIRST.drop(columns="id")).predictions[0]
    assert anonymous.latent.estimate == pytest.approx(
        MODEL.predict(rows=[ROW | {"id": "S001"}]).predictions[0].latent.estimate
    )
    assert [warning.code for warning in MODEL.predict(rows=[ROW], history=FIRST).warnings] == ["history_not_used"]


def test_history_with_no_usable_row_gives_the_prior_and_says_so():
    reply = MODEL.predict(rows=[ROW | {"id": "S001"}], history=FIRST.assign(marker=np.nan))
    assert reply.predictions[0].conditioned_on == "prior"
    assert [warning.code for warning in reply.warnings] == ["rows_dropped"]


def test_extrapolation_is_flagged_by_row():
    reply = MODEL.predict(rows=[ROW, ROW | {"years": 30}])
    assert [row.extrapolated for row in reply.predictions] == [[], ["years"]]


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"rows": [ROW | {"arm": "placebo"}]}, "placebo"),
        ({"rows": [{"years": 1, "age": 50}]}, "arm"),
        ({"rows": []}, "empty"),
        ({"rows": [ROW], "times": [1]}, "either"),
        ({"subjects": ["nobody"], "times": [1]}, "nobody"),
        ({"subjects": ["S001"], "times": [1], "at": {"agee": 3}}, "Did you mean 'age'"),
        ({"rows": [ROW], "random_effects": {"Intercept": 1}}, "years"),
        ({"rows": [ROW | {"id": "S001"}], "history": FIRST.drop(columns="id")}, "'id'"),
        ({"rows": [ROW], "history": [ROW]}, "marker"),
        ({"rows": [ROW], "levle": 0.9}, "levle"),
        ({"times": [1], "at": {"id": "S001"}}, "`subjects`"),
    ],
)
def test_a_bad_request_names_its_fault(request_, words):
    with pytest.raises(InputError, match=words):
        MODEL.predict(**request_)


def test_a_log_response_comes_back_as_geometric_and_arithmetic_means():
    model = longmix.fit(STUDY, formula="log(marker) ~ years + (years | id)")
    rows = [{"id": "S001", "years": 2}]
    logged, reply = model.predict(rows=rows).predictions[0], model.predict(rows=rows, scale="response")
    own, variance = reply.predictions[0], model.covariance(rows=rows).marginal[0][0]
    assert (own.latent.estimate, own.observed.upper) == pytest.approx(
        np.exp([logged.latent.estimate, logged.observed.upper])
    )
    assert own.population_average.estimate == pytest.approx(np.exp(logged.population.estimate + variance / 2))
    assert own.population_average.std_error == pytest.approx(
        own.population_average.estimate * logged.population.std_error
    )
    assert "Geometric" in reply.meaning


def test_a_saved_model_reads_one_page_for_one_subject():
    table = longmix.example_study(2000).sample(frac=1, random_state=0)
    model = longmix.fit(table, formula="marker ~ ns(years, 2) + arm + (years | id)")
    saved, read = model.save(), []
    loaded = longmix.Model.load(saved.state, lambda number: read.append(number) or saved.pages[number])
    assert loaded.predict(subjects=["S777"], times=[1, 2]) == model.predict(subjects=["S777"], times=[1, 2])
    assert len(read) == 1 < len(saved.pages)
    assert loaded.random_effects(limit=5, offset=1990) == model.random_effects(limit=5, offset=1990)
    assert loaded.random_effects().total == 2000
    for subject in table.id.unique()[:40]:
        assert loaded.predict(subjects=[subject], times=[1, 2]) == model.predict(subjects=[subject], times=[1, 2])


DECLARED = {
    "fixed_effects": {"Intercept": 10, "t": 0.8},
    "random_effects": [[4, -0.3], [-0.3, 0.09]],
    "residual": {"variance": 1},
}


def test_a_declared_model_follows_its_parameters():
    model = longmix.declare({"formula": "y ~ t + (t | id)"}, DECLARED)
    given = model.predict(rows=[{"t": 4}], random_effects={"Intercept": -1.2, "t": -0.15}).predictions[0]
    assert (given.population.estimate, given.latent.estimate, given.observed.std_error) == pytest.approx(
        (13.2, 11.4, 1)
    )
    learnt = model.predict(rows=[{"t": 0}], history=[{"t": 0, "y": 15}]).predictions[0].latent
    assert (learnt.estimate, learnt.std_error**2) == pytest.approx((14, 0.8))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"random_effects": [[4, 1], [1, 0.09]]}, "positive semidefinite"),
        ({"random_effects": [[-4, 0], [0, 1]]}, "positive semidefinite"),
        ({"random_effects": [[4, 0.1], [0.2, 1]]}, "symmetric"),
        ({"random_effects": [[4]]}, "2 × 2"),
        ({"fixed_effects": {"Intercept": 1}}, "'t'"),
        ({"residual": {"variance": 1, "phi": 0.5}}, "phi has no meaning"),
    ],
)
def test_impossible_parameters_are_refused(change, words):
    with pytest.raises(InputError, match=words):
        longmix.declare({"formula": "y ~ t + (t | id)"}, DECLARED | change)


def test_intervals_cover_about_95_percent():
    random, covered = np.random.default_rng(0), []
    subject, t = np.arange(200) // 5, np.arange(200) % 5 * 1.0
    for _ in range(400):
        intercept, slope = random.normal(0, [2, 0.5], (40, 2)).T
        y = 10 + intercept[subject] + (1 + slope[subject]) * t + random.normal(size=200)
        model = longmix.fit(pd.DataFrame({"id": subject, "t": t, "y": y}), formula="y ~ t + (t | id)")
        summary, own = model.summary(), model.predict(subjects=range(5), times=[5]).predictions
        latent = 10 + intercept[:5] + (1 + slope[:5]) * 5
        pairs = {
            "fixed": zip(summary.fixed_effects, (10, 1), strict=True),
            "latent": zip((row.latent for row in own), latent, strict=True),
            "observed": zip((row.observed for row in own), latent + random.normal(size=5), strict=True),
            "variance": [(summary.residual, 1)],
        }
        covered.append(
            {name: np.mean([band.lower < truth < band.upper for band, truth in both]) for name, both in pairs.items()}
        )
    assert pd.DataFrame(covered).mean().to_dict() == pytest.approx(dict.fromkeys(covered[0], 0.95), abs=0.025)


def test_the_printed_summary_shows_estimates_and_warnings():
    text = str(longmix.fit(STUDY.assign(twice=2 * STUDY["age"]), formula="marker ~ years + age + twice + (years | id)"))
    assert all(
        words in text for words in ("Fixed effects", "id: variance of years", "120 subjects", "Warning: Left out")
    )


def test_a_known_subjects_history_need_not_repeat_constant_covariates():
    short = MODEL.predict(subjects=["S001"], times=[2], history=FIRST.head(3)[["id", "years", "marker"]])
    assert short == MODEL.predict(subjects=["S001"], times=[2], history=FIRST.head(3))
    with pytest.raises(InputError, match=r"'arm' is not known for 'new'.*`history`"):
        MODEL.predict(subjects=["new"], times=[2], history=[{"id": "new", "years": 0, "marker": 50}])


@pytest.mark.parametrize("row", [{"id": "S01"}, {"ID": "S001"}])
def test_a_mistyped_subject_is_pointed_out(row):
    assert [warning.code for warning in MODEL.predict(rows=[ROW | row]).warnings] == ["unknown_subject"]


def test_the_short_form_finds_a_subject_whose_id_repeats_across_sites():
    table = STUDY.assign(site=STUDY["id"].str[-1], number=STUDY["id"].str[1:3])
    model = longmix.fit(table, "marker ~ years + arm + (1 | site/number)", time="years")
    full = model.predict(rows=[{"site": 1, "number": "00", "years": 1, "arm": "control"}]).predictions[0]
    for request in ({"subjects": ["00"], "at": {"site": 1}}, {"subjects": ["1:00"]}):
        own = model.predict(times=[1], **request).predictions[0]
        assert (own.conditioned_on, own.latent) == ("fitted_rows", full.latent)


def test_the_short_form_reads_a_level_named_na_and_lags_from_measured_rows():
    table = STUDY.assign(arm=STUDY["arm"].replace("control", "NA"))
    model = longmix.fit(table, "marker ~ lag(exposure) + years + arm + (1 | id)", time="years", factors={"arm": ["NA"]})
    full = model.predict(rows=[{"id": "S001", "years": 2.5, "arm": "NA"}]).predictions[0]
    assert model.predict(subjects=["S001"], times=[2.5]).predictions[0].latent == full.latent


def test_effects_cannot_be_given_to_a_model_without_any():
    with pytest.raises(InputError, match="no random effects"):
        longmix.fit(STUDY, "marker ~ years").predict(rows=[ROW], random_effects={"Intercept": 1})


@pytest.mark.parametrize("formula", ["marker ~ years * arm + (years | id)", "marker ~ within(exposure) + (1 | id)"])
def test_a_page_conditioned_whole_gives_each_subject_their_own_prediction(formula):
    study = longmix.example_study(900)
    study.loc[study.index % 7 == 0, "marker"] = None
    study.loc[study.id == "S005", "marker"] = None
    model = longmix.fit(study.sample(frac=1, random_state=0), formula, time="years")
    saved = model.save()
    loaded = longmix.Model.load(saved.state, saved.pages.__getitem__)
    assert len(saved.pages) > 1 and loaded.fitted.state.conditions_in_bulk()
    for subject in [*study.id.unique()[:12], "stranger"]:
        rows = [{"id": subject, "years": 1.5, "arm": "treated", "exposure": 2.0}]
        ours, expected = loaded.predict(rows=rows), model.predict(rows=rows)
        assert ours.warnings == expected.warnings
        [own], [alone] = ours.predictions, expected.predictions
        assert own.conditioned_on == alone.conditioned_on
        assert dict(own.latent) == pytest.approx(dict(alone.latent), rel=1e-12)
        assert dict(own.observed) == pytest.approx(dict(alone.observed), rel=1e-12)


def test_a_wide_model_conditions_one_subject_at_a_time():
    study = STUDY.assign(site=STUDY.id.str[-2:])
    assert not longmix.fit(study, "marker ~ years + factor(site) + (years | id)").fitted.state.conditions_in_bulk()
