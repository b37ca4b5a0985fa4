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
# A client that has vanished must not keep the room that it has filled.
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
        limit, received = getattr(self._settings, setting), 0

        def admit(size: int) -> None:
            if size > limit:
                advice = "" if is_upload else " Upload large tables as datasets."
                detail = f"The body is larger than {limit / MIB:g} MiB, the limit in LONGMIX_{setting.upper()}."
                raise ProblemError(413, "too_large", detail + advice)
            if size > SMALL_BYTES and size - received > self._room:
                raise ProblemError(429, "too_many_uploads", "Other large requests are under way. Try again soon.")

        async def receive() -> Message:
            nonlocal received
            if not received:
                admit(int(request.headers.get("content-length", 0)))
            try:
                async with asyncio.timeout(STALL_SECONDS):
                    message = await request.receive()
            except TimeoutError:
                raise ProblemError(408, "body_stalled", f"No more of the body came for {STALL_SECONDS} s.") from None
            size = len(message.get("body", b""))
            admit(received + size)
            # Only bytes that have come take room, so that a client cannot keep others out by announcing a body.
            received, self._room = received + size, self._room - size
            return message

        try:
            yield receive
        finally:
            self._room += received
