"""One model's turn in a trial: a batch that ends as soon as no verdict needs more of it."""

import threading
from collections.abc import Iterable, Mapping

from merlin_site.results.archive import Observation
from merlin_site.results.records import Contest, Plan, ResultHead, Row
from merlin_site.results.status import Item
from merlin_site.runner.job import Job
from merlin_site.runner.run import Run
from merlin_site.runner.session import HERE
from merlin_site.scores.setups import TestKey
from merlin_site.scores.trials import AnswerKey, Scorer, answer_key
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
                self.awaiting_judge.add(answer_key(seen))
                return
            self.awaiting_judge.discard(answer_key(seen))
            self.answers[answer_key(seen)] = seen
            for scorer in self._scorers:
                scorer.advance()


def sides(scorer: Scorer) -> tuple[str, str]:
    return scorer.challenger, scorer.contest.terms.provider


class TrialJob(Job):
    lane = HERE
    """A trial has one model loaded at a time, wherever its server is."""
    stays_loaded = True

    def __init__(
        self, run: Run, name: str, items: list[Item], tests: Mapping[TestKey, Test], standings: Standings
    ) -> None:
        super().__init__(run, name, items, tests)
        self._standings = standings

    def _takes(self, stored: Observation) -> bool:
        if not stored.row.may_be_outage:
            self._standings.add(stored)
        return not stored.row.may_be_outage

    def _ask(self, item: Item) -> None:
        if self._standings.needs(self.name, item[:2]):
            super()._ask(item)

    def _keep(self, head: ResultHead, row: Row, path: str | None = None) -> str | None:
        if path := super()._keep(head, row, path):
            self._standings.add(Observation(path, head, row))
        return path
