"""The fast statistics, held to plain dense algebra and to SciPy."""

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import block_diag

import longmix
from benchmarks.calibration_studies import Study
from longmix.diagnostics.bends import score_test
from longmix.diagnostics.checks.serial_correlation import Neighbours
from longmix.diagnostics.covariance_scores import Diagonal, RandomEffect
from longmix.diagnostics.examination import Examination
from longmix.diagnostics.moments import shape

STUDY = Study({"formula": "y ~ t * arm + (t | id)"}, subjects=30, irregular=True)


def fitted_densely(**fields):
    """The model, its rows in the design's order, and V."""
    frame = STUDY.simulate(3)
    model = longmix.fit(frame, **STUDY.spec | fields)
    rows = frame.iloc[Examination(model.fitted).residuals.row]
    blocks = [model.covariance(rows=own).marginal for _, own in rows.groupby("id", sort=False)]
    return model, rows, block_diag(*blocks)


def generalised_fit(x, y, covariance):
    weighted = np.linalg.solve(covariance, x)
    beta = np.linalg.solve(x.T @ weighted, weighted.T @ y)
    return beta, (y - x @ beta) @ np.linalg.solve(covariance, y - x @ beta)


@pytest.mark.parametrize("residual", [{}, {"correlation": "car1"}, {"variance": {"form": "exponential", "of": "t"}}])
def test_influence_is_the_change_from_deleting_the_subject(residual):
    model, rows, covariance = fitted_densely(residual=residual)
    x, y, names = model.fitted.rows.design.fixed, rows.y.to_numpy(), model.fitted.state.coefficients.names
    beta, information = generalised_fit(x, y, covariance)[0], x.T @ np.linalg.solve(covariance, x)
    changes = {}
    for subject in rows.id.unique():
        kept = (rows.id != subject).to_numpy()
        changes[str(subject)] = generalised_fit(x[kept], y[kept], covariance[np.ix_(kept, kept)])[0] - beta
    cooks = {subject: change @ information @ change / len(beta) for subject, change in changes.items()}
    influence = model.diagnostics().influence
    assert [own.subject for own in influence] == sorted(cooks, key=cooks.get, reverse=True)[:20]
    for own in influence:
        assert own.cooks_distance == pytest.approx(cooks[own.subject], rel=1e-6)
        assert own.change == pytest.approx(changes[own.subject][names.index(own.term)], rel=1e-6)


@pytest.mark.parametrize("residual", [{}, {"correlation": "car1"}])
def test_the_curvature_statistic_is_the_fall_in_the_generalised_sum_of_squares(residual):
    model, rows, covariance = fitted_densely(residual=residual)
    x, y, columns = model.fitted.rows.design.fixed, rows.y.to_numpy(), np.array([rows.t, rows.t**2, rows.t**3])
    fall = generalised_fit(x, y, covariance)[1] - generalised_fit(np.c_[x, columns[1:].T], y, covariance)[1]
    assert score_test(Examination(model.fitted).linearised.mean, columns, True)[0] == pytest.approx(fall, rel=1e-6)


@pytest.mark.parametrize("name", ["spread", "neighbours", "effect"])
def test_a_covariance_score_is_the_efficient_score(name):
    model, rows, covariance = fitted_densely()
    exam, t = Examination(model.fitted), rows.t.to_numpy()
    x, z, same = exam.design.fixed, exam.design.random, rows.id.to_numpy()[:, None] == rows.id.to_numpy()
    pattern = {
        "spread": Diagonal(t),
        "neighbours": Neighbours(exam.design.owner, t.round()),
        "effect": RandomEffect(exam.errors, t**2),
    }[name]
    of_effects = [same * (np.outer(z[:, a], z[:, b]) + np.outer(z[:, b], z[:, a])) for a, b in [(0, 0), (0, 1), (1, 1)]]
    changes = [pattern.apply(np.eye(len(t))) * model.summary().residual.variance, np.eye(len(t)), *of_effects]
    inverse = np.linalg.inv(covariance)
    projector = inverse - inverse @ x @ np.linalg.solve(x.T @ inverse @ x, x.T @ inverse)
    solved = projector @ rows.y.to_numpy()
    scores = [solved @ change @ solved - np.vdot(projector, change) for change in changes]
    information = [[np.trace(inverse @ first @ inverse @ second) for second in changes] for first in changes]
    assert exam.scores.test(pattern).estimate == pytest.approx(np.linalg.solve(information, scores)[0], rel=1e-4)


def test_standardised_residuals_are_errors_of_prediction_from_the_other_rows():
    model, rows, covariance = fitted_densely()
    x, inverse = model.fitted.rows.design.fixed, np.linalg.inv(covariance)
    projector = inverse - inverse @ x @ np.linalg.solve(x.T @ inverse @ x, x.T @ inverse)
    expected = projector @ rows.y.to_numpy() / np.sqrt(projector.diagonal())
    assert Examination(model.fitted).errors.standardised == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("size", [20, 200, 20_000])
def test_the_moment_tests_agree_with_scipy(size):
    values = np.random.default_rng(size).gamma(9, size=size)
    skewness, kurtosis = shape(values)
    assert (skewness.value, kurtosis.value) == pytest.approx((stats.skew(values), stats.kurtosis(values)))
    assert skewness.deviate == pytest.approx(stats.skewtest(values).statistic)
    assert kurtosis.deviate == pytest.approx(stats.kurtosistest(values).statistic)


def test_without_random_effects_the_box_cox_statistic_is_the_textbook_one():
    study = Study(respond=lambda _, latent, errors: np.exp(errors))
    frame = study.simulate(1)
    power = Examination(longmix.fit(frame, formula="y ~ 1").fitted).power
    ratio = 2 * (stats.boxcox_llf(0, frame.y) - stats.boxcox_llf(1, frame.y))
    assert power.topic.response == "log(y)"
    assert power.statistic == pytest.approx(ratio * (1 - 1 / len(frame)))
