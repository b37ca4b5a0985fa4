"""Run a function in a child process, and stop it when it passes a limit or is no longer wanted."""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from threading import Lock, Thread
from typing import TypeVar

import psutil
from pebble import ProcessExpired, ProcessPool

from longmix_service import logs
from longmix_service.children import inside
from longmix_service.problems import ProblemError, out_of_memory
from longmix_service.settings import MIB, Settings
from longmix_service.store.database import Database

Result = TypeVar("Result")

# How often a running child is looked at. It can fill about 100 MB in this time.
WATCH_SECONDS = 0.05
# Allocators rarely give memory back. That speeds up the next large task, but is not worth keeping for long.
RETIRE_BYTES = 300 * MIB
RETIRE_IDLE_SECONDS = 10

_FORK_SERVER = multiprocessing.get_context("forkserver")


class _Child:
    """One process in a pool of its own, since a Pebble pool breaks for good when an idle member dies."""

    def __init__(self, settings: Settings) -> None:
        self.pool = ProcessPool(1, initializer=inside.initialise, initargs=(settings,), context=_FORK_SERVER)
        self.process = psutil.Process(self.pool.schedule(os.getpid).result())
        self.idle_since = time.monotonic()

    def resident_bytes(self) -> int:
        """Zero once the process has ended."""
        try:
            return int(self.process.memory_info().rss)
        except psutil.NoSuchProcess:
            return 0

    def kill(self) -> None:
        """SIGKILL, because a process inside LAPACK does not see Pebble's SIGTERM."""
        self.pool.stop()  # type: ignore[no-untyped-call]
        with suppress(psutil.NoSuchProcess):
            for process in (*self.process.children(), self.process):  # Some file readers are processes of their own.
                process.kill()
        Thread(target=self.pool.join, daemon=True).start()


class Children:
    """Starts children as they are needed and keeps them for reuse. Callers bound how many run at once."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._idle: list[_Child] = []
        self._lock = Lock()

    def warm_up(self) -> None:
        """Wait until the fork server has loaded the engine, so that no request has to."""
        self._release(_Child(self._settings))

    def run(
        self,
        work: Callable[[Database], Result],
        seconds: float,
        supervise: Callable[[float], None] = lambda elapsed: None,
    ) -> Result:
        """Call `work` in a child. `supervise` is called now and then meanwhile, and stops the child by raising."""
        child = self._acquire()
        try:
            future: Future[Result] = child.pool.schedule(inside.call, args=(work, logs.request_id.get()))
            self._watch(child, future, seconds, supervise)
        except BaseException:
            child.kill()
            raise
        if isinstance(error := future.exception(), ProcessExpired | BrokenProcessPool):
            child.kill()
            raise _crash(getattr(error, "exitcode", None))
        self._release(child)
        return future.result()

    def retire_bloated(self) -> None:
        cutoff = time.monotonic() - RETIRE_IDLE_SECONDS
        self._kill_idle(lambda child: child.idle_since < cutoff and child.resident_bytes() > RETIRE_BYTES)

    def close(self) -> None:
        self._kill_idle(lambda child: True)

    def _kill_idle(self, is_unwanted: Callable[[_Child], bool]) -> None:
        with self._lock:
            for child in list(filter(is_unwanted, self._idle)):
                self._idle.remove(child)
                child.kill()

    def _watch(self, child: _Child, future: Future[Result], seconds: float, supervise: Callable[[float], None]) -> None:
        started = time.monotonic()
        while not wait([future], WATCH_SECONDS).done:
            elapsed = time.monotonic() - started
            if child.resident_bytes() > self._settings.memory_limit:
                raise out_of_memory()
            if elapsed > seconds:
                detail = (
                    f"The computation was stopped at the limit of {seconds:g} s. Use fewer rows or a simpler model."
                )
                raise ProblemError(422, "time_limit", detail)
            supervise(elapsed)

    def _acquire(self) -> _Child:
        with self._lock:
            while self._idle:
                child = self._idle.pop()
                if child.pool.active and child.resident_bytes():
                    return child
                child.kill()
        return _Child(self._settings)

    def _release(self, child: _Child) -> None:
        # What one task leaves behind must not push the next past the limit.
        if child.resident_bytes() > self._settings.memory_limit / 4:
            child.kill()
            return
        child.idle_since = time.monotonic()
        with self._lock:
            self._idle.append(child)


def _crash(exit_code: int | None) -> ProblemError:
    cause = "was killed, most likely for lack of memory" if exit_code == -signal.SIGKILL else "crashed"
    return ProblemError(
        500, "process_crashed", f"The process that ran the computation {cause} (exit code {exit_code})."
    )
