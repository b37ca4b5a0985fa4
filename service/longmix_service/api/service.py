"""The state of one API process, and the ways in which a route has its work done."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

import anyio
import sqlalchemy as sa
from anyio.to_thread import run_sync

from longmix_service.api.bodies import Bodies
from longmix_service.api.cache import RENEW_SECONDS, Cache
from longmix_service.backend import Backend
from longmix_service.documents import UNFINISHED, JobDocument
from longmix_service.periodic import repeating
from longmix_service.problems import DATABASE_ERRORS
from longmix_service.store import processes
from longmix_service.store.audit import ReadLog
from longmix_service.store.database import Database

Result = TypeVar("Result")
Job = TypeVar("Job", bound=JobDocument)

# Uploads and questions that compute at once. Further ones wait their turn.
REQUEST_PROCESSES = 4
# Of these, the most that fit models, which can take minutes.
FITTING_PROCESSES = 2
AUDIT_FLUSH_SECONDS = 0.25
JOB_POLL_SECONDS = 0.25
FIRST_READ_SECONDS = 0.05


class Service:
    def __init__(self, backend: Backend, process_id: str) -> None:
        self.settings = backend.settings
        self.database = backend.database
        self.backend = backend
        self.cache = Cache(backend.database, backend.settings.model_cache_size)
        self.bodies = Bodies(backend.settings)
        self.read_log = ReadLog(backend.database)
        self.is_stopping = False
        self._process_id = process_id
        self._computing = anyio.CapacityLimiter(REQUEST_PROCESSES)
        self._fitting = anyio.Semaphore(FITTING_PROCESSES)

    async def compute(self, work: Callable[[Database], Result]) -> Result:
        """Do work in a child process, within the limits of time and memory. `work` must be picklable."""
        return await run_sync(self.backend.children.run, work, self.settings.request_seconds, limiter=self._computing)

    async def compute_fits(self, work: Callable[[Database], Result]) -> Result:
        """As `compute`, for work that fits models. It always leaves processes free for uploads and predictions."""
        async with self._fitting:
            return await self.compute(work)

    async def await_job(self, job_id: str, read: Callable[[], Job], seconds: float, *, is_new: bool = False) -> Job:
        """A job's document as soon as the job has ended, or as it stands after `seconds`."""
        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        deadline = loop.time() + seconds
        with self.backend.signals.listening(job_id, lambda: loop.call_soon_threadsafe(changed.set)):
            if is_new and seconds:
                # Reading it now would only compete with its start.
                with anyio.move_on_after(FIRST_READ_SECONDS):
                    await changed.wait()
            while True:
                changed.clear()
                job = await run_sync(read)
                remaining = deadline - loop.time()
                if job.status not in UNFINISHED or remaining <= 0 or self.is_stopping:
                    return job
                with anyio.move_on_after(min(remaining, JOB_POLL_SECONDS)):
                    await changed.wait()

    @contextmanager
    def deleting(self) -> Iterator[sa.Connection]:
        """A transaction that deletes. Once it is left, no process still answers from what it deleted."""
        with self.database.write() as connection:
            yield connection
        self.cache.renew()
        self.database.forget_deleted()
        processes.outlast_leases(self.database, self._process_id)

    def flush_audit(self) -> None:
        with suppress(*DATABASE_ERRORS):
            self.read_log.flush()


@contextmanager
def serving(backend: Backend) -> Iterator[Service]:
    with ExitStack() as stack:
        service = Service(backend, stack.enter_context(backend.registered("api")))
        service.cache.renew()
        stack.enter_context(repeating(service.cache.renew, RENEW_SECONDS))
        stack.callback(service.flush_audit)
        stack.enter_context(repeating(service.read_log.flush, AUDIT_FLUSH_SECONDS))
        yield service
