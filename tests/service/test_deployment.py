"""The Dockerfile and the compose file, replayed as plain processes, since tests have no Docker engine."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.service.api import fit, model_count, ok, outcome, refused, submit, upload
from tests.service.live import ROOT, Process, environment, run_command

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def test_the_compose_topology_starts_at_once_on_an_empty_database(launch):
    apis = [launch(*COMPOSE["api"]["command"]) for _ in range(2)]
    workers = [launch(*COMPOSE["worker"]["command"]) for _ in range(COMPOSE["worker"]["deploy"]["replicas"])]
    for process in apis + workers:
        process.ready()
    one, other = (api.client for api in apis)
    assert ok(one.get("/health/ready"))["workers"] == len(workers)
    health_check = json.loads(re.search(r"^HEALTHCHECK.* CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
    subprocess.run([sys.executable, *health_check[1:]], env={"LONGMIX_PORT": str(one.base_url.port)}, check=True)

    dataset_id = upload(one)
    done = [outcome(one, fit_id) for fit_id in [submit(other, dataset_id) for _ in range(12)]]
    assert model_count(other, dataset_id) == 12
    # What one API process deletes is gone from the other's cache by the time of the reply.
    model, request = f"/v1/models/{done[0]['model_id']}", {"subjects": ["S001"], "times": [1]}
    for _ in range(3):
        ok(other.post(f"{model}/predictions", json=request))
    ok(one.delete(model), 204)
    refused(other.post(f"{model}/predictions", json=request), 404, "not_found")


def test_the_compose_file_has_no_default_secret_and_the_image_is_not_root():
    secrets = [
        value for service in COMPOSE.values() for name, value in service["environment"].items() if "PASS" in name
    ]
    assert len(secrets) == 3
    assert all(value.startswith("${POSTGRES_PASSWORD:?") for value in secrets)
    assert int(re.findall(r"^USER (\d+)", DOCKERFILE, re.MULTILINE)[-1]) > 0


def test_without_keys_the_service_will_not_listen_beyond_this_machine(tmp_path):
    refusal = run_command("serve", "--host", "0.0.0.0", "--port", "0", cwd=tmp_path)
    assert refusal.returncode == 2
    assert "longmix keys create" in refusal.stderr


@pytest.mark.skipif(
    not os.environ.get("LONGMIX_TEST_INSTALL"),
    reason="The image's install steps download every dependency: set LONGMIX_TEST_INSTALL=1 to replay them",
)
def test_the_images_install_steps_give_a_service_that_fits(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "longmix"
    source.mkdir()
    env = {name: value for name, value in environment(port=0, workers=1).items() if name != "PYTHONPATH"}
    build_stage = DOCKERFILE.split("\nFROM ")[0].replace("/opt/longmix", str(installed))
    for instruction, *words in map(shlex.split, filter(None, build_stage.splitlines())):
        if instruction == "COPY":
            for name in words[:-1]:
                copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
                copy(ROOT / name, source / words[-1])
        elif instruction == "RUN":
            subprocess.run(
                [sys.executable if word == "python" else word for word in words], cwd=source, env=env, check=True
            )
    shutil.rmtree(source)
    with Process(tmp_path, "serve", command=[installed / "bin" / "longmix"], env=env) as service:
        client = service.ready().client
        model_id = fit(client, upload(client))["model_id"]
        for path in ("/", "/docs", f"/v1/models/{model_id}/report"):
            assert client.get(path).is_success, path
