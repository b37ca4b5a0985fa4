"""Putting tasks on the DBOS queues. DBOS is given ids only, as JSON."""

from collections.abc import Iterable
from enum import StrEnum
from functools import cache

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from longmix_service.store.database import Database
from longmix_service.store.jobs import TaskId

APPLICATION = "longmix"
# By default DBOS hashes the code, and an upgrade would strand the tasks that it interrupted.
APPLICATION_VERSION = "1"
WORKFLOW = "run_task"
POLL_SECONDS = 0.25


class Lane(StrEnum):
    """Separate queues with their own processes, so that long work cannot starve short work."""

    QUICK = "quick"
    LONG = "long"

    def capacity(self, workers: int) -> int:
        """How many of its tasks one worker runs at once."""
        return workers + 1 if self is Lane.QUICK else workers


def register_lanes(database: Database, workers: int) -> None:
    """DBOS keeps these limits in the database, so the worker that started last sets them for all."""
    for lane in Lane:
        _client(database).register_queue(
            lane.value,
            worker_concurrency=lane.capacity(workers),
            polling_interval_sec=POLL_SECONDS,
            on_conflict="always_update",
        )


def enqueue(database: Database, connection: sa.Connection, task_ids: Iterable[TaskId], lane: Lane) -> None:
    """Queue tasks in the transaction that writes their rows."""
    for task_id in task_ids:
        options = EnqueueOptions(
            workflow_name=WORKFLOW,
            queue_name=lane.value,
            app_version=APPLICATION_VERSION,
            # Lower runs sooner: jobs take turns part by part, so that a large panel does not hold up later jobs.
            priority=task_id.part + 1,
        )
        _client(database).enqueue_in_transaction(connection, options, task_id.job_id, task_id.part, lane.value)


@cache
def _client(database: Database) -> DBOSClient:
    return DBOSClient(
        system_database_engine=database.engine,
        serializer=DBOSPortableJSONSerializer(),
        application_name=APPLICATION,
        lazy=True,
    )
