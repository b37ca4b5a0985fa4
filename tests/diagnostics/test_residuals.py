from dataclasses import replace

import numpy as np
import pytest

import longmix
from benchmarks.calibration_studies import CORRECT, LEVELS, Study
from longmix.diagnostics.residuals import row_residuals
from longmix.diagnostics.variogram import variogram
from longmix.errors import InputError


def fit(study, **fields):
    return longmix.fit(study.simulate(0), **study.spec | fields)


def variogram_of(model):
    return variogram(model.fitted, row_residuals(model.fitted))


def test_residuals_are_tied_to_the_rows_of_the_dataset():
    frame = Study().simulate(0).sample(frac=1, random_state=0).reset_index(drop=True)
    frame.loc[[0, 5], "y"] = np.nan
    model = longmix.fit(frame, **Study().spec, where={"arm": ["A"]})
    used, page = frame.dropna().query("arm == 'A'"), model.residuals()
    assert [(row.row, row.subject, row.observed) for row in page.rows] == [
        (row.Index, str(row.id), row.y) for row in used.itertuples()
    ]
    for row, own in zip(page.rows, model.predict(rows=used[["id", "t"]]).predictions, strict=True):
        expected = row.observed - own.population.estimate, row.observed - own.latent.estimate
        assert (row.marginal, row.conditional) == pytest.approx(expected)
    part = model.residuals(limit=3, offset=10)
    assert (part.total, part.rows) == (len(used), page.rows[10:13])


def test_a_censored_row_has_only_a_normalised_residual():
    censored = [row for row in fit(CORRECT["Censored"]).residuals().rows if row.censored == "below"]
    assert {(row.observed, row.marginal, row.conditional) for row in censored} == {(22, None, None)}
    assert all(row.normalised is not None for row in censored)


def test_gee_has_no_latent_values():
    row = fit(CORRECT["GEE, Poisson"]).residuals(limit=1).rows[0]
    assert (row.latent, row.conditional) == (None, None)


@pytest.mark.parametrize("question", ["residuals", "diagnostics"])
def test_a_declared_model_says_that_it_has_no_data(question):
    parameters = {"fixed_effects": {"Intercept": 1}, "random_effects": [[1]], "residual": {"variance": 1}}
    with pytest.raises(InputError, match="no data"):
        getattr(longmix.declare({"formula": "y ~ 1 + (1 | id)"}, parameters), question)()


def test_the_fitted_variogram_of_car1_has_its_closed_form_and_follows_the_empirical_one():
    model = fit(replace(LEVELS, subjects=800, correlation=0.6), residual={"correlation": "car1"})
    found, residual = variogram_of(model), model.summary().residual
    assert found.gap == pytest.approx(1.8 * np.arange(1, 6))
    assert found.fitted == pytest.approx(residual.variance * (1 - residual.phi**found.gap))
    assert found.empirical == pytest.approx(found.fitted, rel=0.15)


def test_without_a_time_the_only_covariate_that_changes_serves_as_one():
    assert variogram_of(fit(LEVELS, formula="y ~ t * arm + age + (1 | id)", time=None)).column == "t"
    with pytest.raises(InputError, match="needs times"):
        variogram_of(fit(LEVELS, formula="y ~ t + dose + (1 | id)", time=None))
