"""Short forms of the requests that many tests make."""

import time
from contextlib import contextmanager, suppress
from functools import cache

import pandas as pd
import psutil
import sqlalchemy as sa

import longmix
from longmix_service.store.database import Database
from tests.service.live import WAIT, eventually

SPEC = {"formula": "marker ~ years * arm + (years | id)", "time": "years"}
# Fine quadrature makes a fit of a small table as slow as a test needs: about a second, or minutes.
SLOW = {"formula": "high ~ years + (years | id)", "family": "binomial", "quadrature_points": 101}
ENDLESS = SLOW | {"formula": "high ~ years + age + (years + exposure | id)", "quadrature_points": 36}


@cache
def study():
    frame = longmix.example_study()
    return frame.assign(high=(frame.marker > frame.marker.median()) * 1)


def biomarkers(count, subjects=20):
    """A long table of `count` biomarkers, the second of which is constant."""
    few = study()[study().id.isin(study().id.unique()[:subjects])]
    values = [few.marker + (few.years * number * 7.3) % 1 if number != 1 else 5.0 for number in range(count)]
    return pd.concat([few.assign(analyte=f"b{number}", marker=own) for number, own in enumerate(values)])


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refused(response, status, code):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json"), (
        response.text
    )
    problem = response.json()
    assert (problem["status"], problem["code"]) == (status, code), problem
    return problem


def upload(client, frame=None, **headers):
    content = (study() if frame is None else frame).to_csv(index=False)
    return ok(client.post("/v1/datasets?name=study.csv", content=content, headers=headers), 201)["id"]


def submit(client, dataset_id, spec=SPEC, **more):
    return ok(client.post("/v1/fits", json={"dataset_id": dataset_id, "spec": spec, **more}), 202)["id"]


def outcome(client, fit_id):
    return ok(client.get(f"/v1/fits/{fit_id}", headers=WAIT))


def fit(client, dataset_id, spec=SPEC, **more):
    result = outcome(client, submit(client, dataset_id, spec, **more))
    assert result["status"] == "succeeded", result
    return result


def await_running(client, fit_id):
    eventually(lambda: ok(client.get(f"/v1/fits/{fit_id}"))["status"] != "queued", "the fit to start")


def model_count(client, dataset_id):
    return ok(client.get("/v1/models", params={"dataset_id": dataset_id, "limit": 0}))["total"]


@contextmanager
def connected(url):
    database = Database(url)
    try:
        with database.read() as connection:
            yield connection
    finally:
        database.engine.dispose()


def sql(url, query, **parameters):
    with connected(url) as connection:
        return connection.execute(sa.text(query), parameters).all()


def queue_table(url):
    return "dbos.workflow_status" if "postgres" in url else "workflow_status"


def busy_children(process):
    """The children that use the processor. An idle one uses none."""
    before = {child: _cpu_seconds(child) for child in process.children()}
    time.sleep(0.3)
    return [child for child, seconds in before.items() if _cpu_seconds(child) > seconds]


def _cpu_seconds(process):
    with suppress(psutil.NoSuchProcess):
        return process.cpu_times().user
    return 0
