import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from prometheus_client.parser import text_string_to_metric_families

from longmix.tables.storage import column_bytes, column_of_bytes
from longmix.tables.table import Table
from longmix_service.store.tables import metadata
from tests.service.api import connected, fit, ok, outcome, refused, study, submit, upload
from tests.service.live import WAIT, eventually

ZSTD_FRAME = bytes.fromhex("28b52ffd")
DASHBOARD = "https://dashboard.example.org"


def metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        (sample.name, *sorted(sample.labels.values())): sample.value for each in families for sample in each.samples
    }


def test_the_migrations_build_the_schema_that_the_code_uses(server):
    options = {"include_name": lambda name, kind, _: kind != "table" or name in metadata.tables}
    with connected(server.database_url) as connection:
        assert compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []


def test_probes_and_metrics(client):
    assert ok(client.get("/health/live")) == {"status": "ok"}
    assert ok(client.get("/health/ready"))["workers"] == 1
    dataset_id, before = upload(client), metrics(client)
    fit(client, dataset_id)
    code = outcome(client, submit(client, dataset_id, {"formula": "log(high) ~ (1 | id)"}))["error"]["code"]
    ok(client.delete(f"/v1/datasets/{dataset_id}?cascade=true"), 204)
    after = metrics(client)
    for key in [("longmix_job_seconds_count", "fit"), ("longmix_job_failures_total", *sorted([code, "fit"]))]:
        assert after[key] >= before.get(key, 0) + 1
    assert ("longmix_queue_depth",) in after


def test_logs_are_json_with_request_ids_and_without_cells(server, client):
    frame = study().replace({"id": {"S001": "PATIENT-X"}}).astype({"marker": object})
    frame.loc[0, "marker"] = "CELL-X"
    assert "CELL-X" in outcome(client, submit(client, upload(client, frame)))["error"]["detail"]
    response = client.get("/v1/models/PATIENT-X?subject=PATIENT-X", headers={"X-Request-Id": "trace-1"})
    assert response.headers["x-request-id"] == "trace-1"
    line = eventually(lambda: re.search(r"^.*trace-1.*$", server.log, re.MULTILINE))[0]
    assert json.loads(line).items() >= {"route": "/v1/models/{model_id}", "status": 422}.items()
    assert not re.search("PATIENT-X|CELL-X", server.log)


def test_a_librarys_warning_is_logged_without_its_text():
    script = "import warnings; from longmix_service import logs; logs.configure('INFO'); warnings.warn('CELL-X')"
    log = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr
    assert json.loads(log)["message"].startswith("UserWarning at ")
    assert "CELL-X" not in log


def test_the_docs_page_loads_only_from_the_service(client):
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert len(links) >= 3
    assert all("//" not in link and client.get(f"/{link}").status_code == 200 for link in links)


def test_unknown_routes_and_methods_get_problem_documents(client):
    refused(client.get("/v1/nothing"), 404, "not_found")
    refused(client.put("/v1/fits"), 405, "method_not_allowed")


@pytest.mark.parametrize("host", ["clinic.example.org", "localhost.example.org", "127.0.0.1.example.org:8000"])
def test_without_keys_a_foreign_host_is_refused(client, host):
    refused(client.get("/v1/datasets", headers={"Host": host}), 403, "foreign_host")


def test_without_keys_only_this_site_and_named_dashboards_may_write(server, client):
    def post(**headers):
        return client.post("/v1/datasets", content="a,b\n1,2\n", headers=headers)

    for headers in ({"Origin": "https://other.example.org"}, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}):
        assert "access-control-allow-origin" not in post(**headers).headers
        refused(post(**headers), 403, "cross_site_request")
    ok(post(Origin=server.url), 201)
    assert post(Origin=DASHBOARD).headers["access-control-allow-origin"] == DASHBOARD
    asked = {"Origin": DASHBOARD, "Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "prefer"}
    assert client.options("/v1/fits", headers=asked).status_code == 200


def test_a_cascade_leaves_no_copy_of_the_rows(server, client):
    mark = "ERASE-ME"
    rows = study().assign(id=mark + study().id).to_dict("records")
    spec = {"formula": "marker ~ years + (1 | id)", "time": "years", "where": {"id": [row["id"] for row in rows[:200]]}}
    done = ok(client.post("/v1/fits", json={"data": rows, "spec": spec}, headers=WAIT | {"Idempotency-Key": "erase"}))
    model, dataset = f"/v1/models/{done['model_id']}", f"/v1/datasets/{done['dataset_id']}"
    prediction = {"subjects": [f"{mark}S001"], "times": [1]}
    ok(client.post(f"{model}/predictions", json=prediction))
    ok(client.get(f"{model}/diagnostics"))
    ok(client.post(f"{model}/bootstraps", json={"replicates": 2}, headers=WAIT))
    ok(client.post(f"{dataset}/reshape", json={"columns": ["marker", "exposure"]}), 201)

    def spelt_out(table, row):
        return column_of_bytes(row.content).cells.texts() if table.name == "dataset_columns" else tuple(row)

    def tables_with_copies():
        everything = sa.MetaData()
        with connected(server.database_url) as connection:
            for schema in {None, "dbos"} if connection.dialect.name == "postgresql" else {None}:
                everything.reflect(connection, schema)
            return {
                name
                for name, table in everything.tables.items()
                if mark in str([spelt_out(table, row) for row in connection.execute(table.select())])
            }

    def file_holds(content):
        return any(content in each.read_bytes() for each in file.parent.glob(f"{file.name}*"))

    file, is_sqlite = Path(server.database_url.removeprefix("sqlite:///")), server.database_url.startswith("sqlite")
    # A stored column is compressed. Its frames are the offsets of the distinct ids, their text, and each row's code.
    *_, packed_ids, _ = column_bytes(Table.from_rows(rows).column("id")).split(ZSTD_FRAME)
    packed_ids = packed_ids[:40]
    assert not is_sqlite or (file_holds(mark.encode()) and file_holds(packed_ids))
    assert tables_with_copies() >= {"datasets", "dataset_columns", "model_pages", "diagnostics", "jobs"}
    refused(client.delete(dataset), 409, "dataset_in_use")
    ok(client.delete(f"{dataset}?cascade=true"), 204)
    assert tables_with_copies() == set()
    refused(client.post(f"{model}/predictions", json=prediction), 404, "not_found")
    if is_sqlite:
        assert file.stat().st_mode & 0o077 == 0
        assert not file_holds(mark.encode()) and not file_holds(packed_ids)
