"""Start the installed `opgolden serve`, and check its answers, its pages and its stop. Exits 0 if all is well."""

import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import numpy as np

from opgolden.client import Client


def check(holds: object, what: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {what}")
    print(f"ok: {what}")


def wait_until_ready(http: httpx.Client, server: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            if http.get("/readyz").is_success:
                return
        except httpx.TransportError:
            pass
        time.sleep(0.2)
    sys.exit("FAILED: the service did not start")


def check_answers(http: httpx.Client) -> None:
    with Client(str(http.base_url)) as client:
        x1, x2 = np.array([3, 5], "float16"), np.array([4, 12], "float16")
        check(client.run("hypot", x1, x2).tolist() == [5, 13], "hypot over npy")
        check(not client.verify("hypot", x1, x2, actual=np.array([5, 12], "float16")), "verify fails a wrong output")
    operators = http.get("/v1/operators").json()["operators"]
    custom = [each["name"] for each in operators if each["family"] == "custom"]
    if os.environ.get("OPGOLDEN_OPERATORS"):
        check(custom, f"{len(operators)} operators, the user's among them")
    for name in ["gelu", *custom]:
        example = http.get(f"/v1/operators/{name}").json()["example"]
        check(http.post(f"/v1/operators/{name}/run", json=example).is_success, f"the example of {name} over JSON")


def check_pages(http: httpx.Client) -> None:
    for page in ("/", "/docs"):
        files = re.findall(r'"(static/[^"]+)"', http.get(page).text)
        check(files and all(http.get(file).is_success for file in files), f"{page} and its {len(files)} files")
    report = http.post("/v1/compare", json={"actual": [1.0], "expected": [2.0]}, headers={"Accept": "text/html"})
    check(report.is_success and "<svg" in report.text, "the HTML report")


def main() -> None:
    if "--not-root" in sys.argv:
        check(os.getuid() != 0, f"runs as user {os.getuid()}")
    os.environ.pop("OPGOLDEN_API_KEY", None)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(Path(sys.executable).with_name("opgolden")), "serve", "--port", str(port)]
    with subprocess.Popen(command) as server:
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as http:
                wait_until_ready(http, server)
                check_answers(http)
                check_pages(http)
            server.terminate()
            check(server.wait(30) in (0, -15), "stops on SIGTERM")
        finally:
            server.kill()


if __name__ == "__main__":
    main()
