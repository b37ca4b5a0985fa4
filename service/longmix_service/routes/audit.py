"""The audit log."""

from typing import Annotated

from fastapi import Query

from longmix_service.api.calls import Limit, Offset, Writer, data_router
from longmix_service.documents import AuditEntry, AuditList
from longmix_service.store.resources import newest_first
from longmix_service.store.tables import audit_log

router = data_router("operations")


@router.get("/audit")
def list_audit_entries(
    call: Writer,
    resource_id: Annotated[str | None, Query(description="Only the entries about this resource.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> AuditList:
    """Who created, read, cancelled or deleted what in this project, newest first."""
    call.service.read_log.flush()
    query = audit_log.select().where(audit_log.c.project == call.project)
    if resource_id is not None:
        query = query.where(audit_log.c.resource_id == resource_id)
    with call.database.read() as connection:
        rows, total = newest_first(connection, audit_log, query, limit, offset)
    call.audit_read(None)
    return AuditList(total=total, entries=[AuditEntry.model_validate(row, from_attributes=True) for row in rows])
