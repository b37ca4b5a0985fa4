"""A chore that repeats on its own thread."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

logger = logging.getLogger(__name__)


@contextmanager
def repeating(chore: Callable[[], object], seconds: float) -> Iterator[None]:
    """Meanwhile, run `chore` every so often. Only the first of a run of failures is logged."""
    stopped = Event()

    def loop() -> None:
        failing = False
        while not stopped.wait(seconds):
            try:
                chore()
                failing = False
            except Exception:
                if not failing:
                    logger.warning("a background chore failed and will be retried", exc_info=True)
                failing = True

    thread = Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
