"""A job that is cancelled, passes a limit or crashes ends alone, and long jobs leave room for short ones."""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from longmix_service.api.service import FITTING_PROCESSES, REQUEST_PROCESSES
from longmix_service.jobs.execute import MAX_ATTEMPTS
from longmix_service.store.database import Database
from longmix_service.store.tables import tasks
from tests.service.api import (
    ENDLESS,
    SPEC,
    await_running,
    busy_children,
    fit,
    model_count,
    ok,
    outcome,
    refused,
    submit,
    upload,
)
from tests.service.live import eventually, is_alive, running_service


@pytest.fixture(scope="module")
def server(new_database):
    with new_database() as (folder, url), running_service(folder, database_url=url, max_queued_jobs=4) as service:
        yield service


def start_endless(server):
    dataset_id = upload(server.client)
    fit_id = submit(server.client, dataset_id, ENDLESS)
    await_running(server.client, fit_id)
    return dataset_id, fit_id, eventually(lambda: busy_children(server))[0]


def test_cancelling_stops_the_computation(server, client):
    dataset_id, fit_id, child = start_endless(server)
    assert ok(client.post(f"/v1/fits/{fit_id}/cancel"))["status"] == "cancelled"
    eventually(lambda: not is_alive(child), "the child to end")
    assert (outcome(client, fit_id)["status"], model_count(client, dataset_id)) == ("cancelled", 0)


def test_deleting_a_dataset_stops_its_fit(server, client):
    dataset_id, fit_id, child = start_endless(server)
    refused(client.delete(f"/v1/datasets/{dataset_id}"), 409, "dataset_in_use")
    ok(client.delete(f"/v1/datasets/{dataset_id}?cascade=true"), 204)
    eventually(lambda: not is_alive(child), "the child to end")
    refused(client.get(f"/v1/fits/{fit_id}"), 404, "not_found")


def test_a_crash_fails_its_fit_alone(server, client):
    dataset_id, fit_id, child = start_endless(server)
    child.send_signal(signal.SIGKILL)
    assert outcome(client, fit_id)["error"]["code"] == "process_crashed"
    fit(client, dataset_id)


def test_the_loss_of_idle_children_costs_nothing(server, client):
    dataset_id = upload(client)
    children = server.children()
    for child in children:
        child.kill()
    eventually(lambda: not any(map(is_alive, children)))
    fit(client, dataset_id)


def test_long_fits_leave_room_for_short_ones_up_to_the_limit_on_the_queue(client):
    dataset_id = upload(client)
    # One more than can run for long at once: one in each lane.
    long = [submit(client, dataset_id, ENDLESS) for _ in range(2)]
    for fit_id in long:
        await_running(client, fit_id)
    long.append(submit(client, dataset_id, ENDLESS))
    model_id = fit(client, dataset_id)["model_id"]
    ok(client.post(f"/v1/models/{model_id}/predictions", json={"subjects": ["S001"], "times": [1]}))

    long.append(submit(client, dataset_id, ENDLESS))
    full = client.post("/v1/fits", json={"dataset_id": dataset_id, "spec": SPEC})
    refused(full, 429, "queue_full")
    assert "retry-after" in full.headers
    assert {ok(client.post(f"/v1/fits/{fit_id}/cancel"))["status"] for fit_id in long} == {"cancelled"}


def test_requests_that_fit_models_leave_room_for_uploads(launch):
    api = launch("serve", "--workers", "0").ready()
    request = {"dataset_id": upload(api.client), "spec": ENDLESS}
    with ThreadPoolExecutor(REQUEST_PROCESSES) as pool:
        try:
            slow = [pool.submit(api.client.post, "/v1/alternatives", json=request) for _ in range(REQUEST_PROCESSES)]
            eventually(lambda: len(busy_children(api)) >= FITTING_PROCESSES, "the fits to start")
            upload(api.client)
            assert not any(each.done() for each in slow)
        finally:
            api.kill()


def test_a_long_job_shows_progress(client):
    model_id = fit(client, upload(client))["model_id"]
    path = client.post(f"/v1/models/{model_id}/bootstraps", json={"replicates": 20_000}).headers["location"]
    assert eventually(lambda: ok(client.get(path))["progress"]) < 1
    assert ok(client.post(f"{path}/cancel"))["status"] == "cancelled"


def test_jobs_past_a_limit_fail_alone_with_the_reason(launch):
    api = launch("serve", "--workers", "0")
    worker = launch("worker", job_seconds=5, memory_limit="350MiB")
    client = api.ready().client
    worker.ready()
    dataset_id, row = upload(client), np.arange(60_000)
    wide = upload(client, pd.DataFrame({"id": row // 4, "batch": row % 700, "y": np.sin(row)}))
    hungry = outcome(client, submit(client, wide, {"formula": "y ~ factor(batch) + (1 | id)"}))
    assert hungry["error"]["code"] == "memory_limit"
    assert outcome(client, submit(client, dataset_id, ENDLESS))["error"]["code"] == "time_limit"

    # A task that has taken its worker down again and again is not tried for ever.
    database = Database(launch.database_url)
    worker.stop()
    fit_id = submit(client, dataset_id)
    with database.write() as connection:
        connection.execute(tasks.update().values(attempts=MAX_ATTEMPTS))
    database.engine.dispose()
    launch("worker")
    assert outcome(client, fit_id)["error"]["code"] == "worker_lost"
    fit(client, dataset_id)
