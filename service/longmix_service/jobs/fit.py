"""The job that fits one model."""

import longmix
from longmix.design.roles import resolve_roles
from longmix.tables.pooling import pooling_columns
from longmix.tables.table import Table
from longmix_service.documents import DatasetDocument, FitOrder
from longmix_service.jobs.work import Progress, Store
from longmix_service.store import datasets, models
from longmix_service.store.database import Database
from longmix_service.store.jobs import Task


def run(database: Database, task: Task, progress: Progress) -> Store:
    order = FitOrder.model_validate_json(task.request)
    dataset, table = load_for(database, task, order)
    packed = models.pack(longmix.fit(table, order.spec, progress=progress), dataset)
    return lambda connection: models.insert(connection, task.project, task.id.job_id, [packed])


def load_for(database: Database, task: Task, order: FitOrder) -> tuple[DatasetDocument, Table]:
    """Only the columns that the fit uses, and those that would show it to be pooling analytes or units."""
    used = [*resolve_roles(order.spec).columns, *filter(None, [order.by])]
    return datasets.load(database, task.project, task.dataset_id, lambda names: [*used, *pooling_columns(names)])
