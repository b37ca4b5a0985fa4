import csv
import io

import pytest

import longmix
from tests.service.api import SPEC, biomarkers, fit, model_count, ok, refused, study, upload
from tests.service.live import WAIT

MODEL = "/v1/models/model_example"


@pytest.fixture(scope="module")
def library():
    return longmix.fit(longmix.example_study(), SPEC)


def table(response):
    assert response.headers["content-type"].startswith("text/csv"), response.text
    return list(csv.DictReader(io.StringIO(response.text, newline="")))


@pytest.mark.parametrize("n_times", [2, 500], ids=["in the API process", "in a child"])
def test_predictions_equal_the_librarys_each_time(client, library, n_times):
    request = {"subjects": ["S001", "S002"], "times": [step / n_times for step in range(n_times)]}
    expected = [pytest.approx(each.latent.model_dump()) for each in library.predict(**request).predictions]
    for _ in range(3):
        assert [
            each["latent"] for each in ok(client.post(f"{MODEL}/predictions", json=request))["predictions"]
        ] == expected


def test_a_cached_model_reads_further_pages_as_subjects_need_them(client):
    large = biomarkers(40, subjects=100).assign(id=lambda frame: frame.id + frame.analyte).query("analyte != 'b1'")
    path = f"/v1/models/{fit(client, upload(client, large))['model_id']}/predictions"
    model = longmix.fit(large, SPEC)
    assert len(model.save().pages) > 5
    for subject in large.id.unique()[::150]:
        request = {"subjects": [subject], "times": [1]}
        expected = model.predict(**request).predictions[0].latent.estimate
        assert ok(client.post(path, json=request))["predictions"][0]["latent"]["estimate"] == pytest.approx(expected)


def test_a_bad_question_names_its_fault(client):
    request = {"rows": [{"id": "S001", "years": 1, "arm": "Z"}]}
    response = client.post(f"{MODEL}/predictions", json=request)
    assert "'Z'" in refused(response, 422, response.json()["code"])["detail"]
    refused(client.post("/v1/models/nothing/predictions", json=request), 404, "not_found")
    refused(client.post(f"{MODEL}/predictions", json={"row": []}), 422, "invalid_request")
    assert "'limit'" in refused(client.get(f"{MODEL}/residuals?limt=1"), 422, "invalid_request")["detail"]


def test_a_declared_model_answers_what_needs_no_data(client):
    parameters = {"fixed_effects": {"Intercept": 10}, "random_effects": [[4]], "residual": {"variance": 1}}
    response = client.post("/v1/models", json={"spec": {"formula": "y ~ 1 + (1 | id)"}, "parameters": parameters})
    path = response.headers["location"]
    assert ok(response, 201) == ok(client.get(path))
    covariance = ok(client.post(f"{path}/covariance", json={"rows": [{}, {}]}))
    assert covariance["marginal"] == [pytest.approx([5, 4]), pytest.approx([4, 5])]
    refused(client.get(f"{path}/residuals"), 422, "not_applicable")
    refused(client.post(f"{path}/bootstraps", json={}), 422, "not_applicable")


def test_tables_come_in_pages_and_as_csv(client, library):
    page = ok(client.get(f"{MODEL}/residuals?limit=2&offset=3"))
    assert (page["total"], [row["row"] for row in page["rows"]]) == (len(study()), [3, 4])
    response = client.get(f"{MODEL}/residuals", headers={"Accept": "text/csv"})
    assert len(table(response)) == int(response.headers["x-total-count"]) == len(study())
    assert float(table(response)[3]["normalised"]) == page["rows"][0]["normalised"]
    terms = [effect.term for effect in library.summary().fixed_effects]
    assert [row["term"] for row in table(client.get(f"{MODEL}?format=csv"))] == terms
    (row,) = table(client.post(f"{MODEL}/predictions?format=csv", json={"subjects": ["S001"], "times": [1]}))
    assert float(row["latent.lower"]) < float(row["latent.estimate"])
    assert "curvature" in [row["name"] for row in table(client.get(f"{MODEL}/diagnostics?format=csv"))]


def test_a_table_without_rows_keeps_its_header(client):
    panel = f"/v1/fits/{fit(client, upload(client, biomarkers(3)), by='analyte')['id']}/results"
    for path in (f"{MODEL}/residuals", f"{MODEL}/random-effects", panel):
        (header,) = client.get(f"{path}?format=csv&limit=0").text.splitlines()
        whole = table(client.get(f"{path}?format=csv"))[0]
        assert set(header.split(",")) == {name for name in whole if not name.startswith("reference_levels.")}


def test_csv_cells_never_start_a_formula_and_numbers_stay_numbers(client):
    names = {"S001": "=1+1", "S002": "@SUM(A1)", "S003": "-2+3", "S004": "+4*5"}
    model_id = fit(client, upload(client, study().replace({"id": names})))["model_id"]
    rows = table(client.get(f"/v1/models/{model_id}/random-effects?format=csv"))
    assert {f"'{name}" for name in names.values()} <= {row["subject"] for row in rows}
    assert min(float(row["estimate"]) for row in rows) < 0


@pytest.mark.parametrize("count", [4, 160], ids=["whole", "in parts"])
def test_a_panel_equals_the_librarys(client, count):
    frame = biomarkers(count)
    dataset_id = upload(client, frame)
    path = f"/v1/fits/{fit(client, dataset_id, by='analyte')['id']}/results"
    results, expected = ok(client.get(path))["results"], longmix.fit_panel(frame, SPEC, by="analyte").results().results
    assert [(each["by"], each["status"]) for each in results] == [(each.by, each.status) for each in expected]
    adjusted = [effect.p_adjusted for each in expected for effect in each.fixed_effects]
    assert [effect["p_adjusted"] for each in results for effect in each["fixed_effects"]] == pytest.approx(
        adjusted, rel=1e-4
    )
    assert model_count(client, dataset_id) == count - 1
    last = ok(client.get(f"/v1/models/{results[-1]['model_id']}/residuals"))["rows"][-1]
    assert last["row"] == len(frame) - 1

    strongest = ok(client.get(path, params={"term": "years", "sort": "p_value", "limit": 3}))["results"]
    p_values = [each["fixed_effects"][0]["p_value"] for each in strongest]
    assert p_values == sorted(p_values)
    (failed,) = table(client.get(path, params={"status": "failed", "format": "csv"}))
    assert list(failed) == list(table(client.get(path, params={"status": "succeeded", "format": "csv"}))[0])
    assert (failed["by"], failed["error.status"]) == ("b1", "422")


def test_only_a_panel_has_results(client):
    refused(client.get(f"/v1/fits/{fit(client, 'dataset_example')['id']}/results"), 422, "not_applicable")


def test_a_bootstrap_is_a_seeded_job(client, library):
    request = {"replicates": 40, "seed": 3}
    response = client.post(f"{MODEL}/bootstraps", json=request, headers=WAIT)
    job, path = ok(response), response.headers["location"]
    expected = [each.upper for each in library.bootstrap(**request).intervals]
    assert [each["upper"] for each in job["result"]["intervals"]] == pytest.approx(expected, rel=1e-4)
    assert len(table(client.get(f"{path}?format=csv"))) == len(expected)
    assert ok(client.get("/v1/bootstraps?limit=1"))["bootstraps"] == [job]
    refused(client.get(f"/v1/fits/{job['id']}"), 404, "not_found")
    ok(client.delete(path), 204)
    refused(client.get(path), 404, "not_found")


@pytest.mark.parametrize(
    ("formula", "code"), [("marker ~ ((", "invalid_formula"), ("marker ~ yeras", "unknown_column")]
)
def test_a_bootstraps_smaller_model_is_checked_before_it_is_queued(client, formula, code):
    refused(client.post(f"{MODEL}/bootstraps", json={"against": {"formula": formula}}), 422, code)
