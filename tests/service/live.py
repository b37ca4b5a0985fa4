"""Real `longmix` processes for tests and benchmarks, on loopback ports of their own."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx
import psutil

ROOT = Path(__file__).parents[2]
COMMAND = (sys.executable, "-m", "longmix_service")
# Generous, since it is only ever used up by a test that is failing.
PATIENCE_SECONDS = 120
WAIT = {"Prefer": f"wait={PATIENCE_SECONDS}"}

_numbers = count()


def eventually(probe, what="the condition"):
    """Poll until `probe` returns something true, and return that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def environment(**settings):
    """This process's environment, with no LONGMIX_ settings but those given."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("LONGMIX_")}
    sources = os.pathsep.join([str(ROOT / "engine"), str(ROOT / "service")])
    return kept | {"PYTHONPATH": sources} | {f"LONGMIX_{name.upper()}": str(value) for name, value in settings.items()}


def run_command(*arguments, cwd=None, **settings):
    options = {"capture_output": True, "text": True, "timeout": PATIENCE_SECONDS}
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], env=environment(**settings), cwd=cwd, check=False, **options
    )


def sqlite_url(folder):
    return f"sqlite:///{folder}/longmix.db"


class Process:
    """A `longmix serve` or `longmix worker`. Several may be started before any is waited for with `ready`."""

    def __init__(self, folder, *arguments, command=COMMAND, env=None, **settings):
        self.is_server = arguments[0] == "serve"
        self._output = Path(folder) / f"{arguments[0]}-{next(_numbers)}.log"
        env = env or environment(**{"database_url": sqlite_url(folder), "port": 0, "workers": 1} | settings)
        with self._output.open("w") as output:
            self._popen = subprocess.Popen([*command, *arguments], cwd=folder, env=env, stdout=output, stderr=output)
        self.database_url = env.get("LONGMIX_DATABASE_URL")
        self.pid = self._popen.pid
        self._family = set()
        self.url = self.client = None

    @property
    def log(self):
        return self._output.read_text()

    def ready(self):
        def announcement():
            assert self._popen.poll() is None, f"the process ended:\n{self.log}"
            return re.search(r"serving at (\S+)\n" if self.is_server else "worker started", self.log)

        found = eventually(announcement, "the process to start")
        if self.is_server and self.client is None:
            self.url = found[1]
            self.client = httpx.Client(base_url=self.url, timeout=2 * PATIENCE_SECONDS, trust_env=False)
        return self

    def children(self):
        """The processes that compute: the children of its fork server."""
        with suppress(psutil.NoSuchProcess):
            helpers = psutil.Process(self.pid).children()
            found = [child for helper in helpers for child in helper.children()]
            self._family.update(helpers, found)
            return [child for child in found if is_alive(child)]
        return []

    def send_signal(self, number):
        self.children()
        self._popen.send_signal(number)

    def kill(self):
        """`kill -9` of the main process alone."""
        self.send_signal(signal.SIGKILL)
        self._popen.wait()

    def stop(self):
        """Shut down gracefully, and return the exit code."""
        self.send_signal(signal.SIGTERM)
        return self._popen.wait(PATIENCE_SECONDS)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.client:
            self.client.close()
        self.kill()
        for member in self._family:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def running_service(folder, *arguments, **settings):
    """`longmix serve`, with `url` and an HTTP `client`. By default it keeps an SQLite file in `folder`."""
    with Process(folder, "serve", *arguments, **settings) as server:
        yield server.ready()
