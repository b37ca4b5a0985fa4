"""Sandwich covariances and Bell-McCaffrey df against their definitions in dense matrices."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag

from longmix.estimation.leverage import ClusterDf, QuarticDf
from longmix.estimation.sandwich import POWERS, sandwich
from tests.inference.trial import TRIAL, codes, fit, refusal, reloaded


def power(matrix, exponent):
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.where(values > 1e-8, np.maximum(values, 1e-8) ** exponent, 0)) @ vectors.T


def dense(kind, x, residuals, clusters):
    """Standard errors and df, from whitened X and residuals."""
    bread = np.linalg.inv(x.T @ x)
    left = np.eye(len(x)) - x @ bread @ x.T
    maps = [bread @ x[own].T @ power(left[np.ix_(own, own)], -POWERS[kind]) for own in clusters]
    scores = np.array([own_map @ residuals[own] for own_map, own in zip(maps, clusters, strict=True)])
    ones = block_diag(*(np.ones((len(own), 1)) for own in clusters))
    means = ones @ np.linalg.pinv(ones)
    deviations, same = np.eye(len(x)) - means, ones @ ones.T
    within = residuals @ deviations @ residuals / (deviations @ left).trace()
    between = max(residuals @ means @ residuals - within * (means @ left).trace(), 0) / (same @ left).trace()
    exact = bread @ x.T @ block_diag(*(np.eye(len(own)) - power(left[np.ix_(own, own)], 0) for own in clusters))
    variance = (scores**2).sum(axis=0) + (exact @ (within * np.eye(len(x)) + between * same) @ exact.T).diagonal()
    g = np.array([own_map @ left[own] for own_map, own in zip(maps, clusters, strict=True)]).swapaxes(0, 1)
    grams, pooled = g @ g.mT, (exact**2).sum(axis=1)
    spread = (grams**2).sum(axis=(1, 2)) + pooled**2 / (len(clusters) - 1)
    return np.sqrt(variance), (grams.trace(axis1=1, axis2=2) + pooled) ** 2 / spread


@pytest.mark.parametrize("kind", POWERS)
@pytest.mark.parametrize(("n_clusters", "rank", "form"), [(40, 4, QuarticDf), (9, 8, ClusterDf)])
@pytest.mark.parametrize("own_column", [False, True])
def test_equals_the_dense_definition(kind, n_clusters, rank, form, own_column):
    generator = np.random.default_rng(1)
    starts = np.append(0, generator.integers(1, 12, n_clusters).cumsum())
    x, y = generator.normal(size=(starts[-1], rank)), generator.normal(size=starts[-1])
    if own_column:
        x[starts[2] :, 0] = x[: starts[1], 0] = 0
    residuals = y - x @ np.linalg.lstsq(x, y)[0]
    scores = sandwich(kind, x.T, residuals, starts, np.eye(rank))
    std_error, df = dense(kind, x, residuals, np.split(np.arange(len(x)), starts[1:-1]))
    assert isinstance(scores.df(), form)
    assert np.linalg.norm(scores.root(), axis=1) == pytest.approx(std_error)
    assert scores.df().of(np.eye(rank)) == pytest.approx(df)


@pytest.mark.parametrize(("further", "cluster"), [("", "id"), (" + (1 | site)", "site")])
def test_a_mixed_model_clusters_at_its_outermost_grouping(further, cluster):
    site = TRIAL.id.str[1:].astype(int) % 9
    data = TRIAL.assign(site=site, y=TRIAL.y + site % 4).sort_values([cluster, "id"]).reset_index(drop=True)
    model = reloaded(
        fit("y ~ t + age + (t | id)" + further, data, vcov="cr2", time="t", residual={"correlation": "car1"})
    )
    summary, x = model.summary(), np.column_stack([np.ones(len(data)), data.t, data.age])
    covariance = block_diag(*(model.covariance(rows=own).marginal for _, own in data.groupby("id", sort=False)))
    if further:
        shared = np.equal.outer(*[data.site.to_numpy()] * 2) & np.not_equal.outer(*[data.id.to_numpy()] * 2)
        covariance += summary.random_effects[1].covariance[0][0] * shared
    whiten = power(covariance, -0.5)
    residuals = data.y - x @ [effect.estimate for effect in summary.fixed_effects]
    std_error, df = dense("cr2", whiten @ x, whiten @ residuals, list(data.groupby(cluster).indices.values()))
    assert summary.df_method == "bell_mccaffrey"
    assert [effect.std_error for effect in summary.fixed_effects] == pytest.approx(std_error)
    assert [own.df for own in model.contrasts(weights=[{"Intercept": 1}, {"t": 1}, {"age": 1}]).contrasts] == (
        pytest.approx(df)
    )


@pytest.mark.parametrize("kind", POWERS)
def test_an_effect_seen_in_one_subject_keeps_its_uncertainty(kind):
    data = TRIAL.assign(alone=TRIAL.id == "P03")
    model, robust = (
        fit("y ~ alone + (1 | id)", data, vcov=vcov).summary().fixed_effects[1] for vcov in ("model", kind)
    )
    assert robust.std_error == pytest.approx(model.std_error, rel=0.01)


def test_crossed_groups_have_no_clusters():
    error = refusal(fit, "y ~ t + (1 | id) + (1 | visit)", vcov="cr2")
    assert error.code == "not_applicable"
    assert "'id' is crossed with 'visit'" in error.detail


def test_a_joint_test_needs_more_clusters_than_hypotheses():
    complete = TRIAL.groupby("id").filter(lambda own: len(own) == 4).head(12)
    reply = fit("y ~ visit + (1 | id)", complete, vcov="cr0").anova()
    assert (reply.terms[0].numerator_df, reply.terms[0].p_value, codes(reply)) == (3, None, ["too_few_clusters"])


def test_long_subjects_need_no_square_matrix():
    generator = np.random.default_rng(2)
    data = pd.DataFrame({"id": np.arange(6).repeat(5_000), "t": generator.random(30_000)})
    data["y"] = generator.normal(size=6)[data.id] + generator.normal(size=30_000)
    fit("y ~ t + (1 | id)", data.iloc[::100], vcov="cr2")
    tracemalloc.start()
    summary = fit("y ~ t + (1 | id)", data, vcov="cr2").summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert summary.fixed_effects[1].df == pytest.approx(5, rel=1e-3)
    assert peak < 5_000**2 * 8 / 10
