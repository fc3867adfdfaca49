"""Puts the service together, and starts and stops it."""

import asyncio
import signal
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import FrameType

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from opgolden import __version__
from opgolden.machine import return_freed_memory, use_one_heap
from opgolden.service import case_routes, routes
from opgolden.service.exchange import Capacity
from opgolden.service.gate import PROBLEM, Gate, problem
from opgolden.service.pages import add_pages
from opgolden.service.records import Records
from opgolden.service.self_check import check_known_answers
from opgolden.service.settings import Settings


def create_app(settings: Settings | None = None) -> FastAPI:
    capacity = Capacity(settings or Settings.from_environment())
    records = Records(capacity)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        use_one_heap()
        check_known_answers()
        _finish_requests_on_sigterm(capacity)
        chores = asyncio.create_task(_do_chores(capacity, records))
        yield
        chores.cancel()

    async def probe(request: Request) -> Response:
        return routes.json_reply({"status": "ok", "version": __version__})

    async def metrics(request: Request) -> Response:
        return Response(records.exposition(), media_type=CONTENT_TYPE_LATEST)

    async def openapi(request: Request) -> Response:
        from opgolden.service.openapi import document

        return JSONResponse(await asyncio.to_thread(document))

    app = FastAPI(
        title="opgolden",
        version=__version__,
        lifespan=lifespan,
        openapi_url=None,
        redirect_slashes=False,
        telemetry={
            "tracing": False,
            "metrics": False,
            "logs": False,
        },  # ours are in `Records`, and hold no caller's data
    )
    for method, path, endpoint in [
        ("POST", "/v1/operators/{op}/run", routes.run),
        ("POST", "/v1/operators/{op}/verify", routes.verify),
        ("POST", "/v1/operators/{op}/infer", routes.infer),
        ("POST", "/v1/compare", routes.compare),
        ("GET", "/v1/operators", routes.list_operators),
        ("GET", "/v1/operators/{op}", routes.describe_operator),
        ("GET", "/v1/operators/{op}/cases", case_routes.generated_suite),
        ("POST", "/v1/cases/import", case_routes.import_cases),
        ("POST", "/v1/cases/data", case_routes.case_data),
        ("GET", "/healthz", probe),
        ("GET", "/readyz", probe),  # the gate refuses it while stopping
        ("GET", "/metrics", metrics),
        ("GET", "/openapi.json", openapi),
    ]:
        app.add_route(path, endpoint, methods=[method])
    add_pages(app)
    app.add_exception_handler(HTTPException, _no_such_route)
    app.add_middleware(Gate, capacity=capacity, records=records)
    return app


async def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    code = error.detail.lower().replace(" ", "_")
    body = problem(error.status_code, code, None, "no endpoint has this path and method; /docs lists them")
    return Response(body, error.status_code, error.headers, PROBLEM)


async def _do_chores(capacity: Capacity, records: Records) -> None:
    while True:
        records.update_gauges()  # a scrape reaches one worker, which reports the others' last values
        if not capacity.running:
            return_freed_memory()
        await asyncio.sleep(1)


def _finish_requests_on_sigterm(capacity: Capacity) -> None:
    """The server's own handler closes the port at once. Hold it back, so that probes and clients get a 503."""
    stop_server, loop = signal.getsignal(signal.SIGTERM), asyncio.get_running_loop()
    if not callable(stop_server) or threading.current_thread() is not threading.main_thread():
        return

    def stop_when_idle(deadline: float) -> None:
        if capacity.running and time.monotonic() < deadline:
            loop.call_later(0.05, stop_when_idle, deadline)
        else:
            stop_server(signal.SIGTERM, None)

    def begin_stopping(number: int, frame: FrameType | None) -> None:
        if not capacity.stopping:
            capacity.stopping = True
            loop.call_soon_threadsafe(stop_when_idle, time.monotonic() + capacity.settings.shutdown_seconds)

    signal.signal(signal.SIGTERM, begin_stopping)
