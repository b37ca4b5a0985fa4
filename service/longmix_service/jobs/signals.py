"""Hints that work has been queued or a job has ended. They only save time: whoever listens also polls."""

import logging
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock, Thread

import psycopg
import sqlalchemy as sa

from longmix_service.problems import DATABASE_ERRORS
from longmix_service.store.database import POSTGRES_OPTIONS, Database

CHANNEL = "longmix"
RECONNECT_SECONDS = 1.0
_NOTIFY = sa.select(sa.func.pg_notify(CHANNEL, sa.bindparam("payload")))

logger = logging.getLogger(__name__)


class Signals:
    """A topic is a lane's name or a job's id. PostgreSQL can carry it to other processes; SQLite cannot."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._listeners: dict[str, list[Callable[[], object]]] = {}
        self._sender = secrets.token_hex(8)
        self._lock = Lock()
        self._closed = Event()
        if database.is_postgres:
            Thread(target=self._listen, name="signals", daemon=True).start()

    def send(self, topic: str) -> None:
        """To this process if it is listening, and otherwise to the others."""
        if not self.deliver(topic) and self._database.is_postgres:
            with suppress(*DATABASE_ERRORS), self._database.read() as connection:
                connection.execute(_NOTIFY, {"payload": f"{self._sender} {topic}"})

    @contextmanager
    def listening(self, topic: str, callback: Callable[[], object]) -> Iterator[None]:
        """Meanwhile, call `callback` for each signal. It runs on any thread, and must not block."""
        with self._lock:
            self._listeners.setdefault(topic, []).append(callback)
        try:
            yield
        finally:
            with self._lock:
                self._listeners[topic].remove(callback)
                if not self._listeners[topic]:
                    del self._listeners[topic]

    def close(self) -> None:
        self._closed.set()

    def deliver(self, topic: str) -> bool:
        """Signal this process alone. False if nothing in it listens."""
        with self._lock:
            for callback in self._listeners.get(topic, ()):
                callback()
            return topic in self._listeners

    def _listen(self) -> None:
        address = self._database.url.set(drivername="postgresql").render_as_string(hide_password=False)
        address = psycopg.conninfo.make_conninfo(address, **POSTGRES_OPTIONS)
        while not self._closed.is_set():
            try:
                with psycopg.connect(address, autocommit=True) as connection:
                    connection.execute(f"LISTEN {CHANNEL}")
                    for notification in connection.notifies():
                        sender, _, topic = notification.payload.partition(" ")
                        if sender != self._sender:
                            self.deliver(topic)
            except psycopg.Error:
                logger.warning("lost the database's notifications; polling until it is back")
                self._closed.wait(RECONNECT_SECONDS)
