"""One model's turn in a trial: a batch that ends as soon as no verdict needs more of it."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial

from msgspec.structs import replace

from merlin_site.decisions.trials import AnswerKey, Scorer
from merlin_site.providers.faults import UnavailableError
from merlin_site.results.archive import Observation
from merlin_site.results.plans import Contest, Plan
from merlin_site.results.records import ANSWERED, ResultHead, Row
from merlin_site.results.status import Item
from merlin_site.runner.conversation import COMMAND_NOT_RUN
from merlin_site.runner.job import Advance, Job
from merlin_site.runner.outages import FAILURES_IN_A_ROW, FailureCheck, OutageError
from merlin_site.runner.run import Run
from merlin_site.runner.session import HERE
from merlin_site.scores.setups import TestKey
from merlin_site.suites.records import Test


class Standings:
    """The contests of a trial as its answers come in, from any thread."""

    def __init__(self, plan: Plan, contests: Iterable[Contest], stored: Mapping[AnswerKey, Observation]) -> None:
        # A stored timeout or error is asked again, unless the verdict is known without it.
        self.answers = {key: seen for key, seen in stored.items() if not seen.row.may_be_outage}
        undecided = (contest for contest in contests if Scorer(plan, contest, stored).verdict is None)
        self._scorers = [Scorer(plan, contest, self.answers) for contest in undecided]
        self._tests = {scorer: set(scorer.order) for scorer in self._scorers}
        self.awaiting_judge: set[AnswerKey] = set()
        self.failure_checks: dict[str, FailureCheck] = defaultdict(FailureCheck)
        self._guard = threading.Lock()

    def open(self, name: str | None = None) -> list[Scorer]:
        """The contests that still need answers, or those that need them from one provider."""
        return [scorer for scorer in self._scorers if scorer.is_open and name in (None, *sides(scorer))]

    def withdraw(self, names: Iterable[str]) -> None:
        """Gives up the contests of providers that can no longer be asked."""
        self._scorers = [scorer for scorer in self._scorers if set(sides(scorer)).isdisjoint(names)]

    def unasked(self, name: str, reach: int) -> list[Item]:
        """What the provider lacks of the first `reach` tests of its open contests."""
        keys = dict.fromkeys((name, *key) for scorer in self.open(name) for key in scorer.order[:reach])
        return [(*key[1:], 1) for key in keys if key not in self.answers and key not in self.awaiting_judge]

    def needs(self, name: str, test: TestKey) -> bool:
        return any(test in self._tests[scorer] for scorer in self.open(name))

    def add(self, seen: Observation) -> None:
        with self._guard:
            if seen.row.awaits_judge:
                self.awaiting_judge.add(seen.key)
                return
            self.awaiting_judge.discard(seen.key)
            self.answers[seen.key] = seen
            for scorer in self._scorers:
                scorer.advance()


def _is_whole(seen: Observation) -> bool:
    return seen.row.status in ANSWERED and not seen.row.error


def sides(scorer: Scorer) -> tuple[str, str]:
    return scorer.challenger, scorer.contest.opponent


class TrialJob(Job):
    """A timeout or an error reaches the standings only once it has been shown to be the model's own."""

    lane = HERE
    """A trial has one model loaded at a time, wherever its server is."""
    stays_loaded = True
    checks_silence = False
    """It is looked into after the batch, with every other failure."""

    def __init__(
        self, run: Run, name: str, items: list[Item], tests: Mapping[TestKey, Test], standings: Standings
    ) -> None:
        super().__init__(run, name, items, tests)
        self._standings = standings
        self._failures: dict[TestKey, tuple[ResultHead, Row]] = {}
        self._failures_in_a_row = 0
        own = (seen for key, seen in standings.answers.items() if key[0] == name and key[1:] in tests)
        self._answered = {s.key[1:]: s.row.latency_ms or 0 for s in own if _is_whole(s)}
        """The time that each test took, of those that the model has answered."""

    def _takes(self, stored: Observation) -> bool:
        if not stored.row.may_be_outage:
            self._standings.add(stored)
        return not stored.row.may_be_outage

    def _ask_all(self, advance: Advance) -> None:
        roles = ", ".join(scorer.contest.role for scorer in self._standings.open(self.name) if scorer.contest.role)
        super()._ask_all(lambda doing, count: advance(f"{self.name} as {roles}" if roles else doing, count))
        for test in list(self._failures):
            if self._standings.needs(self.name, test):
                self._settle(test)

    def _ask(self, item: Item) -> None:
        # What is passed over in a run of failures is asked in the next batch, if the server turns out to be up.
        may_be_down = self._failures_in_a_row >= FAILURES_IN_A_ROW and self._answered
        if self._standings.needs(self.name, item[:2]) and not may_be_down:
            super()._ask(item)

    def _converse(self, suite: str, name: str, repeat: int) -> Row:
        row = super()._converse(suite, name, repeat)
        if row.may_be_outage:
            self._failures_in_a_row += 1
        elif row.status == "ungraded":
            self._failures_in_a_row = 0
            self._answered[suite, name] = row.latency_ms or 0
        return row

    def _keep(self, head: ResultHead, row: Row, path: str | None = None) -> str | None:
        path = super()._keep(head, row, path)
        # A missing sandbox is this machine's fault however often it comes, so that test is left out.
        if row.may_be_outage and not (row.error or "").startswith(COMMAND_NOT_RUN):
            self._failures[head.suite, row.name] = (head, row)
        elif path:
            self._standings.add(Observation(path, head, row))
        return path

    def _settle(self, test: TestKey) -> None:
        """Asks a failed test again, alone. Raises UnavailableError if the server is down."""
        error = self._failures[test][1].error
        if not self._answered:
            raise UnavailableError(f"it has answered no test, so its server may be down: {error}")
        typical = sorted(self._answered, key=self._answered.__getitem__)[(len(self._answered) - 1) // 2]
        check = self._standings.failure_checks[self.name]
        try:
            recurs = check.recurs(partial(self._answers_again, test), partial(self._answers_unstored, typical))
        except OutageError:
            raise UnavailableError(f"its server is down, as it fails a test that it answered before: {error}") from None
        if recurs:
            head, row = self._failures.pop(test)
            self._keep(head, replace(row, recurred=True))

    def _answers_again(self, test: TestKey) -> bool:
        del self._failures[test]
        super()._ask((*test, 1))
        return test not in self._failures

    def _answers_unstored(self, test: TestKey) -> bool:
        return not self._converse(*test, 1).may_be_outage
