from contextlib import ExitStack, contextmanager

import pytest

from tests.service import postgres
from tests.service.live import Process, running_service, sqlite_url

needs_postgres = pytest.mark.skipif(not postgres.ADMIN_URL, reason=postgres.SKIP_REASON)


@pytest.fixture(scope="session", params=["sqlite", pytest.param("postgres", marks=needs_postgres)])
def new_database(request, tmp_path_factory):
    """Opens an empty database of each kind in turn, giving a folder and its URL."""

    @contextmanager
    def opened():
        folder = tmp_path_factory.mktemp(request.param)
        if request.param == "sqlite":
            yield folder, sqlite_url(folder)
        else:
            with postgres.fresh_database() as url:
                yield folder, url

    return opened


@pytest.fixture(scope="session")
def server(new_database):
    """One service without keys, shared by the tests that need no process of their own."""
    settings = {"cors_origins": "https://dashboard.example.org", "max_upload_size": "4MiB", "max_json_size": "1MiB"}
    with new_database() as (folder, url), running_service(folder, "--example", database_url=url, **settings) as service:
        yield service


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture
def launch(new_database):
    """Starts processes on one new database, and kills whatever is left of them afterwards."""
    with new_database() as (folder, url), ExitStack() as stack:

        def start(*arguments, **settings):
            return stack.enter_context(Process(folder, *arguments, **{"database_url": url} | settings))

        start.database_url = url
        yield start
