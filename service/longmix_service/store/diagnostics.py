"""A model's diagnostics: computed when first asked for, so that they never delay a fit, and then kept."""

import sqlalchemy as sa

from longmix import Model
from longmix.schemas.diagnostics import Diagnostics
from longmix_service.store import models
from longmix_service.store.database import Database, upsert
from longmix_service.store.resources import lookup, one
from longmix_service.store.tables import diagnostic_checks, diagnostics
from longmix_service.store.tables import models as models_table

QUERYABLE = {"name", "status", "statistic", "p_value", "message"}
_find = lookup(
    models_table, sa.select(diagnostics.c.document).select_from(models_table.outerjoin(diagnostics)), "model"
)


def stored(database: Database, project: str, model_id: str) -> Diagnostics | None:
    with database.read() as connection:
        document = _find(connection, project, model_id).document
    return Diagnostics.model_validate_json(document) if document else None


def of(database: Database, project: str, model_id: str, model: Model | None = None) -> Diagnostics:
    """Call in a child process. A caller that has loaded the model may pass it."""
    if found := stored(database, project, model_id):
        return found
    computed = (model or models.load(database, project, model_id)).diagnostics()
    checks = [
        {"model_id": model_id, "position": position, **check.model_dump(include=QUERYABLE)}
        for position, check in enumerate(computed.checks)
    ]
    with database.write() as connection:
        still_there = sa.select(models_table.c.id).where(models_table.c.id == model_id)
        one(connection, still_there.with_for_update(read=True, key_share=True), "model")
        row = upsert(connection.dialect.name, diagnostics).values(
            model_id=model_id, document=computed.model_dump_json()
        )
        if connection.execute(row.on_conflict_do_nothing().returning(diagnostics.c.model_id)).first() and checks:
            connection.execute(diagnostic_checks.insert(), checks)
    return computed
