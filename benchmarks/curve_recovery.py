"""Recovery of every curve and delay from automatic starts: bias, coverage of 95% intervals, and time.

    python -m benchmarks.curve_recovery [--replicates 200] [--random]

The responses come from a Runge-Kutta solution written here, which shares no code with the engine.
"""

import argparse
import itertools
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np
import pandas as pd

import longmix
from longmix.arrays import Floats
from longmix.schemas.spec import CurveName, DelayName

TIMES = np.array([0, 0.5, 1, 2, 3, 4, 6, 8, 12, 24])
DOSES = np.array([5, 15, 40, 100])
BASELINE, BETWEEN_SD, RESIDUAL_SD = 50.0, 3.0, 2.0
# Runge-Kutta steps between two samples.
STEPS = 60
PARAMETERS = {
    "linear": {"slope": 0.4},
    "log_linear": {"slope": 7.0},
    "emax": {"emax": 30.0, "ec50": 10.0},
    "sigmoid_emax": {"emax": 30.0, "ec50": 10.0, "hill": 2.5},
}
RATES = {"effect_compartment": {"ke0": 0.4}, "turnover_production": {"kout": 0.3}, "turnover_loss": {"kout": 0.3}}


def effect(curve: str, exposure: Floats, own: Mapping[str, Any]) -> Floats:
    if "slope" in own:
        return np.asarray(own["slope"] * (exposure if curve == "linear" else np.log1p(exposure)))
    raised = (np.maximum(exposure, 0) / own["ec50"]) ** own.get("hill", 1)
    return np.asarray(own["emax"] * raised / (1 + raised))


def drift(curve: str, delay: str, state: Floats, exposure: Floats, own: Mapping[str, Any]) -> Floats:
    if delay == "effect_compartment":
        return np.asarray(own["ke0"] * (exposure - state))
    factor = 1 + effect(curve, exposure, own)
    return np.asarray(own["kout"] * (factor - state if delay == "turnover_production" else 1 - factor * state))


def mean_response(curve: str, delay: str, exposure: Floats, own: Mapping[str, Any]) -> Floats:
    """(times, subjects), from exposures of that shape."""
    baseline = BASELINE * own.get("baseline", 1)
    if delay == "none":
        return np.asarray(baseline + effect(curve, exposure, own))
    state = np.full(exposure.shape[1], float(delay != "effect_compartment"))
    states = [state]
    for gap, opening, closing in zip(np.diff(TIMES), exposure, exposure[1:], strict=False):
        step, path = gap / STEPS, np.linspace(opening, closing, 2 * STEPS + 1)
        for start, middle, end in zip(path[::2], path[1::2], path[2::2], strict=False):
            first = drift(curve, delay, state, start, own)
            second = drift(curve, delay, state + step / 2 * first, middle, own)
            third = drift(curve, delay, state + step / 2 * second, middle, own)
            state = state + step / 6 * (
                first + 2 * second + 2 * third + drift(curve, delay, state + step * third, end, own)
            )
        states.append(state)
    solved = np.array(states)
    return np.asarray(baseline + effect(curve, solved, own) if delay == "effect_compartment" else baseline * solved)


@dataclass(frozen=True)
class Scenario:
    curve: str
    delay: str = "none"
    inhibits: bool = False
    spreads: Mapping[str, float] = field(default_factory=dict)
    """The standard deviation of each random parameter."""

    @property
    def truth(self) -> dict[str, float]:
        values = PARAMETERS[self.curve] | RATES.get(self.delay, {})
        amplitude = next(iter(values))
        values[amplitude] *= -1 if self.inhibits else 1
        if self.delay.startswith("turnover"):
            values[amplitude] /= 20 * (3 if self.inhibits else 1)
        return values

    @property
    def spec(self) -> dict[str, Any]:
        curve = {"exposure": "conc", "curve": self.curve, "delay": self.delay, "random": list(self.spreads)}
        formula = "y ~ 1" if "baseline" in self.spreads else "y ~ 1 + (1 | id)"
        return {"formula": formula, "subject": "id", "time": "time", "exposure_response": curve}

    def study(self, seed: int, n_subjects: int = 40, **changed: float) -> pd.DataFrame:
        """Single oral doses of four sizes, with exposure and response sampled ten times over a day."""
        random = np.random.default_rng(seed)
        doses = np.resize(DOSES, n_subjects) * random.lognormal(0, 0.3, n_subjects)
        exposure = np.outer(np.exp(-0.2 * TIMES) - np.exp(-1.5 * TIMES), doses)
        own: dict[str, Any] = {"baseline": 1.0} | self.truth | changed
        for name, spread in self.spreads.items():
            effects = random.normal(0, spread, n_subjects)
            own[name] = own[name] + effects if name in ("emax", "slope") else own[name] * np.exp(effects)
        response = mean_response(self.curve, self.delay, exposure, own) + random.normal(0, RESIDUAL_SD, exposure.shape)
        response += random.normal(0, BETWEEN_SD * ("baseline" not in self.spreads), n_subjects)
        return pd.DataFrame(
            {
                "id": np.repeat([f"S{number}" for number in range(n_subjects)], len(TIMES)),
                "time": np.tile(TIMES, n_subjects),
                "conc": exposure.T.ravel(),
                "y": response.T.ravel(),
            }
        )


ADDITIVE = [Scenario(*own) for own in itertools.product(get_args(CurveName), get_args(DelayName), (False, True))]
RANDOM = [
    Scenario("emax", spreads={"ec50": 0.5}),
    Scenario("emax", spreads={"baseline": 0.1, "ec50": 0.5}),
    Scenario("emax", inhibits=True, spreads={"emax": 5}),
    Scenario("sigmoid_emax", spreads={"ec50": 0.4}),
    Scenario("emax", "effect_compartment", spreads={"ke0": 0.4}),
    Scenario("emax", "turnover_production", inhibits=True, spreads={"baseline": 0.1}),
    Scenario("log_linear", "turnover_loss", spreads={"kout": 0.3}),
]


def replicates(scenario: Scenario, count: int, first_seed: int = 0) -> Iterator[dict[str, Any]]:
    """One record for each curve parameter of each fit. An interval with no end on one side covers that side."""
    for seed in range(first_seed, first_seed + count):
        study, started = scenario.study(seed), time.process_time()
        summary = longmix.fit(study, scenario.spec).summary()
        shared = {"converged": summary.converged, "seconds": time.process_time() - started}
        for found in summary.fixed_effects[1:]:
            true = scenario.truth[found.term]
            covered = (found.lower is None or found.lower <= true) and (found.upper is None or true <= found.upper)
            yield shared | {"term": found.term, "error": (found.estimate or 0) / true - 1, "covered": covered}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--random", action="store_true", help="curves with random parameters")
    options, frames = parser.parse_args(), []
    print("| Curve | Delay | Effect | Random | Converged | Largest median error | Coverage | CPU ms |")
    for position, scenario in enumerate(RANDOM if options.random else ADDITIVE):
        records = pd.DataFrame(replicates(scenario, options.replicates, position * options.replicates))
        frames.append(records)
        by_term = records.groupby("term", sort=False)
        coverage = ", ".join(f"{term} {share:.1%}" for term, share in by_term["covered"].mean().items())
        print(
            f"| {scenario.curve} | {scenario.delay} | {'down' if scenario.inhibits else 'up'} "
            f"| {', '.join(scenario.spreads)} | {records.converged.mean():.1%} "
            f"| {by_term['error'].median().abs().max():.1%} | {coverage} | {1000 * records.seconds.median():.0f} |",
            flush=True,
        )
    print(pd.concat(frames).groupby("term", sort=False)["covered"].agg(["mean", "count"]))


if __name__ == "__main__":
    main()
