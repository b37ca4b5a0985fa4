"""Each biomarker's result in a fit with `by`."""

from collections.abc import Mapping

import sqlalchemy as sa

from longmix.panels.results import adjusted
from longmix.schemas.panel import BiomarkerResult
from longmix_service.problems import ProblemError
from longmix_service.store import job_documents
from longmix_service.store.database import Database
from longmix_service.store.tables import panel_results


def insert(connection: sa.Connection, fit_id: str, by_position: Mapping[int, BiomarkerResult]) -> None:
    rows = [
        {"fit_id": fit_id, "position": position, "model_id": result.model_id, "document": result.model_dump_json()}
        for position, result in by_position.items()
    ]
    connection.execute(panel_results.insert(), rows)


def results(database: Database, project: str, fit_id: str) -> list[BiomarkerResult]:
    """Every result, with adjusted p-values. One whose model has been deleted stays, so that these never change."""
    fit = job_documents.fit(database, project, fit_id)
    if fit.by is None:
        raise ProblemError(422, "not_applicable", "Only a fit with `by` has results. This one has a single `model`.")
    if fit.status != "succeeded":
        detail = f"The fit is {fit.status}. Adjusted p-values need every biomarker, so results come once it succeeds."
        raise ProblemError(409, "not_succeeded", detail)
    query = panel_results.select().where(panel_results.c.fit_id == fit_id).order_by(panel_results.c.position)
    with database.read() as connection:
        rows = connection.execute(query).all()
    return adjusted(
        [
            BiomarkerResult.model_validate_json(row.document).model_copy(update={"model_id": row.model_id})
            for row in rows
        ]
    )
