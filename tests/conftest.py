import os

import pytest

from tests.serving import serving

# A developer's own settings must not reach the code under test, nor their proxy carry loopback requests.
for name in list(os.environ):
    if name.startswith("OPGOLDEN_") and name not in ("OPGOLDEN_FUZZ_ROUNDS", "OPGOLDEN_THREADS"):
        del os.environ[name]
os.environ["no_proxy"] = "127.0.0.1,localhost"


@pytest.fixture(scope="session")
def service():
    with serving() as served:
        yield served


@pytest.fixture(scope="session")
def service_url(service):
    return service.url
