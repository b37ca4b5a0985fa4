"""What an API process remembers, so that a prediction needs no query: the keys, and recently used models.

It is trusted only under a short lease, which reading the database's revision renews. Whoever deletes a model or
changes a key raises the revision and waits out the lease before answering, so no process serves what is gone.
"""

import time
from collections.abc import Callable
from operator import itemgetter
from threading import Lock, current_thread, main_thread

from cachetools import LRUCache

from longmix import Model
from longmix.schemas.prediction import PredictionRequest
from longmix_service.callers import Caller
from longmix_service.store import keys, models, processes
from longmix_service.store.database import Database

RENEW_SECONDS = processes.LEASE_SECONDS / 2
# What a loaded model costs apart from its stored bytes, and the factor by which those grow as Python objects.
MODEL_OVERHEAD_BYTES = 100_000
REPLIES_BYTES = 200_000
LOADED_SIZE_FACTOR = 4
# A prediction of up to this many rows, history included, is made in the API process from its cached model.
SMALL_ROWS = 200
# And on the event loop itself, while the model's predictions hold that up for no longer than this.
QUICK_SECONDS = 0.003


def is_small(request: PredictionRequest) -> bool:
    grid = max(len(request.subjects or ()), 1) * len(request.times or ())
    return grid + len(request.rows or ()) + len(request.history or ()) <= SMALL_ROWS


class PageNotLoaded(Exception):
    """A model needs the database, and was asked on the event loop, which must not wait for it."""


class CachedModel:
    def __init__(self, state: bytes, read_page: Callable[[int], bytes], grown: Callable[["CachedModel"], None]) -> None:
        self.stored_bytes = len(state)
        self.replies: LRUCache[bytes, tuple[bytes, int]] = LRUCache(REPLIES_BYTES, itemgetter(1))
        """Recent replies and their cost in bytes, by the body of their request. Dashboards repeat their questions."""
        self.is_quick = False
        """Whether its last small prediction was quick enough for the event loop."""

        def read_counted(position: int) -> bytes:
            if current_thread() is main_thread():
                raise PageNotLoaded
            content = read_page(position)
            self.stored_bytes += len(content)
            grown(self)
            return content

        self.model = Model.load(state, read_counted)

    @property
    def size(self) -> int:
        return MODEL_OVERHEAD_BYTES + REPLIES_BYTES + LOADED_SIZE_FACTOR * self.stored_bytes

    def predict_json(self, request: PredictionRequest) -> bytes:
        started = time.thread_time()
        content = self.model.predict_json(request)
        self.is_quick = time.thread_time() - started < QUICK_SECONDS
        return content


class Cache:
    def __init__(self, database: Database, max_bytes: int) -> None:
        self._database = database
        self._models: LRUCache[tuple[str, str], CachedModel] = LRUCache(
            max_bytes, lambda entry: min(entry.size, max_bytes)
        )
        self._models_lock = Lock()
        self._renewing = Lock()
        self._revision = self._applied_revision = -1
        self._lease_ends = 0.0
        self.callers: dict[str, Caller] | None = {}
        """By the hash of their key; None while the service has no keys."""

    @property
    def is_current(self) -> bool:
        return time.monotonic() < self._lease_ends

    def renew(self) -> None:
        asked = time.monotonic()
        with self._database.read() as connection, self._renewing:
            revision = processes.current_revision(connection)
            if revision != self._applied_revision:
                self.callers = keys.callers_by_digest(connection)
                with self._models_lock:
                    self._revision = revision
                    held = list(self._models)
                kept = models.existing(connection, [model_id for _, model_id in held])
                with self._models_lock:
                    for key in held:
                        if key[1] not in kept:
                            self._models.pop(key, None)
                self._applied_revision = revision
            self._lease_ends = asked + processes.LEASE_SECONDS

    def held(self, project: str, model_id: str) -> CachedModel | None:
        with self._models_lock:
            return self._models.get((project, model_id))

    def load(self, project: str, model_id: str) -> CachedModel:
        key, revision = (project, model_id), self._revision

        def weigh_again(entry: CachedModel) -> None:
            with self._models_lock:
                if key in self._models:
                    self._models[key] = entry

        state = models.read_state(self._database, project, model_id)
        entry = CachedModel(state, models.page_reader(self._database, model_id), weigh_again)
        with self._models_lock:
            # A deletion since the state was read may have been this model's.
            if revision == self._revision:
                self._models[key] = entry
        return entry
