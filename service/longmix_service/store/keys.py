"""API keys. Only a hash is stored; a key is 256 random bits, so a fast hash cannot be searched."""

import hashlib
import secrets
from collections.abc import Sequence

import sqlalchemy as sa

from longmix_service.callers import Caller, Role
from longmix_service.store import audit, processes
from longmix_service.store.database import Database
from longmix_service.store.resources import Record, new_id, one
from longmix_service.store.tables import api_keys, now


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def create(database: Database, project: str, role: Role, name: str) -> tuple[str, str]:
    """Make a key, and return its id and its secret."""
    key_id, secret = new_id("key"), f"lmx_{secrets.token_urlsafe(32)}"
    with database.write() as connection:
        row = {"id": key_id, "project": project, "role": role, "name": name, "sha256": digest(secret)}
        connection.execute(api_keys.insert(), row)
        audit.record(connection, Caller(project, role), "create", key_id)
        processes.invalidate_caches(connection)
    processes.outlast_leases(database)
    return key_id, secret


def revoke(database: Database, key_id: str) -> None:
    with database.write() as connection:
        key = one(connection, api_keys.select().where(api_keys.c.id == key_id), "key")
        connection.execute(api_keys.update().where(api_keys.c.id == key_id).values(revoked_at=key.revoked_at or now()))
        audit.record(connection, Caller(key.project, key.role), "revoke", key_id)
        processes.invalidate_caches(connection)
    processes.outlast_leases(database)


def every_key(connection: sa.Connection) -> Sequence[Record]:
    return connection.execute(api_keys.select().order_by(api_keys.c.created_at)).all()


def callers_by_digest(connection: sa.Connection) -> dict[str, Caller] | None:
    """Whom each valid key stands for; None if no key was ever made. Revoking the last key does not open the service."""
    keys = every_key(connection)
    if not keys:
        return None
    return {key.sha256: Caller(key.project, key.role, key.id) for key in keys if key.revoked_at is None}
