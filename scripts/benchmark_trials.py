"""Simulates trials with the referee and the check for outages that `merlin trial` uses.

Usage: python scripts/benchmark_trials.py [TRIALS]
"""

import random
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from statistics import median
from typing import NamedTuple

from merlin_site.config.settings import MARGIN_POINTS
from merlin_site.decisions.betting import Referee, TrialVerdict
from merlin_site.runner.outages import FailureCheck, OutageError
from merlin_site.runner.trial_order import POPULATION


class Faults(NamedTuple):
    """What goes wrong with one model. Each is a chance."""

    crashes: float = 0
    """That a test brings it down, every time that it is asked."""
    outage_begins: float = 0
    """That its server goes down, at each request."""
    outage_ends: float = 1
    """That its server comes back, at each request."""
    ungraded: float = 0
    """That an answer which would have decided the test against the challenger gets no grade."""


class Case(NamedTuple):
    """The chances that the challenger wins and loses a test. With a tolerance, it is also clearly cheaper."""

    wins: float
    losses: float
    tolerate_points: float | None = None
    challenger: Faults = Faults()
    holder: Faults = Faults()


LONG_OUTAGES = Faults(outage_begins=1 / 100, outage_ends=1 / 30)
FLAKY = Faults(outage_begins=0.2, outage_ends=0.8)
"""One request in five fails, whatever became of the last."""
CASES = {
    "Equal models": Case(0.15, 0.15),
    "A 10-point lead": Case(0.20, 0.10),
    "A 20-point lead": Case(0.30, 0.10),
    "10 points worse": Case(0.10, 0.20),
    "Cheaper, and just over the tolerance": Case(0.10, 0.151, 5),
    "The same, and never winning": Case(0, 0.051, 5),
    "Cheaper, and equal": Case(0.15, 0.15, 5),
    "Cheaper, and nearly the same model": Case(0.02, 0.02, 5),
    "Equal, with the holder's outages": Case(0.15, 0.15, holder=LONG_OUTAGES),
    "Equal, with the holder's server flaky": Case(0.15, 0.15, holder=FLAKY),
    "Equal, and both crash": Case(0.15, 0.15, challenger=Faults(crashes=1 / 12), holder=Faults(crashes=1 / 12)),
    "Equal, with losses ungraded": Case(0.15, 0.15, challenger=Faults(ungraded=1 / 3)),
    "A 10-point lead, with its own outages": Case(0.20, 0.10, challenger=LONG_OUTAGES),
    "Over the tolerance, holder's outages": Case(0.10, 0.151, 5, holder=LONG_OUTAGES),
    "Over the tolerance, holder flaky": Case(0.10, 0.151, 5, holder=FLAKY),
    "Nearly the same model, but crashing": Case(0.02, 0.02, 5, challenger=Faults(crashes=1 / 12)),
}
BOTH_PASS = 0.8
"""The share of ties in which both models pass."""


class Model:
    def __init__(self, faults: Faults, dice: random.Random) -> None:
        self._faults, self._dice = faults, dice
        self._is_down = False
        self._check = FailureCheck()

    def answers(self) -> bool:
        """Whether the trial ends up with an answer to one more test. It is resumed after each outage that stops it."""
        crashes = self._dice.random() < self._faults.crashes

        def ask() -> bool:
            return self._is_up() and not crashes

        while not ask():
            try:
                return not self._check.recurs(ask, self._is_up)
            except OutageError:
                self._check = FailureCheck()
        return True

    def _is_up(self) -> bool:
        chance = self._faults.outage_ends if self._is_down else self._faults.outage_begins
        if self._dice.random() < chance:
            self._is_down = not self._is_down
        return not self._is_down


def outcomes_of(case: Case, dice: random.Random) -> Iterator[int | None]:
    challenger, holder = Model(case.challenger, dice), Model(case.holder, dice)
    ties = 1 - case.wins - case.losses
    passes = ((True, False), (False, True), (True, True), (False, False))
    chances = (case.wins, case.losses, ties * BOTH_PASS, ties * (1 - BOTH_PASS))
    for ours, theirs in dice.choices(passes, chances, k=POPULATION):
        outcome = int(challenger.answers() and ours) - int(holder.answers() and theirs)
        yield None if outcome < 0 and dice.random() < case.challenger.ungraded else outcome


def decide(outcomes: Iterable[int | None], tolerate_points: float | None = None) -> tuple[TrialVerdict, int]:
    """The verdict, and the number of tests that it took."""
    referee = Referee(MARGIN_POINTS, tolerate_points)
    for number, outcome in enumerate(outcomes, 1):
        referee.add(outcome)
        if verdict := referee.verdict(cheaper=tolerate_points is not None, last=number == POPULATION):
            return verdict, number
    return "undecided", 0


def simulate(case: Case, trials: int) -> tuple[dict[str, float], float]:
    """The share of each verdict, and the median number of tests."""
    dice = random.Random(1)
    found = [decide(outcomes_of(case, dice), case.tolerate_points) for _ in range(trials)]
    verdicts = Counter(verdict for verdict, _ in found)
    return {verdict: count / trials for verdict, count in verdicts.items()}, median(tests for _, tests in found)


def main(trials: int) -> None:
    for name, case in CASES.items():
        shares, tests = simulate(case, trials)
        verdicts = ", ".join(f"{verdict} {share:.2%}" for verdict, share in sorted(shares.items()))
        print(f"{name:<40}{case.wins:>6.1%} wins{case.losses:>7.1%} losses  median {tests:>5g} tests  {verdicts}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
