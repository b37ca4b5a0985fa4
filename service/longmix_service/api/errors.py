"""Failures as HTTP replies. None of them repeats what the request held."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from longmix.schemas.base import fault_text
from longmix_service.problems import ProblemError, explained

MEDIA_TYPE = "application/problem+json"
FAULTS_LISTED = 5
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "2"}}


def problem_response(error: Exception) -> Response:
    problem = explained(error).problem
    return Response(problem.model_dump_json(exclude_none=True), problem.status, HEADERS.get(problem.status), MEDIA_TYPE)


async def handle(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return problem_response(_invalid(error))
    if not isinstance(error, HTTPException):
        return problem_response(error)
    # FastAPI wraps whatever goes wrong while it reads a body.
    if isinstance(error.__cause__, ProblemError):
        return problem_response(error.__cause__)
    status = HTTPStatus(error.status_code)
    detail = f"{error.detail.rstrip('.')}. The routes are described at /docs."
    response = problem_response(ProblemError(status.value, status.name.lower(), detail))
    response.headers.update(error.headers or {})
    return response


def _invalid(error: RequestValidationError) -> ProblemError:
    if isinstance(error.body, bytes):
        return ProblemError(
            415, "unsupported_media_type", "Send the body as JSON, with Content-Type: application/json."
        )
    faults = error.errors()
    listed = "; ".join(map(_fault, faults[:FAULTS_LISTED]))
    return ProblemError(422, "invalid_request", listed + ("; and more." if len(faults) > FAULTS_LISTED else "."))


def _fault(fault: Mapping[str, Any]) -> str:
    """FastAPI starts each place with `body` or `query`, which adds nothing to a field's name."""
    return fault_text({**fault, "loc": fault["loc"][1:] or fault["loc"]})
