"""What the processes on one database know of each other: who is alive, and whether their caches still hold."""

import time
from typing import Literal, TypeAlias

import sqlalchemy as sa

from longmix_service.store.database import Database, upsert
from longmix_service.store.tables import processes, revision

ProcessRole: TypeAlias = Literal["api", "worker"]

HEARTBEAT_SECONDS = 1.0
# An API process trusts its cached keys and models for this long after it last read the revision.
LEASE_SECONDS = 0.25

# The database's clock, in seconds, so that the processes' own clocks need not agree.
_CLOCK = sa.cast(sa.extract("epoch", sa.func.now()), sa.BigInteger)


def beat(database: Database, process_id: str, role: ProcessRole) -> None:
    with database.write() as connection:
        row = upsert(connection.dialect.name, processes).values(id=process_id, role=role, heartbeat=_CLOCK)
        connection.execute(row.on_conflict_do_update(index_elements=["id"], set_={"heartbeat": _CLOCK}))


def leave(database: Database, process_id: str) -> None:
    with database.write() as connection:
        connection.execute(processes.delete().where(processes.c.id == process_id))


def bury_silent(database: Database, seconds: int) -> None:
    with database.write() as connection:
        connection.execute(processes.delete().where(processes.c.heartbeat < _CLOCK - seconds))


def alive(connection: sa.Connection, role: ProcessRole, seconds: int | None = None) -> set[str]:
    """The processes that have not been buried or, given `seconds`, that were heard from within that time."""
    query = sa.select(processes.c.id).where(processes.c.role == role)
    if seconds is not None:
        query = query.where(processes.c.heartbeat >= _CLOCK - seconds)
    return set(connection.scalars(query))


def current_revision(connection: sa.Connection) -> int:
    return int(connection.execute(sa.select(revision.c.number)).scalar_one())


def invalidate_caches(connection: sa.Connection) -> None:
    """Call in the transaction that deletes a model or changes a key, and `outlast_leases` after it."""
    connection.execute(revision.update().values(number=revision.c.number + 1))


def outlast_leases(database: Database, own_id: str | None = None) -> None:
    """Return once no other API process can still answer from what it cached before now."""
    with database.read() as connection:
        others = alive(connection, "api") - {own_id}
    if others:
        time.sleep(LEASE_SECONDS)
