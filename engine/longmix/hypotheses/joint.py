"""The F test that Lβ = 0, for a matrix L of estimable combinations."""

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.special import chdtrc, fdtrc

from longmix.arrays import Floats
from longmix.estimation.leverage import ClusterDf, QuarticDf
from longmix.estimation.working import triangle
from longmix.fitted.coefficients import Coefficients, Satterthwaite
from longmix.schemas.base import Notice, defined
from longmix.schemas.inference import JointTest

# A row of unit length that leaves less than this beside the other rows repeats them, up to rounding.
REPEATED_ROW = 1e-10
# Degrees of freedom that agree to this share are one number, computed twice.
SAME_DF = 1e-6
# Fewer denominator df than this are the rounding of none.
FEWEST_DF = 1e-6
TOO_FEW_CLUSTERS = Notice(
    code="too_few_clusters",
    message="A joint test is null, because a sandwich needs more subjects than that for so many hypotheses. "
    "Test fewer at once, or use `vcov` 'model'.",
)


def _unit(rows: Floats) -> Floats:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))


def _independent(weights: Floats) -> Floats:
    """Rows that state the same hypothesis without repeating it, whatever the units of the columns."""
    upper, order = qr(_unit(_unit(_unit(weights).T).T).T, mode="r", pivoting=True)
    return np.asarray(weights[order[: np.count_nonzero(abs(upper.diagonal()) > REPEATED_ROW)]])


def _wald(coefficients: Coefficients, weights: Floats) -> float:
    """NaN where the covariance is singular, as a sandwich of too few subjects is."""
    loadings = weights @ coefficients.root
    upper = triangle(_unit(loadings))
    if (abs(upper.diagonal()) < REPEATED_ROW).any():
        return np.nan
    standardised = weights @ coefficients.estimate / np.linalg.norm(loadings, axis=1)
    return float((solve_triangular(upper, standardised, trans="T") ** 2).sum())


def _matched_df(coefficients: Coefficients, weights: Floats, rank: int) -> float:
    """The df of the F whose mean is that of the squared t statistics of L's principal axes (Fai and Cornelius 1996)."""
    axes = np.linalg.svd(weights @ coefficients.root, full_matrices=False)[0][:, :rank]
    df = coefficients.df.of(axes.T @ weights)
    if np.allclose(df, df[0], rtol=SAME_DF, atol=0):
        return float(df.mean())
    return 2.0 if (df <= 2).any() else float(2 + 1 / (1 / (df - 2)).mean())


def _kenward_roger(rule: Satterthwaite, weights: Floats) -> tuple[float, float] | None:
    """The denominator df and the scale of F (Kenward and Roger 1997); None where no F has the moments they find."""
    rank, axes = len(weights), np.linalg.qr(_unit(weights @ rule.root).T)[0]
    changes = axes.T @ rule.sensitivities @ axes
    a1, a2 = (changes.trace(axis1=1, axis2=2) ** 2).sum(), (changes**2).sum()
    with np.errstate(all="ignore"):
        b, g = (a1 + 6 * a2) / (2 * rank), ((rank + 1) * a1 - (rank + 4) * a2) / ((rank + 2) * a2)
        c1, c2, c3 = np.array([g, rank - g, rank + 2 - g]) / (3 * rank + 2 - 2 * g)
        inverse_mean = 1 - a2 / rank
        spread = (inverse_mean / (1 - c2 * b)) ** 2 * (1 + c1 * b) / (1 - c3 * b)
        df = 4 + (rank + 2) / (spread - 1)
        scale = inverse_mean * df / (df - 2)
    return (float(df), float(scale)) if 0 < df < np.inf and 0 < scale < np.inf else None


def _hotelling(rule: ClusterDf | QuarticDf, weights: Floats, rank: int) -> tuple[float, float]:
    """The denominator df and the scale of F, if the sandwich were a Wishart matrix (Tipton and Pustejovsky 2015).

    Its df are matched to the mean variance along L's principal axes. Unscaled, F rejects far too often.
    """
    axes = np.linalg.svd(weights @ rule.basis, full_matrices=False)[0][:, :rank]
    wishart_df = float(1 / (1 / rule.of(axes.T @ weights)).mean())
    return wishart_df - rank + 1, 1 - (rank - 1) / wishart_df


def _reference(
    coefficients: Coefficients, weights: Floats, independent: Floats, rule_name: str
) -> tuple[float, float, str]:
    """The denominator df, the scale of F, and the name of the method."""
    rank, rule = len(independent), coefficients.df
    if rank > 1 and isinstance(rule, ClusterDf | QuarticDf):
        return *_hotelling(rule, weights, rank), "hotelling"
    if rank > 1 and isinstance(rule, Satterthwaite) and rule.kenward_roger:
        if adjustment := _kenward_roger(rule, independent):
            return *adjustment, rule_name
        rule_name = rule.rule
    return _matched_df(coefficients, weights, rank), 1.0, rule_name


def joint_test(coefficients: Coefficients, weights: Floats, df_method: str) -> JointTest:
    """`weights` is (c, p). Rows may repeat each other, and there may be none."""
    independent = _independent(weights) if weights.size else weights
    if not (rank := len(independent)):
        return JointTest(numerator_df=0, method=df_method)
    df, scale, method = _reference(coefficients, weights, independent, df_method)
    statistic = scale * _wald(coefficients, independent) / rank
    if np.isnan(statistic) or not df > FEWEST_DF:
        return JointTest(numerator_df=rank, method=method)
    p_value = chdtrc(rank, rank * statistic) if np.isinf(df) else fdtrc(rank, df, statistic)
    return JointTest(numerator_df=rank, denominator_df=defined(df), statistic=statistic, p_value=p_value, method=method)
