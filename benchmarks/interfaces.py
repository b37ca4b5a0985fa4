"""Times the features of `benchmarks.features` through the command and HTTP: python -m benchmarks.interfaces [ROWS]."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.features import FITS, PLAIN, awkward
from benchmarks.http_speed import Client, csv_of, service
from benchmarks.timing import best_time, duration

QUESTIONS = {
    "Random effects as CSV": "random-effects?format=csv",
    "Residuals, first page": "residuals",
    "Type III tests": "anova",
    "Diagnostics": "diagnostics",
    "Chart of trajectories, as PNG": "plots/trajectories?format=png",
    "Report": "report",
}


def command(folder: Path, spec: dict, *options: str) -> None:
    (folder / "spec.json").write_text(json.dumps(spec))
    arguments = [sys.executable, "-m", "longmix_service", "fit", "table.csv", "--spec", "spec.json", *options]
    subprocess.run(arguments, cwd=folder, check=True, capture_output=True)


def timings(client: Client, folder: Path, n_rows: int) -> Iterator[tuple[str, str, str]]:
    """Each feature, with its time by command and by HTTP. A question is timed once, on a model never asked before."""
    content = csv_of(awkward(n_rows))
    (folder / "table.csv").write_bytes(content)
    seconds, dataset_id = best_time(partial(client.upload, content), 2)
    yield "Upload, 38 columns", "", duration(seconds)
    for title, spec in FITS.items():
        runs = partial(command, folder, spec), partial(client.fit, dataset_id, spec)
        yield f"Fit: {title}", *(duration(best_time(run, 2, 2)[0]) for run in runs)
    for title, path in QUESTIONS.items():
        model_id = client.fit(dataset_id, PLAIN)["model_id"]
        yield title, "", duration(best_time(partial(client.send, "GET", f"/v1/models/{model_id}/{path}"), 1)[0])
    yield "Fit and report", duration(best_time(partial(command, folder, PLAIN, "--report", "report.html"), 1)[0]), ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="?", type=int, default=100_000)
    sizes = 2_000, parser.parse_args().rows
    with service(None) as server, tempfile.TemporaryDirectory() as folder:
        small, large = (list(timings(Client(server.url), Path(folder), size)) for size in sizes)
    print("| Feature |", " | ".join(f"{way}, {size:,} rows" for size in sizes for way in ("Command", "HTTP")), "|")
    print("|---" * 5 + "|")
    for own, (_, *other) in zip(small, large, strict=True):
        print("|", " | ".join([*own, *other]), "|")


if __name__ == "__main__":
    main()
