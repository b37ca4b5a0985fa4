"""The job that runs a parametric bootstrap of a stored model."""

from longmix_service.documents import BootstrapOrder
from longmix_service.jobs.work import Progress, Store
from longmix_service.store import jobs, models
from longmix_service.store.database import Database
from longmix_service.store.jobs import Task


def run(database: Database, task: Task, progress: Progress) -> Store:
    order = BootstrapOrder.model_validate_json(task.request)
    result = models.load(database, task.project, order.model_id).bootstrap(order.request, progress=progress)
    return lambda connection: jobs.store_result(connection, task.id.job_id, result.model_dump_json())
