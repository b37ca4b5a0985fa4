"""One BLAS thread while a model is fitted.

The matrices are thin, so threads gain nothing. They cost a great deal when the cores are busy, and NumPy and SciPy each
bring a pool that spins against the other's.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController


@cache
def _pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # A pool is found only if its library is loaded.

    return ThreadpoolController().select(user_api="blas")


class _SharedLimit:
    """The limit belongs to the process, so the first fit to start sets it and the last to end lifts it."""

    def __init__(self) -> None:
        self._lock, self._limit, self._fits = Lock(), ExitStack(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._fits:
                self._limit.enter_context(_pools().limit(limits=1))
            self._fits += 1
        try:
            yield
        finally:
            with self._lock:
                self._fits -= 1
                if not self._fits:
                    self._limit.close()


one_thread = _SharedLimit()
