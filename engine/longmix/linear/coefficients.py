"""The fixed effects of a Gaussian fit, with the covariance and degrees of freedom that the spec asks for."""

from collections.abc import Sequence

from longmix.estimation.estimate import Estimate
from longmix.fitted.coefficients import Coefficients, Satterthwaite
from longmix.schemas.spec import Spec


def coefficients_of(estimate: Estimate, names: Sequence[str], spec: Spec) -> tuple[Coefficients, str]:
    """The coefficients, and the name of the rule for their degrees of freedom."""
    basis = estimate.problem.basis
    coefficients = Coefficients(
        names=names,
        estimate=estimate.coefficients,
        root=estimate.kenward_roger_root() if spec.df == "kenward_roger" else estimate.root,
        null_space=basis.null_space,
        aliased=sorted(set(range(len(names))).difference(basis.kept.tolist())),
        # For one combination, Kenward and Roger's df are Satterthwaite's.
        df=Satterthwaite(root=estimate.root, sensitivities=estimate.sensitivities),
    )
    return coefficients, spec.df
