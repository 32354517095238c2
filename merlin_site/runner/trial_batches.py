"""Asks the models of one trial in growing batches, and no more than its verdicts need."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from merlin_site.decisions.comparison_wording import interval_text
from merlin_site.decisions.history import History
from merlin_site.decisions.trials import AnswerKey, Scorer, trial_answers
from merlin_site.providers.faults import UnavailableError
from merlin_site.results.archive import Observation
from merlin_site.results.plans import Contest
from merlin_site.results.records import ANSWERED, Measurement, ResultHead, Row
from merlin_site.results.status import Item
from merlin_site.runner.conversation import COMMAND_NOT_RUN, NOT_GRADED_YET
from merlin_site.runner.job import Job, counting
from merlin_site.runner.outages import FAILURES_IN_A_ROW, FailureCheck, OutageError
from merlin_site.runner.planning import tests_by_key
from merlin_site.runner.run import Run
from merlin_site.runner.stored_grades import judge_stored
from merlin_site.scores.setups import SetUp, TestKey
from merlin_site.suites.records import Suite
from merlin_site.text import units
from merlin_site.text.terminal import note

_FIRST_BATCH = 16
_GROWTH = 1.5
"""Of the tests asked, from batch to batch. 600 tests then take ten swaps of model."""
_CLOSE_POINTS, _CLOSE_GROWTH = 1, 1.15
"""The model that goes first answers its whole batch, so a batch is kept small when a few tests may decide."""


class Meeting:
    """The contests of one plan, as their answers come in from any thread."""

    def __init__(self, run: Run, contests: Sequence[Contest], suites: Mapping[str, Suite]) -> None:
        self.run, self._suites, self.tests = run, suites, tests_by_key(suites)
        self._stored = trial_answers(History(run.session.config), run.plan)
        # A stored timeout or error is asked again, unless the verdict is known without it.
        self.answers = {key: seen for key, seen in self._stored.items() if not seen.row.may_be_outage}
        undecided = (contest for contest in contests if Scorer(run.plan, contest, self._stored).verdict is None)
        self._scorers = [Scorer(run.plan, contest, self.answers) for contest in undecided]
        self._awaiting_judge: set[AnswerKey] = set()
        self.failure_checks: dict[str, FailureCheck] = defaultdict(FailureCheck)
        self._guard = threading.Lock()

    def ask(self) -> None:
        """The batches grow, and the models take turns as A B B A."""
        self._begin()
        turns, reach = list(self.run.plan.providers), _FIRST_BATCH
        while any(self._unasked(name, len(self.tests)) for name in turns):
            before = {scorer: scorer.position for scorer in self.open()}
            for name in turns:
                if items := self._unasked(name, reach):
                    _Batch(self, name, items).ask()
            if self._awaiting_judge and not self._judge():
                self.run.skipped["The judge"] = "it gave no verdict"
                return
            moved = [scorer for scorer, position in before.items() if scorer.position > position]
            for scorer in moved:
                note(_standing(scorer))
            if moved:
                turns.reverse()
            growth = _CLOSE_GROWTH if all(map(_is_close, self.open())) else _GROWTH
            reach = max(reach + _FIRST_BATCH, int(reach * growth))

    def open(self, name: str | None = None) -> list[Scorer]:
        """The contests that still need answers and can get them, or those that need them from one provider."""
        possible = (scorer for scorer in self._scorers if self.run.skipped.keys().isdisjoint(_sides(scorer)))
        return [scorer for scorer in possible if scorer.is_open and name in (None, *_sides(scorer))]

    def needs(self, name: str, test: TestKey) -> bool:
        return any(test in scorer.order for scorer in self.open(name))

    def add(self, seen: Observation) -> None:
        with self._guard:
            if seen.row.awaits_judge:
                self._awaiting_judge.add(seen.key)
                return
            self._awaiting_judge.discard(seen.key)
            self.answers[seen.key] = seen
            for scorer in self._scorers:
                scorer.advance()

    def _begin(self) -> None:
        for scorer in self.open():
            terms, most = scorer.contest.terms, units.plural(len(scorer.order), "test")
            tests = f"at most {most} of {', '.join(terms.suites)}"
            note(f"{_title(scorer)}{scorer.challenger} against {scorer.contest.opponent}, on {tests}.")
        for name in dict.fromkeys(name for scorer in self.open() for name in _sides(scorer)):
            self.run.admit(name, [SetUp.of(seen.result) for key, seen in self._stored.items() if key[0] == name])

    def _unasked(self, name: str, reach: int) -> list[Item]:
        """What the provider lacks of the first `reach` tests of its open contests."""
        keys = dict.fromkeys((name, *key) for scorer in self.open(name) for key in scorer.order[:reach])
        return [(*key[1:], 1) for key in keys if key not in self.answers and key not in self._awaiting_judge]

    def _judge(self) -> bool:
        """Has the judges grade this round's replies. False if one was not heard."""
        session, plan = self.run.session, self.run.plan
        heard = judge_stored(session, self._suites, lambda seen: seen.result.run == plan.run and seen.row.awaits_judge)
        session.raise_if_stopped()
        for key, seen in trial_answers(History(session.config), plan).items():
            if key in self._awaiting_judge:
                self.add(seen)
        return heard


class _Batch:
    """One model's tests of one round. A timeout or an error counts only once it has been shown to be the model's."""

    def __init__(self, meeting: Meeting, name: str, items: list[Item]) -> None:
        self._meeting, self._name = meeting, name
        self._job = Job(meeting.run, name, items, meeting.tests, on_row=self._hear)
        self._failures: dict[TestKey, tuple[ResultHead, Row]] = {}
        self._failures_in_a_row = 0
        own = (seen for key, seen in meeting.answers.items() if key[0] == name and key[1:] in meeting.tests)
        self._answered = {seen.key[1:]: seen.row.latency_ms or 0 for seen in own if _is_whole(seen.row)}
        """The time that each test took, of those that the model has answered."""

    def ask(self) -> None:
        """The model keeps its seat afterwards, until another needs it."""
        job = self._job
        roles = ", ".join(scorer.contest.role for scorer in self._meeting.open(self._name) if scorer.contest.role)

        def work() -> None:
            with job.turn():
                job.ask_left(advance, f"{self._name} as {roles}" if roles else self._name, self._is_wanted)
                for test in list(self._failures):
                    if self._meeting.needs(self._name, test):
                        self._settle(test)

        with counting(len(job.left)) as advance, contextlib.closing(job):
            self._meeting.run.session.side_by_side([work])  # In a thread, so that stopping waits for no request.

    def _is_wanted(self, item: Item) -> bool:
        """What is passed over in a run of failures is asked in the next batch, if the server turns out to be up."""
        may_be_down = self._failures_in_a_row >= FAILURES_IN_A_ROW and self._answered
        return self._meeting.needs(self._name, item[:2]) and not may_be_down

    def _hear(self, path: str, head: ResultHead, row: Row) -> None:
        test = (head.suite, row.name)
        if row.may_be_outage:
            self._failures_in_a_row += 1
        elif _is_whole(row):
            self._failures_in_a_row = 0
            self._answered[test] = row.latency_ms or 0
        # A missing sandbox is this machine's fault however often it comes, so that test is left out.
        if row.may_be_outage and not (row.error or "").startswith(COMMAND_NOT_RUN):
            self._failures[test] = (head, row)
        elif row.error != NOT_GRADED_YET:
            self._meeting.add(Observation(path, head, row))

    def _settle(self, test: TestKey) -> None:
        """Asks a failed test again, alone. Raises UnavailableError if the server is down."""
        error = self._failures[test][1].error
        if not self._answered:
            raise UnavailableError(f"it has answered no test, so its server may be down: {error}")
        typical = sorted(self._answered, key=self._answered.__getitem__)[(len(self._answered) - 1) // 2]
        check = self._meeting.failure_checks[self._name]
        try:
            recurs = check.recurs(partial(self._answers_again, test), partial(self._answers_unstored, typical))
        except OutageError:
            raise UnavailableError(f"its server is down, as it fails a test that it answered before: {error}") from None
        if recurs:
            head, row = self._failures.pop(test)
            self._job.keep(head, replace(row, recurred=True))

    def _answers_again(self, test: TestKey) -> bool:
        del self._failures[test]
        self._job.ask(*test, 1)
        return test not in self._failures

    def _answers_unstored(self, test: TestKey) -> bool:
        return not self._job.converse(*test, 1).may_be_outage


def _is_whole(row: Measurement) -> bool:
    return row.status in ANSWERED and row.error in (None, NOT_GRADED_YET)


def _sides(scorer: Scorer) -> tuple[str, str]:
    return scorer.challenger, scorer.contest.opponent


def _is_close(scorer: Scorer) -> bool:
    """Whether a bound of the interval has nearly reached the lead at which it gives `swap` or `keep`."""
    low, high = scorer.interval
    return min(abs(low), abs(high - scorer.contest.terms.margin_points)) < _CLOSE_POINTS


def _title(scorer: Scorer) -> str:
    return f"{scorer.contest.role}: " if scorer.contest.role else ""


def _standing(scorer: Scorer) -> str:
    counts, bounds = scorer.counts, interval_text(*scorer.interval)
    record = f"{counts.wins} won and {counts.losses} lost of {units.plural(counts.tests, 'test')}"
    return f"{_title(scorer)}{record}, so the lead is {bounds} points."
