"""The test plays both the caller and the replica, so it sees exactly what nginx passes on, and when."""

import http.client
import json
import socket
from contextlib import closing

import pytest

from tests.deploy.proxy import needs_nginx, nginx_before

pytestmark = needs_nginx
HALF = bytes(range(256)) * 32


@pytest.fixture
def ends(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        nginx_before([listener.getsockname()[1]], tmp_path) as proxy,
        closing(http.client.HTTPConnection(*proxy.address, timeout=30)) as caller,
    ):
        listener.settimeout(30)
        yield caller, listener


def begin_upload(caller, listener, length):
    """Returns the replica's socket once the first bytes of the body have reached it."""
    caller.request("POST", "/v1/compare", HALF, {"Content-Length": str(length)})
    replica, _ = listener.accept()
    replica.settimeout(30)
    with replica.makefile("rb") as request:
        request.readline()
        assert http.client.parse_headers(request)["Content-Length"] == str(length)
        assert request.read(len(HALF)) == HALF
    return replica


def begin_reply(caller, replica):
    replica.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (2 * len(HALF), HALF))
    reply = caller.getresponse()
    assert reply.read(len(HALF)) == HALF
    return reply


def test_both_bodies_pass_before_they_end(ends):
    caller, listener = ends
    with begin_upload(caller, listener, 2 * len(HALF)) as replica:
        caller.send(HALF)
        with replica.makefile("rb") as request:
            assert request.read(len(HALF)) == HALF
        reply = begin_reply(caller, replica)
        replica.sendall(HALF)
        assert reply.read() == HALF


def test_a_replica_lost_in_a_huge_upload_gives_a_503_that_says_to_retry(ends):
    caller, listener = ends
    begin_upload(caller, listener, 3 * 2**30).close()
    reply = caller.getresponse()
    assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert json.load(reply)["code"] == "replica_lost"


def test_a_reply_cut_short_does_not_look_whole(ends):
    caller, listener = ends
    with begin_upload(caller, listener, len(HALF)) as replica:
        reply = begin_reply(caller, replica)
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        reply.read()
