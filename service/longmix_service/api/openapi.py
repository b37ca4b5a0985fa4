"""The OpenAPI schema: FastAPI's, with problem documents in place of its own errors, and the role of each route."""

from typing import Any

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from longmix_service.api.errors import MEDIA_TYPE
from longmix_service.callers import ADMITTED

DESCRIPTION = """
Upload repeated measurements as a **dataset**, queue a **fit**, then ask its **model** questions.

The examples run as they stand on a service started with `longmix serve --example`.
Numbers keep full precision, and an undefined one is `null`.
An error is a problem document (RFC 9457) with a stable `code`, and a `detail` that says what to do.
"""
PROBLEMS = {
    "4XX": "The request is at fault: 401 no valid key, 403 not this role, 404, 409, 413 too large, 415, "
    "422 a problem with the spec or the data, 429 too many unfinished jobs or uploads.",
    "503": "The database is not available.",
}


def complete(app: FastAPI) -> dict[str, Any]:
    schema = FastAPI.openapi(app)
    problem = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for route in iter_route_contexts(app.routes):
        for method in route.methods or ():
            if operation := schema["paths"].get(route.path, {}).get(method.lower()):
                operation["responses"].pop("422", None)
                operation["responses"] |= {
                    code: {"description": text, "content": problem} for code, text in PROBLEMS.items()
                }
                for role in filter(None, (getattr(each.call, "role", None) for each in route.dependant.dependencies)):
                    operation |= {"security": [{"key": []}, {}], "x-roles": list(ADMITTED[role])}
    components = schema["components"]
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    description = "Needed once a key exists. Make one with `longmix keys create`."
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer", "description": description}}
    return schema
