"""Asks the judges. One is loaded at a time, and only once there is something for it to decide."""

import contextlib
import hashlib
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping

import msgspec
from msgspec.structs import replace

from merlin_site import units
from merlin_site.checks.rubric import NOT_ASKED, RULING_SCHEMA, read_ruling
from merlin_site.checks.verdict import Case, Finding, Judgement
from merlin_site.config import Config
from merlin_site.messages import Message
from merlin_site.progress import progress_bar
from merlin_site.providers.faults import RequestError, UnavailableError
from merlin_site.providers.kind import Connection
from merlin_site.results.archive import Archive, Observation
from merlin_site.results.layout import store
from merlin_site.results.records import Row
from merlin_site.results.regrade import prepare
from merlin_site.runner.connections import Connections
from merlin_site.runner.conversation import Conversation
from merlin_site.runner.execution import stoppable
from merlin_site.runner.job import load_model
from merlin_site.runner.pacing import Pacer, StoppedError, turn_on
from merlin_site.runner.run import Options
from merlin_site.suites.examples import play
from merlin_site.suites.grading import Grader
from merlin_site.suites.hearing import Docket, example_cases, misjudged_example
from merlin_site.suites.records import Example, Suite, Test, TestTable
from merlin_site.suites.workspace import CannotRunError
from merlin_site.terminal import note

_REPLY_TOKENS = 512
_OWN_CONTEXT_TOKENS = 1024
"""What the instructions and the judge's reply add to the context that a test needs."""
_TESTS_AT_ONCE = 16
"""Examples and replies are judged for this many tests at a time, so that stopping wastes few requests."""


class Panel:
    """The `Judges` of one command. Get one from `open_panel`."""

    def __init__(self, config: Config, connections: Connections, options: Options) -> None:
        self.unavailable = connections.unavailable
        self.interrupted = False
        self._config, self._connections, self._deadline = config, connections, options.deadline
        self._grader = replace(Grader.of(unsafe_exec=options.unsafe_exec), judge=self.ruling)
        self._rulings: dict[Case, Finding] = {}
        self._played: dict[tuple[int, int], tuple[TestTable, list[Message]]] = {}
        """It keeps each test, so that no other can take its identity."""
        self._unproven: dict[int, str | None] = {}
        """By the test's identity: the example that was misjudged, if any. Absent until its examples are heard."""
        self._asked: dict[str, list[Row]] = defaultdict(list)
        self._stop, self._connecting = threading.Event(), threading.Lock()
        self._show_progress: Callable[[], None] = lambda: None
        self._seat = contextlib.ExitStack()
        self._seated: tuple[str, Pacer] | None = None

    def setup_of(self, provider: str) -> str | None:
        return _setup_id(client) if (client := self._client(provider)) else None

    def play(self, test: TestTable, example: Example) -> list[Message]:
        key = (id(test), id(example))
        if key not in self._played:
            self._played[key] = (test, play(test, example, self._grader.sandbox))
        return self._played[key][1]

    def ruling(self, case: Case) -> Finding:
        if case in self._rulings:
            return self._rulings[case]
        why = self.unavailable.get(case.provider)
        return Finding(None, f'The judge "{case.provider}" cannot be used: {why}') if why else NOT_ASKED

    def objection(self, test: Test, case: Case) -> Finding | None:
        if id(test) not in self._unproven:  # The same case may have been heard for another test.
            return NOT_ASKED if case in self._rulings else self.ruling(case)
        if not (example := self._unproven[id(test)]):
            return None
        client = self._connections.clients[case.provider]
        reason = f"Its verdicts on this test do not count, since it did not rightly grade {example}."
        return Finding(None, reason, judge=_judgement(client, case, None))

    def hear(self, docket: Docket) -> None:
        """Ctrl-C only ends the hearing, so that the verdicts which were paid for can be stored."""
        docket = sorted(
            filter(lambda entry: self._can_play(entry[0]), docket),
            key=lambda entry: (entry[0].judges, entry[0].context_tokens or 0),
        )
        if not (total := len({case for test, cases in docket for case in (*example_cases(test, self.play), *cases)})):
            return
        try:
            with progress_bar("Judging") as bar:
                before = len(self._rulings)
                self._show_progress = lambda: bar.update(len(self._rulings) - before, total)
                for start in range(0, len(docket), _TESTS_AT_ONCE):
                    self._hear_some(docket[start : start + _TESTS_AT_ONCE])
        except StoppedError:
            pass
        except KeyboardInterrupt:
            self.interrupted = True
            self._stop.set()

    def close(self) -> None:
        self._seat.close()
        for name, reason in self.unavailable.items():
            note(f"The judge {name} cannot be used: {reason}")
        for name, rows in self._asked.items():
            spent = [units.plural(len(rows), "request"), units.duration(sum(row.latency_ms or 0 for row in rows))]
            if (cost := units.total(row.cost_usd for row in rows if row.status == "ungraded")) is not None:
                spent.append(units.dollars(cost))
            note(f"The judge {name} took {', '.join(spent)}, with the examples. No provider's figures hold that.")

    def _can_play(self, test: Test) -> bool:
        """Examples that work in a workspace need a sandbox. Without them, the judge would be trusted unproven."""
        try:
            example_cases(test, self.play)
        except CannotRunError as error:
            note(f"{test.name} is not judged, since its examples cannot be run: {error}")
            return False
        return True

    def _hear_some(self, docket: Docket) -> None:
        examples = [(test, example_cases(test, self.play)) for test, _ in docket]
        self._ask_all(examples)
        proven = []
        for (test, cases), (_, trying) in zip(docket, examples, strict=True):
            if all(case in self._rulings for case in trying) and all(map(self._client, test.judges)):
                self._unproven[id(test)] = misjudged_example(test, self._grader, self.play)
                if not self._unproven[id(test)]:
                    proven.append((test, cases))
        self._ask_all(proven)

    def _ask_all(self, docket: Docket) -> None:
        waiting: dict[str, dict[Case, Test]] = defaultdict(dict)
        for test, cases in docket:
            for case in cases:
                if case not in self._rulings:
                    waiting[case.provider][case] = test
        for name, queue in waiting.items():
            self._heed_deadline()
            if (client := self._client(name)) and (pacer := self._take_seat(name, client)):
                self._work_through(deque(queue.items()), client, pacer)

    def _work_through(self, queue: deque[tuple[Case, Test]], client: Connection, pacer: Pacer) -> None:
        """The threads are daemons, so that stopping need not wait for a request."""

        def work() -> None:
            while queue:
                try:
                    case, test = queue.popleft()
                except IndexError:
                    return
                try:
                    self._ask(case, test, client, pacer)
                except UnavailableError as error:
                    self.unavailable[case.provider] = str(error)
                    queue.clear()
                except StoppedError:
                    return

        count = min(client.provider.concurrency, len(queue))
        workers = [threading.Thread(target=work, daemon=True) for _ in range(count)]
        for worker in workers:
            worker.start()
        for worker in workers:
            while worker.is_alive():
                self._heed_deadline()
                self._show_progress()
                worker.join(0.05)

    def _ask(self, case: Case, test: Test, client: Connection, pacer: Pacer) -> None:
        question = Test(
            name=test.name,
            system=case.instructions,
            prompt=case.prompt,
            format=RULING_SCHEMA,
            max_tokens=_REPLY_TOKENS,
            context_tokens=test.context_tokens and test.context_tokens + _OWN_CONTEXT_TOKENS,
            max_steps=1,
            ask_hash="",
            hash="",
        )
        row = Conversation(question, client, pacer, None).hold(1)
        if not self._stop.is_set():
            finding = read_ruling(row.reply) if row.status == "ungraded" else Finding(None, f"It failed: {row.error}")
            self._asked[case.provider].append(row)
            self._rulings[case] = replace(finding, judge=_judgement(client, case, row))

    def _take_seat(self, name: str, client: Connection) -> Pacer | None:
        """Loads this judge in place of the last one, in turn with every other merlin that uses its server."""
        if self._seated and self._seated[0] == name:
            return self._seated[1]
        self._seat.close()
        self._seated, pacer = None, Pacer(client.provider, self._stop)
        if not client.facts.hosted:
            self._seat.enter_context(turn_on(client.place, self._stop))
        self._seat.callback(lambda: client.unload(wait=not self._stop.is_set()))
        try:
            load_model(client, pacer)
        except RequestError as error:
            self.unavailable[name] = f"the model did not load: {error}"
            return None
        self._seated = (name, pacer)
        return pacer

    def _client(self, name: str) -> Connection | None:
        with self._connecting:
            self._connections.open({name: self._config.providers[name]})
        return None if name in self.unavailable else self._connections.clients[name]

    def _heed_deadline(self) -> None:
        if self._deadline is not None and time.monotonic() >= self._deadline:
            self._stop.set()
        if self._stop.is_set():
            raise StoppedError


@contextlib.contextmanager
def open_panel(config: Config, options: Options, *, pull: bool = False) -> Iterator[Panel]:
    """If Ctrl-C ended a hearing, it takes effect when the block is left."""
    with (
        stoppable(),
        Connections(config.root, pull=pull) as connections,
        contextlib.closing(Panel(config, connections, options)) as panel,
    ):
        yield panel
    if panel.interrupted:
        raise KeyboardInterrupt


def judge_stored(
    config: Config, suites: Mapping[str, Suite], wanted: Callable[[Observation], bool], options: Options, *, pull: bool
) -> bool:
    """Judges the `wanted` rows that lack today's verdict, and stores the grades. False if a judge was not heard."""
    if not (suites := {name: suite for name, suite in suites.items() if have_judges([suite])}):
        return True
    archive, grader = Archive(config.results_dir), Grader.of(unsafe_exec=options.unsafe_exec)
    with open_panel(config, options, pull=pull) as panel:
        done = prepare(
            config, archive, suites, grader=grader, judges=panel, only=lambda s, test: bool(test.judges) and wanted(s)
        )
        for record in done.records:
            store(archive.root, record)
    for remark in done.remarks:
        note(remark)
    return not done.kept


def have_judges(suites: Iterable[Suite]) -> bool:
    return any(test.judges for suite in suites for test in suite.tests)


def _setup_id(client: Connection) -> str:
    """It leaves out the server's version, or every upgrade would outdate every verdict."""
    provider = client.provider
    setup = [provider.type, provider.model, client.model.digest, provider.options, provider.system]
    return hashlib.sha256(msgspec.json.encode([*setup, provider.thinking_tokens], order="sorted")).hexdigest()[:12]


def _judgement(client: Connection, case: Case, row: Row | None) -> Judgement:
    """`row` is the judge's own answer, if it was asked."""
    judgement = Judgement(
        provider=case.provider,
        model=client.model.name,
        digest=client.model.digest,
        server=client.facts.server,
        settings=msgspec.json.decode(msgspec.json.encode(client.settings)),
        setup=_setup_id(client),
        case=case.id,
    )
    if row is None:
        return judgement
    spent = {key: getattr(row, key) for key in ("input_tokens", "output_tokens", "latency_ms", "cost_usd")}
    return replace(judgement, **spent)
