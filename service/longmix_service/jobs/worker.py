"""A worker: takes tasks from the DBOS queues, and gives a lost worker's tasks back to them."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from threading import Timer

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer

from longmix_service.backend import Backend
from longmix_service.jobs.head_start import HeadStart
from longmix_service.jobs.queue import APPLICATION, APPLICATION_VERSION, WORKFLOW, Lane, register_lanes
from longmix_service.jobs.runner import Runner
from longmix_service.periodic import repeating
from longmix_service.store import processes, resources
from longmix_service.store.jobs import TaskId

# DBOS counts a task as running until it has written its own record, so the queue is woken a little later, twice.
REWAKE_SECONDS = (0.005, 0.04)
BACKLOG_SECONDS = 2.0
PRUNE_SECONDS = 10.0
PRUNE_BATCH = 5_000
# Time for tasks stopped at the deadline to be queued again.
HANDOVER_SECONDS = 3

logger = logging.getLogger(__name__)


@contextmanager
def running(backend: Backend) -> Iterator[None]:
    """Meanwhile, run tasks. On leaving, they get `shutdown_seconds` to end, and are then left to other workers."""
    runner, active = Runner(backend), list[Lane]()
    with ExitStack() as stack:
        worker_id = stack.enter_context(backend.registered("worker"))
        head_start = stack.enter_context(closing(HeadStart(runner.run)))
        _launch(backend, worker_id, runner, head_start, active)
        stack.callback(_drain, runner, active, backend.settings.shutdown_seconds)
        backend.early_starters.append(head_start.offer)
        stack.callback(backend.early_starters.clear)
        for lane in Lane:
            stack.enter_context(backend.signals.listening(lane, partial(DBOS.wake_queue, lane.value)))
        stack.enter_context(repeating(_Reaper(backend).reap, processes.HEARTBEAT_SECONDS))
        stack.enter_context(repeating(partial(_prune, backend), PRUNE_SECONDS))
        logger.info("worker started", extra={"fields": {"worker_id": worker_id}})
        yield


def _launch(backend: Backend, worker_id: str, runner: Runner, head_start: HeadStart, active: list[Lane]) -> None:
    """`active` is kept filled with the lane of each task under way."""
    last_full: dict[Lane, float] = {}

    # Attempts are capped in the task's own row, where the job can be failed with a reason.
    @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
    def run_task(job_id: str, part: int, lane_name: str) -> None:
        task_id, lane = TaskId(job_id, part), Lane(lane_name)
        active.append(lane)
        try:
            if next_lane := head_start.run(task_id, lane):
                DBOS.run_step({"name": "requeue"}, runner.requeue, task_id, next_lane)
        finally:
            # Tasks can be waiting only if the lane has lately been full.
            if active.count(lane) >= lane.capacity(backend.settings.workers):
                last_full[lane] = time.monotonic()
            if time.monotonic() - last_full.get(lane, -math.inf) < BACKLOG_SECONDS:
                for delay in REWAKE_SECONDS:
                    Timer(delay, backend.signals.deliver, [lane]).start()
            active.remove(lane)

    config = DBOSConfig(
        name=APPLICATION,
        application_version=APPLICATION_VERSION,
        executor_id=worker_id,
        system_database_url=backend.database.url.render_as_string(hide_password=False),
        system_database_engine=backend.database.engine,
        serializer=DBOSPortableJSONSerializer(),
        run_migrations=False,
        use_listen_notify=False,
        log_level="WARNING",
    )
    register_lanes(backend.database, backend.settings.workers)
    DBOS(config=config)
    DBOS.launch()


def _drain(runner: Runner, active: list[Lane], seconds: float) -> None:
    runner.deadline = time.monotonic() + seconds
    # DBOS sleeps a second before it first looks, which an idle worker can skip.
    DBOS.destroy(workflow_completion_timeout_sec=int(seconds) + HANDOVER_SECONDS if active else 0)


class _Reaper:
    """Returns the tasks of silent workers to their queues."""

    def __init__(self, backend: Backend) -> None:
        self._database = backend.database
        self._timeout = backend.settings.worker_timeout_seconds
        self._trusted_from = 0.0

    def reap(self) -> None:
        if time.monotonic() < self._trusted_from:
            return
        try:
            self._recover()
        except Exception:
            # While the database is away every worker is silent. Give them time to be heard again.
            self._trusted_from = time.monotonic() + self._timeout
            raise

    def _recover(self) -> None:
        processes.bury_silent(self._database, self._timeout)
        # In this order, a worker that starts meanwhile cannot be seen with a task but without a heartbeat.
        busy = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        with self._database.read() as connection:
            lost = {task.executor_id for task in busy if task.executor_id} - processes.alive(connection, "worker")
        if lost:
            logger.warning("recovering the tasks of lost workers", extra={"fields": {"worker_ids": sorted(lost)}})
            DBOS.recover_workflows(sorted(lost))


def _prune(backend: Backend) -> None:
    done = DBOS.list_workflows(status="SUCCESS", limit=PRUNE_BATCH, load_input=False, load_output=False)
    if done:
        DBOS.delete_workflows([task.workflow_id for task in done])
    with backend.database.write() as connection:
        resources.expire_keys(connection)
