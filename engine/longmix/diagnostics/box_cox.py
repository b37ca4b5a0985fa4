"""The Box-Cox profile likelihood over the usual ladder of powers (Box and Cox 1964).

The coefficients and the residual variance are estimated afresh for each power. The other covariance parameters are
held, which can only understate the gain over the scale that was fitted.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox, chdtrc, chdtri

from longmix.arrays import Floats
from longmix.design.response import Transformation
from longmix.diagnostics.evidence import SIGNIFICANCE, Departure
from longmix.diagnostics.working import WorkingModel, inverse_root, lengths
from longmix.formula.syntax import name_text

# The most easily interpreted first.
LADDER = {0: "log({})", 1: "{}", 0.5: "sqrt({})", -1: "I(-1/{})", -0.5: "I(-1/sqrt({}))", 2: "I({}^2)"}
# The log-likelihood gained per row, which is the share by which the residual standard deviation falls.
NOTABLE_GAIN = 0.01


@dataclass(frozen=True)
class Power:
    exponent: float
    response: str


def best_power(
    model: WorkingModel, response: Floats, transformation: Transformation, held: Floats
) -> Departure[Power] | None:
    """None unless every measurement is positive. `held` is the (k, n) columns that the mean is free to rescale."""
    measured = transformation.inverse(response)
    if not ((measured > 0) & np.isfinite(measured)).all():
        return None
    n, log_centre = len(measured), np.log(measured).mean()
    relative = measured / np.exp(log_centre)
    # Each is scaled to a Jacobian of 1, so that their sums of squares can be compared.
    fitted_scale = (response - response.mean()) / np.exp(transformation.log_jacobian(response) / n + log_centre)
    squares = _unexplained(model, held, np.array([fitted_scale, *(boxcox(relative, power) for power in LADDER)]))
    if not (squares > 0).all():
        return None
    ratios = (n - len(model.basis.rows)) * np.log(squares[0] / squares[1:])
    supported = ratios >= ratios.max() - min(chdtri(1, SIGNIFICANCE), ratios.max() / 2)
    chosen = int(supported.argmax() if ratios.max() > 0 else ratios.argmax())
    exponent, statistic = list(LADDER)[chosen], max(ratios[chosen], 0)
    gain = -np.expm1(-statistic / (2 * n))
    power = Power(exponent, LADDER[exponent].format(name_text(transformation.column)))
    return Departure(power, statistic, chdtrc(1, statistic), gain, gain > NOTABLE_GAIN)


def _unexplained(model: WorkingModel, held: Floats, responses: Floats) -> Floats:
    """The generalised residual sum of squares of each response."""
    k, whitened = len(held), model.whiten(np.concatenate([held, responses]))
    whitened[:k] /= lengths(whitened[:k])
    information = model.information(whitened)[0]
    explained = information[k:, :k] @ inverse_root(information[:k, :k])
    return np.asarray(information.diagonal()[k:] - np.square(explained).sum(axis=1))
