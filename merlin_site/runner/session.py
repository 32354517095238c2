"""What one command holds while it asks models: its connections, the loaded model, its turn on a server and its time."""

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config.settings import Config, Provider
from merlin_site.grading.grader import Grader
from merlin_site.providers.client import connect
from merlin_site.providers.faults import RequestError, UnavailableError, is_too_large
from merlin_site.providers.kind import Connection
from merlin_site.runner.pacing import Pacer, StoppedError, turn_on
from merlin_site.scores.setups import SetUp

T = TypeVar("T")

HERE = "here"
"""The lane of this machine's model servers, which share its processors whatever their ports."""
# A thread whose reply has come waits this long, at most, for one that is busy. Python's 5 ms would show in timings.
_SWITCH_S = 0.001


class Options(Struct, frozen=True, kw_only=True):
    unsafe_exec: bool = False
    pull: bool = False
    deadline: float | None = None
    """A reading of `time.monotonic`."""


class Session(contextlib.ExitStack):
    """It holds any number of models. Each lane has one loaded at a time, and only `bench` uses more than one lane.

    Leaving it unloads the models, closes the connections and stops any server that it started.
    """

    def __init__(self, config: Config, options: Options) -> None:
        super().__init__()
        self.config, self.options = config, options
        self.clients: dict[str, Connection] = {}
        self.pacers: dict[str, Pacer] = {}
        self.unavailable: dict[str, str] = {}
        """Why each provider that could not be reached cannot be used."""
        self.stop = threading.Event()
        """Set by Ctrl-C, by the deadline, and by a failure in any thread."""
        self._seats: dict[str, tuple[Connection, contextlib.ExitStack]] = {}
        """For each lane, the model that may be loaded there, and the lock on its server."""
        self._failures: list[BaseException] = []

    def __enter__(self) -> "Session":
        sys.setswitchinterval(_SWITCH_S)
        for name in ("SIGTERM", "SIGHUP"):  # These stop a run as Ctrl-C does, except under nohup.
            if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
                self.callback(signal.signal, number, signal.SIG_DFL)
        if self.options.deadline is not None:
            timer = threading.Timer(min(self.options.deadline - time.monotonic(), threading.TIMEOUT_MAX), self.stop.set)
            timer.start()
            self.callback(timer.cancel)
        return self

    @cached_property
    def grader(self) -> Grader:
        return Grader.of(unsafe_exec=self.options.unsafe_exec)

    def connect(self, providers: Mapping[str, Provider]) -> None:
        """Each ends up in `clients` or in `unavailable`."""
        for name, provider in providers.items():
            if name not in self.clients and name not in self.unavailable:
                try:
                    self.clients[name] = self._connected(provider)
                except (RequestError, StoppedError) as error:
                    self.unavailable[name] = str(error)
                else:
                    self.pacers[name] = Pacer(provider, self.stop)
                    self.push(self._leave_all)  # So that no connection closes while its model is loaded.

    def _connected(self, provider: Provider) -> Connection:
        client = self.enter_context(connect(provider, self.config.root, pull=self.options.pull))
        if client.facts.once_loaded:  # Loading would take the memory of a model that is being timed.
            self.leave_seat()
            with turn_on(client.place, self.stop):
                client.learn(client.facts.once_loaded())
        return client

    def setups(self) -> dict[str, SetUp]:
        """Of the providers that it has reached, as their servers report them today."""
        return {name: SetUp(c.model, c.settings, c.facts.server) for name, c in self.clients.items()}

    def take_seat(self, name: str, lane: str = HERE) -> None:
        """Unloads the lane's last model, unless one load serves both, and waits for any other merlin on the server."""
        client = self.clients[name]
        if client.facts.hosted:
            return
        if (seat := self._seats.get(lane)) and seat[0].shares_load_with(client):
            earlier, lock = seat
            # Only the provider that loaded the model saw how much that took from the card.
            client.model = replace(client.model, vram_bytes=earlier.model.vram_bytes or client.model.vram_bytes)
        else:
            self.leave_seat(lane)
            lock = contextlib.ExitStack()
            lock.enter_context(turn_on(client.place, self.stop))
        self._seats[lane] = (client, lock)

    def leave_seat(self, lane: str = HERE) -> None:
        if seat := self._seats.pop(lane, None):
            client, lock = seat
            with lock:
                client.unload(wait=not self.stop.is_set())

    def load(self, name: str) -> None:
        """Call `take_seat` first. Raises RequestError once the provider's retries are spent."""
        self.pacers[name].retried(self.clients[name].load)

    @contextlib.contextmanager
    def loading(self, name: str) -> Iterator[None]:
        """A load that fails in its block makes the provider unavailable.

        Whether a variant fits is what a sweep sets out to learn, so its model then says that it does not.
        """
        try:
            yield
        except RequestError as error:
            if name in self.config.parents and is_too_large(error):
                self.clients[name].model = replace(self.clients[name].model, too_large=True)
                raise UnavailableError(f"this variant is too large: {error}") from error
            raise UnavailableError(f"the model did not load: {error}") from error

    def ask_each(self, name: str, items: Iterable[T], ask: Callable[[T], None]) -> None:
        """As many at once as the provider takes. An UnavailableError is raised once the requests in flight are done."""
        waiting = iter(list(items))  # Threads can share a list's iterator, which gives each item once.
        faults: list[UnavailableError] = []

        def work() -> None:
            try:
                for item in waiting:
                    if not faults:
                        ask(item)
            except UnavailableError as error:
                faults.append(error)

        self.side_by_side([work] * self.clients[name].provider.concurrency)
        if faults:
            raise faults[0]

    def side_by_side(self, tasks: Iterable[Callable[[], None]]) -> None:
        """Waits for them all, or until the session stops. The threads are daemons, so that no request is waited for."""
        threads = [threading.Thread(target=self.guard, args=(task,), daemon=True) for task in tasks]
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                while thread.is_alive() and not self.stop.is_set():
                    thread.join(0.05)
        except KeyboardInterrupt:
            self.stop.set()
            raise
        self.raise_if_stopped()

    def guard(self, task: Callable[[], None]) -> None:
        """For work in another thread. A failure there, such as a full disk, stops the session."""
        try:
            task()
        except BaseException as error:
            if not self.stop.is_set() or isinstance(error, OSError):  # Else it is a request that was abandoned.
                self._failures.append(error)
            self.stop.set()

    def raise_if_stopped(self) -> None:
        if self.stop.is_set():
            raise self._failures[0] if self._failures else StoppedError()

    def _leave_all(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type:
            self.stop.set()
        for lane in list(self._seats):
            self.leave_seat(lane)
