"""Imported once by the fork server, so that every child starts with the engine loaded and warm."""

import gc
import signal

import longmix
import longmix_service.jobs.execute  # noqa: F401
from longmix_service import routes
from longmix_service.documents import EXAMPLE_SPEC
from longmix_service.store import models

# A service manager may send SIGTERM to the whole process group. The parent decides when work stops.
signal.signal(signal.SIGTERM, signal.SIG_IGN)
routes.every_router()
# A first fit builds pydantic's validators and pulls in the imports that NumPy, SciPy and Arrow put off.
models.pack(longmix.fit(longmix.example_study(), EXAMPLE_SPEC), None)
# The collector would touch, and so copy, every inherited page in each child.
gc.freeze()
