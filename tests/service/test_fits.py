import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import longmix
from tests.service.api import SPEC, fit, model_count, ok, outcome, queue_table, refused, sql, study, submit, upload
from tests.service.live import WAIT

JSON = {"Content-Type": "application/json"}


def test_a_fit_is_accepted_then_gives_the_model_that_the_library_does(client):
    dataset_id = upload(client)
    response = client.post("/v1/fits", json={"dataset_id": dataset_id, "spec": SPEC})
    assert response.headers["location"] == f"/v1/fits/{ok(response, 202)['id']}"
    done = ok(client.get(response.headers["location"], headers=WAIT))
    assert (done["status"], done["progress"], done["error"]) == ("succeeded", 1, None)
    model = ok(client.get(f"/v1/models/{done['model_id']}"))
    assert model == done["model"]
    assert model["provenance"]["dataset_sha256"] == ok(client.get(f"/v1/datasets/{dataset_id}"))["sha256"]
    expected = longmix.fit(study(), SPEC).summary()
    assert model["fixed_effects"] == [pytest.approx(effect.model_dump()) for effect in expected.fixed_effects]


def test_estimates_and_checks_can_be_queried_in_sql(server, client):
    model = fit(client, upload(client))["model"]
    checks = ok(client.get(f"/v1/models/{model['id']}/diagnostics"))["checks"]

    def rows(columns, table):
        query = f"SELECT {columns} FROM {table} WHERE model_id = :id ORDER BY position"
        return sql(server.database_url, query, id=model["id"])

    assert rows("term, estimate", "fixed_effects") == [
        (each["term"], each["estimate"]) for each in model["fixed_effects"]
    ]
    (intercept, _), (covariance, slope) = model["random_effects"][0]["covariance"]
    variances = [row.estimate for row in rows("estimate", "variance_components")]
    assert variances == [intercept, covariance, slope, model["residual"]["variance"]]
    assert rows("name, status", "diagnostic_checks") == [(check["name"], check["status"]) for check in checks]
    assert sql(server.database_url, "SELECT converged, gradient_norm FROM models WHERE id = :id", id=model["id"]) == [
        (True, model["convergence"]["gradient_norm"])
    ]


def test_a_spec_is_checked_before_it_is_queued(client):
    before = ok(client.get("/v1/fits?limit=0"))["total"], ok(client.get("/v1/datasets?limit=0"))["total"]
    request = {"data": study().to_dict("records"), "spec": {"formula": "marker ~ yeras + (1 | id)"}}
    problem = refused(client.post("/v1/fits", json=request), 422, "unknown_column")
    assert "Did you mean 'years'" in problem["detail"]
    assert problem["position"] == 9
    assert (ok(client.get("/v1/fits?limit=0"))["total"], ok(client.get("/v1/datasets?limit=0"))["total"]) == before


def test_a_fault_in_the_rows_fails_the_fit_with_its_reason(client):
    dataset_id = upload(client)
    failed = outcome(client, submit(client, dataset_id, {"formula": "log(high) ~ years + (1 | id)"}))
    assert (failed["status"], failed["model"], failed["error"]["status"]) == ("failed", None, 422)
    assert "high" in failed["error"]["detail"]
    assert ok(client.get("/v1/fits", params={"dataset_id": dataset_id, "status": "failed"}))["fits"] == [failed]
    assert model_count(client, dataset_id) == 0


def test_columns_outside_the_formula_still_guard_against_pooling(client):
    pooled = study().assign(PARAMCD=["ALT", "AST"] * (len(study()) // 2) + ["ALT"] * (len(study()) % 2))
    assert "PARAMCD" in outcome(client, submit(client, upload(client, pooled)))["error"]["detail"]


@pytest.mark.parametrize(
    ("body", "headers", "status", "code"),
    [
        ('{"spec": ', JSON, 422, "invalid_json"),
        ('{"dataset_id": "\\ud800", "spec": {"formula": "y ~ x"}}', JSON, 422, "invalid_json"),
        ("[" * 100_000, JSON, 422, "invalid_json"),
        ('{"spec": {"formula": "y ~ x"}}', JSON, 422, "invalid_request"),
        ('{"data": [{"y": ["SECRET"]}], "spec": {"formula": "y ~ x"}}', JSON, 422, "invalid_request"),
        ('{"dataset_id": "d", "spec": {"formula": "y ~ x", "level": NaN}}', JSON, 422, "invalid_request"),
        ('{"dataset_id": "a\\u0000b", "spec": {"formula": "y ~ x"}}', JSON, 404, "not_found"),
        ('{"dataset_id": "SECRET", "spec": {"formula": "y ~ x"}}', {}, 415, "unsupported_media_type"),
        (" " * 2**21, JSON, 413, "too_large"),
    ],
    ids=["cut", "surrogate", "deep", "no data", "nested cell", "NaN", "NUL", "not JSON", "large"],
)
def test_a_bad_body_is_refused_without_being_echoed(client, body, headers, status, code):
    assert "SECRET" not in str(refused(client.post("/v1/fits", content=body, headers=headers), status, code))


def test_inline_rows_that_stand_for_a_huge_table_are_refused(client):
    ragged = [{f"c{number}": 1} for number in range(20_000)]
    refused(client.post("/v1/fits", json={"data": ragged, "spec": SPEC}), 413, "too_large")


def test_inline_rows_are_kept_only_while_something_uses_them(client):
    rows = study().to_dict("records")
    rows[0]["marker"] = float("nan")
    done = ok(client.post("/v1/fits", content=json.dumps({"data": rows, "spec": SPEC}), headers=WAIT | JSON))
    assert done["model"]["n_observations"] == len(rows) - 1
    ok(client.delete(f"/v1/models/{done['model_id']}"), 204)
    assert ok(client.get(f"/v1/fits/{done['id']}"))["model_id"] is None
    ok(client.get(f"/v1/datasets/{done['dataset_id']}"))
    ok(client.delete(f"/v1/fits/{done['id']}"), 204)
    refused(client.get(f"/v1/datasets/{done['dataset_id']}"), 404, "not_found")


def test_deleting_a_fit_keeps_its_model_unless_told_otherwise(client):
    dataset_id = upload(client)
    kept, dropped = fit(client, dataset_id), fit(client, dataset_id)
    assert ok(client.post(f"/v1/fits/{kept['id']}/cancel")) == kept
    ok(client.delete(f"/v1/fits/{kept['id']}"), 204)
    ok(client.delete(f"/v1/fits/{dropped['id']}?cascade=true"), 204)
    assert ok(client.get("/v1/models", params={"dataset_id": dataset_id}))["models"] == [kept["model"]]


def test_a_repeated_request_with_an_idempotency_key_makes_nothing_new(client):
    dataset_id = upload(client, **{"Idempotency-Key": "upload"})
    assert upload(client, **{"Idempotency-Key": "upload"}) == dataset_id
    request, headers = {"dataset_id": dataset_id, "spec": SPEC}, WAIT | {"Idempotency-Key": "fit"}
    with ThreadPoolExecutor(6) as clients:
        replies = list(clients.map(lambda _: ok(client.post("/v1/fits", json=request, headers=headers)), range(6)))
    assert len({reply["id"] for reply in replies}) == model_count(client, dataset_id) == 1
    other = request | {"spec": SPEC | {"method": "ml"}}
    refused(client.post("/v1/fits", json=other, headers=headers), 422, "idempotency_key_reused")


def test_the_queue_holds_no_pickle_and_no_rows(server, client):
    fit(client, upload(client))
    table = queue_table(server.database_url)
    assert set(sql(server.database_url, f"SELECT serialization FROM {table}")) <= {("portable_json",)}


def test_checking_inline_rows_stops_at_the_first_bad_one(client):
    rows = [{"id": "A", "marker": 1}, *[{"id": "A", "marker": [1]}] * 3]
    detail = refused(client.post("/v1/fits", json={"data": rows, "spec": SPEC}), 422, "invalid_request")["detail"]
    assert "data.1.marker" in detail
    assert "data.2" not in detail
