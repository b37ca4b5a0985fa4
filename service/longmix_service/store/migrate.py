"""Bring a database up to date. Any number of processes may do so at once."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from dbos import DBOS

from longmix_service.store.database import PAGE_BYTES, Database

ADVISORY_LOCK = int.from_bytes(b"longmix")
PACKAGE = Path(__file__).parents[1]
# A wheel carries the migrations inside the package; a checkout keeps them at its top level.
MIGRATIONS = PACKAGE / "migrations" if (PACKAGE / "migrations").is_dir() else PACKAGE.parents[1] / "migrations"


def migrate(database: Database) -> None:
    with _sqlite_prepared(database):
        with database.write() as connection:
            if database.is_postgres:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(ADVISORY_LOCK)))
            command.upgrade(alembic_config(connection), "head")
        DBOS.migrate(database.url.render_as_string(hide_password=False))


def alembic_config(connection: sa.Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


@contextmanager
def _sqlite_prepared(database: Database) -> Iterator[None]:
    """Create the file for its owner alone, and switch it to write-ahead logging.

    That switch fails at once, without waiting, when another process makes it too: hence the lock on a file beside it.
    """
    if database.is_postgres:
        yield
        return
    file = Path(str(database.url.database))
    with file.with_name(f"{file.name}-lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not file.exists():
            file.touch(mode=0o600)
        with database.read() as connection:
            # Only a new file takes this. It writes a large upload in two thirds of the time that 4 KiB pages do.
            connection.exec_driver_sql(f"PRAGMA page_size = {PAGE_BYTES}")
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        yield
