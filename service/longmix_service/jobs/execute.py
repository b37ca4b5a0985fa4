"""One task, in a child process: start it, do its kind of work, and store the outcome."""

import time
from collections.abc import Callable
from contextlib import suppress

from longmix_service import logs
from longmix_service.documents import JobKind
from longmix_service.jobs import fit
from longmix_service.jobs.work import Work
from longmix_service.problems import DATABASE_ERRORS, ProblemError
from longmix_service.store import jobs
from longmix_service.store.database import Database

KINDS: dict[JobKind, Work] = {"fit": fit.run}

# Each attempt but the last ended with the loss of its worker or the database, perhaps caused by the task itself.
MAX_ATTEMPTS = 5
PROGRESS_SECONDS = 0.5


def execute(database: Database, task_id: jobs.TaskId) -> None:
    task = jobs.start(database, task_id)
    if task is None:
        return
    logs.request_id.set(task.request_id)
    if task.attempts > MAX_ATTEMPTS:
        detail = f"The job was interrupted {MAX_ATTEMPTS} times by the loss of its worker or the database."
        raise ProblemError(500, "worker_lost", detail)
    jobs.finish(database, task, KINDS[task.kind](database, task, _reporter(database, task_id.job_id)))


def _reporter(database: Database, job_id: str) -> Callable[[float], None]:
    """Write progress seldom enough that a short fit writes none."""
    last = time.monotonic()

    def report(fraction: float) -> None:
        nonlocal last
        if time.monotonic() - last > PROGRESS_SECONDS:
            with suppress(*DATABASE_ERRORS):
                jobs.report_progress(database, job_id, fraction)
            last = time.monotonic()

    return report
