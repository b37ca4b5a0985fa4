"""Starting the fork server. This module is light, so that the server can load the engine while its parent does."""

import multiprocessing
import multiprocessing.forkserver
import os

# Not OMP_NUM_THREADS, which would also keep Arrow from reading a large file on several cores.
THREAD_COUNTS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def start() -> None:
    """Call before NumPy is imported. Children already run side by side, so each gets one BLAS thread."""
    for name in THREAD_COUNTS:
        os.environ.setdefault(name, "1")
    multiprocessing.set_forkserver_preload(["longmix_service.children.preload"])
    multiprocessing.forkserver.ensure_running()
