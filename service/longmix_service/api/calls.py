"""What a route is given: the caller, once their role has been checked, and the common parameters."""

import hashlib
import re
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from anyio.to_thread import run_sync
from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from pydantic_core import from_json

from longmix.errors import suggestion
from longmix_service.api.redaction import Document, without_cells
from longmix_service.api.service import Service
from longmix_service.callers import ADMITTED, Caller, Role
from longmix_service.documents import EXAMPLE_DATASET, EXAMPLE_MODEL
from longmix_service.problems import ProblemError
from longmix_service.store.database import Database
from longmix_service.store.resources import Creation

MAX_WAIT_SECONDS = 600
MAX_PAGE = 1_000
# Far past any table, and within the 32 bits that PostgreSQL's drivers assume.
MAX_OFFSET = 10**9
WAIT = re.compile(r"\bwait\s*=\s*\"?(\d{1,9})", re.IGNORECASE | re.ASCII)

DatasetId = Annotated[str, Path(examples=[EXAMPLE_DATASET])]
ModelId = Annotated[str, Path(examples=[EXAMPLE_MODEL])]
Limit = Annotated[int, Query(ge=0, le=MAX_PAGE, description="The most entries to return.")]
Offset = Annotated[int, Query(ge=0, le=MAX_OFFSET, description="The number of entries to skip.")]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Repeating the request with the same key returns what it first made, and makes nothing new.",
    ),
]


@dataclass(slots=True)
class Call:
    """One request by a caller who may make it."""

    service: Service
    caller: Caller
    request: Request

    @property
    def database(self) -> Database:
        return self.service.database

    @property
    def project(self) -> str:
        return self.caller.project

    def require(self, role: Role, what: str = "This") -> None:
        if not self.caller.may(role):
            self.service.read_log.add(self.caller, "denied", _resource(self.request), _route(self.request))
            detail = f"{what} needs a key with the role {' or '.join(ADMITTED[role])}. This key has {self.caller.role}."
            raise ProblemError(403, "forbidden", detail)

    def shown(self, document: Document) -> Document:
        """A document as this caller may see it."""
        return document if self.caller.may("read") else without_cells(document)

    def audit_read(self, *resource_ids: str | None) -> None:
        for resource_id in resource_ids:
            self.service.read_log.add(self.caller, "read", resource_id, _route(self.request))

    async def creation(self, key: str | None, content: Sequence[bytes] | None = None) -> Creation:
        """A request that creates something. Under a key it is known by its address and `content`, or else its body."""
        if key is None:
            return Creation(self.caller)
        fingerprint = hashlib.sha256(self.request.scope["raw_path"] + b"?" + self.request.scope["query_string"] + b"\n")
        for chunk in [await self.request.body()] if content is None else content:
            await run_sync(fingerprint.update, chunk)
        return Creation(self.caller, key, fingerprint.hexdigest())


class Needs:
    """The dependency that admits a role and those above it. A route has no other way to learn the project."""

    def __init__(self, role: Role) -> None:
        self.role = role

    async def __call__(self, request: Request) -> Call:
        call = Call(request.app.state.service, request.scope["caller"], request)
        call.require(self.role)
        return call


Writer = Annotated[Call, Depends(Needs("write"))]
RowReader = Annotated[Call, Depends(Needs("read"))]
AggregateReader = Annotated[Call, Depends(Needs("aggregate"))]
Monitor = Annotated[Call, Depends(Needs("monitor"))]


async def _wait_seconds(
    prefer: Annotated[
        str | None, Header(examples=["wait=30"], description="`wait=N` answers once the job ends, or after N seconds.")
    ] = None,
) -> int:
    match = WAIT.search(prefer or "")
    return min(int(match[1]), MAX_WAIT_SECONDS) if match else 0


Wait = Annotated[int, Depends(_wait_seconds)]


class _StrictJsonRequest(Request):
    """Python's own parser lets through half a surrogate pair, which no database will store."""

    async def json(self) -> Any:
        try:
            return from_json((await self.body()).removeprefix(b"\xef\xbb\xbf"))
        except ValueError as error:
            raise ProblemError(422, "invalid_json", f"The body is not JSON: {error}.") from None


class _DataRoute(APIRoute):
    """Checks the query, bounds the body, and notes each successful read in the audit log."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()
        # Only the upload reads its own body; FastAPI parses the others as JSON, in this process.
        is_upload = not self.body_field
        is_read = any(getattr(each.call, "role", "write") != "write" for each in self.dependant.dependencies)

        parameters = [
            field.alias
            for field in get_flat_params(self.dependant)
            if not isinstance(field.field_info, params.Header | params.Path)
        ]

        async def handle(request: Request) -> Response:
            # Ignoring a misspelt filter would answer another question.
            for name in request.query_params.keys() - parameters:
                raise ProblemError(
                    422, "invalid_request", f"There is no parameter '{name[:64]}'. {suggestion(name, parameters)}"
                )
            service: Service = request.app.state.service
            with service.bodies.bounded(request, is_upload) as receive:
                response = await handler(_StrictJsonRequest(request.scope, receive))
            if is_read:
                service.read_log.add(request.scope["caller"], "read", _resource(request), _route(request))
            return response

        return handle


def data_router(tag: str) -> APIRouter:
    """A router for routes under /v1. Each takes a `Writer`, a `RowReader` or an `AggregateReader`."""
    return APIRouter(prefix="/v1", tags=[tag], route_class=_DataRoute)


def _route(request: Request) -> str:
    return f"{request.method} {request.scope['route'].path}"


def _resource(request: Request) -> str | None:
    """The first id in the path, cut to the length of a real one."""
    return next((str(value)[:64] for value in request.path_params.values()), None)
