"""The exposure-response curve itself, for plotting."""

import numpy as np

from longmix.arrays import Floats
from longmix.curves.curve import Curve
from longmix.curves.delays import Change
from longmix.fitted.record import Fitted
from longmix.fitted.state import Band


def exposure_curve(fitted: Fitted, exposures: Floats, level: float) -> Band:
    """The typical subject's mean once each constant exposure has had its full effect, at the rows' average baseline."""
    coefficients, design, curve = fitted.state.coefficients, fitted.rows.design, Curve.of(fitted.state.encoding)
    beta, natural = np.split(coefficients.estimate, [design.fixed.shape[1]])
    working = curve.working(natural)
    effect = curve.shape.effect(exposures, curve.values(working))
    steady, by_effect = curve.delay.steady(effect.value)
    slopes = [by_effect * (effect.slopes[name]() if name in effect.slopes else 0) for name in curve.free]
    mean = curve.on_baseline(design.predictor(beta).mean(keepdims=True), Change(steady, slopes))
    average = np.broadcast_to(design.fixed.mean(axis=0), (len(exposures), len(beta)))
    estimates = coefficients.combine(curve.jacobian(mean, average, working))
    return Band.around(mean.value, estimates.std_error, estimates.quantile(level))
