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
    chunks: Sequence[bytes]

    def read(self) -> bytes:
        return b"".join(self.chunks)

    def __reduce__(self) -> tuple[Any, ...]:
        ours, theirs = socket.socketpair()
        Thread(target=self._send, args=(ours,), daemon=True).start()
        # As a Connection, the far end is closed here once it has been handed over.
        return _Delivery, (Connection(theirs.detach()), sum(map(len, self.chunks)))

    def _send(self, channel: socket.socket) -> None:
        with channel, suppress(OSError):
            channel.settimeout(SEND_SECONDS)
            for chunk in self.chunks:
                channel.sendall(chunk)


@dataclass(frozen=True)
class _Delivery:
    """A parcel in the child. It holds none of the file, since an idle child still remembers its last task."""

    channel: Connection
    size: int

    def read(self) -> bytes:
        with self.channel, open(self.channel.fileno(), "rb", closefd=False) as stream:
            content = stream.read(self.size)
        if len(content) < self.size:
            raise EOFError("the file was cut short on its way to the child process")
        return content
