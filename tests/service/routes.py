"""A working request for every operation in the OpenAPI schema, built from the schema's own examples."""

import json
import re
from dataclasses import dataclass

from tests.service.api import biomarkers, fit, ok, study, upload
from tests.service.live import WAIT


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    roles: list
    body: object
    description: str

    @property
    def names_a_resource(self):
        return "_id}" in self.path or "_example" in json.dumps(self.body)

    def send(self, client, ids, headers=None):
        """`ids` gives the path's parameters, and may replace the example ids in the body."""
        body = re.sub(r"\w+_example\w*", lambda example: ids.get(example[0], example[0]), json.dumps(self.body))
        content = None if self.body is None else body
        headers = {"Content-Type": "application/json", **WAIT, **(headers or {})}
        return client.request(self.method, self.path.format(**ids), content=content, headers=headers)


def operations(schema):
    """The data routes, with deletions last and in an order that leaves each something to delete."""
    found = [
        Operation(method.upper(), path, each.get("x-roles"), _example(schema, each), each.get("description"))
        for path, methods in schema["paths"].items()
        for method, each in methods.items()
        if path.startswith("/v1/")
    ]
    return sorted(
        found, key=lambda each: (each.method == "DELETE", each.method == "DELETE" and "datasets" in each.path)
    )


def _example(schema, operation):
    if "requestBody" not in operation:
        return None
    media = operation["requestBody"]["content"]["application/json"]
    if "example" in media:
        return media["example"]
    return schema["components"]["schemas"][media["schema"]["$ref"].rpartition("/")[2]]["examples"][0]


def resources(client):
    """Make one of each resource, and return a value for each path parameter."""
    dataset_id = upload(client, study().drop(columns="high"))
    model_id = fit(client, dataset_id)["model_id"]
    bootstrap = client.post(f"/v1/models/{model_id}/bootstraps", json={"replicates": 2}, headers=WAIT)
    panel = fit(client, upload(client, biomarkers(3)), by="analyte")
    ids = {"dataset_id": dataset_id, "model_id": model_id, "fit_id": panel["id"], "bootstrap_id": ok(bootstrap)["id"]}
    stand_ins = {"dataset_example": dataset_id, "model_example": model_id, "model_example_simpler": model_id}
    return ids | stand_ins | {"name": "trajectories"}
