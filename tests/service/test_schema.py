import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.service.api import ok
from tests.service.routes import operations, resources

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
CASES_PER_OPERATION = 6


def test_every_operation_is_described_and_its_example_runs(client):
    made = {name: value for name, value in resources(client).items() if "example" not in name}
    ids = made | {"dataset_id": "dataset_example", "model_id": "model_example"}
    for route in operations(ok(client.get("/openapi.json"))):
        assert route.description, route.path
        if route.method != "DELETE":
            response = route.send(client, ids)
            assert response.is_success, (route.path, response.text)
            assert '"status":"failed"' not in response.text or route.method == "GET", route.path


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode), ids=lambda mode: mode.value)
def test_generated_requests_find_no_server_error_and_no_undocumented_reply(client, server, mode):
    ids = resources(client)
    schema = schemathesis.openapi.from_dict(ok(client.get("/openapi.json")))
    found = sorted((each.ok() for each in schema.get_all_operations()), key=lambda each: each.method == "delete")
    for operation in found:
        if mode.is_negative and not (operation.body or operation.query):
            continue

        @settings(
            max_examples=CASES_PER_OPERATION,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(mode))
        def check(case):
            # Real ids take the request past the 404. Waiting for a generated bootstrap could take minutes.
            case.path_parameters.update({name: ids[name] for name in case.path_parameters if name.endswith("_id")})
            case.headers.pop("prefer", None)
            case.call_and_validate(base_url=server.url, checks=CHECKS)

        check()
    for job in ok(client.get("/v1/bootstraps"))["bootstraps"]:
        ok(client.post(f"/v1/bootstraps/{job['id']}/cancel"))
