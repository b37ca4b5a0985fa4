"""One contract for every residual structure, with and without variance functions and random effects."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import longmix
from longmix.design.learn import prepare
from longmix.estimation.problem import Problem
from longmix.likelihood.deviance import deviance
from longmix.likelihood.parameters import Point
from longmix.residuals.covariance import CORRELATIONS
from longmix.tables.table import Table
from tests.linear.dense import Dense, differences, fixed_design, study

TABLE = study()
PER_VISIT, POWER, EXPONENTIAL = (
    {"form": form, "of": of} for form, of in [("per_level", "visit"), ("power", "w"), ("exponential", "t")]
)


def spec_of(random, correlation, variance=None, **fields):
    residual = {"correlation": correlation, "variance": variance}
    return {
        "formula": f"y ~ t + x + arm{random}",
        "subject": "id",
        "time": "t",
        "visit": "visit",
        "residual": residual,
        **fields,
    }


SPECS = {
    **{name: spec_of("", name) for name in CORRELATIONS},
    **{f"{name}, slope, power": spec_of(" + (0 + x | id)", name, POWER) for name in CORRELATIONS},
    **{f"{name}, per visit": spec_of("", name, PER_VISIT) for name in CORRELATIONS if name != "unstructured"},
    "correlated effects": spec_of(" + (x | id)", "independent"),
    "correlated effects, ML": spec_of(" + (x | id)", "independent", method="ml"),
    "uncorrelated effects": spec_of(" + (x || id)", "independent", EXPONENTIAL),
    "car1, correlated effects": spec_of(" + (x | id)", "car1", EXPONENTIAL),
    "sites and plates": spec_of(" + (x | id) + (x | site) + (1 | plate)", "independent"),
    "sites and plates, ar1": spec_of(" + (0 + x | id) + (1 | site) + (1 | plate)", "ar1", POWER),
}
every_spec = pytest.mark.parametrize("name", SPECS)


@cache
def fitted(name):
    model = longmix.fit(TABLE, SPECS[name])
    return model, Dense(model.summary())


@every_spec
def test_derivatives_match_finite_differences(name):
    prepared = prepare(Table.from_frame(TABLE), longmix.Spec(**SPECS[name]))
    problem, random = Problem(prepared.design, prepared.encoding, reml=True), np.random.default_rng(1)
    pattern, start = problem.pattern, problem.residual.parameters
    factor = random.normal(size=(1, pattern.size, pattern.size))
    point = Point.of(pattern, factor, start[None] + random.normal(0, 0.05, len(start)))
    exact = deviance(problem.terms(point), problem.weights[None], pattern, point)

    def along(step):
        moved = point.moved(pattern, step[None])
        return deviance(problem.terms(moved), problem.weights[None], pattern, moved).value[0]

    for direction in random.normal(size=(3, exact.gradient.shape[1])):
        before, after = along(-2e-4 * direction), along(2e-4 * direction)
        assert (after - before) / 4e-4 == pytest.approx(exact.gradient[0] @ direction, rel=1e-4, abs=1e-4)
        second = (after + before - 2 * exact.value[0]) / 4e-8
        assert second == pytest.approx(direction @ exact.hessian[0] @ direction, rel=1e-4, abs=1e-3)


@every_spec
def test_whitening_is_a_root_of_the_dense_residual_covariance(name):
    model, dense = fitted(name)
    design, residual = model.fitted.rows.design, model.fitted.state.residual
    precision, identity = residual.precision(design), np.eye(design.n_rows)
    root = precision.unwhiten(identity)
    np.testing.assert_allclose(residual.variance * root.T @ root, dense.residual(TABLE, dense.theta), atol=1e-10)
    np.testing.assert_allclose(precision.whiten(root), identity, atol=1e-10)


@every_spec
def test_reported_parameters_maximise_the_dense_likelihood(name):
    model, dense = fitted(name)
    summary, (log_likelihood, beta, covariance) = model.summary(), dense.solve(TABLE)
    assert summary.converged and not summary.singular
    assert summary.log_likelihood == pytest.approx(log_likelihood, abs=1e-8)
    assert [effect.estimate for effect in summary.fixed_effects] == pytest.approx(beta, rel=1e-8)
    assert [effect.std_error for effect in summary.fixed_effects] == pytest.approx(np.sqrt(covariance.diagonal()))
    assert abs(differences(lambda theta: dense.solve(TABLE, theta)[0], dense.theta, 1e-5)).max() < 2e-3
    assert summary.n_parameters == len(beta) + len(dense.theta)


@pytest.mark.parametrize(
    "name",
    [
        "correlated effects",
        "car1, correlated effects",
        "toeplitz, slope, power",
        "sites and plates, ar1",
        "sites and plates",
    ],
)
def test_kenward_roger_and_intervals_match_dense_algebra(name):
    dense, X = fitted(name)[1], fixed_design(TABLE)
    summary = longmix.fit(TABLE, SPECS[name], df="kenward_roger").summary()

    def gradient(theta):
        return differences(lambda own: dense.solve(TABLE, own)[0], theta, 1e-4)

    errors = np.linalg.inv(-differences(gradient, dense.theta, 1e-4))
    slopes = differences(lambda theta: dense.marginal(TABLE, theta), dense.theta, 1e-5)
    W, Phi = np.linalg.inv(dense.marginal(TABLE)), dense.solve(TABLE)[2]
    spread = slopes @ W @ X
    P = X.T @ W @ spread
    Q = spread.mT[:, None] @ W @ spread
    adjusted = Phi + 2 * Phi @ np.tensordot(errors, Q - P[:, None] @ Phi @ P, 2) @ Phi
    changes = (Phi @ P @ Phi).diagonal(axis1=1, axis2=2)
    df = 2 * Phi.diagonal() ** 2 / np.einsum("ap,ab,bp->p", changes, errors, changes)
    assert [effect.std_error for effect in summary.fixed_effects] == pytest.approx(
        np.sqrt(adjusted.diagonal()), rel=1e-4
    )
    assert [effect.df for effect in summary.fixed_effects] == pytest.approx(df, rel=2e-3)
    uppers = dense.theta * np.exp(1.959964 * np.sqrt(errors.diagonal()) / dense.theta)
    assert summary.residual.upper == pytest.approx(uppers[-1], rel=2e-3)
    assert summary.random_effects[0].covariance_upper[0][0] == pytest.approx(uppers[0], rel=2e-3)


def best_prediction(dense, seen, wanted, observed):
    """Universal kriging of the rows `wanted` from the rows `seen`."""
    both, old, new = pd.concat([seen, wanted]), slice(len(seen)), slice(len(seen), None)
    target = dense.marginal(both) if observed else dense.random(both, dense.theta)
    _, beta, Phi = dense.solve(TABLE)
    gain = np.linalg.solve(dense.marginal(seen), target[old, new]).T
    gap = fixed_design(wanted) - gain @ fixed_design(seen)
    estimate = fixed_design(wanted) @ beta + gain @ (seen["y"].to_numpy() - fixed_design(seen) @ beta)
    return estimate, np.sqrt((target[new, new] - gain @ target[old, new] + gap @ Phi @ gap.T).diagonal())


def assert_predicts(reply, dense, seen, wanted):
    for band in ("latent", "observed"):
        estimate, std_error = best_prediction(dense, seen, wanted, band == "observed")
        assert [getattr(row, band).estimate for row in reply.predictions] == pytest.approx(estimate, rel=1e-7)
        assert [getattr(row, band).std_error for row in reply.predictions] == pytest.approx(std_error, rel=1e-6)


@every_spec
def test_predicts_missed_visits_of_fitted_and_unknown_subjects(name):
    model, dense = fitted(name)
    grid = TABLE[["id", "arm", "site"]].drop_duplicates().merge(pd.DataFrame({"visit": range(4)}), how="cross")
    missed = grid.merge(TABLE[["id", "visit", "y"]], how="left").query("y.isna()").head(12)
    stranger = missed.head(2).assign(id="stranger", site=[1, 99], visit=[0, 1])
    wanted = (
        pd.concat([missed, stranger])
        .assign(t=lambda own: own["visit"] + 0.3, x=0.7, w=2.0, plate=3)
        .sample(frac=1, random_state=1)
    )
    saved = model.save()
    for own in (model, longmix.Model.load(saved.state, saved.pages.__getitem__)):
        reply = own.predict(rows=wanted.drop(columns="y"))
        assert_predicts(reply, dense, TABLE, wanted)
        assert [row.conditioned_on == "prior" for row in reply.predictions] == list(wanted["id"] == "stranger")
        assert own.summary() == model.summary()


@every_spec
def test_predicts_from_the_history_of_a_subject_at_a_new_site(name):
    model, dense = fitted(name)
    rows = TABLE.head(4).assign(id="new", visit=range(4), t=[0, 1.2, 2.1, 3.3], site=99, plate=[50, 51, 50, 52])
    history, wanted = rows.iloc[[3, 0]], rows.iloc[[2, 1]]
    assert_predicts(model.predict(rows=wanted.drop(columns="y"), history=history), dense, history, wanted)


@every_spec
def test_covariance_is_the_dense_one_in_request_order(name):
    model, dense = fitted(name)
    rows = TABLE.head(3).assign(id="s0", visit=[3, 0, 2], t=[3.1, 0.2, 2.4], site=0, plate=[1, 2, 1])
    reply = model.covariance(rows=rows.drop(columns=["y", "arm"]))
    np.testing.assert_allclose(reply.marginal, dense.marginal(rows), rtol=1e-9)
    np.testing.assert_allclose(reply.residual, dense.residual(rows, dense.theta), rtol=1e-9)
    assert reply.average.variance == pytest.approx(dense.marginal(rows).mean())


@every_spec
def test_fit_ignores_row_order_subject_names_and_units(name):
    original = fitted(name)[0].summary()
    changed = TABLE.sample(frac=1, random_state=2).assign(id=lambda own: "z" + own["id"].str[::-1])
    changed = changed.assign(y=changed["y"] * 1e4 + 1e7, t=changed["t"] * 86_400 + 1.7e9, x=changed["x"] / 1e6)
    summary = longmix.fit(changed, SPECS[name]).summary()
    assert (summary.converged, summary.singular) == (True, False)
    for ours, theirs in zip(summary.fixed_effects[1:], original.fixed_effects[1:], strict=True):
        assert (ours.statistic, ours.df) == pytest.approx((theirs.statistic, theirs.df), rel=1e-4)


@pytest.mark.parametrize("name", [name for name in SPECS if "sites" not in name])
def test_declaring_the_fitted_parameters_gives_the_same_covariance(name):
    model, dense = fitted(name)
    summary = model.summary()
    named = {parameter.name: parameter.estimate for parameter in summary.residual.parameters}
    phi = [value for key, value in named.items() if key.startswith("phi")]
    ratios = {key[15:-1]: value for key, value in named.items() if key.startswith("variance_ratio")}
    residual = {"variance": summary.residual.variance, "phi": phi or None, "variance_ratios": ratios or None}
    rows = TABLE.head(4).assign(id="s0", visit=range(4), t=[0, 1, 2, 3.5])
    if summary.residual.correlation == "unstructured":
        residual = {"covariance": dense.residual(rows.assign(w=1.0), dense.theta)}
    parameters = {
        "fixed_effects": {effect.term: effect.estimate for effect in summary.fixed_effects},
        "random_effects": summary.random_effects[0].covariance if summary.random_effects else [],
        "residual": residual | {"delta": named.get("delta")},
    }
    declared = longmix.declare(SPECS[name] | {"factors": {"visit": [0, 1, 2, 3]}}, parameters)
    np.testing.assert_allclose(declared.covariance(rows=rows).marginal, dense.marginal(rows), rtol=1e-8)


@pytest.mark.parametrize("name", ["sites and plates", "sites and plates, ar1"])
def test_the_sparse_algebra_of_large_studies_gives_the_same_fit(name, monkeypatch):
    plain = longmix.fit(TABLE, SPECS[name], df="kenward_roger")
    monkeypatch.setattr("longmix.estimation.grouping.MOST_DENSE_CELLS", 0)
    monkeypatch.setattr("longmix.likelihood.group_terms.LEAST_SPARSE", 0)
    sparse = longmix.fit(TABLE, SPECS[name], df="kenward_roger")
    for ours, theirs in zip(sparse.summary().fixed_effects, plain.summary().fixed_effects, strict=True):
        assert vars(ours) == pytest.approx(vars(theirs))
    ours, theirs = (model.predict(rows=TABLE.head(1)).predictions[0].latent for model in (sparse, plain))
    assert vars(ours) == pytest.approx(vars(theirs))
