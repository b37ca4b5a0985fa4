"""A large file on its way to a child. Inside a pickle it would be copied five times; over a socket, twice."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from threading import Thread
from typing import Any

# Frees the sender if the child dies before it takes the socket.
SEND_SECONDS = 120


@dataclass(frozen=True)
class Parcel:
    """Arrives with its chunks joined into one."""

    chunks: Sequence[bytes]

    @property
    def content(self) -> bytes:
        return b"".join(self.chunks)

    def __reduce__(self) -> tuple[Any, ...]:
        ours, theirs = socket.socketpair()
        Thread(target=self._send, args=(ours,), daemon=True).start()
        # As a Connection, the far end is closed here once it has been handed over.
        return _receive, (Connection(theirs.detach()), sum(map(len, self.chunks)))

    def _send(self, channel: socket.socket) -> None:
        with channel, suppress(OSError):
            channel.settimeout(SEND_SECONDS)
            for chunk in self.chunks:
                channel.sendall(chunk)


def _receive(channel: Connection, size: int) -> Parcel:
    with channel, open(channel.fileno(), "rb", closefd=False) as stream:
        content = stream.read(size)
    if len(content) < size:
        raise EOFError("the file was cut short on its way to the child process")
    return Parcel([content])
