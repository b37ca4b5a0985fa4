"""Bias and coverage of the slope with 30% of values below a limit: the censored likelihood against half the limit.

python -m benchmarks.censoring [--replicates 1000] [--subjects 100]
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr

import longmix

FORMULA = "log(marker) ~ years + (years | id)"
YEARS = np.arange(6.0)
INTERCEPT, SLOPE, RESIDUAL_SD = 2.0, -0.4, 0.4
COVARIANCE = np.array([[0.8, 0.03], [0.03, 0.04]])
CENSORED_SHARE = 0.3


@dataclass(frozen=True)
class Recovery:
    bias: float
    bias_error: float
    """The standard error of `bias`."""
    coverage: float
    converged: float


def limit() -> float:
    """The one that censors the intended share of values on average."""
    columns = np.column_stack([np.ones(len(YEARS)), YEARS])
    sd = np.sqrt((columns @ COVARIANCE * columns).sum(axis=1) + RESIDUAL_SD**2)
    return float(np.exp(brentq(lambda at: ndtr((at - INTERCEPT - SLOPE * YEARS) / sd).mean() - CENSORED_SHARE, -9, 9)))


def study(seed: int, n_subjects: int) -> pd.DataFrame:
    generator = np.random.default_rng(seed)
    subject, years = np.repeat(np.arange(n_subjects), len(YEARS)), np.tile(YEARS, n_subjects)
    own = generator.multivariate_normal([INTERCEPT, SLOPE], COVARIANCE, n_subjects)[subject]
    marker = np.exp(generator.normal(own[:, 0] + own[:, 1] * years, RESIDUAL_SD))
    return pd.DataFrame({"id": subject, "years": years, "marker": marker})


def recovery(replicates: int, n_subjects: int) -> dict[str, Recovery]:
    lowest, found = limit(), dict[str, list[list[float | None]]]()
    for seed in range(replicates):
        frame = study(seed, n_subjects)
        halved = frame.assign(marker=frame.marker.where(frame.marker >= lowest, lowest / 2))
        for name, model in {
            "Before censoring": longmix.fit(frame, formula=FORMULA),
            "Censored likelihood": longmix.fit(halved, formula=FORMULA, censoring={"lower_limit": lowest}),
            "Half the limit": longmix.fit(halved, formula=FORMULA),
        }.items():
            slope = model.summary().fixed_effects[1]
            found.setdefault(name, []).append([slope.estimate, slope.lower, slope.upper, model.summary().converged])
    results = {}
    for name, rows in found.items():
        estimate, lower, upper, converged = np.array(rows, dtype=float).T
        error, covered = estimate.std(ddof=1) / np.sqrt(replicates), (lower <= SLOPE) & (upper >= SLOPE)
        results[name] = Recovery(estimate.mean() - SLOPE, error, covered.mean(), converged.mean())
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--subjects", type=int, default=100)
    arguments = parser.parse_args()
    print("| Analysis | Bias of the slope (± its SE) | Coverage of 95% intervals | Converged |\n|---|---|---|---|")
    for name, own in recovery(arguments.replicates, arguments.subjects).items():
        print(f"| {name} | {own.bias:+.4f} ± {own.bias_error:.4f} | {own.coverage:.1%} | {own.converged:.1%} |")


if __name__ == "__main__":
    main()
