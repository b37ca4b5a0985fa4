"""Times each feature of the library on awkward tables of two sizes: python -m benchmarks.features [ROWS] [--only WORD].

The tables are shuffled and unbalanced, with a few very long subjects. Memory is the peak that Python traces.
"""

import argparse
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import longmix
from benchmarks.timing import best_time, duration

WIDE = "y ~ t * arm + region + " + " + ".join(f"x{number}" for number in range(30)) + " + (t + x0 + x1 | id)"
PLAIN = {"formula": "y ~ t * arm + x0 + (t | id)", "time": "t"}
FITS: dict[str, dict[str, Any]] = {
    "Random slope": PLAIN,
    "50 fixed and 4 random effects": {"formula": WIDE},
    "Kenward-Roger": PLAIN | {"df": "kenward_roger"},
    "Sandwich cr2": PLAIN | {"vcov": "cr2"},
    "CAR(1), variance by arm": PLAIN
    | {"residual": {"correlation": "car1", "variance": {"form": "per_level", "of": "arm"}}},
    "Variance a power of the fit": PLAIN | {"residual": {"variance": {"form": "power", "of": "fitted"}}},
    "Up to 200 sites": {"formula": "y ~ t * arm + x0 + (t | id) + (1 | site)", "subject": "id"},
    "The same and 20 plates": {"formula": "y ~ t * arm + (t | id) + (1 | site) + (1 | plate)", "subject": "id"},
    "Participant fixed effects": PLAIN | {"method": "fixed_effects"},
    "GEE": PLAIN | {"method": "gee", "residual": {"correlation": "compound_symmetry"}},
    "Poisson, random slope": {"formula": "count ~ t * arm + (t | id)", "family": "poisson"},
    "Censored": {"formula": "y ~ t * arm + (1 | id)", "censoring": {"lower_limit": 49}},
}


def awkward(n_rows: int, seed: int = 5) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    weights = random.lognormal(0, 0.7, n_rows // 10)
    weights[:3] = weights.sum() / 100
    n_subjects, subject = len(weights), random.choice(len(weights), n_rows, p=weights / weights.sum())
    t, x = random.uniform(0, 5, n_rows), random.normal(size=(30, n_rows))
    effects = random.normal(0, [2, 0.5, 0.4, 0.3], (n_subjects, 4))[subject].T
    site, plate = subject % min(200, n_subjects // 10), random.integers(0, 20, n_rows)
    y = 50 + t + effects[0] + effects[1] * t + (effects[2:] * x[:2]).sum(axis=0) + random.normal(size=n_rows)
    columns = {
        "id": np.array([f"subject-{number}" for number in range(n_subjects)], dtype=object)[subject],
        "arm": np.array(["placebo", "active"], dtype=object)[subject // 200 % 2 ^ subject % 2],
        "region": np.array([f"region {number}" for number in range(17)], dtype=object)[subject % 17],
        "y": y + random.normal(size=200)[site] + random.normal(0, 0.5, 20)[plate],
        "count": random.poisson(np.exp(0.5 + 0.1 * t + effects[0] / 4 + effects[1] * t / 5)),
    }
    return pd.DataFrame(
        {**columns, "t": t, "site": site, "plate": plate, **{f"x{at}": own for at, own in enumerate(x)}}
    )


def features(table: pd.DataFrame) -> Iterator[tuple[str, Callable[[], object]]]:
    for title, spec in FITS.items():
        yield f"Fit: {title}", partial(longmix.fit, table, spec)
    model = longmix.fit(table, PLAIN)
    saved, one = model.save(), {"subjects": [table["id"].iloc[0]], "times": range(10), "at": {"x0": 0}}
    load = partial(longmix.Model.load, saved.state, saved.pages.__getitem__)
    yield "Save", model.save
    yield "Load and predict one subject", lambda: load().predict(**one)
    yield "Predict that subject again", partial(model.predict, **one)
    yield "Load and list every random effect", lambda: load().random_effects()
    yield "Marginal means", partial(model.marginal_means, factor="arm", contrast="pairwise")
    yield "Load and diagnose", lambda: load().diagnostics()
    yield "Chart of trajectories", partial(model.plot, "trajectories")
    yield "Report", model.report


def peak_megabytes(run: Callable[[], object]) -> float:
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="?", type=int, default=1_000_000)
    parser.add_argument("--only", default="", help="the features whose titles hold this word")
    arguments = parser.parse_args()
    sizes = 2_000, arguments.rows // 10, arguments.rows
    print("| Feature |", " | ".join(f"{size:,} rows" for size in sizes), "| Time ratio | Memory | Memory ratio |")
    print("|---" * 7 + "|")
    for own in zip(*(features(awkward(size)) for size in sizes), strict=True):
        titles, runs = zip(*own, strict=True)
        if arguments.only in titles[0]:
            seconds, peaks = [best_time(run, 3, 3)[0] for run in runs], [peak_megabytes(run) for run in runs[1:]]
            ratios = f"{seconds[2] / seconds[1]:.1f}", f"{peaks[1]:.0f} MB", f"{peaks[1] / peaks[0]:.1f}"
            print("|", " | ".join([titles[0], *map(duration, seconds), *ratios]), "|", flush=True)


if __name__ == "__main__":
    main()
