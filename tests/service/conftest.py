import httpx
import pytest


@pytest.fixture(scope="session")
def http(service_url):
    with httpx.Client(base_url=service_url, timeout=120) as client:
        yield client
