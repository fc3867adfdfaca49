"""A real service on a loopback port."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx


class Served(NamedTuple):
    url: str
    process: subprocess.Popen
    log: Path

    @property
    def port(self):
        return httpx.URL(self.url).port


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(*command, **env):
    """`serving(OPGOLDEN_API_KEY="k")`. `command` replaces `-m opgolden serve`, and is given `--port`."""
    port = free_port()
    arguments = [sys.executable, *(command or ["-m", "opgolden", "serve"]), "--port", str(port)]
    environment = os.environ | {name: str(value) for name, value in env.items()}
    with tempfile.NamedTemporaryFile(suffix=".log") as log:
        process = subprocess.Popen(arguments, env=environment, stdout=log, stderr=log)
        served = Served(f"http://127.0.0.1:{port}", process, Path(log.name))
        try:
            _wait_until_up(served)
            yield served
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()
            process.wait()


def _wait_until_up(served):
    deadline = time.monotonic() + 120
    with httpx.Client() as http:
        while served.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                return http.get(f"{served.url}/healthz")
            time.sleep(0.05)
    raise RuntimeError(f"the service did not start:\n{served.log.read_text()}")
