"""Asks the judges. One is loaded at a time, and only once there is something for it to decide."""

import contextlib
import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from merlin_site.chat.messages import Message
from merlin_site.checks.judge import NOT_ASKED, RULING_SCHEMA, read_ruling
from merlin_site.checks.verdict import Case, Finding, Judgement
from merlin_site.grading.examples import play
from merlin_site.grading.judge_cases import Docket, example_cases, misjudged_example
from merlin_site.providers.faults import UnavailableError
from merlin_site.providers.kind import Connection
from merlin_site.results.journals import journal_folder
from merlin_site.results.records import Row
from merlin_site.runner.conversation import Conversation
from merlin_site.runner.pacing import StoppedError
from merlin_site.runner.session import Session
from merlin_site.suites.records import Example, Test, TestTable
from merlin_site.suites.workspace import CannotRunError
from merlin_site.system.files import write_atomically
from merlin_site.text import units
from merlin_site.text.progress import progress_bar
from merlin_site.text.terminal import note, printable

_REPLY_TOKENS = 512
_OWN_CONTEXT_TOKENS = 1024
"""What the instructions and the judge's reply add to the context that a test needs."""
_TESTS_AT_ONCE = 16
"""Examples and replies are judged for this many tests at a time, so that stopping wastes few requests."""


class Panel(contextlib.AbstractContextManager["Panel"]):
    """The `Judges` of one command. Store their verdicts inside its block: Ctrl-C takes effect when that is left.

    Until then, each verdict is kept safe in a file outside the checkout. A command that `stores` nothing, such as a dry
    run, leaves the files of a killed command for one that does.
    """

    def __init__(self, session: Session, *, stores: bool = True) -> None:
        self.unavailable: dict[str, str] = {}
        self._session, self._stores, self._interrupted = session, stores, False
        self._grader = replace(session.grader, judge=self.ruling)
        self._rulings: dict[Case, Finding] = {}
        self._played: dict[tuple[int, int], tuple[TestTable, list[Message]]] = {}
        """It keeps each test, so that no other can take its identity."""
        self._unproven: dict[int, str | None] = {}
        """By the test's identity: the example that was misjudged, if any. Absent until its examples are heard."""
        self._asked: dict[str, list[Row]] = defaultdict(list)
        self._connecting = threading.Lock()
        self._show_progress: Callable[[], None] = lambda: None
        self._loaded: str | None = None
        self._used_files: list[Path] = []

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            for file in self._used_files:
                file.unlink(missing_ok=True)
        for name, reason in self.unavailable.items():
            note(f"The judge {name} cannot be used: {reason}")
        for name, rows in self._asked.items():
            spent = [units.plural(len(rows), "request"), units.duration(sum(row.latency_ms or 0 for row in rows))]
            if (cost := units.total(row.cost_usd for row in rows if row.status == "ungraded")) is not None:
                spent.append(units.dollars(cost))
            note(f"The judge {name} took {', '.join(spent)}, with the examples. No provider's figures hold that.")
        if self._interrupted:
            raise KeyboardInterrupt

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
        client = self._session.clients[case.provider]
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
            self._interrupted = True
            self._session.stop.set()

    def _can_play(self, test: Test) -> bool:
        """Examples that work in a workspace need a sandbox. Without them, the judge would be trusted unproven."""
        try:
            example_cases(test, self.play)
        except CannotRunError as error:
            why = printable(str(error), private=test.private)
            note(f"{test.name} is not judged, since its examples cannot be run: {why}")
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
                if case not in self._rulings and not self._recover(case):
                    waiting[case.provider][case] = test
        for name, queue in waiting.items():
            self._session.raise_if_stopped()
            try:
                if client := self._client(name):
                    self._load(name)
                    self._session.ask_each(name, queue.items(), partial(self._ask, client))
            except UnavailableError as error:
                self.unavailable[name] = printable(str(error), private=any(test.private for test in queue.values()))

    def _recover(self, case: Case) -> bool:
        """Whether a killed command has paid for this verdict already."""
        if client := self._client(case.provider):
            file = self._file_for(client, case)
            with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
                self._rulings[case] = msgspec.json.decode(file.read_bytes(), type=Finding)
                if self._stores:
                    self._used_files.append(file)
        return case in self._rulings

    def _file_for(self, client: Connection, case: Case) -> Path:
        """It is named for the judge's set-up and the case, so that it serves only the same question."""
        return journal_folder(self._session.config.results_dir) / "verdicts" / f"{_setup_id(client)}-{case.id}.json"

    def _load(self, name: str) -> None:
        if self._loaded != name:
            self._session.take_seat(name)
            self._loaded = name
            with self._session.loading(name):
                self._session.load(name)

    def _ask(self, client: Connection, entry: tuple[Case, Test]) -> None:
        case, test = entry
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
        pacer = self._session.pacers[case.provider]
        row = Conversation(question, client, pacer, None).hold(1)
        if row.status == "unsupported":  # The instructions ask for JSON too, and only JSON is read as a verdict.
            row = Conversation(replace(question, format=None), client, pacer, None).hold(1)
        if not self._session.stop.is_set():
            finding = read_ruling(row.reply) if row.status == "ungraded" else Finding(None, f"It failed: {row.error}")
            self._asked[case.provider].append(row)
            self._rulings[case] = replace(finding, judge=_judgement(client, case, row))
            if finding.passed is not None:
                write_atomically(file := self._file_for(client, case), msgspec.json.encode(self._rulings[case]))
                self._used_files.append(file)
            self._show_progress()

    def _client(self, name: str) -> Connection | None:
        with self._connecting:
            self._session.connect({name: self._session.config.providers[name]})
        if name in self._session.unavailable:
            self.unavailable[name] = self._session.unavailable[name]
        return None if name in self.unavailable else self._session.clients[name]


def _setup_id(client: Connection) -> str:
    """It leaves out the server's version, or every upgrade would outdate every verdict."""
    provider = client.provider
    setup: list[object] = [provider.type, provider.model, client.model.digest, provider.options, provider.system]
    if flags := client.settings.server_options:
        setup.append(flags)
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
