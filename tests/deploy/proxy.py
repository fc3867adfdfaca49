"""A real nginx with deploy/nginx.conf, changed only in its addresses, its folder and its number of workers."""

import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.serving import free_port

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
CONFIGURATION = Path(__file__).parents[2] / "deploy" / "nginx.conf"
needs_nginx = pytest.mark.skipif(not NGINX, reason="needs nginx")


def _replaced(text, pattern, replacement):
    text, count = re.subn(pattern, replacement, text)
    assert count, f"nginx.conf no longer has {pattern}"
    return text


@contextmanager
def nginx_before(ports, folder):
    address = "127.0.0.1", free_port()
    text = _replaced(CONFIGURATION.read_text(), "/tmp/", f"{folder}/")
    text = _replaced(text, "worker_processes auto", "worker_processes 2")
    text = _replaced(text, "listen 8080", f"listen 127.0.0.1:{address[1]}")
    text = _replaced(text, r"server opgolden:8000(.*?;)", "".join(rf"server 127.0.0.1:{port}\1" for port in ports))
    (folder / "nginx.conf").write_text(text)
    log = folder / "nginx.log"
    command = [NGINX, "-c", os.fspath(folder / "nginx.conf"), "-g", "daemon off;"]
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as process:
        try:
            while not (folder / "nginx.pid").exists():  # written once it listens
                assert process.poll() is None, log.read_text()
                time.sleep(0.02)
            yield SimpleNamespace(address=address, url=f"http://127.0.0.1:{address[1]}", log=log)
        finally:
            process.terminate()
