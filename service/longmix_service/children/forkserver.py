"""Starting the fork server. This module is light, so that the server can load the engine while its parent does."""

import multiprocessing
import multiprocessing.forkserver
import os

# Not OMP_NUM_THREADS, which would also keep Arrow from reading a large file on several cores.
THREAD_COUNTS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# By default glibc gives each large array back to the kernel, which has to clear its pages again for the next. Here one
# heap serves NumPy and Arrow on every thread, and keeps what is freed. Children that have grown are retired instead.
KEEP_FREED_MEMORY = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
}


def start() -> None:
    """Call before NumPy is imported. Children already run side by side, so each gets one BLAS thread."""
    for name, value in (dict.fromkeys(THREAD_COUNTS, "1") | KEEP_FREED_MEMORY).items():
        os.environ.setdefault(name, value)
    multiprocessing.set_forkserver_preload(["longmix_service.children.preload"])
    multiprocessing.forkserver.ensure_running()
