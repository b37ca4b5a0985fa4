import gzip
import hashlib
import io
import socket
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

from longmix_service.api.bodies import LARGEST_BODIES_HELD
from longmix_service.store.datasets import PART_BYTES
from tests.service.api import fit, ok, refused, study, upload
from tests.service.live import eventually

WIDE = "id,week_0,week_4\n007,4.1,3.6\n7,5.2,\n"


def test_the_document_shows_what_was_understood(client):
    content = b"id,dose,result\n007,1,<0.8\n7,,2.5\n"
    response = client.post("/v1/datasets?name=lb.csv", content=content)
    dataset = ok(response, 201)
    assert (dataset["name"], dataset["n_rows"], dataset["sha256"]) == ("lb.csv", 2, hashlib.sha256(content).hexdigest())
    assert [(column["type"], column["n_missing"], column["n_censored"]) for column in dataset["columns"]] == [
        ("text", 0, 0),
        ("number", 1, 0),
        ("number", 0, 1),
    ]
    assert ok(client.get(response.headers["location"])) == dataset
    assert ok(client.get("/v1/datasets?limit=1"))["datasets"] == [dataset]


def test_every_way_of_sending_a_table_gives_the_same_fit(client):
    text, stata = study().to_csv(index=False), io.BytesIO()
    study().to_stata(stata, write_index=False)
    ways = [
        {"content": gzip.compress(text.encode())},
        {"content": stata.getvalue(), "params": {"name": "study.dta"}},
        {"json": study().to_dict("records")},
        {"files": {"file": ("study.csv", text)}},
        {"content": study().to_csv(index=False, sep=";", decimal=","), "params": {"decimal": ",", "delimiter": ";"}},
    ]
    expected = fit(client, upload(client))["model"]["log_likelihood"]
    for way in ways:
        dataset = ok(client.post("/v1/datasets", **way), 201)
        assert fit(client, dataset["id"])["model"]["log_likelihood"] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"content": b""}, 422),
        ({"content": b"PAR1\x00 cut short"}, 422),
        ({"content": WIDE, "params": {"delimeter": ";"}}, 422),
        ({"content": b"--x\r\nbroken", "headers": {"content-type": "multipart/form-data; boundary=x"}}, 422),
        ({"files": {"a": ("a.csv", WIDE), "b": ("b.csv", WIDE)}}, 422),
        ({"content": b"1\n" * 2**22}, 413),
        ({"content": gzip.compress(b"1\n" * 2**26)}, 413),
    ],
    ids=["empty", "damaged", "misspelt option", "broken form", "two files", "large", "large when unpacked"],
)
def test_a_bad_upload_is_refused_and_stores_nothing(client, request_, status):
    before = ok(client.get("/v1/datasets?limit=0"))["total"]
    response = client.post("/v1/datasets", **request_)
    refused(response, status, response.json()["code"])
    assert ok(client.get("/v1/datasets?limit=0"))["total"] == before


def test_a_body_of_unstated_length_is_limited_too(client):
    refused(client.post("/v1/datasets", content=(b"1\n" * 2**19 for _ in range(5))), 413, "too_large")


def test_large_uploads_are_turned_away_while_others_fill_the_memory_for_them(client):
    large = b"a,b\n" + b"1,2\n" * 2**19
    head = b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\nExpect: 100-continue\r\n\r\n"
    with ExitStack() as stack:

        def announced(size):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port)))
            connection.sendall(head % size)
            return connection if connection.recv(100).startswith(b"HTTP/1.1 100") else None

        unfinished = [announced(2**22) for _ in range(LARGEST_BODIES_HELD)]
        ok(client.post("/v1/datasets", content=large), 201)
        for connection in unfinished:
            connection.sendall(b"1" * 4_000_000)
        eventually(lambda: not announced(len(large)))
        refused(client.post("/v1/datasets", content=large), 429, "too_many_uploads")
        upload(client)
    eventually(lambda: client.post("/v1/datasets", content=large).status_code == 201)


def test_a_column_of_several_parts_comes_back_whole(client):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.arange(200_000) // 4, "y": random.normal(size=200_000).round(6)})
    assert frame.y.nbytes > PART_BYTES
    model = fit(client, upload(client, frame), {"formula": "y ~ 1 + (1 | id)"})["model_id"]
    [intercept] = ok(client.get(f"/v1/models/{model}"))["fixed_effects"]
    assert intercept["estimate"] == pytest.approx(frame.y.mean(), rel=1e-9)


def test_derived_datasets_record_their_source_and_go_with_it(client):
    wide = ok(client.post("/v1/datasets", content=WIDE), 201)["id"]
    arms = ok(client.post("/v1/datasets", content="id,arm\n007,A\n7,B\n"), 201)["id"]
    long = ok(client.post(f"/v1/datasets/{wide}/reshape", json={"names_prefix": "week_", "names_to": "week"}), 201)
    joined = ok(client.post(f"/v1/datasets/{long['id']}/join", json={"dataset_id": arms, "on": ["id"]}), 201)
    assert (joined["n_rows"], [column["name"] for column in joined["columns"]]) == (4, ["id", "week", "value", "arm"])
    assert (long["source"]["dataset_id"], joined["source"]["join"]["dataset_id"]) == (wide, arms)

    refused(client.delete(f"/v1/datasets/{arms}"), 409, "dataset_in_use")
    ok(client.delete(f"/v1/datasets/{wide}?cascade=true"), 204)
    refused(client.get(f"/v1/datasets/{joined['id']}"), 404, "not_found")
    ok(client.delete(f"/v1/datasets/{arms}"), 204)
