"""Times longmix beside its peers: python -m benchmarks.speed [WORKLOAD ...] [--rscript PATH] [--alone]."""

import argparse
import math
import shutil
from functools import partial

import pandas as pd

import longmix
from benchmarks.peers import time_peer
from benchmarks.timing import duration, settled_time
from benchmarks.workloads import WORKLOADS, Workload


def fit(workload: Workload, table: pd.DataFrame) -> float:
    """From the table to every model document. Returns the log-likelihood, summed over a panel."""
    if workload.by:
        models = list(longmix.fit_panel(table, by=workload.by, **workload.spec).models.values())
    else:
        models = [longmix.fit(table, **workload.spec)]
    summaries = [model.summary() for model in models]
    assert all(summary.converged for summary in summaries)
    return sum(summary.log_likelihood or math.nan for summary in summaries)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="without R, its packages are left out")
    parser.add_argument("--alone", action="store_true", help="time no peers")
    arguments = parser.parse_args()
    print("| Workload | longmix | Peers | Ratio | Target | Log-likelihood, ours minus the best peer's |")
    print("|---|---|---|---|---|---|")
    for workload in (WORKLOADS[name] for name in arguments.workloads):
        table = workload.table()
        seconds, log_likelihood = settled_time(partial(fit, workload, table))
        names = [] if arguments.alone else workload.peers
        timed = {name: time_peer(name, table, workload.spec["formula"], arguments.rscript) for name in names}
        peers = sorted((result, name) for name, result in timed.items() if result)
        cells = [workload.title, duration(seconds), ", ".join(f"{name} {duration(own)}" for (own, _), name in peers)]
        cells += [f"{peers[0][0][0] / seconds:.1f}×" if peers else "", f"{workload.target}×" if workload.target else ""]
        gap = log_likelihood - max((own for (_, own), _ in peers), default=math.nan)
        print("|", " | ".join([*cells, "" if math.isnan(gap) else f"{gap:.1e}"]), "|", flush=True)


if __name__ == "__main__":
    main()
