"""Time a real service over loopback: a small fit, a prediction, an upload, growth with size, and a panel.

python -m benchmarks.http_speed [--postgres ADMIN_URL] [fit predict upload growth panel]
"""

import argparse
import http.client
import io
import json
import random
import statistics
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle

import pandas as pd
import psutil

import longmix
from benchmarks.workloads import GROWTH, cohort, panel
from tests.service.live import running_service, sqlite_url
from tests.service.postgres import fresh_database

SPEC = {"formula": GROWTH, "time": "t"}
MILLION_ROWS = 125_000


class Client:
    """One kept-alive connection through the standard library, which adds less time of its own than other clients."""

    def __init__(self, url):
        self._connection = http.client.HTTPConnection(url.removeprefix("http://"))

    def send(self, method, path, body=None):
        self._connection.request(method, path, body, {"Content-Type": "application/json", "Prefer": "wait=600"})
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


def median_seconds(action, repeats):
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def small_fit(postgres):
    frame = cohort(200)
    library = median_seconds(lambda: longmix.fit(frame, SPEC).summary(), 50)
    with service(postgres) as server:
        client = Client(server.url)
        dataset_id = client.upload(csv_of(frame))
        ours = median_seconds(lambda: client.fit(dataset_id), 100)
    print(f"small fit: {1e3 * ours:.1f} ms; library {1e3 * library:.1f} ms; target {4e3 * library + 20:.1f} ms")


def request_rate(client, method, path, bodies, count=3_000):
    started = time.perf_counter()
    for _ in range(count):
        client.send(method, path, next(bodies))
    return count / (time.perf_counter() - started)


def predictions(postgres):
    """Each request asks about one subject at one time. `returning` draws from 100 subjects, `any` from all."""
    with service(postgres) as server:
        client = Client(server.url)
        for n_subjects in (200, 100_000):
            frame = cohort(n_subjects)
            path = f"/v1/models/{client.fit(client.upload(csv_of(frame)))['model_id']}/predictions"
            rows = frame.drop_duplicates("id").assign(t=2.0)[["id", "t", "arm", "age", "sex"]].to_dict("records")
            random.Random(1).shuffle(rows)
            for name, chosen in (("returning", rows[:100]), ("any", rows)):
                bodies = cycle([json.dumps({"rows": [row]}).encode() for row in chosen])
                request_rate(client, "POST", path, bodies)
                trivial = request_rate(client, "GET", "/health/live", cycle([None]))
                rate = request_rate(client, "POST", path, bodies)
                print(
                    f"prediction, {n_subjects} subjects, {name}: {rate:.0f}/s; trivial route {trivial:.0f}/s; "
                    f"ratio {rate / trivial:.2f}; target 0.5"
                )


def upload(postgres):
    content = csv_of(cohort(MILLION_ROWS))
    pandas = median_seconds(lambda: pd.read_csv(io.BytesIO(content)), 5)
    with service(postgres) as server:
        client = Client(server.url)
        ours = median_seconds(lambda: client.upload(content), 5)
    print(
        f"upload of {len(content) / 1e6:.0f} MB: {ours:.2f} s; read_csv {pandas:.2f} s; ratio {ours / pandas:.2f}; target 2"
    )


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
            seconds = median_seconds(lambda: client.fit(dataset_id), 3)  # noqa: B023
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
    parts = {"fit": small_fit, "predict": predictions, "upload": upload, "growth": growth, "panel": large_panel}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--postgres", metavar="ADMIN_URL", help="use a new database on this server in place of SQLite")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.postgres)


if __name__ == "__main__":
    main()
