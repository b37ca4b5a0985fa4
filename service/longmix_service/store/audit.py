"""The audit log: who created, read or deleted what. It holds ids only."""

from collections import defaultdict, deque
from datetime import datetime
from threading import Lock
from typing import Literal, NamedTuple, TypeAlias

import sqlalchemy as sa
from pydantic_core import to_json

from longmix_service import logs
from longmix_service.callers import Caller
from longmix_service.store.database import Database
from longmix_service.store.tables import audit_log, now

Action: TypeAlias = Literal["create", "read", "cancel", "delete", "revoke", "denied"]


class _Deed(NamedTuple):
    project: str
    key_id: str | None
    action: Action
    resource_id: str | None
    route: str | None


def record(connection: sa.Connection, caller: Caller, action: Action, resource_id: str) -> None:
    """Record a change, in the transaction that makes it."""
    deed = _Deed(caller.project, caller.key_id, action, resource_id, None)
    connection.execute(audit_log.insert(), deed._asdict() | {"created_at": now(), "request_id": logs.request_id.get()})


class ReadLog:
    """Collects reads and refusals to write in batches, since a commit costs far more than a prediction."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = _insert_occasions(database.is_postgres)
        self._waiting: deque[tuple[_Deed, datetime, str | None]] = deque()
        self._flushing = Lock()

    def add(self, caller: Caller, action: Action, resource_id: str | None, route: str) -> None:
        deed = _Deed(caller.project, caller.key_id, action, resource_id, route)
        self._waiting.append((deed, now(), logs.request_id.get()))

    def flush(self) -> None:
        """Write what has been collected. If the database fails, the entries stay for the next try."""
        with self._flushing:
            entries, occasions = self._waiting.copy(), defaultdict(list)
            if not entries:
                return
            for deed, moment, request_id in entries:
                occasions[deed].append((moment.replace(tzinfo=None).isoformat(" ", "microseconds"), request_id))
            batches = [deed._asdict() | {"occasions": to_json(own).decode()} for deed, own in occasions.items()]
            with self._database.write() as connection:
                connection.execute(self._insert, batches)
            for _ in entries:
                self._waiting.popleft()


def _insert_occasions(is_postgres: bool) -> sa.Insert:
    """A row for each time and request id in a JSON list. Row by row, the writing would slow predictions by a tenth."""
    listed = sa.bindparam("occasions", type_=sa.Text)
    each = sa.func.json_array_elements(sa.cast(listed, sa.JSON)) if is_postgres else sa.func.json_each(listed)
    occasion = each.table_valued(sa.column("value", sa.JSON)).c.value
    moment, request_id = occasion[0].as_string(), occasion[1].as_string()
    moment = sa.func.timezone("UTC", sa.cast(moment, sa.DateTime)) if is_postgres else moment
    deed = (sa.bindparam(name, type_=audit_log.c[name].type) for name in _Deed._fields)
    names = [*_Deed._fields, "created_at", "request_id"]
    return audit_log.insert().from_select(names, sa.select(*deed, moment, request_id))
