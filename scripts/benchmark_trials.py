"""Simulates trials with the referee, the ladder and the check for outages that `merlin trial` uses.

Usage: python scripts/benchmark_trials.py [--trials N] [--nights N]
"""

import argparse
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache
from statistics import NormalDist, fmean, median
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from merlin_site.config.settings import MARGIN_POINTS
from merlin_site.decisions.betting import Counts, Referee, TrialVerdict
from merlin_site.decisions.ladder import Reviewed, climb
from merlin_site.decisions.savings import Price
from merlin_site.decisions.trials import Trial
from merlin_site.results.plans import FIRST_BAR, PlannedRole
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


def decide(
    outcomes: Iterable[int | None], tolerate_points: float | None = None, bar: float = FIRST_BAR
) -> tuple[TrialVerdict, int]:
    """The verdict, and the number of tests that it took."""
    referee = Referee(MARGIN_POINTS, tolerate_points, bar)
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


class Field(NamedTuple):
    """The true leads of a night's challengers, in points. Each of the `others` is level, or up to 30 points worse."""

    leads: tuple[int, ...]
    others: int = 0


FIELDS = {
    "Ten that are all level": Field((0,) * 10),
    "One of +20": Field((20,), 9),
    "One of +10": Field((10,), 9),
    "+25, +10 and +10": Field((25, 10, 10), 7),
    "A single challenger of +10": Field((10,)),
}
SPREAD = 1.25
"""Of the tests' difficulty, beside 1 for a model's luck. Two level models then differ on 29% of the tests."""
HOLDER = "holder"
_EPOCH = datetime.fromtimestamp(0, UTC)
BLANK = Trial(
    role="role",
    incumbent=HOLDER,
    challenger="",
    against=HOLDER,
    verdict="undecided",
    tests=0,
    lead=0,
    low=0,
    high=0,
    wins=0,
    losses=0,
    ties=0,
    reason=None,
    finished=True,
    too_many_left_out=False,
    left_out=(),
    repeated=0,
    reused=0,
    price=Price(),
    groups=(),
    outcomes="",
    terms=PlannedRole(provider=HOLDER),
    planned_tests=POPULATION,
    max_tests=POPULATION,
    bar=FIRST_BAR,
    run="",
    night=None,
    started_at=_EPOCH,
    ended_at=_EPOCH,
)


class Night:
    """The holder passes half the tests. All models meet the same tests, and an answer once given is used again."""

    def __init__(self, field: Field, dice: random.Random) -> None:
        leads = [*field.leads, *(dice.uniform(-30, 0) for _ in range(field.others))]
        self.challengers = [f"model {number}" for number in range(len(leads))]
        self.best = self.challengers[0]
        skills = NormalDist(0, (1 + SPREAD**2) ** 0.5).inv_cdf
        self._skills = {HOLDER: 0.0} | {
            n: skills(0.5 + lead / 100) for n, lead in zip(self.challengers, leads, strict=True)
        }
        self._difficulty = [dice.gauss(0, SPREAD) for _ in range(POPULATION)]
        self._dice = dice
        self.answers: dict[tuple[str, int], bool] = {}
        self._decide = cache(self._decided)
        dice.shuffle(self.challengers)

    def command(self, names: Iterable[str], stored: list[Trial]) -> list[Trial]:
        """The archive after one `merlin trial`. A model that has a verdict meets the same opponent again."""
        for name in names:
            ladder = climb("role", HOLDER, [Reviewed(trial) for trial in stored])
            opponent, bar = ladder.next_opponent(name) or ladder.trials_of(name)[0].against, ladder.bar_for(name)
            verdict, tests = self._decide(name, opponent, bar)
            stored = [
                *stored,
                replace(BLANK, challenger=name, against=opponent, bar=bar, verdict=verdict, tests=tests),
            ]
        return stored

    def in_separate_commands(self) -> list[Trial]:
        """Each knows only what the last one stored, and also tries the day before's model again."""
        stored: list[Trial] = []
        for day, name in enumerate(self.challengers):
            again = [self.challengers[day - 1]] if day else []
            stored = msgspec.json.decode(msgspec.json.encode(self.command([*again, name], stored)), type=list[Trial])
        return stored

    def _decided(self, name: str, opponent: str, bar: float) -> tuple[TrialVerdict, int]:
        return decide((self._passes(name, t) - self._passes(opponent, t) for t in range(POPULATION)), bar=bar)

    def _passes(self, name: str, test: int) -> bool:
        if (name, test) not in self.answers:
            self.answers[name, test] = self._dice.gauss(self._skills[name], 1) > self._difficulty[test]
        return self.answers[name, test]


class Mornings(NamedTuple):
    """The shares of nights in which a swap was advised and the best model was named, and the median of answers."""

    swap: float
    best: float
    answers: float


def simulate_nights(field: Field, nights: int, seed: int = 1) -> tuple[Mornings, Mornings]:
    """In one command, and the same nights with a command for each model."""
    dice = random.Random(seed)
    found: tuple[list[tuple[bool, bool, int]], ...] = ([], [])
    for _ in range(nights):
        night = Night(field, dice)
        for mornings, apart in zip(found, (False, True), strict=True):
            stored = night.in_separate_commands() if apart else night.command(night.challengers, [])
            leader = climb("role", HOLDER, [Reviewed(trial) for trial in stored]).leader
            mornings.append((leader != HOLDER, leader == night.best, len(night.answers)))
    one, several = (
        Mornings(fmean(swaps), fmean(named), median(answers))
        for swaps, named, answers in (zip(*mornings, strict=True) for mornings in found)
    )
    return one, several


def main(trials: int, nights: int) -> None:
    for name, field in FIELDS.items() if nights else ():
        for how, found in zip(("one command", "a command each"), simulate_nights(field, nights), strict=True):
            rates = f"a swap in {found.swap:>6.1%}" + (f", the best in {found.best:>6.1%}" if any(field.leads) else "")
            print(f"{name:<28}{how:<16}median {found.answers:>6g} answers  {rates}")
    for name, case in CASES.items() if trials else ():
        shares, tests = simulate(case, trials)
        verdicts = ", ".join(f"{verdict} {share:.2%}" for verdict, share in sorted(shares.items()))
        print(f"{name:<40}{case.wins:>6.1%} wins{case.losses:>7.1%} losses  median {tests:>5g} tests  {verdicts}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--nights", type=int, default=600)
    # The same few counts come up in every trial, so remembering their results makes this several times quicker.
    Counts.shows_lead_over = cache(Counts.shows_lead_over)  # type: ignore[method-assign]
    main(**vars(parser.parse_args()))
