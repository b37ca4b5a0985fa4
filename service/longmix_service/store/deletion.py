"""Deleting datasets, jobs and models. Foreign keys carry a deletion on to everything that holds the same rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from longmix_service.callers import Caller
from longmix_service.documents import KINDS_NAMED, UNFINISHED, JobName
from longmix_service.problems import ProblemError
from longmix_service.store import audit, processes
from longmix_service.store.jobs import cancel
from longmix_service.store.resources import one, owned
from longmix_service.store.tables import datasets, jobs, models


def delete_dataset(connection: sa.Connection, caller: Caller, dataset_id: str, cascade: bool) -> None:
    query = sa.select(datasets.c.id).where(owned(datasets, caller.project, dataset_id))
    one(connection, query.with_for_update(), "dataset")
    if not cascade and (dependants := _dependants(connection, dataset_id, UNFINISHED)):
        detail = f"The dataset has {dependants}. Delete those first, or add cascade=true to delete them with it."
        raise ProblemError(409, "dataset_in_use", detail)
    connection.execute(datasets.delete().where(datasets.c.id == dataset_id))
    audit.record(connection, caller, "delete", dataset_id)
    processes.invalidate_caches(connection)


def delete_job(connection: sa.Connection, caller: Caller, job_id: str, name: JobName, with_models: bool) -> None:
    """A job that has not ended is cancelled first."""
    chosen = owned(jobs, caller.project, job_id) & jobs.c.kind.in_(KINDS_NAMED[name])
    with _removing(connection, caller, jobs, chosen, name):
        cancel(connection, caller, job_id, name)
        if with_models and connection.execute(models.delete().where(models.c.fit_id == job_id)).rowcount:
            processes.invalidate_caches(connection)


def delete_model(connection: sa.Connection, caller: Caller, model_id: str) -> None:
    with _removing(connection, caller, models, owned(models, caller.project, model_id), "model"):
        processes.invalidate_caches(connection)


@contextmanager
def _removing(
    connection: sa.Connection, caller: Caller, table: sa.Table, chosen: sa.ColumnElement[bool], noun: str
) -> Iterator[None]:
    """Delete a row after what is inside. Rows that came in a fit request go with the last thing that uses them."""
    resource_id, dataset_id = one(connection, sa.select(table.c.id, table.c.dataset_id).where(chosen), noun)
    inline = connection.scalar(sa.select(datasets.c.inline).where(datasets.c.id == dataset_id).with_for_update())
    yield
    connection.execute(table.delete().where(chosen))
    audit.record(connection, caller, "delete", resource_id)
    if inline and not _dependants(connection, dataset_id, None):
        connection.execute(datasets.delete().where(datasets.c.id == dataset_id))
        audit.record(connection, caller, "delete", dataset_id)


def _dependants(connection: sa.Connection, dataset_id: str, job_statuses: Sequence[str] | None) -> str:
    """In words, what uses a dataset; empty if nothing does. Jobs count if they have one of the statuses, or always."""
    counted_jobs = jobs.c.status.in_(job_statuses) if job_statuses else sa.true()
    kinds = {
        "model(s)": models.c.dataset_id == dataset_id,
        "unfinished job(s)": (jobs.c.dataset_id == dataset_id) & counted_jobs,
        "dataset(s) made from it": (datasets.c.source_id == dataset_id) | (datasets.c.joined_id == dataset_id),
    }
    counts = {kind: connection.scalar(sa.select(sa.func.count()).where(uses)) for kind, uses in kinds.items()}
    return " and ".join(f"{count} {kind}" for kind, count in counts.items() if count)
