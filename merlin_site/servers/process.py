"""Runs a server on a loopback port, for no longer than merlin itself runs."""

import contextlib
import http.client
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from merlin_site.errors import RunError

HOST = "127.0.0.1"
# The watcher's input is a pipe from merlin. It closes however merlin ends, kill -9 included.
_RUN_WHILE_WATCHED = 'exec 3<&0; (read _ <&3; kill -s KILL 0) & exec "$@"'


class StartError(RunError):
    """The server ended, or did not answer in time. `log` is all that it printed, and `status` how it ended."""

    def __init__(self, message: str, log: str, status: int | None) -> None:
        super().__init__(message)
        self.log, self.status = log, status


@dataclass(frozen=True)
class Server:
    url: str
    _log: IO[bytes]
    _process: subprocess.Popen[bytes]

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    @property
    def log_size(self) -> int:
        """0 once the server has been stopped."""
        return 0 if self._log.closed else os.fstat(self._log.fileno()).st_size

    def log(self, start: int = 0) -> str:
        """What it has printed from that byte on. The file has no name, because a server may print its environment."""
        size = self.log_size - start
        return os.pread(self._log.fileno(), size, start).decode(errors="replace") if size > 0 else ""


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def running(
    command: Sequence[str], port: int, *, env: Mapping[str, str], ready_path: str = "/", wait_s: float = 60
) -> Iterator[Server]:
    """Starts a program that has been told to listen on `port`, and waits until `ready_path` answers with 200.

    Leaving kills the program and all that it started. Raises StartError.
    """
    watched = ["sh", "-c", _RUN_WHILE_WATCHED, "sh", *command]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            watched, env=env, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
        ) as process,
    ):
        try:
            server, deadline = Server(f"http://{HOST}:{port}", log, process), time.monotonic() + wait_s
            while not _answers(port, ready_path):
                if (status := process.poll()) is not None or time.monotonic() > deadline:
                    failure = f"did not answer within {wait_s:g} s" if status is None else "did not start"
                    said = server.log()
                    raise StartError(f"{Path(command[0]).name} {failure} ({last_line(said)})", said, status)
                time.sleep(0.02)
            yield server
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def last_line(output: str) -> str:
    """Where a program that fails gives its reason."""
    line = output.strip().rpartition("\n")[2]
    return line.rpartition("Error: ")[2][:300] or "it gave no reason"


def _answers(port: int, path: str) -> bool:
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=1)) as connection:
        try:
            connection.request("GET", path)
            return connection.getresponse().status == http.HTTPStatus.OK
        except (OSError, http.client.HTTPException):
            return False
