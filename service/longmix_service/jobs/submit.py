"""Accepting a job: check it, then store and queue it in one transaction."""

from longmix.design.learn import check_columns
from longmix.panels.split import check_panel
from longmix_service.documents import FitOrder, JobKind
from longmix_service.jobs import queue
from longmix_service.jobs.queue import Lane
from longmix_service.store import audit, datasets, jobs
from longmix_service.store.database import Database
from longmix_service.store.datasets import PackedDataset
from longmix_service.store.resources import Creation, create, new_id

# The simplest fit of this many rows takes about as long as the quick lane allows.
QUICK_ROWS = 250_000


def submit_fit(
    database: Database, creation: Creation, order: FitOrder, source: str | PackedDataset, limit: int
) -> tuple[str, Lane]:
    """Queue a fit of a stored dataset, given by id, or of rows that came with the request. Returns its id and lane."""
    project = creation.caller.project
    dataset = datasets.document(database, project, source) if isinstance(source, str) else source
    names = [column.name for column in dataset.columns]
    if order.by is None:
        check_columns(names, order.spec)
    else:
        check_panel(names, order.by, order.spec)
    kind: JobKind = "fit" if order.by is None else "panel"
    lane = Lane.QUICK if dataset.n_rows <= QUICK_ROWS else Lane.LONG
    dataset_id = source if isinstance(source, str) else new_id(datasets.PREFIX)

    with database.write() as connection:

        def insert(fit_id: str) -> None:
            if isinstance(source, PackedDataset):
                datasets.insert(connection, project, dataset_id, source, inline=True)
                audit.record(connection, creation.caller, "create", dataset_id)
            task_id = jobs.insert(connection, fit_id, project, kind, dataset_id, order, limit)
            queue.enqueue(database, connection, [task_id], lane)

        return create(connection, creation, "fit", insert), lane
