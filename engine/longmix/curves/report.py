"""The curve's parameters in the model document, and warnings about those that the data do not determine."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats, Mask
from longmix.curves.curve import Curve
from longmix.curves.delays import Delay
from longmix.curves.profile import WELL_KNOWN, Profile
from longmix.fitted.coefficients import Estimates
from longmix.schemas.base import Notice, defined
from longmix.schemas.summary import FixedEffect

TRADED = {"emax", "ec50"}
"""Below the plateau, the data fix only their ratio."""
NO_PLATEAU = (
    "The data show no plateau, so Emax and EC50 are not separately identified: ec50 may lie above the highest "
    "exposure reached, {:.4g}. Do not quote 'emax' or 'ec50' alone, or predict beyond that exposure. Use the 'linear' "
    "or 'log_linear' curve, `hold` emax at a known value, or study higher exposures."
)
COMPLETE_INHIBITION = Notice(
    code="parameter_on_bound",
    message="'emax' is at its bound of -1, complete inhibition. If the drug is known to act so, `hold` it there.",
)
NO_EFFECT = "The exposure may have no effect: check that with the 'linear' curve."
NO_DELAY = "The response may follow the exposure at once: try `delay` 'none', or `hold` it."
TOO_SLOW = "The response shows no sign of settling within the follow-up: `hold` it at a known value."
ADVICE = {
    "ec50": ("The effect may be complete at every exposure in the data: study lower ones, or `hold` it.", NO_EFFECT),
    "hill": ("Use the 'emax' curve, or `hold` it.", "The curve may be a step between two exposures: `hold` it."),
    "ke0": (TOO_SLOW, NO_DELAY),
    "kout": (TOO_SLOW, NO_DELAY),
}
"""For an interval that is open below, and above."""


@dataclass(frozen=True)
class CurveReport:
    effects: list[FixedEffect]
    warnings: list[Notice]
    words: str
    """How the intervals were made."""


def report_curve(
    profile: Profile, system: Delay, estimates: Estimates, level: float, inflation: Floats | float = 1.0
) -> CurveReport:
    """`estimates` are the free parameters'; `inflation` is their errors over those that the deviance implies."""
    space, curve = profile.space, profile.space.curve
    working, on_edge = profile.point[space.own], space.on_edge(profile.point)
    errors, quantiles = estimates.std_error / curve.stretch(working), estimates.quantile(level)
    limits = working + np.outer([-1, 1], quantiles * errors)
    limits[:, ~curve.positive] = np.maximum(limits[:, ~curve.positive], curve.lowest_amplitude)
    weak = ~(errors > 0) | (curve.positive & ((profile.errors > WELL_KNOWN) | on_edge))
    # The amplitude is tied to the others, so its deviance is as skewed as theirs.
    weak |= ~curve.positive & weak.any()
    # With one on the edge of its range, as when the curve is a step, the local curvature says little about the rest.
    weak |= (curve.positive & on_edge).any()
    # A sandwich error may be withheld, and then there is no interval of either kind.
    weak &= np.isfinite(errors * quantiles)
    for index in np.flatnonzero(weak).tolist():
        limits[:, index] = profile.limits(index, (quantiles * inflation)[index])

    named, highest = dict(zip(curve.free, limits.T, strict=True)), system.reached(curve.values(working)).max()
    no_plateau = set(named) >= TRADED and np.exp(named["ec50"][1]) > highest
    measured = np.isfinite(limits).all(axis=0) & (errors > 0) & ~(np.isin(curve.free, list(TRADED)) & no_plateau)
    warnings = [Notice(code="no_plateau", message=NO_PLATEAU.format(highest))] if no_plateau else []
    warnings += _undetermined(curve, named, no_plateau)
    if (on_edge & ~curve.positive).any():
        warnings.append(COMPLETE_INHIBITION)
    return CurveReport(_effects(curve, estimates, limits, measured, level), warnings, _words(curve, weak))


def _effects(curve: Curve, estimates: Estimates, limits: Floats, measured: Mask, level: float) -> list[FixedEffect]:
    """Wald's test of the amplitude is withheld where the profile contradicts it."""
    effects, (lower, upper) = [], map(curve.natural, limits)
    agrees = (abs(estimates.estimate) > estimates.half_width(level)) == ((lower > 0) | (upper < 0))
    for at, test in enumerate(estimates.tests(level)):
        test |= {"lower": defined(lower[at]), "upper": defined(upper[at])}
        if curve.positive[at] or not (measured[at] and agrees[at]):
            test |= {"statistic": None, "p_value": None}
        if not measured[at]:
            test |= {"std_error": None, "df": None}
        effects.append(FixedEffect(term=curve.free[at], **test))
    return effects


def _undetermined(curve: Curve, limits: dict[str, Floats], no_plateau: bool) -> Iterator[Notice]:
    for name, ends in limits.items():
        sides = [side for side in (0, 1) if np.isinf(ends[side])]
        if name == curve.amplitude or not sides or (name == "ec50" and no_plateau and sides == [1]):
            continue
        problem = f"The data set no {' or '.join(('lower', 'upper')[side] for side in sides)} limit on '{name}'"
        advice = ADVICE[name][sides[0]] if len(sides) == 1 else NO_EFFECT
        yield Notice(code="undetermined_parameter", message=f"{problem}, so do not quote its estimate. {advice}")


def _words(curve: Curve, profiled: Mask) -> str:
    names, words = np.array(curve.free), ""
    for chosen, how in ((curve.positive & ~profiled, "the log scale"), (profiled, "the profile of the deviance")):
        words += f" Intervals for {', '.join(names[chosen])} come from {how}." if chosen.any() else ""
    return words
