"""`longmix worker`."""

from argparse import Namespace
from threading import Event

from longmix.errors import InputError
from longmix_service.backend import opened
from longmix_service.commands.startup import read_settings, until_terminated
from longmix_service.jobs import worker


def run(arguments: Namespace) -> None:
    settings = read_settings(arguments)
    if settings.workers == 0:
        raise InputError("invalid_setting", "A worker needs --workers, or LONGMIX_WORKERS, of at least 1.")
    with until_terminated(), opened(settings) as backend, worker.running(backend):
        Event().wait()
