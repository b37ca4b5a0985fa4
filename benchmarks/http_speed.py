"""Time a real service over loopback: a small fit, a prediction, an upload, growth with size, and a panel.

python -m benchmarks.http_speed [--postgres ADMIN_URL] [fit predict kinds upload growth panel]
"""

import argparse
import csv
import http.client
import io
import json
import random
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import psutil

import longmix
from benchmarks.workloads import GROWTH, WORKLOADS, cohort, panel
from tests.service.live import running_service, sqlite_url
from tests.service.postgres import fresh_database

SPEC = {"formula": GROWTH, "time": "t"}
MILLION_ROWS = 125_000
REQUESTS = 2_000
ROUNDS = 5
HEADERS = {"Content-Type": "application/json", "Prefer": "wait=600"}


class Client:
    """One kept-alive connection through the standard library, which adds less time of its own than other clients."""

    def __init__(self, url):
        self._connection = http.client.HTTPConnection(url.removeprefix("http://"))

    def send(self, method, path, body=None):
        self._connection.request(method, path, body, HEADERS)
        reply = self._connection.getresponse()
        content = reply.read()
        assert reply.status < 300, content
        return content

    def upload(self, content):
        return json.loads(self.send("POST", "/v1/datasets?name=table.csv", content))["id"]

    def fit(self, dataset_id, spec=SPEC, **more):
        fit = json.loads(self.send("POST", "/v1/fits", json.dumps({"dataset_id": dataset_id, "spec": spec, **more})))
        assert fit["status"] == "succeeded", fit
        return fit


@contextmanager
def service(postgres, **settings):
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        url = stack.enter_context(fresh_database(postgres)) if postgres else sqlite_url(folder)
        yield stack.enter_context(running_service(folder, database_url=url, **{"workers": 2} | settings))


def csv_of(frame):
    return frame.to_csv(index=False).encode()


def seconds_of(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


def warm_seconds(action, repeats):
    """Of each run but a first, which warms up."""
    return [seconds_of(action) for _ in range(1 + repeats)][1:]


def small_fit(postgres):
    frame, library, ours = cohort(200), [], []
    with service(postgres) as server:
        client = Client(server.url)
        dataset_id = client.upload(csv_of(frame))
        # In turns, since the machine's speed drifts.
        for _ in range(10):
            library += warm_seconds(lambda: longmix.fit(frame, SPEC).summary(), 20)
            ours += warm_seconds(lambda: client.fit(dataset_id), 10)
    for pick in (min, statistics.median):
        served, direct = 1e3 * pick(ours), 1e3 * pick(library)
        print(f"small fit, {pick.__name__}: {served:.1f} ms; library {direct:.1f} ms; target {4 * direct + 20:.1f} ms")


def request_rate(send, method, path, bodies):
    started = time.perf_counter()
    for body in bodies:
        send(method, path, body)
    return len(bodies) / (time.perf_counter() - started)


def one_subject_requests(frame):
    """Only the first list repeats itself, and so meets the cache of replies."""
    rows = frame.drop_duplicates("id")[["id", "arm", "age", "sex"]].to_dict("records")
    draw = random.Random()

    def requests(chosen, count, ask=lambda row: {"rows": [row]}):
        return [json.dumps(ask(draw.choice(chosen) | {"t": draw.random()})).encode() for _ in range(count)]

    def at_times(count):
        return lambda row: {"subjects": [row["id"]], "times": [row["t"] + step for step in range(count)]}

    def with_history(row):
        return {"rows": [row], "history": [row | {"t": t, "y": draw.gauss(13, 2)} for t in range(4)]}

    return {
        "the same 100 requests": requests(rows, 100) * (REQUESTS // 100),
        "any subject, a new time": requests(rows, REQUESTS),
        "the same, short form": requests(rows, REQUESTS, at_times(1)),
        "the same, ten times": requests(rows, REQUESTS, at_times(10)),
        "with a new history of four rows": requests(rows, REQUESTS, with_history),
    }


def report_rates(title, send, path, make_requests):
    rates = defaultdict(list)
    for _ in range(ROUNDS):
        for name, bodies in make_requests().items():
            trivial = request_rate(send, "GET", "/health/live", [None] * REQUESTS)
            rate = request_rate(send, "POST", path, bodies)
            rates[name].append((rate, trivial, rate / trivial))
    for name, rounds in rates.items():
        rate, trivial, ratio = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"prediction, {title}, {name}: {rate:.0f}/s; trivial route {trivial:.0f}/s; ratio {ratio:.2f}; target 0.5"
        )


def predictions_path(client, frame, spec=SPEC):
    return f"/v1/models/{client.fit(client.upload(csv_of(frame)), spec)['model_id']}/predictions"


def predictions(postgres):
    with service(postgres) as server:

        def by_httpx(method, path, body):
            server.client.request(method, path, content=body, headers=HEADERS).raise_for_status()

        for n_subjects in (200, 100_000):
            frame, client = cohort(n_subjects), Client(server.url)  # The server closes a connection left idle.
            path, requests = predictions_path(client, frame), partial(one_subject_requests, frame)
            request_rate(client.send, "POST", path, requests()["any subject, a new time"])
            for library, send in (("http.client", client.send), ("httpx", by_httpx)):
                report_rates(f"{n_subjects} subjects, {library}", send, path, requests)


def rows_again(frame):
    """Fitted rows as rows to predict. A level of its own keeps each request out of the cache of replies."""
    rows = frame.sample(REQUESTS).to_dict("records")
    return {"any subject": [json.dumps({"rows": [row], "level": random.uniform(0.9, 0.99)}).encode() for row in rows]}


def other_predictions(postgres):
    with service(postgres) as server:
        client = Client(server.url)
        for workload in (WORKLOADS[name] for name in ("car1", "mmrm", "emax", "gee", "binomial")):
            frame = workload.table()
            path = predictions_path(client, frame, workload.spec)
            report_rates(workload.title, client.send, path, partial(rows_again, frame))


def read_csv_seconds(path):
    return seconds_of(pd.read_csv, io.BytesIO(path.read_bytes()))


def upload(postgres):
    frame = cohort(MILLION_ROWS)
    files = {
        "17 digits": csv_of(frame),
        "rounded": csv_of(frame.round(3)),
        "fixed decimals": frame.to_csv(index=False, float_format="%.4f").encode(),
        "quoted and shuffled": frame.sample(frac=1).to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC).encode(),
    }
    with service(postgres) as server, tempfile.TemporaryDirectory() as folder:
        client, path = Client(server.url), Path(folder, "table.csv")
        for name, content in files.items():
            path.write_bytes(content)
            # In turns, since the machine's speed drifts. pandas has a new process, since its time varies by a third
            # with what the allocator has seen before.
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                turns = [
                    (fresh.submit(read_csv_seconds, path).result(), seconds_of(client.upload, content))
                    for _ in range(8)
                ]
            pandas, ours = zip(*turns[1:], strict=True)
            figures = (
                f"{pick.__name__} {pick(ours):.2f} s / {pick(pandas):.2f} s = {pick(ours) / pick(pandas):.1f}"
                for pick in (min, statistics.median)
            )
            print(f"upload over read_csv, {name}, {len(content) >> 20} MiB: {'; '.join(figures)}; target 2")


def peak_megabytes(server, action):
    """The largest resident size of any child process during the action."""
    peak, working = 0, threading.Thread(target=action)
    working.start()
    while working.is_alive():
        for child in server.children():
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, child.memory_info().rss)
    return peak / 1e6


def growth(postgres):
    for n_subjects in (MILLION_ROWS // 10, MILLION_ROWS):
        frame = cohort(n_subjects)
        with service(postgres) as server:
            client = Client(server.url)
            dataset_id = client.upload(csv_of(frame))
            seconds = statistics.median(warm_seconds(lambda: client.fit(dataset_id), 3))  # noqa: B023
            peak = peak_megabytes(server, lambda: client.fit(dataset_id))  # noqa: B023
        print(f"fit of {len(frame)} rows: {seconds:.2f} s, {peak:.0f} MB")


def large_panel(postgres):
    content = csv_of(panel(3_000))
    for workers in (1, 2):
        with service(postgres, workers=workers) as server:
            client = Client(server.url)
            dataset_id, started = client.upload(content), time.perf_counter()
            fit = client.fit(dataset_id, {"formula": "y ~ t * arm + (t | id)"}, by="analyte")
            fitted = time.perf_counter()
            total = json.loads(client.send("GET", f"/v1/fits/{fit['id']}/results"))["total"]
            listed = time.perf_counter()
        print(
            f"panel of {total}, {workers} worker(s): {fitted - started:.1f} s, and {listed - fitted:.2f} s for results"
        )


def main():
    parts = {
        "fit": small_fit,
        "predict": predictions,
        "kinds": other_predictions,
        "upload": upload,
        "growth": growth,
        "panel": large_panel,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--postgres", metavar="ADMIN_URL", help="use a new database on this server in place of SQLite")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.postgres)


if __name__ == "__main__":
    main()
