"""Beginning a task while the queue is still fetching it, which takes as long as a small fit.

The task is queued as any other, so nothing is lost with this process. When the queue delivers it here, the attempt
that is under way is taken over. Should another worker get it instead, it is run twice and stored once.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock

from longmix_service.jobs.queue import Lane
from longmix_service.store.jobs import TaskId


class HeadStart:
    """`run` sees a task through, and returns the lane in which to queue it again, if any."""

    def __init__(self, run: Callable[[TaskId, Lane], Lane | None]) -> None:
        self._run = run
        self._thread = ThreadPoolExecutor(1)
        self._lock = Lock()
        self._begun: dict[TaskId, Future[Lane | None]] = {}
        self._delivered = 0

    def offer(self, task_id: TaskId) -> None:
        """Only an idle worker begins early, so that no task passes one that waits, and none is begun twice."""
        with self._lock:
            if not self._delivered and all(attempt.done() for attempt in self._begun.values()):
                self._begun = {task_id: self._thread.submit(self._run, task_id, Lane.QUICK)}

    def run(self, task_id: TaskId, lane: Lane) -> Lane | None:
        """For a task that the queue has delivered."""
        with self._lock:
            attempt = self._begun.pop(task_id, None)
            self._delivered += 1
        try:
            return attempt.result() if attempt else self._run(task_id, lane)
        finally:
            with self._lock:
                self._delivered -= 1

    def close(self) -> None:
        self._thread.shutdown()
