"""The job that fits one model per biomarker. Its first task divides a large panel into parts for all the workers."""

from collections.abc import Mapping
from itertools import islice

import sqlalchemy as sa
from pydantic import BaseModel

from longmix.arrays import Integers
from longmix.errors import InputError
from longmix.panels.fit import fit_biomarkers
from longmix.panels.results import result_of
from longmix.panels.split import split
from longmix_service.documents import FitOrder
from longmix_service.jobs import queue
from longmix_service.jobs.queue import Lane
from longmix_service.jobs.work import Progress, Store
from longmix_service.store import datasets, jobs, models, panels
from longmix_service.store.database import Database
from longmix_service.store.jobs import Task

# Fewer biomarkers than this in a part would waste the batching of linear models.
PART_BIOMARKERS = 50
# Every part reads the whole dataset, so their number is bounded to keep the total work linear.
MAX_PARTS = 16


class Part(BaseModel):
    """A run of the biomarkers, in the order that `split` gives them."""

    start: int
    stop: int


def run(database: Database, task: Task, progress: Progress) -> Store:
    order = FitOrder.model_validate_json(task.request)
    dataset, table = datasets.load_for(database, task.project, task.dataset_id, order)
    rows = split(table, str(order.by), order.spec)
    n_parts = min(len(rows) // PART_BIOMARKERS, MAX_PARTS)
    if task.payload is None and n_parts > 1:
        return lambda connection: _divide(database, connection, task.id.job_id, len(rows), n_parts)
    part = Part.model_validate_json(task.payload) if task.payload else Part(start=0, stop=len(rows))
    own: Mapping[str, Integers] = dict(islice(rows.items(), part.start, part.stop))
    fitted, results = [], {}
    for position, (name, outcome) in enumerate(fit_biomarkers(table, str(order.by), order.spec, own), part.start):
        if isinstance(outcome, InputError):
            results[position] = result_of(name, outcome)
        else:
            fitted.append(models.pack(outcome, dataset))
            results[position] = result_of(name, fitted[-1].summary)
        progress(len(results) / len(own))

    def store(connection: sa.Connection) -> None:
        models.insert(connection, task.project, task.id.job_id, fitted)
        panels.insert(connection, task.id.job_id, results)

    return store


def _divide(database: Database, connection: sa.Connection, job_id: str, n_biomarkers: int, n_parts: int) -> None:
    parts = [Part(start=n_biomarkers * i // n_parts, stop=n_biomarkers * (i + 1) // n_parts) for i in range(n_parts)]
    task_ids = jobs.add_parts(connection, job_id, [part.model_dump_json() for part in parts])
    queue.enqueue(database, connection, task_ids, Lane.LONG)
