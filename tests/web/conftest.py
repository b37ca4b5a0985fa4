import os
import shutil

import pytest

from longmix_service.store import keys
from longmix_service.store.database import Database
from longmix_service.store.migrate import migrate
from tests.service.live import PATIENCE_SECONDS, running_service, sqlite_url

# Without these, Chromium calls its maker's hosts at every start.
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A service with a key for each role, in `keys`. Its `client` may write."""
    folder = tmp_path_factory.mktemp("web")
    database = Database(sqlite_url(folder))
    migrate(database)
    secrets = {role: keys.create(database, "default", role, role)[1] for role in ("write", "aggregate")}
    with running_service(folder, "--example") as running:
        running.keys = secrets
        running.client.headers["Authorization"] = f"Bearer {secrets['write']}"
        yield running


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        reason = "There is no Chromium on PATH."
        pytest.fail(reason) if os.environ.get("LONGMIX_TEST_BROWSER") == "1" else pytest.skip(reason)
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * PATIENCE_SECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser, server):
    """The web page. A script error, a breach of its policy or a request to another host fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(1000 * PATIENCE_SECONDS)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith((server.url, "data:", "blob:")) or faults.append(sent.url))
        page.goto(server.url)
        yield page
    assert faults == []
