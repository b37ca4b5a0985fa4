import re
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import get_args

import httpx
import pytest

from longmix.schemas.plots import AGGREGATE_PLOTS, PlotName
from longmix_service.store import keys
from longmix_service.store.database import Database
from tests.service.api import SPEC, fit, ok, outcome, refused, sql, study, submit, upload
from tests.service.live import PATIENCE_SECONDS, run_command, running_service
from tests.service.routes import operations, resources

SUBJECT_ID = re.compile(r"S0\d\d")
SUBJECT_LEVEL = re.compile("predictions|random-effects|residuals|plots/subject|report|alternatives")
QUESTIONS = re.compile("predictions|covariance|contrasts|marginal|comparisons|alternatives|plots")


@pytest.fixture(scope="module")
def guarded(new_database):
    """A service that gains its first keys while it runs."""
    with new_database() as (folder, url), running_service(folder, database_url=url, max_queued_jobs=3) as service:
        upload(service.client)
        yield service


@pytest.fixture(scope="module")
def client_for(guarded):
    database = Database(guarded.database_url)
    with ExitStack() as stack:
        stack.callback(database.engine.dispose)

        def with_new_key(project, role="write"):
            key_id, secret = keys.create(database, project, role, "test")
            headers = {"Authorization": f"Bearer {secret}"}
            client = httpx.Client(base_url=guarded.url, headers=headers, timeout=PATIENCE_SECONDS, trust_env=False)
            client.key_id = key_id
            return stack.enter_context(client)

        yield with_new_key


def test_every_route_keeps_to_its_project_and_role(guarded, client_for):
    owner, stranger = client_for("one"), client_for("two")
    lesser = {role: client_for("one", role) for role in ("read", "aggregate", "monitor")}
    ids, own_ids = resources(owner), resources(stranger)
    hidden = [value for name, value in ids.items() if name.endswith("_id")]
    routes = operations(ok(guarded.client.get("/openapi.json")))
    assert len(routes) > 25
    for route in routes:
        label = f"{route.method} {route.path}"
        refused(route.send(guarded.client, ids), 401, "unauthorized")
        assert ("read" in route.roles) <= (route.method == "GET" or bool(QUESTIONS.search(route.path))), label
        assert not ("aggregate" in route.roles and SUBJECT_LEVEL.search(route.path)), label
        # Twice, since a model that has answered quickly is then asked by a shorter way.
        for role, client in [*lesser.items()] * (2 if "predictions" in route.path else 1):
            response = route.send(client, ids)
            allowed = role in route.roles and not (role == "aggregate" and "{name}" in route.path)
            assert response.status_code == (200 if allowed else 403), (label, role, response.text)
            assert role == "read" or not SUBJECT_ID.search(response.text), label
        # By now the other keys have filled every cache that this route has.
        response = route.send(stranger, ids)
        if route.names_a_resource:
            refused(response, 404, "not_found")
        elif route.method == "GET":
            assert response.is_success, label
            assert not any(each in response.text for each in hidden), label
    # Another project's resource cannot come in through the body of a request about one's own.
    join = {"dataset_id": ids["dataset_id"], "on": ["id"]}
    refused(stranger.post(f"/v1/datasets/{own_ids['dataset_id']}/join", json=join), 404, "not_found")
    refused(
        stranger.post("/v1/comparisons", json={"model_ids": [own_ids["model_id"], ids["model_id"]]}), 404, "not_found"
    )
    ok(owner.get(f"/v1/models/{ids['model_id']}"))


def test_the_aggregate_role_gets_only_the_charts_without_subjects(client_for):
    writer, viewer = client_for("charts"), client_for("charts", "aggregate")
    path = f"/v1/models/{fit(writer, upload(writer))['model_id']}/plots"
    replies = {name: viewer.get(f"{path}/{name}") for name in get_args(PlotName)}
    assert {name for name, reply in replies.items() if reply.status_code != 403} == set(AGGREGATE_PLOTS)
    assert not any(SUBJECT_ID.search(reply.text) for reply in replies.values())


def test_the_aggregate_role_sees_no_subject_in_a_refusal_or_a_spec(client_for):
    writer, viewer = client_for("three"), client_for("three", "aggregate")
    dataset_id = upload(writer, study().assign(years=0.0))
    spec = {"formula": "marker ~ (1 | id)", "time": "years", "residual": {"correlation": "car1"}}
    failed = outcome(writer, submit(writer, dataset_id, spec))
    assert SUBJECT_ID.search(failed["error"]["detail"])
    fit(writer, upload(writer), SPEC | {"where": {"id": list(study().id.unique()[:30])}})
    for collection in ("fits", "models", "datasets"):
        assert SUBJECT_ID.search(writer.get(f"/v1/{collection}").text)
        assert not SUBJECT_ID.search(viewer.get(f"/v1/{collection}").text)
    assert outcome(viewer, failed["id"])["error"]["code"] == failed["error"]["code"]


def test_the_aggregate_role_sees_no_ids_from_a_second_column_but_sees_the_analyte(client_for):
    writer, viewer = client_for("second id"), client_for("second id", "aggregate")
    frame = study().assign(USUBJID="trial-" + study().id, PARAMCD="ALT")
    ids = list(frame.USUBJID.unique())
    listed = {"where": {"USUBJID": ids[:30], "PARAMCD": ["ALT"], "age": {"min": 40}}, "factors": {"USUBJID": ids}}
    response = viewer.get(f"/v1/fits/{fit(writer, upload(writer, frame), SPEC | listed)['id']}")
    assert not SUBJECT_ID.search(response.text)
    where = ok(response)["model"]["spec"]["where"]
    assert (where["PARAMCD"], where["age"]["min"]) == (["ALT"], 40)


def test_the_aggregate_role_gets_no_covariance_that_draws_on_a_subjects_rows(client_for):
    writer, viewer = client_for("covariance"), client_for("covariance", "aggregate")
    model_id = fit(writer, upload(writer), {"formula": "marker ~ years + (within(exposure) | id)"})["model_id"]
    path, typical = f"/v1/models/{model_id}/covariance", {"rows": [{"exposure": 1}]}
    named = {"rows": [{"exposure": 1, "id": "S001"}]}
    assert ok(writer.post(path, json=named)) != ok(writer.post(path, json=typical))
    assert ok(viewer.post(path, json=typical)) == ok(writer.post(path, json=typical))
    refused(viewer.post(path, json=named), 403, "forbidden")


def test_idempotency_keys_belong_to_a_project(client_for):
    assert len({upload(client_for(project), **{"Idempotency-Key": "same"}) for project in ("four", "five")}) == 2


def test_the_audit_log_says_who_did_what(client_for):
    writer, reader = client_for("six"), client_for("six", "read")
    model_id = fit(writer, upload(writer))["model_id"]
    ok(reader.post(f"/v1/models/{model_id}/predictions", json={"subjects": ["S001"], "times": [1]}))
    refused(reader.delete(f"/v1/models/{model_id}"), 403, "forbidden")
    ok(writer.delete(f"/v1/models/{model_id}"), 204)
    entries = ok(writer.get("/v1/audit", params={"resource_id": model_id}))["entries"]
    assert [(entry["key_id"], entry["action"], entry["route"]) for entry in reversed(entries)] == [
        (reader.key_id, "read", "POST /v1/models/{model_id}/predictions"),
        (reader.key_id, "denied", "DELETE /v1/models/{model_id}"),
        (writer.key_id, "delete", None),
    ]
    created = [
        entry for entry in ok(writer.get("/v1/audit"))["entries"] if entry["action"] == "create" and entry["key_id"]
    ]
    assert [entry["resource_id"].partition("_")[0] for entry in created] == ["fit", "dataset"]


def test_each_read_in_a_batch_keeps_its_own_time_and_request(client_for):
    writer = client_for("seven")
    ids = [upload(writer), upload(writer)]
    started = datetime.now(UTC)
    for number in range(6):
        ok(writer.get(f"/v1/datasets/{ids[number % 2]}", headers={"X-Request-Id": f"read-{number}"}))
    entries = ok(writer.get("/v1/audit", params={"limit": 6}))["entries"][::-1]
    assert [(entry["request_id"], entry["resource_id"]) for entry in entries] == [
        (f"read-{number}", ids[number % 2]) for number in range(6)
    ]
    assert all(started < datetime.fromisoformat(entry["created_at"]) < datetime.now(UTC) for entry in entries)


def test_metrics_span_projects_so_they_need_their_own_role(guarded, client_for):
    refused(client_for("one").get("/metrics"), 403, "forbidden")
    assert client_for("operations", "monitor").get("/metrics").is_success
    assert guarded.client.get("/health/ready").is_success


def test_the_command_makes_lists_and_revokes_keys(guarded):
    def run(*arguments):
        return run_command("keys", *arguments, database_url=guarded.database_url)

    secret = run("create", "--name", "laptop").stdout.strip()
    headers = {"Authorization": f"Bearer {secret}", "Host": "longmix.example.org"}
    assert ok(guarded.client.get("/v1/datasets", headers=headers))["total"] == 1, "what was stored before keys"
    listing = run("list").stdout
    assert secret not in listing + str(sql(guarded.database_url, "SELECT * FROM api_keys")) + guarded.log
    assert run("revoke", re.search(r"^(\S+).*laptop$", listing, re.MULTILINE)[1]).returncode == 0
    refused(guarded.client.get("/v1/datasets", headers=headers), 401, "unauthorized")
