"""One task, in a child process: start it, do its kind of work, and store the outcome."""

import time
from contextlib import suppress

from longmix_service import logs
from longmix_service.documents import JobKind
from longmix_service.jobs import bootstrap, fit, panel
from longmix_service.jobs.work import Progress, Work
from longmix_service.problems import DATABASE_ERRORS, ProblemError
from longmix_service.store import jobs
from longmix_service.store.database import Database

KINDS: dict[JobKind, Work] = {"fit": fit.run, "panel": panel.run, "bootstrap": bootstrap.run}

# Each attempt but the last ended with the loss of its worker or the database, perhaps caused by the task itself.
MAX_ATTEMPTS = 5
PROGRESS_SECONDS = 0.5


def execute(database: Database, task_id: jobs.TaskId) -> JobKind | None:
    """Returns the kind of the job, or None if the task was no longer wanted."""
    task = jobs.start(database, task_id)
    if task is None:
        return None
    logs.request_id.set(task.request_id)
    if task.attempts > MAX_ATTEMPTS:
        detail = f"The job was interrupted {MAX_ATTEMPTS} times by the loss of its worker or the database."
        raise ProblemError(500, "worker_lost", detail)
    jobs.finish(database, task, KINDS[task.kind](database, task, _reporter(database, task)))
    return task.kind


def _reporter(database: Database, task: jobs.Task) -> Progress:
    """Write progress seldom enough that a short fit writes none."""
    last = time.monotonic()

    def report(fraction: float) -> None:
        nonlocal last
        if time.monotonic() - last > PROGRESS_SECONDS:
            with suppress(*DATABASE_ERRORS):
                jobs.report_progress(database, task, fraction)
            last = time.monotonic()

    return report
