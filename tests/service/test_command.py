import hashlib
import json
import subprocess
import sys

import pytest

import longmix
from longmix_service.cli import main
from tests.service.api import SPEC, biomarkers, study
from tests.service.live import environment


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "study.csv"
    study().to_csv(path, index=False)
    return path


def run(capsys, *arguments):
    status = main(list(map(str, arguments)))
    return status, *capsys.readouterr()


def test_fit_prints_the_librarys_summary_and_writes_a_report(capsys, file, tmp_path):
    report = tmp_path / "report.html"
    status, output, _ = run(capsys, "fit", file, "--formula", SPEC["formula"], "--time", "years", "--report", report)
    assert (status, output) == (0, f"{longmix.fit(study(), SPEC)}\n")
    assert hashlib.sha256(file.read_bytes()).hexdigest() in report.read_text(encoding="utf-8")


def test_options_override_a_spec_file_and_settle_how_the_file_is_read(capsys, file, tmp_path):
    spec = tmp_path / "spec.json"
    spec.write_text(json.dumps(SPEC | {"method": "reml"}), encoding="utf-8-sig")
    study().assign(marker=[-999, *study().marker[1:]]).to_csv(file, index=False)
    more = ["--correlation", "car1", "--where", "sex=F", "--where", "sex=M"]
    _, output, _ = run(capsys, "fit", file, "--spec", spec, "--method", "ml", "--missing=-999", "--json", *more)
    model = json.loads(output)
    assert (model["residual"]["correlation"], model["spec"]["where"]) == ("car1", {"sex": ["F", "M"]})
    assert (model["spec"]["method"], model["n_observations"]) == ("ml", len(study()) - 1)


def test_a_panel_keeps_its_progress_apart_from_its_results(capsys, file):
    biomarkers(3).to_csv(file, index=False)
    _, output, progress = run(capsys, "fit", file, "--formula", SPEC["formula"], "--by", "analyte", "--json")
    assert [result["status"] for result in json.loads(output)["results"]] == ["succeeded", "failed", "succeeded"]
    assert "100%" in progress


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([], "--formula"),
        (["--formula", "marker ~ yeras + (1 | id)"], "Did you mean 'years'"),
        (["--formula", SPEC["formula"], "--method", "best"], "method"),
        (["--spec", "absent.json"], "absent.json"),
        (["--spec", __file__], "not JSON"),
    ],
)
def test_bad_input_is_one_line_and_exit_status_2(capsys, file, arguments, named):
    status, output, message = run(capsys, "fit", file, *arguments)
    assert (status, output, message.count("\n")) == (2, "", 1)
    assert named in message


@pytest.mark.parametrize(
    ("name", "value"),
    [("LONGMIX_DATABASE_URL", "mysql://host/name"), ("LONGMIX_CORS_ORIGINS", "*"), ("LONGMIX_PORT", "x")],
)
def test_a_bad_setting_is_named(capsys, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    monkeypatch.setattr("longmix_service.logs.configure", lambda level: None)
    status, _, message = run(capsys, "keys", "list")
    assert status == 2
    assert name in message


def test_fitting_a_file_loads_nothing_of_the_server(file):
    script = "import sys; from longmix_service.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "fit", file, "--formula", SPEC["formula"]]
    loaded = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True).stdout.split()
    assert "longmix.model" in loaded
    assert not {"fastapi", "sqlalchemy", "dbos"} & set(loaded)
