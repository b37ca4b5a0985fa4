"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from longmix.errors import InputError

SQLITE_PRAGMAS = (
    "busy_timeout = 60000",  # A large upload holds the one write lock for seconds.
    "synchronous = FULL",  # An accepted fit survives a power cut.
    "foreign_keys = ON",
    "secure_delete = ON",  # Deleted rows are overwritten, not just unlinked.
)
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
            pool_pre_ping=self.is_postgres,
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

    def forget_deleted(self) -> None:
        """Empty SQLite's write-ahead log, which still holds the pages of deleted rows."""
        if not self.is_postgres:
            with self.read() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def upsert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes an ON CONFLICT clause."""
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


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
