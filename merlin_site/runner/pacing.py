"""When a request may be sent: rate limits, retries, and taking turns on a local server."""

import contextlib
import hashlib
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from merlin_site.config.settings import Provider
from merlin_site.errors import RunError
from merlin_site.providers.faults import TransientError, UnavailableError
from merlin_site.text.terminal import note

T = TypeVar("T")

MAX_RETRY_AFTER_S = 300
_FIRST_BACKOFF_S = 0.5
_MAX_BACKOFF_S = 30


class StoppedError(RunError):
    """The session was told to stop. Only its deadline is ever reported so, since any other cause is raised itself."""

    def __init__(self) -> None:
        super().__init__("the time is up")


class Pacer:
    """Shared by a provider's workers, so that a rate limit or a Retry-After holds for them all."""

    def __init__(self, provider: Provider, stop: threading.Event) -> None:
        self._gap_s = 60 / provider.max_requests_per_minute if provider.max_requests_per_minute else 0.0
        self._retries, self._stop = provider.retries, stop
        self._guard = threading.Lock()
        self._next = 0.0

    def wait_turn(self) -> None:
        while True:
            with self._guard:
                wait_s = self._next - time.monotonic()
                if wait_s <= 0 and not self._stop.is_set():
                    self._next = time.monotonic() + self._gap_s
                    return
            self._sleep(wait_s)

    def retried(self, attempt: Callable[[], T]) -> T:
        """Tries again after a passing fault, once it has waited as long as the server asked, if it did."""
        retry = 0
        while True:
            try:
                return attempt()
            except TransientError as error:
                if error.retry_after_s is not None:
                    self._hold_all_back(error, error.retry_after_s)
                if retry == self._retries:
                    raise
                doubling_s = min(_MAX_BACKOFF_S, _FIRST_BACKOFF_S * 2**retry)
                self._sleep(doubling_s if error.retry_after_s is None else error.retry_after_s)
            retry += 1

    def _hold_all_back(self, error: TransientError, wait_s: float) -> None:
        if wait_s > MAX_RETRY_AFTER_S:
            raise UnavailableError(f"{error}; it asks for a wait of {wait_s:.0f} s, so resume after that")
        with self._guard:
            self._next = max(self._next, time.monotonic() + wait_s)

    def _sleep(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise StoppedError


@contextlib.contextmanager
def turn_on(subject: str, stop: threading.Event) -> Iterator[None]:
    """Holds a server, or a share of a run, against every other merlin on this machine, whoever runs it."""
    name = f"merlin-{hashlib.sha256(subject.encode()).hexdigest()[:16]}.lock"
    lock = FileLock(Path(tempfile.gettempdir()) / name, mode=0o666, thread_local=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        note(f"Waiting for another merlin to finish with {subject}...")
    while not lock.is_locked:
        if stop.wait(0.05):
            raise StoppedError
        with contextlib.suppress(Timeout):
            lock.acquire(timeout=0)
    try:
        yield
    finally:
        lock.release()
