"""Mixed fits from many clients, with predictions alongside, while one of two workers is killed. Nothing may be lost.

python -m benchmarks.load_run [--postgres ADMIN_URL] [--fits 1000] [--clients 16]
"""

import argparse
import json
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import numpy as np

from benchmarks.http_speed import SPEC, Client, csv_of
from benchmarks.workloads import MMRM, cohort, trial
from tests.service.api import queue_table, sql
from tests.service.live import Process, eventually, sqlite_url
from tests.service.postgres import fresh_database

PREDICTION = json.dumps({"subjects": ["P000001"], "times": [0, 1, 2, 3]})
PREDICTION_PAUSE_SECONDS = 0.01


def mixture(client):
    """Twenty requests, each with the status that it must end in."""
    small, medium, visits = (client.upload(csv_of(frame)) for frame in (cohort(200), cohort(5_000), trial(200)))
    binomial = {"formula": "event ~ t * arm + (1 | id)", "family": "binomial"}
    kinds = [
        (11, small, SPEC, "succeeded"),
        (2, medium, SPEC, "succeeded"),
        (2, small, SPEC | {"residual": {"correlation": "car1"}}, "succeeded"),
        (2, visits, MMRM, "succeeded"),
        (2, small, binomial, "succeeded"),
        (1, small, {"formula": "log(event) ~ t + (1 | id)"}, "failed"),
    ]
    return [({"dataset_id": data, "spec": spec}, status) for count, data, spec, status in kinds for _ in range(count)]


def timed_fit(url, request):
    started = time.perf_counter()
    fit = json.loads(Client(url).send("POST", "/v1/fits", json.dumps(request)))
    return fit, time.perf_counter() - started


def predict_until(done, url, model_id):
    client, times = Client(url), []
    while not done.wait(PREDICTION_PAUSE_SECONDS):
        started = time.perf_counter()
        client.send("POST", f"/v1/models/{model_id}/predictions", PREDICTION)
        times.append(time.perf_counter() - started)
    return times


def percentiles(seconds):
    median, high, most = 1e3 * np.percentile(seconds, [50, 99, 100])
    return f"median {median:.1f} ms, 99th percentile {high:.0f} ms, longest {most:.0f} ms"


def freeze_with_task(worker):
    """Stop the worker if it holds a task, so that the kill cannot fall between two."""
    worker_id = re.search(r'"worker_id": ?"(\w+)"', worker.log)[1]
    worker.send_signal(signal.SIGSTOP)
    query = f"SELECT 1 FROM {queue_table(worker.database_url)} WHERE status = 'PENDING' AND executor_id = :id"
    held = sql(worker.database_url, query, id=worker_id)
    if not held:
        worker.send_signal(signal.SIGCONT)
    return held


def run(api, doomed, survivor, n_fits, n_clients):
    client, done = Client(api.url), Event()
    kinds = mixture(client)
    plan = [kinds[position % len(kinds)] for position in np.random.default_rng(1).permutation(n_fits)]
    model_id = client.fit(kinds[0][0]["dataset_id"])["model_id"]
    started = time.perf_counter()
    with ThreadPoolExecutor(n_clients) as clients, ThreadPoolExecutor(1) as dashboard:
        predictions = dashboard.submit(predict_until, done, api.url, model_id)
        try:
            futures = [clients.submit(timed_fit, api.url, request) for request, _ in plan]
            futures[n_fits // 3].result()
            eventually(lambda: freeze_with_task(doomed))
            doomed.kill()
            fits, seconds = zip(*(future.result() for future in futures), strict=True)
        finally:
            done.set()
    elapsed = time.perf_counter() - started

    statuses = Counter(fit["status"] for fit in fits)
    wrong = sum(fit["status"] != status for fit, (_, status) in zip(fits, plan, strict=True))
    stored = json.loads(Client(api.url).send("GET", "/v1/models?limit=0"))["total"] - 1
    distinct = len({fit["model_id"] for fit in fits} - {None})
    print(f"{n_fits} fits from {n_clients} clients in {elapsed:.1f} s: {dict(statuses)}; {wrong} not as expected")
    print(f"models: {stored} stored, {distinct} returned")
    print(f"the killed worker had tasks to recover: {'recovering the tasks' in survivor.log}")
    print(f"fits: {percentiles(seconds)}")
    print(f"{len(predictions.result())} predictions: {percentiles(predictions.result())}")
    return wrong == 0 and stored == distinct == statuses["succeeded"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="ADMIN_URL", help="use a new database on this server in place of SQLite")
    parser.add_argument("--fits", type=int, default=1_000)
    parser.add_argument("--clients", type=int, default=16)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        url = stack.enter_context(fresh_database(arguments.postgres)) if arguments.postgres else sqlite_url(folder)
        commands = [("serve", "--workers", "0"), ("worker",), ("worker",)]
        started = [stack.enter_context(Process(folder, *command, database_url=url)) for command in commands]
        api, doomed, survivor = (process.ready() for process in started)
        nothing_lost = run(api, doomed, survivor, arguments.fits, arguments.clients)
    print("nothing was lost" if nothing_lost else "FAILED")
    sys.exit(not nothing_lost)


if __name__ == "__main__":
    main()
