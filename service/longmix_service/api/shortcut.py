"""Small predictions from a cached model, answered without the router, a thread or a query.

Dashboards ask for these all day, and FastAPI's handling of a request costs more than the prediction itself.
Anything out of the ordinary, a refusal included, goes on to the route, which alone defines the behaviour.
"""

import re
from contextlib import suppress

from pydantic import ValidationError
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from longmix.errors import InputError
from longmix.schemas.prediction import PredictionRequest
from longmix_service.api.cache import CachedModel, PageNotLoaded, is_small
from longmix_service.api.questions import serialised
from longmix_service.api.service import Service

ROUTE = "/v1/models/{model_id}/predictions"
_PATH = re.compile(ROUTE.format(model_id=r"(\w+)"))
MAX_BODY_BYTES = 32_768


class PredictionShortcut:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service
        self._route = Route(ROUTE, app)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        match = _PATH.fullmatch(scope["path"])
        cached = self._quick_model(scope, match[1]) if match else None
        if not (match and cached):
            await self._app(scope, receive, send)
            return
        unread = [await receive()]
        if content := _reply(cached, unread[0]):
            scope["route"] = self._route
            self._service.read_log.add(scope["caller"], "read", match[1], f"POST {ROUTE}")
            await Response(content, media_type="application/json")(scope, receive, send)
            return

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, receive_again, send)

    def _quick_model(self, scope: Scope, model_id: str) -> CachedModel | None:
        caller, headers = scope["caller"], Headers(scope=scope)
        is_plain = (
            scope["method"] == "POST"
            and not scope["query_string"]
            and headers.get("content-type", "").startswith("application/json")
            and "text/csv" not in headers.get("accept", "")
        )
        cached = self._service.cache.held(caller.project, model_id) if is_plain and caller.may("read") else None
        return cached if cached and cached.is_quick else None


def _reply(cached: CachedModel, message: Message) -> bytes | None:
    body = bytes(message.get("body", b""))
    if message.get("more_body") or len(body) > MAX_BODY_BYTES:
        return None
    if known := cached.replies.get(body):
        return known[0]
    with suppress(ValidationError, InputError, PageNotLoaded):
        request = PredictionRequest.model_validate_json(body)
        if is_small(request):
            content = serialised(cached.predict(request)).content
            if (size := len(body) + len(content)) <= cached.replies.maxsize:
                cached.replies[body] = content, size
            return content
    return None
