"""Accepting a job: check it, then store and queue it in one transaction."""

from collections.abc import Callable

import sqlalchemy as sa
from pydantic_core import to_json

from longmix.design.learn import check_columns
from longmix.errors import InputError
from longmix.panels.split import check_panel
from longmix.schemas.base import Request, Row
from longmix.schemas.dataset import ReadOptions
from longmix.tables.read import read_table
from longmix_service.backend import Backend
from longmix_service.documents import BootstrapOrder, FitOrder, FitRequest, JobKind
from longmix_service.jobs import queue
from longmix_service.jobs.queue import Lane
from longmix_service.store import audit, datasets, jobs, models
from longmix_service.store.resources import Creation, create, new_id

# The simplest fit of this many rows takes about as long as the quick lane allows.
QUICK_ROWS = 250_000


def submit_fit(backend: Backend, creation: Creation, request: FitRequest) -> str:
    order, project = FitOrder(spec=request.spec, by=request.by), creation.caller.project
    inline = _read_inline(request.data, backend.settings.max_json_size) if request.data else None
    dataset_id = new_id(datasets.PREFIX) if request.dataset_id is None else request.dataset_id
    dataset = inline or datasets.document(backend.database, project, dataset_id)
    names = [column.name for column in dataset.columns]
    if order.by is None:
        check_columns(names, order.spec)
    else:
        check_panel(names, order.by, order.spec)

    def store_inline(connection: sa.Connection) -> None:
        if inline:
            datasets.insert(connection, project, dataset_id, inline, inline=True)
            audit.record(connection, creation.caller, "create", dataset_id)

    kind: JobKind = "fit" if order.by is None else "panel"
    lane = Lane.QUICK if dataset.n_rows <= QUICK_ROWS else Lane.LONG
    return _submit(backend, creation, kind, dataset_id, order, lane, store_inline)


def submit_bootstrap(backend: Backend, creation: Creation, order: BootstrapOrder) -> str:
    project = creation.caller.project
    dataset_id = models.summary(backend.database, project, order.model_id).provenance.dataset_id
    if dataset_id is None:
        raise InputError("not_applicable", "This model was declared from known parameters, so it has no data to refit.")
    if order.request.against is not None:
        columns = datasets.document(backend.database, project, dataset_id).columns
        check_columns([column.name for column in columns], order.request.against)
    return _submit(backend, creation, "bootstrap", dataset_id, order, Lane.LONG)


def _read_inline(rows: list[Row], max_bytes: int) -> datasets.PackedDataset:
    """Through the reader of uploads, so that the same rules of typing and size apply."""
    return datasets.pack(
        read_table(to_json(rows), options=ReadOptions(format="json"), max_bytes=max_bytes), "inline data"
    )


def _submit(
    backend: Backend,
    creation: Creation,
    kind: JobKind,
    dataset_id: str,
    order: Request,
    lane: Lane,
    first: Callable[[sa.Connection], None] = lambda connection: None,
) -> str:
    queued: list[jobs.TaskId] = []
    with backend.database.write() as connection:

        def insert(job_id: str) -> None:
            first(connection)
            limit = backend.settings.max_queued_jobs
            queued.append(jobs.insert(connection, job_id, creation.caller.project, kind, dataset_id, order, limit))
            queue.enqueue(backend.database, connection, queued, lane)

        job_id = create(connection, creation, "bootstrap" if kind == "bootstrap" else "fit", insert)
    if queued and lane is Lane.QUICK:
        for offer in backend.early_starters:
            offer(*queued)
    backend.signals.send(lane)
    return job_id
