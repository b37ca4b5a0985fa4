"""The one way in which the benchmarks read a clock."""

import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

# A first run may load a BLAS library, whose new threads then spin for a tenth of a second beside the runs that follow.
SETTLE_SECONDS = 0.3
# Seven runs of a few milliseconds could all fall into one passing disturbance.
SHORTEST_SECONDS = 0.25


def best_time(run: Callable[[], Result], most_runs: int = 7, budget_s: float = 8.0) -> tuple[float, Result]:
    """The shortest of several runs, in seconds, and the last result. Slow calls get fewer runs."""
    seconds: list[float] = []
    while len(seconds) < most_runs and sum(seconds) < budget_s:
        start = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def settled_time(run: Callable[[], Result]) -> tuple[float, Result]:
    """`best_time` for a comparison between packages: after a first run and a pause, and more often if it is quick."""
    first, result = best_time(run, 1)
    time.sleep(SETTLE_SECONDS)
    second, _ = best_time(run)
    more, _ = best_time(run, 1_000, SHORTEST_SECONDS) if second < SHORTEST_SECONDS else (second, None)
    return min(first, second, more), result


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
