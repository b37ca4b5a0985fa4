import io

import pandas as pd
import pytest

import longmix
from tests.service.live import running_service

SPEC = {"formula": "marker ~ years + arm + (1 | id)"}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("alternatives")) as server:
        yield server.client


@pytest.fixture(scope="module")
def rows():
    return longmix.example_study(30).to_dict("records")


def test_a_stored_dataset_gets_the_librarys_answer(client, rows):
    dataset = client.post("/v1/datasets", json=rows).json()
    reply = client.post("/v1/alternatives", json={"dataset_id": dataset["id"], "spec": SPEC}).json()
    expected = longmix.alternatives(rows, SPEC).terms[1]
    for method in (entry["method"] for entry in reply["methods"]):
        assert reply["terms"][1][method] == pytest.approx(getattr(expected, method).model_dump())


def test_inline_rows_come_back_as_a_row_for_each_estimate(client, rows):
    reply = client.post("/v1/alternatives", json={"data": rows, "spec": SPEC}, headers={"Accept": "text/csv"})
    counts = pd.read_csv(io.StringIO(reply.text)).method.value_counts().to_dict()
    assert counts == {"mixed": 3, "fixed_effects": 1, "gee": 3, "least_squares": 3}


def test_bad_requests_are_refused(client, rows):
    assert client.post("/v1/alternatives", json={"dataset_id": "absent", "spec": SPEC}).status_code == 404
    reply = client.post("/v1/alternatives", json={"data": rows, "spec": {"formula": "marker ~ dose + (1 | id)"}})
    assert (reply.status_code, reply.json()["code"]) == (422, "unknown_column")
