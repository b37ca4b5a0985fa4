"""Every curve through every delay, against an adaptive ODE solver and finite differences."""

import itertools
from typing import get_args

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from benchmarks.curve_recovery import drift, effect
from longmix.curves.curve import DELAYS
from longmix.curves.shapes import SHAPES
from longmix.design.record import Design, ExposureSamples
from longmix.schemas.spec import CurveName, DelayName

# First row, exposure samples, and response times: before, at, between and after the samples.
SUBJECTS = [
    (0.0, {0: 0, 0.5: 80, 2: 95, 9: 4, 30: 0}, [0, 0.1, 0.5, 0.6, 5, 9, 9, 29, 40]),
    (-3.0, {1: 12, 4: 0.01}, [-5, -3, 0, 2.5, 100]),
    (7.0, {7: 30}, [7, 7.001, 20]),
    (0.0, {0: 0, 10: 0}, [3]),
    (0.0, {0: 0, 24: 300}, [24]),
]
VALUES = {
    "linear": [{"slope": 0.05}, {"slope": -0.003}],
    "log_linear": [{"slope": 0.8}, {"slope": -0.15}],
    "emax": [{"emax": 12, "ec50": 10}, {"emax": -1, "ec50": 0.05}],
    "sigmoid_emax": [{"emax": 3, "ec50": 20, "hill": 9}, {"emax": -0.9, "ec50": 2, "hill": 0.4}],
}
CASES = [(curve, values) for curve, sets in VALUES.items() for values in sets]
LAGGING = [name for name in DELAYS if name != "none"]


def design_of(subjects):
    first, samples, times = zip(*subjects, strict=True)
    time = np.concatenate(times, dtype=float)
    sampled = ExposureSamples(
        np.cumsum([0, *map(len, samples)]),
        np.concatenate([list(own) for own in samples], dtype=float),
        np.concatenate([list(own.values()) for own in samples], dtype=float),
        np.array(first),
    )
    empty, starts = np.empty((len(time), 0)), np.cumsum([0, *map(len, times)])
    exposure = np.linspace(0, 60, len(time))
    return Design(
        [], starts, np.arange(len(time)), empty, empty, time=time, exposure=exposure, exposure_samples=sampled
    )


def working(natural):
    return {
        name: np.atleast_1d(value if name in ("slope", "emax") else np.log(value)) for name, value in natural.items()
    }


def solved(curve, delay, own, first, samples, times):
    """Restarted at every kink of the exposure."""

    def derivative(time, state):
        return drift(curve, delay, state, np.interp(time, list(samples), list(samples.values())), own)

    knots = sorted({first, *samples, *(max(time, first) for time in times)})
    states = {first: float(delay != "effect_compartment")}
    for span in itertools.pairwise(knots):
        states[span[1]] = solve_ivp(derivative, span, [states[span[0]]], "LSODA", rtol=1e-11, atol=1e-14).y[0, -1]
    values = np.array([states[max(time, first)] for time in times])
    return effect(curve, values, own) if delay == "effect_compartment" else values - 1


def test_every_name_in_a_spec_has_a_curve_or_delay_that_is_tested():
    assert set(SHAPES) == set(VALUES) == set(get_args(CurveName))
    assert set(DELAYS) == set(get_args(DelayName))


@pytest.mark.parametrize("rate", [0.002, 0.4, 60])
@pytest.mark.parametrize("delay", LAGGING)
@pytest.mark.parametrize(("curve", "values"), CASES)
def test_a_delay_matches_solve_ivp(curve, values, delay, rate):
    own = values | {DELAYS[delay].rate: rate}
    found = DELAYS[delay](design_of(SUBJECTS)).change(SHAPES[curve], working(own), ()).value
    expected = np.concatenate([solved(curve, delay, own, *subject) for subject in SUBJECTS])
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("delay", DELAYS)
@pytest.mark.parametrize(("curve", "values"), CASES)
def test_derivatives_match_finite_differences(curve, values, delay):
    system, shape, step = DELAYS[delay](design_of(SUBJECTS)), SHAPES[curve], 1e-7
    own = working(values | ({system.rate: 0.3} if system.rate else {}))
    for name, slope in zip(own, system.change(shape, own, list(own)).slopes, strict=True):
        up, down = (system.change(shape, own | {name: own[name] + move}, ()).value for move in (step, -step))
        np.testing.assert_allclose(slope, (up - down) / (2 * step), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("delay", DELAYS)
def test_each_subject_and_node_may_have_its_own_parameters(delay):
    design, shape = design_of(SUBJECTS), SHAPES["sigmoid_emax"]
    system, random = DELAYS[delay](design), np.random.default_rng(0)
    names = [*shape.parameters, *filter(None, [system.rate])]
    values = {name: random.uniform(-0.5, 1.5, (3, len(SUBJECTS))) for name in names}
    together = system.change(shape, values, names)
    for node, subject in itertools.product(range(3), range(len(SUBJECTS))):
        alone = system.change(shape, {name: own[node, subject, None] for name, own in values.items()}, names)
        rows = design.owner == subject
        for joint, own in zip([together.value, *together.slopes], [alone.value, *alone.slopes], strict=True):
            np.testing.assert_allclose(joint[node, rows], own[rows], atol=1e-5)


def test_a_subject_whose_marker_runs_away_leaves_the_others_alone():
    design = design_of(SUBJECTS)
    values = working({"slope": np.array([-50, 0.1, 0.1, 0.1, 0.1]), "kout": 1.0})
    found = DELAYS["turnover_loss"](design).change(SHAPES["linear"], values, ()).value
    expected = solved("linear", "turnover_loss", {"slope": 0.1, "kout": 1}, *SUBJECTS[1])
    np.testing.assert_allclose(found[design.owner == 1], expected, atol=1e-6)
