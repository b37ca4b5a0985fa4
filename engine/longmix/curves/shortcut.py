"""A cheaper way to the maximum for a large study, where it is sharp and each subject's effects are nearly normal.

The general search takes two Hessians and checks its rule twice. Here the scores of many subjects stand in for the
first Hessian, and the estimates move too little for the rule to need a second check.
"""

from dataclasses import replace

import numpy as np

from longmix.arrays import Floats
from longmix.curves.density import CurveDensity
from longmix.integration.ascent import Position, ascend, difference_hessian, judged_by
from longmix.integration.maximise import ROUGH_GAIN, Maximum
from longmix.integration.quadrature import Quadrature
from longmix.integration.refinement import refine

LEAST_SUBJECTS = 200
# The mean error of Laplace's approximation in a subject's log-likelihood, up to which the effects are nearly normal.
NEARLY_NORMAL = 0.02
# No coordinate then has a standard error above 0.1, and the Hessian barely changes over the last steps.
SHARP_CURVATURE = 200.0
# For nearly normal effects, more points change a standard error by about a thousandth.
HESSIAN_POINTS = 5
# In deviance: a tenth of a standard error from the optimum, and then 1e-3 of one.
NEAR_GAIN, FINAL_GAIN = 2e-2, 2e-6


def sharp_maximum(density: CurveDensity, start: Floats) -> Maximum[CurveDensity] | None:
    """Under the default rule. None if the study is not of that kind."""
    n_subjects, laplace = len(density.sizes), Quadrature(density, 1)
    if n_subjects < LEAST_SUBJECTS or density.design.censoring is not None or not (here := laplace.evaluate(start)):
        return None
    position = ascend(Position.first(laplace, here), ROUGH_GAIN)
    rule = refine(density, position.here.parameters, position.here.modes)
    if rule.error or not abs(rule.change) < NEARLY_NORMAL * n_subjects:
        return None
    exact, cheap = Quadrature(density, rule.points), Quadrature(density, HESSIAN_POINTS)
    if not (here := exact.evaluate(position.here.parameters, position.here)):
        return None
    position = ascend(replace(position, quadrature=exact, here=here), NEAR_GAIN)
    here = cheap.evaluate(position.here.parameters, position.here)
    hessian = difference_hessian(cheap, here) if here else None
    if hessian is None or np.linalg.eigvalsh(hessian)[0] < SHARP_CURVATURE:
        return None
    position = ascend(replace(position, hessian=hessian), FINAL_GAIN)
    optimum = judged_by(hessian, position.here)
    return Maximum(density, position.here, optimum, position.steps, exact.points, 0) if optimum.converged else None
