"""The regression that takes every row for a different subject, to show what ignoring the repeats would conclude."""

import numpy as np

from longmix.design.learn import Prepared
from longmix.fitted.clustered import refuse_unless_plain
from longmix.fitted.coefficients import ConstantDf
from longmix.fitted.summarise import effects_at
from longmix.gee.solver import Equations
from longmix.schemas.summary import FixedEffect


def naive_effects(prepared: Prepared) -> tuple[list[FixedEffect], bool]:
    """The coefficients of R's lm or glm, and whether they converged. Only a family's own dispersion is estimated."""
    refuse_unless_plain(prepared, "least_squares")
    design, names = prepared.design, prepared.encoding.fixed_names
    found = Equations(design, prepared.encoding).independent()
    scale, df = 1.0, np.inf
    if not found.family.discrete:
        df = design.n_rows - len(found.basis.kept)
        scale = found.working.variance * design.n_rows / df
    coefficients = found.coefficients(names, found.root(scale), ConstantDf(value=df))
    return effects_at(coefficients, coefficients.kept, prepared.encoding.spec.level), found.converged
