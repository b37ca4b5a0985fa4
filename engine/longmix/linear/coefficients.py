"""The fixed effects of a Gaussian fit, with the covariance and degrees of freedom that the spec asks for."""

from collections.abc import Sequence

import numpy as np

from longmix.estimation.estimate import Estimate
from longmix.estimation.sandwich import DF_METHOD, ClusterScores, sandwich
from longmix.estimation.whitening import whitened_clusters
from longmix.fitted.coefficients import Coefficients, DfRule, Satterthwaite
from longmix.schemas.spec import Sandwich, Spec


def _cluster_scores(found: Estimate, kind: Sandwich) -> ClusterScores:
    # In working coordinates, where the last column of the deviance's root is (−β, 1) times a constant.
    problem, solution = found.problem, found.optimum.deviance.root[0, :, -1]
    residuals = problem.basis.scale * (solution / solution[-1]) @ problem.columns
    rows, starts = whitened_clusters(found, np.vstack([problem.columns[:-1], residuals]))
    return sandwich(kind, rows[:-1], rows[-1], starts, problem.basis.to_fixed)


def coefficients_of(estimate: Estimate, names: Sequence[str], spec: Spec) -> tuple[Coefficients, str]:
    """The coefficients, and the name of the rule for their degrees of freedom."""
    basis, df_method = estimate.problem.basis, str(spec.df)
    df: DfRule
    if spec.vcov is None or spec.vcov == "model" or not len(basis.kept):
        adjusted = spec.df == "kenward_roger"
        root = estimate.kenward_roger_root() if adjusted else estimate.root
        df = Satterthwaite(root=estimate.root, sensitivities=estimate.sensitivities, kenward_roger=adjusted)
    else:
        scores = _cluster_scores(estimate, spec.vcov)
        root, df, df_method = scores.root(), scores.df(), DF_METHOD
    coefficients = Coefficients(
        names=names,
        estimate=estimate.coefficients,
        root=root,
        null_space=basis.null_space,
        aliased=basis.aliased,
        df=df,
    )
    return coefficients, df_method
