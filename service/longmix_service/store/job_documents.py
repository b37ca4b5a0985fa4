"""Jobs as their users see them."""

from typing import Any

import sqlalchemy as sa

from longmix.schemas.inference import Bootstrap
from longmix.schemas.summary import ModelSummary
from longmix_service.documents import (
    KINDS_NAMED,
    BootstrapDocument,
    BootstrapList,
    BootstrapOrder,
    FitDocument,
    FitList,
    FitOrder,
    JobDocument,
    JobStatus,
)
from longmix_service.problems import Problem
from longmix_service.store.database import Database
from longmix_service.store.resources import Record, lookup, newest_first
from longmix_service.store.tables import jobs, models

_MODEL = sa.select(models.c.document).where(models.c.fit_id == jobs.c.id, jobs.c.kind == "fit").scalar_subquery()
_FITS = sa.select(jobs, _MODEL.label("model")).where(jobs.c.kind.in_(KINDS_NAMED["fit"]))
_BOOTSTRAPS = jobs.select().where(jobs.c.kind == "bootstrap")
_find_fit, _find_bootstrap = lookup(jobs, _FITS, "fit"), lookup(jobs, _BOOTSTRAPS, "bootstrap")


def fit(database: Database, project: str, fit_id: str) -> FitDocument:
    with database.read() as connection:
        return _fit(_find_fit(connection, project, fit_id))


def fit_page(
    database: Database, project: str, dataset_id: str | None, status: JobStatus | None, limit: int | None, offset: int
) -> FitList:
    filters = {"project": project, "dataset_id": dataset_id, "status": status}
    query = _FITS.where(*(jobs.c[name] == value for name, value in filters.items() if value is not None))
    with database.read() as connection:
        rows, total = newest_first(connection, jobs, query, limit, offset)
    return FitList(total=total, fits=[_fit(row) for row in rows])


def bootstrap(database: Database, project: str, bootstrap_id: str) -> BootstrapDocument:
    with database.read() as connection:
        return _bootstrap(_find_bootstrap(connection, project, bootstrap_id))


def bootstrap_page(database: Database, project: str, limit: int, offset: int) -> BootstrapList:
    with database.read() as connection:
        rows, total = newest_first(connection, jobs, _BOOTSTRAPS.where(jobs.c.project == project), limit, offset)
    return BootstrapList(total=total, bootstraps=[_bootstrap(row) for row in rows])


def _bootstrap(row: Record) -> BootstrapDocument:
    order = BootstrapOrder.model_validate_json(row.request)
    result = Bootstrap.model_validate_json(row.result) if row.result else None
    return BootstrapDocument(**_job_fields(row), model_id=order.model_id, request=order.request, result=result)


def _job_fields(row: Record) -> dict[str, Any]:
    fields = {name: getattr(row, name) for name in JobDocument.model_fields}
    return {**fields, "error": Problem.model_validate_json(row.error) if row.error else None}


def _fit(row: Record) -> FitDocument:
    order = FitOrder.model_validate_json(row.request)
    model = ModelSummary.model_validate_json(row.model) if row.model else None
    return FitDocument(
        **_job_fields(row), spec=order.spec, by=order.by, model_id=model.id if model else None, model=model
    )
