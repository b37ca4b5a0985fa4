"""Middleware that every request passes: its id and log line, then who may come in at all."""

import logging
import re
import secrets
import time

from anyio.to_thread import run_sync
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from longmix_service import logs
from longmix_service.api.errors import problem_response
from longmix_service.api.service import Service
from longmix_service.callers import LOCAL_USER, Caller
from longmix_service.problems import ProblemError
from longmix_service.store import keys

GUARDED_PATHS = ("/v1/", "/metrics")
# An orchestrator must get these answers whatever the state of the database.
PROBE_PATH = "/health/"
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")
LOCAL_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
REPLY_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"SAMEORIGIN")]

logger = logging.getLogger(__name__)


class RequestLog:
    """Gives a request an id, and logs the route that answered it. Paths and queries may hold users' text."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = next((value for name, value in scope["headers"] if name == b"x-request-id"), b"")
        request_id = given.decode() if REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        logs.request_id.set(request_id)
        started, status = time.perf_counter(), None

        async def send_tagged(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode()), *REPLY_HEADERS]
                if scope["path"].startswith(GUARDED_PATHS):
                    message["headers"].append((b"cache-control", b"no-store"))
            await send(message)

        await self._app(scope, receive, send_tagged)
        fields = {
            "method": scope["method"],
            "route": getattr(scope.get("route"), "path", None),
            "status": status,
            "milliseconds": round(1000 * (time.perf_counter() - started), 2),
        }
        logger.info("request", extra={"fields": fields})


class Gate:
    """Identifies the caller before any of the body is read, and turns whatever is raised into a problem document."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if not scope["path"].startswith(PROBE_PATH):
                scope["caller"] = await self._caller(scope)
            await self._app(scope, receive, send)
        except ClientDisconnect:
            pass
        except Exception as error:
            await problem_response(error)(scope, receive, send)

    async def _caller(self, scope: Scope) -> Caller | None:
        cache, headers = self._service.cache, Headers(scope=scope)
        if not cache.is_current:
            await run_sync(cache.renew)
        if cache.callers is None:
            self._require_local(scope, headers)
            return LOCAL_USER
        if not scope["path"].startswith(GUARDED_PATHS):
            return None
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        caller = cache.callers.get(keys.digest(secret.strip())) if scheme.lower() == "bearer" else None
        if caller is None:
            raise ProblemError(401, "unauthorized", "Send a valid key, as the header Authorization: Bearer KEY.")
        return caller

    def _require_local(self, scope: Scope, headers: Headers) -> None:
        """Without keys, any web page that the user opens could otherwise reach the service through their browser."""
        host, origin = headers.get("host", ""), headers.get("origin")
        if not LOCAL_HOST.fullmatch(host):
            detail = "Without keys the service answers at localhost only. Make a key with `longmix keys create`."
            raise ProblemError(403, "foreign_host", detail)
        if scope["method"] in SAFE_METHODS or origin in self._service.settings.cors_origins:
            return
        if origin not in (None, f"http://{host}") or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            detail = "A page from another site may not write here, unless LONGMIX_CORS_ORIGINS names it."
            raise ProblemError(403, "cross_site_request", detail)
