"""Throwaway PostgreSQL databases."""

import os
import secrets
from contextlib import contextmanager

import sqlalchemy as sa

ADMIN_URL = os.environ.get("LONGMIX_TEST_POSTGRES_URL")
SKIP_REASON = "PostgreSQL is not tested: set LONGMIX_TEST_POSTGRES_URL to a server on which tests may create databases"


@contextmanager
def fresh_database(admin_url=ADMIN_URL):
    url, name = sa.make_url(admin_url).set(drivername="postgresql+psycopg"), f"longmix_test_{secrets.token_hex(6)}"
    admin = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with admin.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    try:
        yield url.set(drivername="postgresql", database=name).render_as_string(hide_password=False)
    finally:
        with admin.connect() as connection:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
