"""Coverage of 95% intervals under GEE and fixed effects with few subjects, and how often pooling is flagged.

    python -m benchmarks.alternatives_coverage [--replicates 2000]

Subjects differ in their slopes on x, so no method here has the right covariance.
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd

import longmix

SLOPE = 1.0
METHODS: dict[str, dict[str, Any]] = {
    "gee": {"method": "gee", "residual": {"correlation": "compound_symmetry"}},
    "fixed_effects": {"method": "fixed_effects"},
}


def simulate(seed: int, n_subjects: int, slope_sd: float, between: float = SLOPE) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    subject = np.repeat(np.arange(n_subjects), random.integers(3, 9, n_subjects))
    intercept, slope, usual = random.normal(size=(3, n_subjects))[:, subject]
    frame = pd.DataFrame({"id": subject, "x": usual + random.normal(size=len(subject))})
    shift = (between - SLOPE) * frame.groupby("id").x.transform("mean")
    return frame.assign(y=intercept + (SLOPE + slope_sd * slope) * frame.x + shift + random.normal(size=len(frame)))


def coverage(method: str, vcov: str, n_subjects: int, replicates: int) -> tuple[float, int]:
    """The share of intervals that hold the slope, and the number of fits that were refused."""
    covered = []
    for seed in range(replicates):
        try:
            model = longmix.fit(
                simulate(seed, n_subjects, 0.5), formula="y ~ x + (1 | id)", vcov=vcov, **METHODS[method]
            )
        except longmix.InputError:
            continue
        effect = model.summary().fixed_effects[-1]
        covered.append(effect.lower is not None and effect.upper is not None and effect.lower < SLOPE < effect.upper)
    return float(np.mean(covered)), replicates - len(covered)


def flagged(n_subjects: int, between: float, replicates: int) -> float:
    fits = (
        longmix.fit(simulate(seed, n_subjects, 0, between), formula="y ~ x + (1 | id)") for seed in range(replicates)
    )
    codes = [warning.code for model in fits for warning in model.summary().warnings]
    return codes.count("within_between_differ") / replicates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=2000)
    replicates = parser.parse_args().replicates
    for method in METHODS:
        for vcov in ("cr2", "cr0", "model"):
            share, refused = coverage(method, vcov, 15, replicates)
            print(f"{method}, {vcov}, 15 subjects: {share:.1%} covered, {refused} refused")
    for between in (SLOPE, 2 * SLOPE):
        print(f"between slope {between:g}, 60 subjects: {flagged(60, between, replicates):.2%} flagged")


if __name__ == "__main__":
    main()
