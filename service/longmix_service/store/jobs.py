"""Jobs and their tasks, from submission to their one outcome.

The queue may deliver a task twice, and a worker given up for dead may still write. So every change of state here is
conditional. Rows are locked in the order dataset, job, task, which is the order in which a deletion cascades.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import sqlalchemy as sa

from longmix.schemas.base import Request
from longmix_service import logs
from longmix_service.callers import Caller
from longmix_service.documents import KINDS_NAMED, UNFINISHED, JobKind, JobName
from longmix_service.problems import Problem, ProblemError
from longmix_service.store import audit, datasets, processes
from longmix_service.store.database import Database, upsert
from longmix_service.store.resources import one, owned
from longmix_service.store.tables import Moment, job_totals, jobs, models, now, tasks

# Upper edges of the histogram of running times.
BUCKET_SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000)

# Every fit runs these, and building a statement takes longer than running it.
_JOB = jobs.c.id == sa.bindparam("job")
_IS_UNFINISHED = sa.or_(*(jobs.c.status == status for status in UNFINISHED))
_TASK = (tasks.c.job_id == sa.bindparam("job")) & (tasks.c.part == sa.bindparam("task"))
_COUNT_UNFINISHED = sa.select(sa.func.count()).where(_IS_UNFINISHED, jobs.c.project == sa.bindparam("project"))
_START_JOB = (
    jobs.update()
    .where(_JOB, _IS_UNFINISHED)
    .values(status="running", started_at=sa.func.coalesce(jobs.c.started_at, sa.bindparam("now", type_=Moment)))
    .returning(jobs.c.kind, jobs.c.project, jobs.c.dataset_id, jobs.c.request, jobs.c.request_id)
)
_START_TASK = (
    tasks.update()
    .where(_TASK)
    .values(attempts=tasks.c.attempts + 1)
    .returning(tasks.c.payload, tasks.c.share, tasks.c.attempts)
)
_LOCK_JOB = sa.select(jobs.c.id).where(_JOB).with_for_update()
_TAKE_TASK = tasks.delete().where(_TASK)
_REMAINING = sa.select(sa.func.sum(tasks.c.share)).where(tasks.c.job_id == sa.bindparam("job"))
_END_JOB = jobs.update().where(_JOB).returning(jobs.c.kind, jobs.c.started_at, jobs.c.finished_at)


@dataclass(frozen=True)
class TaskId:
    job_id: str
    part: int

    @property
    def key(self) -> dict[str, object]:
        return {"job": self.job_id, "task": self.part}


@dataclass(frozen=True)
class Task:
    """A task that a worker has started. `share` is its part of the job's progress."""

    id: TaskId
    kind: JobKind
    project: str
    dataset_id: str
    request: str
    request_id: str | None
    payload: str | None
    share: float
    attempts: int


def insert(
    connection: sa.Connection, job_id: str, project: str, kind: JobKind, dataset_id: str, request: Request, limit: int
) -> TaskId:
    """Add a job with its first task, unless the project already has `limit` unfinished jobs."""
    if connection.execute(_COUNT_UNFINISHED, {"project": project}).scalar_one() >= limit:
        raise ProblemError(
            429, "queue_full", f"This project has {limit} unfinished jobs. Wait for some, or cancel them."
        )
    datasets.hold(connection, project, dataset_id)
    job = {"id": job_id, "project": project, "kind": kind, "status": "queued", "dataset_id": dataset_id}
    connection.execute(
        jobs.insert(), {**job, "request": request.model_dump_json(), "request_id": logs.request_id.get()}
    )
    connection.execute(tasks.insert(), {"job_id": job_id, "part": 0, "share": 1.0})
    return TaskId(job_id, 0)


def add_parts(connection: sa.Connection, job_id: str, payloads: Sequence[str]) -> list[TaskId]:
    """Follow a job's first task with further ones, which share its progress equally."""
    rows = [
        {"job_id": job_id, "part": part, "share": 1 / len(payloads), "payload": payload}
        for part, payload in enumerate(payloads, start=1)
    ]
    connection.execute(tasks.insert(), rows)
    return [TaskId(job_id, part) for part in range(1, len(payloads) + 1)]


def start(database: Database, task_id: TaskId) -> Task | None:
    """Count an attempt at a task; None if it has ended, or its job was cancelled or deleted."""
    with database.write() as connection:
        job = connection.execute(_START_JOB, {"job": task_id.job_id, "now": now()}).first()
        task = connection.execute(_START_TASK, task_id.key).first() if job else None
    return Task(task_id, *job, *task) if job and task else None


def excuse_attempt(connection: sa.Connection, task_id: TaskId) -> None:
    """Do not count an attempt that the worker itself chose to stop."""
    excused = tasks.update().where(_TASK, tasks.c.attempts > 0).values(attempts=tasks.c.attempts - 1)
    connection.execute(excused, task_id.key)


def is_wanted(database: Database, task_id: TaskId) -> bool:
    with database.read() as connection:
        return connection.execute(sa.select(tasks.c.part).where(_TASK), task_id.key).first() is not None


def report_progress(database: Database, task: Task, fraction: float) -> None:
    with database.write() as connection:
        _advance(connection, task.id.job_id, task.share * fraction)


def finish(database: Database, task: Task, store: Callable[[sa.Connection], object]) -> None:
    """Store a task's results, if nobody else has ended it. The job succeeds with its last task."""
    job_id = task.id.job_id
    with database.write() as connection:
        datasets.hold(connection, task.project, task.dataset_id)
        if not _take(connection, task.id):
            return
        store(connection)
        if not _advance(connection, job_id, 0):
            _end(connection, job_id, "succeeded")


def store_result(connection: sa.Connection, job_id: str, result: str) -> None:
    connection.execute(jobs.update().where(jobs.c.id == job_id).values(result=result))


def fail(database: Database, task_id: TaskId, problem: Problem) -> None:
    with database.write() as connection:
        if _take(connection, task_id):
            _end(connection, task_id.job_id, "failed", problem)


def cancel(connection: sa.Connection, caller: Caller, job_id: str, name: JobName) -> None:
    """End a job that has not ended. Its worker sees that the task is gone, and stops."""
    query = sa.select(jobs.c.status).where(owned(jobs, caller.project, job_id), jobs.c.kind.in_(KINDS_NAMED[name]))
    if one(connection, query.with_for_update(), name).status in UNFINISHED:
        _end(connection, job_id, "cancelled")
        audit.record(connection, caller, "cancel", job_id)


def _advance(connection: sa.Connection, job_id: str, under_way: float) -> bool:
    """Raise a job's progress to the share of its ended tasks plus `under_way`. False if it has no tasks left."""
    remaining = connection.scalar(_REMAINING, {"job": job_id})
    if remaining is not None:
        progress = min(1 - remaining + under_way, 1)
        connection.execute(
            jobs.update().where(_JOB, _IS_UNFINISHED, jobs.c.progress < progress), {"job": job_id, "progress": progress}
        )
    return remaining is not None


def _take(connection: sa.Connection, task_id: TaskId) -> bool:
    """Lock the job and remove the task. True for exactly one caller."""
    connection.execute(_LOCK_JOB, {"job": task_id.job_id})
    return connection.execute(_TAKE_TASK, task_id.key).rowcount == 1


def _end(connection: sa.Connection, job_id: str, status: str, problem: Problem | None = None) -> None:
    ending = {"job": job_id, "status": status, "finished_at": now(), "error": problem and problem.model_dump_json()}
    progress = {"progress": 1.0} if status == "succeeded" else {}
    kind, started_at, finished_at = connection.execute(_END_JOB, ending | progress).one()
    if status != "succeeded":
        connection.execute(tasks.delete().where(tasks.c.job_id == job_id))
        # The parts of a panel that were done are of no use without the rest.
        if connection.execute(models.delete().where(models.c.fit_id == job_id)).rowcount:
            processes.invalidate_caches(connection)
    _count(
        connection,
        kind,
        problem.code if problem else status,
        (finished_at - (started_at or finished_at)).total_seconds(),
    )


def _count(connection: sa.Connection, kind: str, outcome: str, seconds: float) -> None:
    """Keep totals apart from the jobs, so that metrics never fall when jobs are deleted."""
    row = {"kind": kind, "outcome": outcome, "bucket": bisect_left(BUCKET_SECONDS, seconds)}
    connection.execute(_add_to_totals(connection.dialect.name), row | {"jobs": 1, "seconds": seconds})


@cache
def _add_to_totals(dialect: str) -> sa.Insert:
    first = upsert(dialect, job_totals)
    added = {name: job_totals.c[name] + first.excluded[name] for name in ("jobs", "seconds")}
    return first.on_conflict_do_update(index_elements=list(job_totals.primary_key), set_=added)
