"""Seeing one delivered task through: to its outcome, or back to the queue."""

import logging
import math
import time
from contextlib import suppress
from functools import partial
from threading import BoundedSemaphore

from longmix_service.backend import Backend
from longmix_service.jobs import queue
from longmix_service.jobs.execute import execute
from longmix_service.jobs.queue import Lane
from longmix_service.problems import DATABASE_ERRORS, Problem, explained
from longmix_service.store import jobs
from longmix_service.store.jobs import TaskId

# The quick lane has one process more than `workers`. Only `workers` of its tasks may run longer than this.
QUICK_SECONDS = 1.0
CANCEL_CHECK_SECONDS = 0.2
DATABASE_RETRY_SECONDS = 1.0

logger = logging.getLogger(__name__)


class _Stop(Exception):
    """Kill the child. The task moves to `lane`, or is dropped if that is None."""

    def __init__(self, lane: Lane | None) -> None:
        self.lane = lane


class Runner:
    def __init__(self, backend: Backend) -> None:
        self._settings = backend.settings
        self._database = backend.database
        self._signals = backend.signals
        self._children = backend.children
        self._overruns = BoundedSemaphore(backend.settings.workers)
        self.deadline = math.inf
        """When a worker that is shutting down gives its tasks back, by the monotonic clock."""

    def run(self, task_id: TaskId, lane: Lane) -> Lane | None:
        """End the task, waiting out any loss of the database; or return the lane in which to queue it again."""
        while time.monotonic() < self.deadline:
            try:
                problem = self._attempt(task_id, lane)
            except _Stop as stop:
                return stop.lane
            if problem is None or self._record_failure(task_id, problem):
                self._signals.send(task_id.job_id)
                return None
            time.sleep(DATABASE_RETRY_SECONDS)
        return lane

    def requeue(self, task_id: TaskId, lane: Lane) -> None:
        while True:
            with suppress(*DATABASE_ERRORS):
                with self._database.write() as connection:
                    jobs.excuse_attempt(connection, task_id)
                    queue.enqueue(self._database, connection, [task_id], lane)
                self._signals.send(lane)
                return
            time.sleep(DATABASE_RETRY_SECONDS)

    def _attempt(self, task_id: TaskId, lane: Lane) -> Problem | None:
        checked, overrunning = 0.0, False

        def supervise(elapsed: float) -> None:
            nonlocal checked, overrunning
            if time.monotonic() > self.deadline:
                raise _Stop(lane)
            if lane is Lane.QUICK and elapsed > QUICK_SECONDS and not overrunning:
                overrunning = self._overruns.acquire(blocking=False)
                if not overrunning:
                    raise _Stop(Lane.LONG)
            if elapsed > checked + CANCEL_CHECK_SECONDS:
                checked = elapsed
                with suppress(*DATABASE_ERRORS):
                    if not jobs.is_wanted(self._database, task_id):
                        raise _Stop(None)

        try:
            kind = self._children.run(partial(execute, task_id=task_id), self._settings.job_seconds, supervise)
            if kind == "panel":
                self._signals.send(Lane.LONG)  # Its first task may have queued its parts.
        except _Stop:
            raise
        except Exception as error:
            return explained(error).problem
        finally:
            if overrunning:
                self._overruns.release()
        return None

    def _record_failure(self, task_id: TaskId, problem: Problem) -> bool:
        """False if the database was at fault, or is away now: then the task is tried again."""
        if problem.code == "database_unavailable":
            return False
        try:
            jobs.fail(self._database, task_id, problem)
        except DATABASE_ERRORS:
            return False
        logger.info("job failed", extra={"fields": {"job_id": task_id.job_id, "code": problem.code}})
        return True
