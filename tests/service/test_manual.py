"""The manual's commands run as written. Those for Docker and backups need programs that the tests do not have."""

import json
import re
import shlex
import shutil
import subprocess

import pyreadstat
import pytest

import longmix
from tests.service.live import ROOT, run_command, running_service

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = [
    block
    for page in PAGES
    for block in re.findall(r"^```sh\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
]
LINES = [line for block in BLOCKS for line in block.splitlines()]


@pytest.fixture
def folder(tmp_path):
    """Holds the files that the examples name."""
    study = longmix.example_study()
    study.assign(bili=study.marker).to_csv(tmp_path / "study.csv", index=False)
    long = study.melt(["id", "years", "arm"], ["marker", "exposure"], var_name="protein", value_name="npx")
    long.assign(week=52 * long.years).to_parquet(tmp_path / "proteins.parquet")
    codes = long.protein.map({"marker": "ALT", "exposure": "AST"})
    pyreadstat.write_xport(long.assign(PARAMCD=codes), str(tmp_path / "lb.xpt"))
    (tmp_path / "spec.json").write_text(json.dumps({"formula": "npx ~ years + (1 | id)"}))
    return tmp_path


def printed(line, folder):
    done = run_command(*shlex.split(line, comments=True)[1:], cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("line", dict.fromkeys(line for line in LINES if line.startswith("longmix fit ")))
def test_fit_commands_print_their_estimates(line, folder):
    assert re.search("years|week", printed(line, folder))


def test_key_commands_create_list_and_revoke(folder):
    create, listing, revoke = (line for line in LINES if line.startswith("longmix keys "))
    printed(create, folder)
    before = printed(listing, folder)
    printed(revoke.replace("key_…", re.search(r"key_\w+", before)[0]), folder)
    assert "dashboard" in before != printed(listing, folder)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_curl_commands_lead_from_a_file_to_a_prediction(folder):
    [block] = (block for block in BLOCKS if block.startswith("API="))
    address, commands = block.split("\n", 1)
    with running_service(folder) as service:
        address, replies = address.replace("http://127.0.0.1:8000", service.url), ""
        for command in commands.split("\n\n"):
            command = re.sub(r"(dataset|model)_…", lambda stub: _id(stub[1], replies), command)  # noqa: B023
            script = f"export no_proxy=127.0.0.1\n{address}\n{command}"
            reply = subprocess.run(["sh", "-c", script], cwd=folder, capture_output=True, text=True, check=True).stdout
            replies += reply
    assert [row["conditioned_on"] for row in json.loads(reply)["predictions"]] == ["fitted_rows"] * 4


def _id(kind, replies):
    found = re.search(rf"{kind}_[0-9a-f]{{20}}", replies)
    return found[0] if found else ""
