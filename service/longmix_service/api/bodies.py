"""Limits on request bodies: on each, and on all that one API process holds at once."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import Request
from starlette.types import Message, Receive

from longmix_service.problems import ProblemError
from longmix_service.settings import MIB, Settings

LARGEST_BODIES_HELD = 4
# A body of up to this size is never turned away for the sake of others.
SMALL_BYTES = MIB
# A client that has vanished must not keep the room that its Content-Length reserved.
STALL_SECONDS = 120


class Bodies:
    """Used on the event loop only, so it needs no lock."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._room = LARGEST_BODIES_HELD * max(settings.max_upload_size, settings.max_json_size)

    @contextmanager
    def bounded(self, request: Request, is_upload: bool) -> Iterator[Receive]:
        """Receives the body within both limits. It counts as held until the request has been answered."""
        setting = "max_upload_size" if is_upload else "max_json_size"
        limit, received, held = getattr(self._settings, setting), 0, 0

        def make_room(size: int) -> None:
            nonlocal held
            if size > limit:
                advice = "" if is_upload else " Upload large tables as datasets."
                detail = f"The body is larger than {limit / MIB:g} MiB, the limit in LONGMIX_{setting.upper()}."
                raise ProblemError(413, "too_large", detail + advice)
            if size > max(held, SMALL_BYTES):
                if size - held > self._room:
                    raise ProblemError(429, "too_many_uploads", "Other large requests are under way. Try again soon.")
                self._room, held = self._room - (size - held), size

        async def receive() -> Message:
            nonlocal received
            make_room(int(request.headers.get("content-length", 0)))
            try:
                async with asyncio.timeout(STALL_SECONDS):
                    message = await request.receive()
            except TimeoutError:
                raise ProblemError(408, "body_stalled", f"No more of the body came for {STALL_SECONDS} s.") from None
            received += len(message.get("body", b""))
            make_room(received)
            return message

        try:
            yield receive
        finally:
            self._room += held
