"""How often hard unstructured fits converge, beside mmrm: python -m benchmarks.convergence [--rscript PATH]."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import longmix
from benchmarks.workloads import MMRM, trial

# Each trial has 200 subjects and 10 visits. They take these correlations and scales of the response in turn.
SETTINGS = [(0.6, 1), (0.9, 1), (0.6, 1000), (0.99, 1000)]
RETAINED = 0.15
SAME_LIKELIHOOD = 1e-3


def ours(table: pd.DataFrame) -> float:
    try:
        summary = longmix.fit(table, MMRM).summary()
    except longmix.InputError:
        return np.nan
    return summary.log_likelihood if summary.converged else np.nan


def theirs(tables: list[pd.DataFrame], rscript: str) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trials.csv"
        pd.concat([table.assign(trial=number) for number, table in enumerate(tables)]).to_csv(path, index=False)
        command = [rscript, str(Path(__file__).with_suffix(".R")), str(path)]
        return np.array(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split(), dtype=float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--trials", type=int, default=200)
    arguments = parser.parse_args()
    settings = (SETTINGS[seed % len(SETTINGS)] for seed in range(arguments.trials))
    tables = [trial(200, 10, RETAINED, rho, scale, seed) for seed, (rho, scale) in enumerate(settings)]
    own, peer = np.array([ours(table) for table in tables]), theirs(tables, arguments.rscript)
    print(f"At the last visit: {np.mean([(table['visit'] == 'V10').sum() / 200 for table in tables]):.0%} of subjects")
    print(f"Converged: longmix {np.isfinite(own).sum()}, mmrm {np.isfinite(peer).sum()}, of {len(tables)}")
    print(f"Both converged, longmix's likelihood lower: {(own < peer - SAME_LIKELIHOOD).sum()}")
    print(f"Both converged, mmrm's likelihood lower: {(peer < own - SAME_LIKELIHOOD).sum()}")


if __name__ == "__main__":
    main()
