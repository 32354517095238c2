"""Simulates trials with the referee that `merlin trial` uses. Usage: python scripts/benchmark_trials.py [TRIALS]"""

import random
import sys
from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from merlin_site.config import MARGIN_POINTS
from merlin_site.runner.trial_order import POPULATION
from merlin_site.scores.betting import Referee, TrialVerdict


class Case(NamedTuple):
    """The chances that the challenger wins and loses a test. With a tolerance, it is also clearly cheaper."""

    wins: float
    losses: float
    tolerate_points: float | None = None


CASES = {
    "Equal models": Case(0.15, 0.15),
    "A 10-point lead": Case(0.20, 0.10),
    "A 20-point lead": Case(0.30, 0.10),
    "10 points worse": Case(0.10, 0.20),
    "Cheaper, and just over the tolerance": Case(0.10, 0.151, 5),
    "The same, and never winning": Case(0, 0.051, 5),
    "Cheaper, and equal": Case(0.15, 0.15, 5),
    "Cheaper, and nearly the same model": Case(0.02, 0.02, 5),
}


def decide(outcomes: Sequence[int], tolerate_points: float | None = None) -> tuple[TrialVerdict, int]:
    """The verdict, and the number of tests that it took."""
    referee = Referee(MARGIN_POINTS, tolerate_points)
    for number, outcome in enumerate(outcomes, 1):
        referee.add(outcome)
        if verdict := referee.verdict(cheaper=tolerate_points is not None, last=number == len(outcomes)):
            return verdict, number
    return "undecided", 0


def simulate(case: Case, trials: int) -> tuple[dict[str, float], float]:
    """The share of each verdict, and the median number of tests."""
    dice, chances = random.Random(1), (case.wins, case.losses, 1 - case.wins - case.losses)
    found = [decide(dice.choices((1, -1, 0), chances, k=POPULATION), case.tolerate_points) for _ in range(trials)]
    verdicts = Counter(verdict for verdict, _ in found)
    return {verdict: count / trials for verdict, count in verdicts.items()}, median(tests for _, tests in found)


def main(trials: int) -> None:
    for name, case in CASES.items():
        shares, tests = simulate(case, trials)
        verdicts = ", ".join(f"{verdict} {share:.1%}" for verdict, share in sorted(shares.items()))
        print(f"{name:<38}{case.wins:>6.1%} wins{case.losses:>7.1%} losses  median {tests:>5g} tests  {verdicts}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
