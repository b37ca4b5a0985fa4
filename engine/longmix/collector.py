"""Building many small objects without the cycle collector, which would rescan them again and again as they grow."""

import gc
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def collector_paused(build: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(build)
    def paused(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        was_running = gc.isenabled()
        gc.disable()
        try:
            return build(*arguments, **keywords)
        finally:
            if was_running:
                gc.enable()

    return paused
