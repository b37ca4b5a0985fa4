"""Tukey's and Dunnett's adjustments against SciPy's distributions and against closed forms."""

import numpy as np
import pytest
from scipy import stats

from longmix.fitted.coefficients import Estimates
from longmix.hypotheses.multiplicity import dunnett_excess, single_step, tukey_excess


def statistics(values, df):
    return Estimates(np.array(values, dtype=float), np.ones(len(values)), np.full(len(values), float(df)))


@pytest.mark.parametrize("n_means", [3, 8, 40])
@pytest.mark.parametrize("df", [1.5, 7.3, 200, np.inf])
def test_tukey_is_the_studentized_range(n_means, df):
    p_value, critical = single_step(statistics([0, 1, 2.5, 4.5], df), tukey_excess(n_means), 0.9)
    tail = stats.studentized_range(n_means, df).sf
    assert p_value == pytest.approx(tail(np.sqrt(2) * np.array([0, 1, 2.5, 4.5])), rel=1e-4)
    assert tail(np.sqrt(2) * critical[0]) == pytest.approx(0.1, rel=1e-4)


def test_dunnett_for_independent_statistics_is_sidak_far_into_the_tail():
    values = np.array([0.5, 2, 5, 9, 20])
    p_value, _ = single_step(statistics(values, np.inf), dunnett_excess(np.eye(4)), 0.95)
    assert p_value == pytest.approx(-np.expm1(4 * np.log1p(-2 * stats.norm.sf(values))), rel=1e-4, abs=0)


@pytest.mark.parametrize("rho", [-0.6, 0.3, 0.97])
def test_dunnett_is_exact_for_two_comparisons(rho):
    correlation = np.array([[1, rho], [rho, 1]])
    inside = stats.multivariate_normal(cov=correlation, seed=1).cdf([2, 2], lower_limit=[-2, -2])
    assert single_step(statistics([2], np.inf), dunnett_excess(correlation), 0.95)[0] == pytest.approx(
        1 - inside, rel=1e-3
    )


def test_dunnett_holds_its_level_for_serially_correlated_visits():
    differences = np.column_stack([-np.ones(5), np.eye(5)])
    covariance = differences @ 0.8 ** abs(np.subtract.outer(np.arange(6), np.arange(6))) @ differences.T
    correlation = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    critical = single_step(statistics([1], np.inf), dunnett_excess(correlation), 0.95)[1][0]
    inside = stats.multivariate_normal(cov=correlation, seed=1).cdf([critical] * 5, lower_limit=[-critical] * 5)
    assert 0.047 < 1 - inside < 0.0505
