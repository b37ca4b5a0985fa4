"""The curve's parameters in the model document, and warnings about those that the data do not determine."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from longmix.arrays import Floats, Mask
from longmix.curves.curve import Curve
from longmix.curves.delays import Delay
from longmix.curves.profile import WELL_KNOWN, Profile
from longmix.fitted.coefficients import Estimates
from longmix.schemas.base import Notice, defined
from longmix.schemas.summary import FixedEffect

UNTESTED = {"statistic": None, "p_value": None}
UNMEASURED = {"std_error": None, "df": None}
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
    errors, quantiles = estimates.std_error / curve.stretch(working), stdtrit(estimates.df, 0.5 + level / 2)
    limits = working + np.outer([-1, 1], quantiles * errors)
    limits[:, ~curve.positive] = np.maximum(limits[:, ~curve.positive], curve.lowest_amplitude)
    weak = curve.positive & ((profile.errors > WELL_KNOWN) | ~(errors > 0) | on_edge)
    # The amplitude is tied to the others, so its deviance is as skewed as theirs.
    weak |= ~curve.positive & (weak.any() | ~(errors > 0))
    for index in np.flatnonzero(weak).tolist():
        limits[:, index] = profile.limits(index, (quantiles * inflation)[index])

    effects, ends = [], np.array([curve.natural(side) for side in limits]).T
    closed = np.isfinite(limits).all(axis=0) & (errors > 0)
    for index, test in enumerate(estimates.tests(level)):
        test |= {"lower": defined(ends[index, 0]), "upper": defined(ends[index, 1])}
        test |= UNTESTED if curve.positive[index] or not closed[index] else {}
        effects.append(FixedEffect(term=curve.free[index], **test | ({} if closed[index] else UNMEASURED)))
    highest = float(system.reached(curve.values(working)).max())
    warnings = _warnings(curve, dict(zip(curve.free, limits.T, strict=True)), highest)
    if (on_edge & ~curve.positive).any():
        warnings.append(COMPLETE_INHIBITION)
    return CurveReport(effects, warnings, _words(curve, weak))


def _warnings(curve: Curve, limits: dict[str, Floats], highest: float) -> list[Notice]:
    warnings = []
    no_plateau = {"emax", "ec50"} <= set(limits) and np.exp(limits["ec50"][1]) > highest
    if no_plateau:
        message = (
            "The data show no plateau, so Emax and EC50 are not separately identified: ec50 may lie above the highest "
            f"exposure reached, {highest:.4g}. Do not quote 'emax' or 'ec50' alone, or predict beyond that exposure. "
            "Use the 'linear' or 'log_linear' curve, `hold` emax at a known value, or study higher exposures."
        )
        warnings.append(Notice(code="no_plateau", message=message))
    for name, ends in limits.items():
        sides = [side for side in (0, 1) if np.isinf(ends[side])]
        if name == curve.amplitude or not sides or (name == "ec50" and no_plateau and sides == [1]):
            continue
        problem = f"The data set no {' or '.join(('lower', 'upper')[side] for side in sides)} limit on '{name}'"
        advice = ADVICE[name][sides[0]] if len(sides) == 1 else NO_EFFECT
        warnings.append(
            Notice(code="undetermined_parameter", message=f"{problem}, so do not quote its estimate. {advice}")
        )
    return warnings


def _words(curve: Curve, profiled: Mask) -> str:
    names, words = np.array(curve.free), ""
    for chosen, how in ((curve.positive & ~profiled, "the log scale"), (profiled, "the profile of the deviance")):
        words += f" Intervals for {', '.join(names[chosen])} come from {how}." if chosen.any() else ""
    return words
