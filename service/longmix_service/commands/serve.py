"""`longmix serve`."""

import gc
import socket
from argparse import Namespace
from contextlib import ExitStack
from ipaddress import ip_address

import uvicorn

from longmix.errors import InputError
from longmix_service import example
from longmix_service.api.app import create_app
from longmix_service.api.service import Service, serving
from longmix_service.backend import opened
from longmix_service.commands.startup import read_settings, until_terminated
from longmix_service.jobs import worker

# Longer than the minute for which load balancers reuse a connection, so that they never send on a closed one.
KEEP_ALIVE_SECONDS = 75


class _Server(uvicorn.Server):
    def __init__(self, service: Service, greeting: str) -> None:
        config = uvicorn.Config(
            create_app(service),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=int(service.settings.shutdown_seconds),
        )
        super().__init__(config)
        self._service = service
        self._greeting = greeting

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        gc.freeze()  # Spares each full collection, which stops every request, a walk over the loaded modules.
        print(self._greeting, flush=True)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.is_stopping = True
        await super().shutdown(sockets)


def run(arguments: Namespace) -> None:
    settings = read_settings(arguments)
    with until_terminated(), ExitStack() as stack:
        backend = stack.enter_context(opened(settings))
        service = stack.enter_context(serving(backend))
        listener = stack.enter_context(_bound(settings.host, settings.port, has_keys=service.cache.callers is not None))
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        greeting = f"longmix is serving at {url}"
        if arguments.example:
            backend.children.run(example.store, settings.request_seconds)
            greeting += example.suggestions(url)
        if settings.workers:
            stack.enter_context(worker.running(backend))
        _Server(service, greeting).run([listener])


def _bound(host: str, port: int, has_keys: bool) -> socket.socket:
    addresses = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)
    family, _, _, _, address = min(addresses, key=lambda found: found[0] != socket.AF_INET)
    if not has_keys and not ip_address(address[0]).is_loopback:
        raise InputError(
            "keys_required",
            f"Without keys the service serves this machine only, and will not listen on '{host}'. "
            "Make a key first, with `longmix keys create`.",
        )
    return socket.create_server(address, family=family)
