"""One provider's share of a run: load its model, ask its tests, and seal its results."""

import contextlib
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby

from msgspec.structs import replace

from merlin_site.grading.row_grades import graded_row
from merlin_site.providers.faults import SILENCE, UnavailableError
from merlin_site.results.archive import Archive
from merlin_site.results.records import ResultHead, Row, now
from merlin_site.results.status import Item, suites_of
from merlin_site.runner.conversation import Conversation, as_shown, larger_context
from merlin_site.runner.journal import Journal, seal_abandoned
from merlin_site.runner.planning import machine_for
from merlin_site.runner.run import Run
from merlin_site.runner.session import HERE
from merlin_site.scores.setups import TestKey
from merlin_site.suites.hashing import question_hash
from merlin_site.suites.records import Test
from merlin_site.text import units
from merlin_site.text.progress import progress_bar
from merlin_site.text.terminal import note

Advance = Callable[[str, int], None]
"""Told what is being done, and how many more tests are out of the way."""

_MORE_CONTEXT = "raise max_context_tokens, or the server's own context size"
_PROBE = Test(name="probe", prompt="Say ok.", max_tokens=16, ask_hash="", hash="")


class Job:
    """`on_row` hears of each row that is kept, with its path. Where code has to run, it hears again of the grade."""

    def __init__(
        self,
        run: Run,
        name: str,
        items: list[Item],
        tests: Mapping[TestKey, Test],
        on_row: Callable[[str, ResultHead, Row], None] = lambda *_: None,
    ) -> None:
        self.name, self.client = name, run.session.clients[name]
        self.left = dict.fromkeys(items)
        """What has not been asked yet, in order."""
        self._run, self._session, self._tests, self._on_row = run, run.session, tests, on_row
        self._machine, self._gpus = machine_for(self.client)
        self._prices = self.client.provider.prices
        # Hashed together, they take a fraction of the time that they would between requests.
        self._questions = {item[:2]: question_hash(as_shown(tests[item[:2]], self.client)) for item in items}
        self._graders = ThreadPoolExecutor(max(1, (os.cpu_count() or 1) - 1))
        self._journal = Journal(run.results_dir, run.plan)
        self._peaks: dict[str, int] = {}
        self._said_context_is_full = False
        self._sent_private_text = False

    @contextlib.contextmanager
    def turn(self, lane: str = HERE) -> Iterator[None]:
        """Waits for the provider, skips it if it turns out to be unavailable, and seals what it has answered."""
        with self._run.turn(self.name, lane), contextlib.closing(self):
            try:
                yield
            except UnavailableError as error:
                self._session.raise_if_stopped()  # A request that was abandoned says nothing of the provider.
                self._run.skip(self.name, str(error), suites_of(self.left), private=self._sent_private_text)

    def close(self) -> None:
        """Safe to call while requests are in flight: those are abandoned, and asked again on resuming."""
        self._graders.shutdown(cancel_futures=self._session.stop.is_set())
        self._journal.seal()

    def drop_what_others_did(self) -> int:
        """Another merlin may have worked on the same run, and been killed, while this one waited for its turn."""
        run, before = self._run.plan.run, len(self.left)
        seal_abandoned(self._run.results_dir, run)
        archive = Archive(self._run.results_dir)
        for seen in archive.observations(entry for entry in archive.of_run(run) if entry.provider == self.name):
            if seen.row.status != "error":
                self.left.pop((seen.result.suite, seen.row.name, seen.row.repeat), None)
        return before - len(self.left)

    def ask_left(self, advance: Advance, title: str, is_wanted: Callable[[Item], bool] = lambda _: True) -> None:
        """One size of context at a time, since Ollama loads the model again for each, and no test should wait."""

        def take(item: Item) -> None:
            if is_wanted(item):
                self.ask(*item)
            del self.left[item]
            advance(f"{title}: {item[0]}", 1)

        advance(f"{title}: loading", 0)
        self._load()
        contexts = {item: self._context_of(item) for item in self.left}
        with self._gpus.watched() if self._gpus else contextlib.nullcontext():
            for context, items in groupby(sorted(contexts, key=contexts.__getitem__), contexts.__getitem__):
                if context:
                    self.client.make_room(context)
                self._session.ask_each(self.name, items, take)

    def _load(self) -> None:
        self._session.raise_if_stopped()
        with self._session.loading(self.name):
            self._session.load(self.name)
        if others := self.client.model.other_residents:
            note(f'{self.name} shares its server with {", ".join(others)}; "ollama stop MODEL" frees their memory')
        if self.client.facts.warning:
            note(f"{self.name}: {self.client.facts.warning}")
        self._warn_of_small_context()

    def _warn_of_small_context(self) -> None:
        settings, tests = self.client.settings, self._tests
        if not (context := settings.context_tokens):
            return
        usual = {item[:2] for item in self.left if not self._context_of(item)}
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
        test = self._tests[item[:2]]
        return test.context_tokens if test.context_tokens and larger_context(test, self.client) else 0

    def converse(self, suite: str, name: str, repeat: int) -> Row:
        """Asks a test, and neither grades nor keeps the reply."""
        client, session = self.client, self._session
        alone_on_gpu = client.provider.concurrency == 1 and client.model.vram_bytes != 0
        meter = self._gpus if alone_on_gpu else None
        test, pacer = self._tests[suite, name], session.pacers[self.name]
        self._sent_private_text |= test.private
        conversation = Conversation(test, client, pacer, meter, session.grader.sandbox)
        row = conversation.hold(repeat)
        if conversation.context_full_at and not self._said_context_is_full:
            self._said_context_is_full = True
            stopped = f"{suite}/{name} was cut off at {conversation.context_full_at:,} tokens with its prompt"
            note(f"{self.name}: {stopped}, before its limit; {_MORE_CONTEXT}")
        return row

    def _fell_silent(self, row: Row) -> bool:
        """Never in a trial, which looks into every failure after its batch."""
        return row.status == "timeout" and (row.error or "").startswith(SILENCE) and not self._run.plan.challenger

    def _require_server(self, test: Test) -> None:
        """Raises UnavailableError unless the server begins to answer a short question."""
        probe = replace(_PROBE, context_tokens=test.context_tokens)  # Another context would load the model again.
        answer = Conversation(probe, self.client, self._session.pacers[self.name], None).hold(1)
        if answer.may_be_outage and answer.ttft_ms is None:
            raise UnavailableError(f"its server has hung, as it does not even answer a short question: {answer.error}")

    def ask(self, suite: str, name: str, repeat: int) -> None:
        test, started_at = self._tests[suite, name], now()
        row = self.converse(suite, name, repeat)
        # A hung server is as silent as a slow model. Silence is the model's only if it comes again between two answers.
        if self._fell_silent(row):
            self._require_server(test)
            first, row = row, self.converse(suite, name, repeat)
            row = replace(row, attempts=first.attempts + row.attempts)
            if self._fell_silent(row):
                self._require_server(test)
        row = replace(row, question=self._questions[suite, name])
        if self._gpus and (peak := self._gpus.take_peak()):
            self._peaks[suite] = max(peak, self._peaks.get(suite, 0))
        head = ResultHead(
            run=self._run.plan.run,
            started_at=started_at,
            provider=self.name,
            suite=suite,
            model=replace(self.client.model, peak_vram_bytes=self._peaks.get(suite)),
            settings=self.client.settings,
            prices=self._prices,
            machine=self._machine,
            tool=self._run.tool,
            private=test.private,
        )
        if row.status != "ungraded":
            self.keep(head, row)
        elif not test.runs_code:
            self.keep(head, graded_row(self._session.grader, test, row))
        elif path := self.keep(head, row):  # The reply is safe, so the model need not wait for its code to run.
            self._graders.submit(self._session.guard, partial(self._grade_later, head, test, row, path))

    def _grade_later(self, head: ResultHead, test: Test, row: Row, path: str) -> None:
        if not self._session.stop.is_set():  # Resuming grades what is left.
            self.keep(head, graded_row(self._session.grader, test, row), path)

    def keep(self, head: ResultHead, row: Row, path: str | None = None) -> str | None:
        """As `Journal.add`."""
        if path := self._journal.add(head, row, path):
            self._on_row(path, head, row)
        return path


@contextlib.contextmanager
def counting(total: int) -> Iterator[Advance]:
    """Shows the progress through so many tests, which any thread may advance."""
    done, guard = 0, threading.Lock()

    def advance(doing: str, count: int) -> None:
        nonlocal done
        with guard:
            done += count
            bar.update(done, total, doing)

    with progress_bar("Starting") as bar:
        yield advance


def do_jobs(run: Run, jobs: Sequence[Job]) -> None:
    """The jobs of one lane take turns, and the lanes work side by side. The archive is left whole, however they end."""
    lanes: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        if job.client.facts.hosted:
            lanes[f"provider {job.name}"].append(job)
        else:
            lanes[HERE if job.client.is_here else job.client.place].append(job)

    def in_turn(lane: str, queue: list[Job]) -> None:
        """In their order, except that a job moves up to follow one whose load of the model it can share."""
        for job in sorted(queue, key=lambda job: [job.client.shares_load_with(j.client) for j in queue].index(True)):
            with job.turn(lane):
                advance(job.name, job.drop_what_others_did())
                if job.left:
                    job.ask_left(advance, job.name)
            advance(job.name, len(job.left))
        run.session.leave_seat(lane)

    with counting(sum(len(job.left) for job in jobs)) as advance, contextlib.ExitStack() as stack:
        for job in jobs:
            stack.callback(job.close)
        run.session.side_by_side(partial(in_turn, *lane) for lane in lanes.items())
