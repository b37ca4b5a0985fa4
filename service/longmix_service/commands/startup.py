"""What the commands that use the database do first."""

import signal
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydantic import ValidationError
from sqlalchemy.exc import DBAPIError

from longmix.errors import InputError
from longmix_service import logs
from longmix_service.settings import Settings


def read_settings(arguments: Namespace) -> Settings:
    """The environment's settings, with those given on the command line in their place."""
    given = {
        name: value for name, value in vars(arguments).items() if name in Settings.model_fields and value is not None
    }
    try:
        settings = Settings(**given)
    except ValidationError as error:
        faults = (f"LONGMIX_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        raise InputError("invalid_setting", "; ".join(faults)) from None
    logs.configure(settings.log_level)
    return settings


@contextmanager
def database_errors_explained() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        raise InputError(
            "database_unavailable", f"Cannot use the database in LONGMIX_DATABASE_URL: {error.orig}"
        ) from None


@contextmanager
def until_terminated() -> Iterator[None]:
    """SIGTERM and Ctrl-C both unwind what is inside, in order, and are then a normal exit."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), database_errors_explained():
        yield
