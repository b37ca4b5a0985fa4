"""Starting the fork server. This module is light, so that the server can load the engine while its parent does."""

import multiprocessing
import multiprocessing.forkserver
import os

# Not OMP_NUM_THREADS, which would also keep Arrow from reading a large file on several cores.
THREAD_COUNTS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# By default glibc and Arrow's allocator give each large array back to the kernel, which has to clear its pages again
# for the next. Children that have grown are retired instead.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30), "MIMALLOC_PURGE_DELAY": "10000"}


def start() -> None:
    """Call before NumPy is imported. Children already run side by side, so each gets one BLAS thread."""
    for name, value in (dict.fromkeys(THREAD_COUNTS, "1") | KEEP_FREED_MEMORY).items():
        os.environ.setdefault(name, value)
    multiprocessing.set_forkserver_preload(["longmix_service.children.preload"])
    multiprocessing.forkserver.ensure_running()
