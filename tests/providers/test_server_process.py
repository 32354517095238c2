"""Starting and stopping a server of merlin's own."""

import os
import socket
import subprocess
import sys

import httpx
import pytest

from merlin_site.servers import process
from tests.projects import wait_until

pytestmark = pytest.mark.slow

# It is still loading for the first two requests, as llama-server would be.
SERVER = """
import http.server, sys
statuses = [503, 503]
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(statuses.pop() if statuses else 200)
        self.end_headers()
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
OWNER = """
import os, sys
from merlin_site.servers import process
with process.running([sys.executable, "-c", sys.argv[1], sys.argv[2]], int(sys.argv[2]), env=os.environ):
    print("ready", flush=True)
    input()
"""


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_server_is_waited_for_logged_and_stopped():
    port = process.free_port()
    command = [sys.executable, "-c", SERVER, str(port)]
    with process.running(command, port, env=os.environ, ready_path="/health") as server:
        assert server.log().count('"GET /health HTTP/1.1" 503') == 2
        assert httpx.get(server.url, trust_env=False).status_code == 200
    assert not listens(port)


@pytest.mark.parametrize(
    ("ending", "wait_s", "said"),
    [("exit 1", 60, r"sh did not start \(no memory\)"), ("sleep 600", 2, "within 2 s")],
)
def test_a_server_that_never_answers_gives_its_reason(ending, wait_s, said):
    command = ["sh", "-c", f"echo loading; echo 'Error: no memory' >&2; {ending}"]
    starting = process.running(command, process.free_port(), env=os.environ, wait_s=wait_s)
    with pytest.raises(process.StartError, match=said) as failure, starting:
        pass
    assert failure.value.log == "loading\nError: no memory\n"


def test_a_server_ends_when_its_owner_is_killed():
    port = process.free_port()
    command = [sys.executable, "-c", OWNER, SERVER, str(port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as owner:
        assert (owner.stdout.readline(), listens(port)) == ("ready\n", True)
        owner.kill()
    wait_until(lambda: not listens(port))
