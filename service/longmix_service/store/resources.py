"""What datasets, jobs and models share: ids, lookups that stay within a project, and creation exactly once."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeAlias

import sqlalchemy as sa

from longmix_service.callers import Caller
from longmix_service.problems import ProblemError, not_found
from longmix_service.store import audit
from longmix_service.store.database import upsert
from longmix_service.store.tables import idempotency_keys, now

IDEMPOTENCY_LIFETIME = timedelta(days=7)

Query: TypeAlias = "sa.Select[*tuple[Any, ...]]"
Record: TypeAlias = "sa.Row[*tuple[Any, ...]]"


@dataclass(frozen=True)
class Creation:
    """A request to create something. The fingerprint is a hash of the request, and goes with the key."""

    caller: Caller
    idempotency_key: str | None = None
    fingerprint: str = ""


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(10)}"


def owned(table: sa.Table, project: object, resource_id: object) -> sa.ColumnElement[bool]:
    return (table.c.id == resource_id) & (table.c.project == project)


def lookup(table: sa.Table, query: Query, noun: str) -> Callable[[sa.Connection, str, str], Record]:
    """Finds one of a project's resources by id. Building a query takes longer than running it, so it is built once."""
    query = query.where(owned(table, sa.bindparam("project"), sa.bindparam("id")))
    return lambda connection, project, id_: one(connection, query, noun, project=project, id=id_)


def one(connection: sa.Connection, query: Query, noun: str, **parameters: object) -> Record:
    row = connection.execute(query, parameters).first()
    if row is None:
        raise not_found(noun)
    return row


def newest_first(
    connection: sa.Connection, table: sa.Table, query: Query, limit: int | None, offset: int
) -> tuple[Sequence[Record], int]:
    """One page of a query on `table`, and the number of rows on all pages."""
    total = connection.execute(query.with_only_columns(sa.func.count(table.c.id))).scalar_one()
    ordered = query.order_by(table.c.created_at.desc(), table.c.id.desc())
    return connection.execute(ordered.limit(limit).offset(offset)).all(), total


def create(connection: sa.Connection, creation: Creation, prefix: str, insert: Callable[[str], object]) -> str:
    """Call `insert` with a new id, unless the request repeats an earlier one; then return that one's id.

    The key is claimed in the resource's own transaction, so no crash or race can part them.
    """
    resource_id = new_id(prefix)
    if creation.idempotency_key is not None and (earlier := _claim_key(connection, creation, resource_id)):
        return earlier
    insert(resource_id)
    audit.record(connection, creation.caller, "create", resource_id)
    return resource_id


def expire_keys(connection: sa.Connection) -> None:
    connection.execute(idempotency_keys.delete().where(idempotency_keys.c.created_at < now() - IDEMPOTENCY_LIFETIME))


def _claim_key(connection: sa.Connection, creation: Creation, resource_id: str) -> str | None:
    key = {"project": creation.caller.project, "key": creation.idempotency_key}
    claim = upsert(connection.dialect.name, idempotency_keys).values(
        **key, fingerprint=creation.fingerprint, resource_id=resource_id
    )
    if connection.execute(claim.on_conflict_do_nothing().returning(idempotency_keys.c.key)).first():
        return None
    earlier = connection.execute(idempotency_keys.select().filter_by(**key)).one()
    if earlier.fingerprint != creation.fingerprint:
        raise ProblemError(
            422, "idempotency_key_reused", "This Idempotency-Key came with a different request before. Use a new key."
        )
    return str(earlier.resource_id)
