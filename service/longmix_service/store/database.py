"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from longmix.errors import InputError

LOCK_WAIT_MS = 60_000  # A large upload holds SQLite's one write lock for seconds.
CHECKPOINT_WAIT_MS = 100
FORGET_SECONDS = 10
SQLITE_PRAGMAS = (
    f"busy_timeout = {LOCK_WAIT_MS}",
    "synchronous = FULL",  # An accepted fit survives a power cut.
    "foreign_keys = ON",
    "secure_delete = ON",  # Deleted rows are overwritten, not just unlinked.
    "wal_autocheckpoint = 0",  # Left to `checkpoint`, so that no request waits for one.
    "journal_size_limit = 16000000",
)
PAGE_BYTES = 2**14
LONGEST_LOG_PAGES = 100 * 2**20 // PAGE_BYTES
POSTGRES_OPTIONS: dict[str, str | int] = {
    "connect_timeout": 5,
    # A frozen process must not hold its row locks for ever.
    "options": "-c idle_in_transaction_session_timeout=60s",
    # Notice within half a minute that a server has vanished without closing its connections.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
}


class Database:
    def __init__(self, url: str) -> None:
        self.url = _parsed(url)
        self.is_postgres = self.url.get_backend_name() == "postgresql"
        self.engine = sa.create_engine(
            self.url,
            hide_parameters=True,
            pool_size=8,
            connect_args=POSTGRES_OPTIONS if self.is_postgres else {"isolation_level": "IMMEDIATE"},
        )
        self._reader = self.engine
        if self.is_postgres:
            self._reader = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        else:
            sa.event.listen(self.engine, "connect", _prepare_sqlite)

    def read(self) -> sa.Connection:
        """A connection outside any transaction."""
        return self._reader.connect()

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction. SQLite has no row locks, so there it holds the write lock from its first statement."""
        with self.engine.begin() as connection:
            if not self.is_postgres:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def reconnect_if_lost(self) -> None:
        """For a process that has been idle, and so would not have noticed a restart of the server."""
        if self.is_postgres:
            # A failure discards the pool's connections.
            with suppress(sa.exc.DBAPIError), self.read() as connection:
                connection.exec_driver_sql("SELECT 1")

    def checkpoint(self) -> None:
        """Move SQLite's write-ahead log into the file. Under steady writing, only a pause lets the log start over."""
        if not self.is_postgres and self._checkpoint("PASSIVE").log > LONGEST_LOG_PAGES:
            self._checkpoint("RESTART")

    def forget_deleted(self) -> None:
        """Empty SQLite's write-ahead log, which still holds the pages of deleted rows."""
        deadline = time.monotonic() + FORGET_SECONDS
        while not self.is_postgres and self._checkpoint("TRUNCATE").busy and time.monotonic() < deadline:
            time.sleep(CHECKPOINT_WAIT_MS / 1000)

    def _checkpoint(self, mode: str) -> "sa.Row[*tuple[Any, ...]]":
        """A checkpoint that waits for a reader holds up every writer, so it waits only briefly."""
        with self.read() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {CHECKPOINT_WAIT_MS}")
            try:
                return connection.exec_driver_sql(f"PRAGMA wal_checkpoint({mode})").one()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_WAIT_MS}")


def upsert(dialect: str, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes an ON CONFLICT clause."""
    return postgresql.insert(table) if dialect == "postgresql" else sqlite.insert(table)


def _parsed(text: str) -> sa.URL:
    if text.startswith(("postgres://", "postgresql://", "postgresql+psycopg://")):
        return sa.make_url(text).set(drivername="postgresql+psycopg")
    path = text.removeprefix("sqlite:///")
    if path in (text, "", ":memory:"):
        raise InputError("invalid_setting", "LONGMIX_DATABASE_URL must be sqlite:///FILE or postgresql://HOST/NAME.")
    return sa.URL.create("sqlite", database=str(Path(path).resolve()))


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
