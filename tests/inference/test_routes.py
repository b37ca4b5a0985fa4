"""The inference routes give what the library gives."""

import io

import pandas as pd
import pytest

import longmix
from tests.inference.trial import DIRECTORY, fit
from tests.service.live import WAIT, running_service

SMALL, LARGE, FEWER_ROWS = "y ~ arm + t + (1 | id)", "y ~ arm * t + (1 | id)", "gap ~ arm + t + (1 | id)"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("service")) as server:
        client, content = server.client, (DIRECTORY / "inference.csv").read_bytes()
        dataset = client.post("/v1/datasets?name=trial.csv", content=content).json()["id"]
        orders = {
            formula: {"dataset_id": dataset, "spec": {"formula": formula}} for formula in (SMALL, LARGE, FEWER_ROWS)
        }
        yield (
            client,
            {
                key: client.post("/v1/fits", json=order, headers=WAIT).json()["model_id"]
                for key, order in orders.items()
            },
        )


@pytest.mark.parametrize(
    ("question", "body", "tables"),
    [
        ("anova", None, ["terms"]),
        ("contrasts", {"weights": [{"t": 1}, {"arm[B]": 1}]}, ["contrasts"]),
        ("marginal-means", {"factor": "arm"}, ["means", "contrasts"]),
        ("marginal-slopes", {"of": "t", "factor": "arm"}, ["slopes", "contrasts"]),
    ],
)
def test_questions_as_json_and_csv(service, question, body, tables):
    client, ids = service
    method, url = "POST" if body else "GET", f"/v1/models/{ids[LARGE]}/{question}"
    library = getattr(fit(LARGE), question.replace("-", "_"))(**body or {})
    expected = pytest.approx([row.p_value for table in tables for row in getattr(library, table)])
    reply = client.request(method, url, json=body).json()
    assert [row["p_value"] for table in tables for row in reply[table]] == expected
    assert (
        pd.read_csv(io.StringIO(client.request(method, f"{url}?format=csv", json=body).text)).p_value.tolist()
        == expected
    )


def test_a_comparison_names_its_models_and_refuses_other_rows(service):
    client, ids = service
    reply = client.post("/v1/comparisons", json={"model_ids": [ids[SMALL], ids[LARGE]]}).json()
    assert [model["id"] for model in reply["models"]] == [ids[SMALL], ids[LARGE]]
    assert reply["tests"][0]["p_value"] == pytest.approx(longmix.compare([fit(SMALL), fit(LARGE)]).tests[0].p_value)
    refused = client.post("/v1/comparisons", json={"model_ids": [ids[SMALL], ids[FEWER_ROWS]]})
    assert (refused.status_code, refused.json()["code"]) == (422, "different_rows")
    assert client.post("/v1/comparisons", json={"model_ids": [ids[SMALL], "model_absent"]}).status_code == 404


def test_a_queued_bootstrap_equals_the_librarys(service):
    client, ids = service
    request = {"replicates": 20, "seed": 3, "against": {"formula": SMALL}}
    job = client.post(f"/v1/models/{ids[LARGE]}/bootstraps", json=request, headers=WAIT).json()
    assert (job["status"], job["result"]["test"]["p_value"]) == (
        "succeeded",
        fit(LARGE).bootstrap(**request).test.p_value,
    )
