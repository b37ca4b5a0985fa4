"""The job that fits one model."""

import longmix
from longmix_service.documents import FitOrder
from longmix_service.jobs.work import Progress, Store
from longmix_service.store import datasets, models
from longmix_service.store.database import Database
from longmix_service.store.jobs import Task


def run(database: Database, task: Task, progress: Progress) -> Store:
    order = FitOrder.model_validate_json(task.request)
    dataset, table = datasets.load_for(database, task.project, task.dataset_id, order)
    packed = models.pack(longmix.fit(table, order.spec, progress=progress), dataset)
    return lambda connection: models.insert(connection, task.project, task.id.job_id, [packed])
