"""What the API and the workers of one process share."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from longmix_service.children.pool import RETIRE_IDLE_SECONDS, Children
from longmix_service.jobs.signals import Signals
from longmix_service.periodic import repeating
from longmix_service.problems import DATABASE_ERRORS
from longmix_service.settings import Settings
from longmix_service.store import processes
from longmix_service.store.database import Database
from longmix_service.store.jobs import TaskId
from longmix_service.store.migrate import migrate
from longmix_service.store.resources import new_id

CHECKPOINT_SECONDS = 1.0


@dataclass(frozen=True)
class Backend:
    settings: Settings
    database: Database
    signals: Signals
    children: Children
    early_starters: list[Callable[[TaskId], None]] = field(default_factory=list)
    """Each is offered a quick task that this process has just queued. A worker adds itself while it runs."""

    @contextmanager
    def registered(self, role: processes.ProcessRole) -> Iterator[str]:
        """Meanwhile, show the other processes a heartbeat, under the id that this yields."""
        process_id = new_id(role)
        beat = partial(processes.beat, self.database, process_id, role)
        beat()
        try:
            with repeating(beat, processes.HEARTBEAT_SECONDS):
                yield process_id
        finally:
            with suppress(*DATABASE_ERRORS):
                processes.leave(self.database, process_id)


@contextmanager
def opened(settings: Settings) -> Iterator[Backend]:
    database = Database(settings.database_url)
    with ExitStack() as stack:
        stack.callback(database.engine.dispose)
        migrate(database)
        stack.enter_context(repeating(database.checkpoint, CHECKPOINT_SECONDS))
        signals = stack.enter_context(closing(Signals(database)))
        children = stack.enter_context(closing(Children(settings)))
        children.warm_up()
        stack.enter_context(repeating(children.retire_bloated, RETIRE_IDLE_SECONDS / 2))
        yield Backend(settings, database, signals, children)
