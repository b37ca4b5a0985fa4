"""The one way in which the benchmarks read a clock."""

import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def best_time(run: Callable[[], Result], most_runs: int = 7, budget_s: float = 8.0) -> tuple[float, Result]:
    """The shortest of several runs, in seconds, and the last result. Slow calls get fewer runs."""
    seconds: list[float] = []
    while len(seconds) < most_runs and sum(seconds) < budget_s:
        start = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
