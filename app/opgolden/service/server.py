"""`opgolden serve`: uvicorn, set up for this service."""

import asyncio
import os
import socket
import tempfile
from contextlib import ExitStack
from functools import cache

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from opgolden.operators.registry import every_operator
from opgolden.service.settings import Settings


class _Protocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # Closing waits for unsent bytes, so a reader that has stalled would keep its socket and buffer for ever.
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            limit = int(2000 * _settings().stall_seconds)
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, limit)


_settings = cache(Settings.from_environment)


def serve(host: str, port: int, workers: int | None) -> None:
    if workers:
        os.environ["OPGOLDEN_WORKERS"] = str(workers)  # each worker reads it, to take its share of the budget
    # A bad setting or operator module is reported here, in one line, rather than by each worker.
    workers = _settings().workers
    every_operator()
    with ExitStack() as cleanup:
        if workers > 1 and "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = cleanup.enter_context(tempfile.TemporaryDirectory())
        uvicorn.run(
            "opgolden.main:app",
            host=host,
            port=port,
            workers=workers,
            http=_Protocol,
            ws="none",
            lifespan="on",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than a proxy's or client's, so that they are the ones to close
            timeout_graceful_shutdown=5,  # for bytes still in buffers; the service has already waited for requests
        )
