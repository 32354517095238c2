"""One provider's share of a run: load its model, ask its tests, and seal its results."""

import contextlib
import os
import threading
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from merlin_site import units
from merlin_site.providers.faults import RequestError, TransientError, UnavailableError
from merlin_site.providers.kind import Connection
from merlin_site.results.archive import Archive, Observation
from merlin_site.results.grades import graded_row
from merlin_site.results.origin import this_machine
from merlin_site.results.records import Machine, Plan, ResultHead, Row, Tool, now
from merlin_site.results.status import Item, suites_of
from merlin_site.runner.conversation import Conversation, larger_context
from merlin_site.runner.gpu import Gpus, find_gpus
from merlin_site.runner.journal import Journal, seal_abandoned
from merlin_site.runner.pacing import Pacer, StoppedError, turn_on
from merlin_site.suites.grading import Grader
from merlin_site.suites.records import Test
from merlin_site.terminal import note

_MORE_CONTEXT = "raise max_context_tokens, or the server's own context size"


@dataclass(frozen=True)
class Watcher:
    """Follows a batch as it is asked, and can cut it short. Both are called from any thread."""

    saw: Callable[[Observation], None]
    """Told of each row once it has its grade."""
    wants: Callable[[Item], bool]


@dataclass
class Shared:
    """What the jobs of one command have in common."""

    results_dir: Path
    plan: Plan
    tool: Tool
    tests: Mapping[tuple[str, str], Test]
    unsafe_exec: bool
    advance: Callable[[str, int], None]
    """Told what is being done, and how many more tests are out of the way."""
    stop: threading.Event = field(default_factory=threading.Event)
    failures: list[BaseException] = field(default_factory=list)
    watcher: Watcher | None = None

    @cached_property
    def grader(self) -> Grader:
        return Grader.of(unsafe_exec=self.unsafe_exec)

    def guard(self, work: Callable[..., None], *arguments: object) -> None:
        """Runs work in a thread of its own. A failure there, such as a full disk, stops the run."""
        try:
            work(*arguments)
        except StoppedError:
            pass
        except BaseException as error:
            if not self.stop.is_set() or isinstance(error, OSError):  # Else it is a request that was abandoned.
                self.failures.append(error)
            self.stop.set()


def machine_for(client: Connection) -> tuple[Machine, Gpus | None]:
    """This machine's GPUs are the model's only if its server is here."""
    gpus = find_gpus() if client.is_here else None
    client.vram_in_use = gpus.vram_in_use if gpus else None
    machine = replace(this_machine(), server=client.facts.server, hosted=not client.is_here)
    return (replace(machine, gpu=gpus.name, vram_bytes=gpus.vram_bytes) if gpus else machine), gpus


def load_model(client: Connection, pacer: Pacer) -> None:
    """Raises RequestError once the provider's retries are spent."""
    for attempt in range(1, client.provider.retries + 1):
        try:
            return client.load()
        except TransientError as error:
            pacer.back_off(error, attempt)
    return client.load()


class Job:
    def __init__(self, name: str, client: Connection, items: list[Item], shared: Shared) -> None:
        self.name = name
        self.skipped: str | None = None
        self.machine, self._gpus = machine_for(client)
        self.heir: Job | None = None
        """The next job, if it uses the model as this one leaves it."""
        self._client, self._shared = client, shared
        self._queue = deque(items)
        self._pacer = Pacer(client.provider, shared.stop)
        self._graders = ThreadPoolExecutor(max(1, (os.cpu_count() or 1) - 1))
        self._journal: Journal | None = None
        self._peaks: dict[str, int] = {}
        self._loaded = self._said_context_is_full = False
        self._closing, self._taking = threading.Lock(), threading.Lock()

    @property
    def lane(self) -> str:
        """Jobs of one lane take turns. Model servers on this machine share its processors, whatever their ports."""
        if self._client.facts.hosted:
            return f"provider {self.name}"
        return "here" if self._client.is_here else self._client.place

    @property
    def suites_left(self) -> tuple[str, ...]:
        return suites_of(self._queue)

    def shares_load_with(self, other: "Job") -> bool:
        return self._client.shares_load_with(other._client)

    def run(self) -> None:
        with contextlib.ExitStack() as stack:
            share = f"{self.name} in {self._shared.plan.run}"
            stack.enter_context(turn_on(share if self._client.facts.hosted else self._client.place, self._shared.stop))
            stack.callback(self.close)
            self._drop_what_others_did()
            if self._queue and not self._shared.stop.is_set():
                self._journal = Journal(self._shared.results_dir, self._shared.plan)
                self._load()
                if self._gpus:
                    stack.enter_context(self._gpus.watched())
                self._ask_all(self._journal)
        if self.skipped:
            note(f"Skipped {self.name}: {self.skipped}")
            self._shared.advance(self.name, len(self._queue))

    def close(self) -> None:
        """Safe to call while requests are in flight: those are abandoned, and asked again on resuming."""
        with self._closing:
            stopping = self._shared.stop.is_set()
            try:
                self._graders.shutdown(cancel_futures=stopping)
                if self._journal:
                    self._journal.seal()
            finally:
                loaded, self._loaded = self._loaded, False
                if loaded and self.heir and not self._shared.stop.is_set():
                    self.heir._loaded = True
                elif loaded:
                    self._client.unload(wait=not stopping)

    def _drop_what_others_did(self) -> None:
        """Another merlin may have worked on the same run, and been killed, while this one waited for its turn."""
        archive, plan = Archive(self._shared.results_dir), self._shared.plan
        seal_abandoned(archive.root, plan.run)
        if ours := [entry for entry in archive.of_run(plan.run) if entry.provider == self.name]:
            rows = (seen for seen in archive.observations(ours) if seen.row.status != "error")
            done = {(seen.result.suite, seen.row.name, seen.row.repeat): seen for seen in rows}
            if watcher := self._shared.watcher:
                for item in filter(done.__contains__, self._queue):
                    watcher.saw(done[item])
            before, self._queue = len(self._queue), deque(item for item in self._queue if item not in done)
            self._shared.advance(self.name, before - len(self._queue))

    def _load(self) -> None:
        self._shared.advance(f"{self.name}: loading", 0)
        self._loaded = self._shared.watcher is None
        try:
            load_model(self._client, self._pacer)
        except RequestError as error:
            self.skipped = f"the model did not load: {error}"
            return
        if others := self._client.model.other_residents:
            note(f'{self.name} shares its server with {", ".join(others)}; "ollama stop MODEL" frees their memory')
        if self._client.facts.warning:
            note(f"{self.name}: {self._client.facts.warning}")
        self._warn_of_small_context()

    def _warn_of_small_context(self) -> None:
        settings, tests = self._client.settings, self._shared.tests
        if not (context := settings.context_tokens):
            return
        usual = {item[:2] for item in self._queue if not self._context_of(item)}
        if needy := {key for key in usual if (tests[key].context_tokens or 0) > context}:
            too_small = f"a context of {context:,} tokens is less than the context_tokens"
            fix = "remove num_ctx from its options, or raise the server's own context size"
            note(f"{self.name}: {too_small} of {units.plural(len(needy), 'test')}; {fix}")
        room = context - settings.thinking_tokens
        if cramped := {key for key in usual - needy if tests[key].max_tokens >= room}:
            too_small = f"a context of {context:,} tokens cannot hold all that the model may think and write"
            note(f"{self.name}: {too_small} in {units.plural(len(cramped), 'test')}; {_MORE_CONTEXT}")

    def _context_of(self, item: Item) -> int:
        """The test's `context_tokens` if the model has to be loaded again for it, and otherwise 0."""
        test = self._shared.tests[item[:2]]
        return (larger_context(test, self._client) and test.context_tokens) or 0

    def _ask_all(self, journal: Journal) -> None:
        """One size of context at a time, since Ollama loads the model again for each, and no test should wait."""
        self._queue = deque(sorted(self._queue, key=self._context_of))
        while self._queue and not self.skipped and not self._shared.stop.is_set():
            if context := self._context_of(self._queue[0]):
                self._client.make_room(context)
            count = min(self._client.provider.concurrency, len(self._queue))
            task = (self._work, journal, context)
            workers = [threading.Thread(target=self._shared.guard, args=task, daemon=True) for _ in range(count)]
            for worker in workers:
                worker.start()
            for worker in workers:
                worker.join()

    def _work(self, journal: Journal, context: int) -> None:
        while not self.skipped:
            with self._taking:
                if not self._queue or self._context_of(self._queue[0]) != context:
                    return
                item = self._queue.popleft()
            try:
                if not self._shared.watcher or self._shared.watcher.wants(item):
                    self._ask(journal, *item)
            except UnavailableError as error:
                self._queue.appendleft(item)
                self.skipped = str(error)

    def _ask(self, journal: Journal, suite: str, name: str, repeat: int) -> None:
        client, shared = self._client, self._shared
        test, started_at = shared.tests[suite, name], now()
        alone_on_gpu = client.provider.concurrency == 1 and client.model.vram_bytes != 0
        conversation = Conversation(
            test, client, self._pacer, self._gpus if alone_on_gpu else None, shared.grader.sandbox
        )
        row = conversation.hold(repeat)
        if conversation.context_full_at and not self._said_context_is_full:
            self._said_context_is_full = True
            stopped = f"{suite}/{name} was cut off at {conversation.context_full_at:,} tokens with its prompt"
            note(f"{self.name}: {stopped}, before its limit; {_MORE_CONTEXT}")
        if self._gpus and (peak := self._gpus.take_peak()):
            self._peaks[suite] = max(peak, self._peaks.get(suite, 0))
        head = ResultHead(
            run=shared.plan.run,
            started_at=started_at,
            provider=self.name,
            suite=suite,
            model=replace(client.model, peak_vram_bytes=self._peaks.get(suite)),
            settings=client.settings,
            prices=client.provider.prices,
            machine=self.machine,
            tool=shared.tool,
        )
        if row.status != "ungraded":
            self._keep(journal, head, row)
        elif not test.runs_code:
            self._keep(journal, head, graded_row(shared.grader, test, row))
        elif path := journal.add(head, row):  # The reply is safe, and the model need not wait for its code to run.
            self._graders.submit(shared.guard, self._grade_later, journal, head, test, row, path)
        shared.advance(f"{self.name}: {suite}", 1)

    def _grade_later(self, journal: Journal, head: ResultHead, test: Test, row: Row, path: str) -> None:
        if not self._shared.stop.is_set():  # Resuming grades what is left.
            self._keep(journal, head, graded_row(self._shared.grader, test, row), path)

    def _keep(self, journal: Journal, head: ResultHead, row: Row, path: str | None = None) -> None:
        if (path := journal.add(head, row, path)) and self._shared.watcher:
            self._shared.watcher.saw(Observation(path, head, row))
