"""The audit log: who created, read or deleted what. It holds ids only."""

from collections import deque
from datetime import datetime
from threading import Lock
from typing import Literal, TypeAlias

import sqlalchemy as sa

from longmix_service import logs
from longmix_service.callers import Caller
from longmix_service.store.database import Database
from longmix_service.store.tables import audit_log, now

Action: TypeAlias = Literal["create", "read", "cancel", "delete", "revoke", "denied"]
Entry: TypeAlias = dict[str, str | datetime | None]


def record(connection: sa.Connection, caller: Caller, action: Action, resource_id: str) -> None:
    """Record a change, in the transaction that makes it."""
    connection.execute(audit_log.insert(), _entry(caller, action, resource_id, None))


class ReadLog:
    """Collects reads and refusals to write in batches, since a commit costs far more than a prediction."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: deque[Entry] = deque()
        self._flushing = Lock()

    def add(self, caller: Caller, action: Action, resource_id: str | None, route: str) -> None:
        self._waiting.append(_entry(caller, action, resource_id, route))

    def flush(self) -> None:
        """Write what has been collected. If the database fails, the entries stay for the next try."""
        with self._flushing:
            entries = list(self._waiting.copy())
            if not entries:
                return
            with self._database.write() as connection:
                connection.execute(audit_log.insert(), entries)
            for _ in entries:
                self._waiting.popleft()


def _entry(caller: Caller, action: Action, resource_id: str | None, route: str | None) -> Entry:
    return {
        "created_at": now(),
        "project": caller.project,
        "key_id": caller.key_id,
        "action": action,
        "resource_id": resource_id,
        "route": route,
        "request_id": logs.request_id.get(),
    }
