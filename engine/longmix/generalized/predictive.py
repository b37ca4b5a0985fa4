"""The distribution of a further measurement y, from that of its linear predictor η."""

from dataclasses import fields

import numpy as np
from scipy.special import ndtr, ndtri

from longmix.arrays import Floats
from longmix.families.family import Family
from longmix.fitted.state import Band
from longmix.integration.skewed import ROWS_AT_A_TIME, Skewed

# P(Y ≤ y | η) falls from 1 to 0 within a few of the measurement's SDs. The ends of that window join these edges,
# in SDs of η, so that the panels resolve whichever of the two is narrower.
WINDOW = 4.0
EDGES = np.array([-6.5, -2.0, 2.0, 6.5])
PANEL_NODES, PANEL_WEIGHTS = np.polynomial.legendre.leggauss(12)
# On the link's scale, a relative error in an interval's end.
END_TOLERANCE = 1e-7


def _link_sd(family: Family, predictor: Floats) -> Floats:
    return np.asarray(np.sqrt(family.variance(family.link.inverse(predictor))) / family.link.slope(predictor))


def _score_at_most(family: Family, spread: Skewed, linked: Floats) -> Floats:
    """The normal score of P(Y ≤ y), which is nearly linear in `linked`: the link of y, or of y + 1 for a count."""
    window = spread.score(linked + WINDOW * _link_sd(family, linked) * np.array([[-1], [1]]))
    window = np.clip(np.nan_to_num(window), EDGES[0], EDGES[-1])
    edges = np.sort(np.concatenate([EDGES[:, None].repeat(len(linked), axis=1), window]), axis=0)
    scores = edges[:-1, None] + np.diff(edges, axis=0)[:, None] * (1 + PANEL_NODES[:, None]) / 2
    weights = PANEL_WEIGHTS[:, None] * np.exp(-scores * scores / 2)
    given = family.at_most(family.link.inverse(linked) - family.discrete, spread.at(scores))
    by_panel = (weights * given).sum(axis=1) / weights.sum(axis=1) * np.diff(ndtr(edges), axis=0)
    return np.asarray(np.maximum(ndtri(by_panel.sum(axis=0)), 2 * EDGES[0]))


def _quantile(family: Family, spread: Skewed, probability: float) -> Floats:
    """For counts, that of y + 1 under the continuous form of their distribution function."""
    # Slow to import, and only this question needs it.
    from scipy.optimize.elementwise import bracket_root, find_root

    def excess(linked: Floats, *parts: Floats) -> Floats:
        flat = Skewed(*(np.broadcast_to(part, linked.shape).ravel() for part in parts))
        return np.asarray(_score_at_most(family, flat, linked.ravel()).reshape(linked.shape) - ndtri(probability))

    parts = tuple(getattr(spread, field.name) for field in fields(spread))
    centre = np.logaddexp(spread.mean, 0) if family.discrete else spread.mean
    width = np.minimum(np.hypot(spread.sd, _link_sd(family, centre)), 1)
    guess = centre + ndtri(probability) * width
    bracket = bracket_root(excess, guess - width / 2, guess + width / 2, args=parts).bracket
    linked = find_root(excess, bracket, args=parts, tolerances={"xatol": END_TOLERANCE, "xrtol": 0}).x
    return family.link.inverse(linked)


def _count_quantile(family: Family, spread: Skewed, probability: float) -> Floats:
    counts = np.zeros(len(spread.mean))
    positive = np.flatnonzero(_score_at_most(family, spread, counts) < ndtri(probability))
    if len(positive):
        counts[positive] = np.ceil(_quantile(family, spread.take(positive), probability) - 1)
    return counts


def measurement_band(family: Family, spread: Skewed, level: float) -> Band:
    """The mean and SD of a further measurement, and its quantiles. For counts they cover at least `level`."""
    inverse, tails = family.link.inverse, (0.5 - level / 2, 0.5 + level / 2)
    with np.errstate(all="ignore"):
        mean, square = spread.expect(inverse), spread.expect(lambda predictor: inverse(predictor) ** 2)
        within = spread.expect(lambda predictor: family.variance(inverse(predictor)))
        if family.discrete and family.link.name == "logit":
            lower, upper = (1.0 * (1 - mean < tail) for tail in tails)
        else:
            parts = [spread.take(slice(at, at + ROWS_AT_A_TIME)) for at in range(0, len(mean), ROWS_AT_A_TIME)]
            solve = _count_quantile if family.discrete else _quantile
            lower, upper = (np.concatenate([solve(family, part, tail) for part in parts]) for tail in tails)
        return Band(mean, np.sqrt(within + np.maximum(square - mean * mean, 0)), lower, upper)
