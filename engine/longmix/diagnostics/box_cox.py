"""The Box-Cox profile likelihood over the usual ladder of powers (Box and Cox 1964).

The coefficients and the residual variance are estimated afresh for each power, and D by one scoring step. Any
residual correlation is held, as are the relative effects of sites.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox, chdtrc, chdtri

from longmix.arrays import Floats
from longmix.design.response import Transformation
from longmix.diagnostics.covariance_scores import CovarianceScores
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
    scores: CovarianceScores, response: Floats, transformation: Transformation, held: Floats
) -> Departure[Power] | None:
    """None unless every measurement is positive. `held` is the (k, n) columns that the mean is free to rescale."""
    measured = transformation.inverse(response)
    if not ((measured > 0) & np.isfinite(measured)).all():
        return None
    n, log_centre = len(measured), np.log(measured).mean()
    relative = measured / np.exp(log_centre)
    # Each is scaled to a Jacobian of 1, so that their sums of squares can be compared.
    fitted_scale = (response - response.mean()) / np.exp(transformation.log_jacobian(response) / n + log_centre)
    model = scores.model
    responses = _without(model, held, np.array([fitted_scale, *(boxcox(relative, power) for power in LADDER)]))
    information, coordinates = model.information(responses)
    squares = information.diagonal()
    if not (squares > 0).all():
        return None
    ratios = (n - len(model.basis.rows)) * np.log(squares[0] / squares[1:])
    # The step is too crude to raise a doubt of its own, but holding D pulls the best power towards the fitted one.
    if ratios.max() > chdtri(1, SIGNIFICANCE):
        gains = np.array([scores.gain(own) for own in model.solve(responses) - coordinates @ model.basis.solved])
        ratios += np.where(ratios > 0, gains[1:] - gains[0], 0)
    supported = ratios >= ratios.max() - min(chdtri(1, SIGNIFICANCE), ratios.max() / 2)
    chosen = int(supported.argmax() if ratios.max() > 0 else ratios.argmax())
    exponent, statistic = list(LADDER)[chosen], max(ratios[chosen], 0)
    gain = -np.expm1(-statistic / (2 * n))
    power = Power(exponent, LADDER[exponent].format(name_text(transformation.column)))
    return Departure(power, statistic, chdtrc(1, statistic), gain, gain > NOTABLE_GAIN)


def _without(model: WorkingModel, held: Floats, responses: Floats) -> Floats:
    """The whitened responses, less what the held columns explain beyond the model's own."""
    held, responses = model.whiten(held), model.whiten(responses)
    held = held / lengths(held)
    root = inverse_root(model.information(held)[0])
    directions = root.T @ held
    solved = model.solve(directions) - (directions @ model.basis.solved.T) @ model.basis.solved
    return np.asarray(responses - (responses @ solved.T) @ directions)
