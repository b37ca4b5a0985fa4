import pandas as pd
import pytest

import longmix
from tests.charts.schema import validate
from tests.charts.studies import DECLARED, SPECS, layers
from tests.service.live import WAIT

MODEL = "/v1/models/model_example"


def test_every_listed_chart_is_served(server):
    names = [entry["name"] for entry in server.client.get(f"{MODEL}/plots").json()["plots"]]
    assert "trajectories" in names and "exposure_response" not in names
    for name in names:
        validate(server.client.get(f"{MODEL}/plots/{name}").raise_for_status().json())


@pytest.mark.parametrize(
    ("format", "media_type", "start"), [("svg", "image/svg+xml", b"<svg"), ("png", "image/png", b"\x89PNG")]
)
def test_a_chart_comes_as_a_picture(server, format, media_type, start):
    reply = server.client.get(f"{MODEL}/plots/subject", params={"subject": "S007", "until": 4, "format": format})
    assert reply.headers["content-type"] == media_type and reply.content.startswith(start)
    assert "default-src 'none'" in reply.headers["content-security-policy"]


@pytest.mark.parametrize(
    ("path", "status", "code"),
    [
        (f"{MODEL}/plots/exposure_response", 422, "not_applicable"),
        (f"{MODEL}/plots/subject?subject=nobody", 422, "unknown_subject"),
        (f"{MODEL}/plots/subject?untill=3", 422, "invalid_request"),
        (f"{MODEL}/plots/pie", 422, "invalid_request"),
        ("/v1/models/model_none/report", 404, "not_found"),
        ("/v1/fits/fit_none/plots/volcano", 404, "not_found"),
    ],
)
def test_refusals(server, path, status, code):
    reply = server.client.get(path)
    assert (reply.status_code, reply.json()["code"]) == (status, code)


def test_an_aggregate_key_sees_no_subject(server):
    aggregate = {"Authorization": f"Bearer {server.keys['aggregate']}"}
    listed = {entry["name"] for entry in server.client.get(f"{MODEL}/plots", headers=aggregate).json()["plots"]}
    assert listed == {"marginal_means", "variogram", "correlation"}
    for entry in server.client.get(f"{MODEL}/plots").json()["plots"]:
        reply = server.client.get(f"{MODEL}/plots/{entry['name']}", headers=aggregate)
        assert reply.status_code == (200 if entry["name"] in listed else 403) and "S0" not in reply.text
    assert server.client.get(f"{MODEL}/report", headers=aggregate).status_code == 403
    assert server.client.post(f"{MODEL}/plots/subject", json={}, headers=aggregate).status_code == 403


def test_the_report_names_its_model_and_dataset(server):
    reply = server.client.get(f"{MODEL}/report")
    assert reply.headers["content-type"] == "text/html; charset=utf-8"
    assert (
        "model_example" in reply.text and server.client.get(MODEL).json()["provenance"]["dataset_sha256"] in reply.text
    )


def test_a_declared_model_has_a_report_and_charts_of_what_it_is_given(server):
    model = server.client.post("/v1/models", json={"spec": SPECS["declared"], "parameters": DECLARED}).headers[
        "Location"
    ]
    assert "declared from known parameters" in server.client.get(f"{model}/report").text
    chart = server.client.post(f"{model}/plots/subject", json={"history": [{"years": 0, "marker": 61}], "until": 2})
    assert layers(chart.json(), "point", "Measurement")[0].y.tolist() == [61]
    assert len(layers(server.client.get(f"{model}/plots/correlation?times=0&times=1").json(), "rect")[0]) == 4


def test_a_panel_has_a_volcano_chart(server):
    rows = pd.concat([longmix.example_study(20, seed).assign(analyte=f"P{seed}") for seed in range(3)])
    order = {"data": rows.to_dict("records"), "by": "analyte", "spec": {"formula": "marker ~ years + (1 | id)"}}
    fit = server.client.post("/v1/fits", json=order, headers=WAIT).headers["Location"]
    (dots,) = layers(server.client.get(f"{fit}/plots/volcano", params={"term": "years"}).json(), "circle", "Higher")
    assert sorted(dots.Biomarker) == ["P0", "P1", "P2"]


def test_the_page_allows_no_inline_script_and_no_other_host(server):
    policy = server.client.get("/", headers={"Authorization": ""}).headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self';" in policy and "unsafe" not in policy
