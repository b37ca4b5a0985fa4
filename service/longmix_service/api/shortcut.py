"""Small predictions from a cached model, answered without the router, a thread or a query.

Dashboards ask for these all day, and FastAPI's handling of a request costs more than the prediction itself.
Anything out of the ordinary, a refusal included, goes on to the route, which alone defines the behaviour.
"""

import re

from pydantic import ValidationError
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from longmix.errors import InputError
from longmix.schemas.prediction import PredictionRequest
from longmix_service.api.cache import CachedModel, PageNotLoaded, is_small
from longmix_service.api.service import Service

ROUTE = "/v1/models/{model_id}/predictions"
_PATH = re.compile(ROUTE.format(model_id=r"(\w+)"))
_AUDITED_AS = f"POST {ROUTE}"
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
        body = b"" if unread[0].get("more_body") else bytes(unread[0].get("body", b""))
        known = cached.replies.get(body)
        if content := known[0] if known else _reply(cached, body):
            scope["route"] = self._route
            self._service.read_log.add(scope["caller"], "read", match[1], _AUDITED_AS)
            headers = [(b"content-length", b"%d" % len(content)), (b"content-type", b"application/json")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": content})
            if not known and (size := len(body) + len(content)) <= cached.replies.maxsize:
                cached.replies[body] = content, size
            return

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, receive_again, send)

    def _quick_model(self, scope: Scope, model_id: str) -> CachedModel | None:
        caller, headers = scope["caller"], dict(scope["headers"])
        is_plain = (
            scope["method"] == "POST"
            and not scope["query_string"]
            and len(headers) == len(scope["headers"])  # Of a repeated header, the route reads the first.
            and headers.get(b"content-type", b"").startswith(b"application/json")
            and b"text/csv" not in headers.get(b"accept", b"")
        )
        cached = self._service.cache.held(caller.project, model_id) if is_plain and caller.may("read") else None
        return cached if cached and cached.is_quick else None


def _reply(cached: CachedModel, body: bytes) -> bytes | None:
    if len(body) > MAX_BODY_BYTES:
        return None
    try:
        request = PredictionRequest.model_validate_json(body)
        return cached.predict_json(request) if is_small(request) else None
    except (ValidationError, InputError, PageNotLoaded):
        return None
