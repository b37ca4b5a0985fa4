"""The least-squares estimate of a serial correlation from the products of all pairs of a subject's residuals.

It minimises Σ_(j<k) (r_j r_k − C_jk)², as geepack does. C_jk is a product of the correlations ρ of adjacent rows, so
every sum over pairs is a recursion along the rows, and a long series costs no more than its length.
"""

import numpy as np
from scipy.linalg.lapack import dtbtrs
from scipy.optimize import brentq

from longmix.arrays import Floats
from longmix.design.record import Design
from longmix.residuals.markov import Markov, MarkovPrecision

# The search for a change of sign starts with this step in theta, and doubles it.
FIRST_STEP = 0.05
# Beyond this, the correlation is within 1e-10 of an end of its range, in either structure's theta.
LARGEST_THETA = 24.0
# Far below what could move the coefficients by the solver's tolerance.
THETA_TOLERANCE = 1e-13


def _accumulate(rho: Floats, values: Floats) -> Floats:
    """s_k = values_k + ρ_k s_(k−1)."""
    return np.asarray(dtbtrs(np.stack([-rho, np.ones_like(rho)]), values[:, None], trans="T")[0][:, 0])


def _pair_slope(rho: Floats, slope: Floats, values: Floats) -> float:
    """The derivative of Σ_(j<k) v_j v_k C_jk."""
    return float(values @ _accumulate(rho, slope * np.roll(_accumulate(rho, values), 1)))


def serial_theta(correlation: Markov, start: Floats, design: Design, residuals: Floats) -> Floats:
    """The minimum that lies downhill from `start`. The caller refuses one near a correlation of ±1."""

    def gradient(theta: float) -> float:
        links = correlation.precision(np.array([theta]), design)
        assert isinstance(links, MarkovPrecision)
        of_squares = _pair_slope(links.rho**2, 2 * links.rho * links.slope, np.ones(design.n_rows))
        return of_squares - 2 * _pair_slope(links.rho, links.slope, residuals)

    near, downhill, step = start[0], -np.sign(gradient(start[0])), FIRST_STEP
    while downhill and abs(near) < LARGEST_THETA:
        far = near + downhill * step
        if gradient(far) * downhill >= 0:
            return np.array([brentq(gradient, near, far, xtol=THETA_TOLERANCE)])
        near, step = far, 2 * step
    return np.array([near])
