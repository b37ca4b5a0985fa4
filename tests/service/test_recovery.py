"""Every accepted fit ends exactly once, with one model, whatever happens to the processes."""

import signal
import socket

import psutil
import pytest

from longmix_service.store.database import Database
from tests.service import postgres
from tests.service.api import (
    ENDLESS,
    SLOW,
    await_running,
    biomarkers,
    busy_children,
    fit,
    model_count,
    ok,
    outcome,
    queue_table,
    refused,
    sql,
    submit,
    upload,
)
from tests.service.live import eventually, is_alive, running_service

QUICK_TO_BURY = {"worker_timeout_seconds": 3}


def assert_ends_once(client, dataset_id, fit_ids):
    assert [outcome(client, fit_id)["status"] for fit_id in fit_ids] == ["succeeded"] * len(fit_ids)
    assert model_count(client, dataset_id) == len(fit_ids)


def test_killing_the_service_mid_fit_and_mid_upload(launch):
    first = launch("serve", **QUICK_TO_BURY).ready()
    dataset_id = upload(first.client)
    fit_ids = [submit(first.client, dataset_id, SLOW) for _ in range(2)]
    await_running(first.client, fit_ids[0])
    children = first.children()
    with socket.create_connection(("127.0.0.1", first.client.base_url.port)) as half_sent:
        half_sent.sendall(b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\na,b\n1,2\n")
        fit_ids.append(submit(first.client, dataset_id))
        first.kill()
    eventually(lambda: not any(map(is_alive, children)), "the orphans to end")

    second = launch("serve", **QUICK_TO_BURY).ready()
    assert_ends_once(second.client, dataset_id, fit_ids)
    assert ok(second.client.get("/v1/datasets"))["total"] == 1


def test_a_worker_that_is_killed_or_freezes_is_replaced_and_changes_nothing_when_it_thaws(launch):
    api, killed = launch("serve", "--workers", "0"), launch("worker", **QUICK_TO_BURY)
    client = api.ready().client
    panel_data = upload(client, biomarkers(400))
    panel = submit(client, panel_data, by="analyte")
    eventually(lambda: model_count(client, panel_data), "a part of the panel")
    killed.kill()
    kept = set(sql(launch.database_url, "SELECT id FROM models"))

    frozen = launch("worker", **QUICK_TO_BURY)
    assert outcome(client, panel)["status"] == "succeeded"
    assert ok(client.get(f"/v1/fits/{panel}/results?limit=0"))["total"] == model_count(client, panel_data) + 1 == 400
    assert kept <= set(sql(launch.database_url, "SELECT id FROM models")), "finished parts are not repeated"

    dataset_id = upload(client)
    fit_id = submit(client, dataset_id, SLOW)
    await_running(client, fit_id)
    family = freeze(frozen, launch.database_url)
    launch("worker", **QUICK_TO_BURY)
    model_id = outcome(client, fit_id)["model_id"]
    for member in family:
        member.resume()
    eventually(lambda: not busy_children(frozen), "the thawed worker to finish its copy")
    assert_ends_once(client, dataset_id, [fit_id])
    assert outcome(client, fit_id)["model_id"] == model_id


def freeze(worker, database_url):
    """Holding SQLite's write lock meanwhile, so that the worker cannot take it into its sleep."""
    family, database = [psutil.Process(worker.pid), *worker.children()], Database(database_url)
    with database.write():
        for member in family:
            member.send_signal(signal.SIGSTOP)
        eventually(lambda: all(member.status() == psutil.STATUS_STOPPED for member in family))
    database.engine.dispose()
    return family


def test_a_graceful_stop_hands_back_what_it_cannot_finish(launch):
    service = launch("serve", shutdown_seconds=0).ready()
    fit_id = submit(service.client, upload(service.client), ENDLESS)
    await_running(service.client, fit_id)
    ok(service.client.get(f"/v1/fits/{fit_id}"))
    children = service.children()
    for member in psutil.Process(service.pid).children(recursive=True):
        member.terminate()  # As systemd does.
    eventually(lambda: busy_children(service), "the fit to carry on")
    assert service.stop() == 0
    eventually(lambda: not any(map(is_alive, children)), "the children to end")
    queue = queue_table(launch.database_url)
    assert sql(launch.database_url, f"SELECT status FROM {queue} WHERE status <> 'SUCCESS'") == [("ENQUEUED",)]
    assert sql(launch.database_url, "SELECT attempts FROM tasks") == [(0,)]
    assert sql(launch.database_url, "SELECT id FROM processes") == []
    assert sql(launch.database_url, "SELECT id FROM audit_log WHERE action = 'read' AND resource_id = :id", id=fit_id)


@pytest.mark.skipif(not (postgres.ADMIN_URL and postgres.find_binaries()), reason=postgres.SKIP_REASON)
def test_a_crash_and_restart_of_postgres(tmp_path):
    with postgres.own_cluster() as cluster, running_service(tmp_path, database_url=cluster.url) as service:
        client = service.client
        dataset_id = upload(client)
        fit_ids = [submit(client, dataset_id, SLOW) for _ in range(3)]
        await_running(client, fit_ids[0])
        cluster.crash()
        refused(client.get("/health/ready"), 503, "database_unavailable")
        refused(client.get(f"/v1/fits/{fit_ids[0]}"), 503, "database_unavailable")
        ok(client.get("/health/live"))
        eventually(lambda: not busy_children(service), "the fits to find the database gone")
        cluster.start()
        eventually(lambda: client.get("/health/ready").is_success)
        assert_ends_once(client, dataset_id, [*fit_ids, fit(client, dataset_id)["id"]])
