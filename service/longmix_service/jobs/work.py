"""What a kind of job must supply."""

from collections.abc import Callable
from typing import TypeAlias

import sqlalchemy as sa

from longmix_service.store.database import Database
from longmix_service.store.jobs import Task

Progress: TypeAlias = Callable[[float], None]
# Writes a task's results. It runs at most once per task, in the transaction that ends the task.
Store: TypeAlias = Callable[[sa.Connection], object]
# Computes without writing, so that it can be repeated or killed at any point.
Work: TypeAlias = Callable[[Database, Task, Progress], Store]
