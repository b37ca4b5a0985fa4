"""What runs inside a child process."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

from longmix_service import logs
from longmix_service.children.forkserver import KEEP_FREED_MEMORY
from longmix_service.problems import explained
from longmix_service.settings import Settings
from longmix_service.store.database import Database

Result = TypeVar("Result")

_database: ContextVar[Database] = ContextVar("database")


def initialise(settings: Settings) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # As in the fork server; Pebble has set a handler of its own since.
    for name in KEEP_FREED_MEMORY:
        os.environ.pop(name, None)  # They have taken effect here, and would hurt a file reader under its memory limit.
    logs.configure(settings.log_level)
    _database.set(Database(settings.database_url))
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def call(work: Callable[[Database], Result], request_id: str | None) -> Result:
    """Do the work. Only a ProblemError crosses back to the parent."""
    logs.request_id.set(request_id)
    try:
        _database.get().reconnect_if_lost()
        return work(_database.get())
    except Exception as error:
        raise explained(error) from None


def _exit_with_parent() -> None:
    """A child would otherwise compute on, unseen, after its parent is killed."""
    parent = multiprocessing.parent_process()
    if parent is not None:
        parent.join()
        os._exit(1)
