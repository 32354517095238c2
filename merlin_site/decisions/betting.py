"""A test of one model's lead over another that holds however often one looks, and the verdict that follows from it.

It is the betting test of Waudby-Smith and Ramdas (2024). A gambler bets at each test that the lead is over some
value. If it is not, the chance that the gambler's wealth ever grows twentyfold is at most 5% (Ville's inequality).
A claim in the challenger's favour can be held to a higher bar than twenty, which makes a false one rarer in proportion.
"""

from collections.abc import Iterable, Iterator
from math import exp, log1p
from typing import Literal, NamedTuple

from merlin_site.results.plans import FIRST_BAR

TrialVerdict = Literal["swap", "no_worse", "keep", "unfit", "undecided"]

_STAKES = (0.05, 0.1, 0.2, 0.35, 0.5, 0.7)
_PRECISION_POINTS = 0.001


class Counts(NamedTuple):
    """Paired tests, from the challenger's side."""

    wins: int = 0
    losses: int = 0
    ties: int = 0

    def after(self, outcome: int) -> "Counts":
        """`outcome` is 1 for a win, -1 for a loss and 0 for a tie."""
        return Counts(self.wins + (outcome > 0), self.losses + (outcome < 0), self.ties + (outcome == 0))

    @property
    def tests(self) -> int:
        return sum(self)

    @property
    def lead(self) -> float:
        """In points: the difference between the two pass rates, in per cent."""
        return 100 * (self.wins - self.losses) / self.tests if self.tests else 0.0

    @property
    def mirrored(self) -> "Counts":
        return Counts(self.losses, self.wins, self.ties)

    def shows_lead_over(self, points: float, bar: float = FIRST_BAR) -> bool:
        if self.lead <= points:
            return False
        m, wealth = points / 100, 0.0
        for stake in _STAKES:
            bet = stake / (1 + abs(m))
            growth = (
                self.wins * log1p(bet * (1 - m)) + self.losses * log1p(bet * (-1 - m)) + self.ties * log1p(-bet * m)
            )
            wealth += exp(min(growth, 100))
        return wealth / len(_STAKES) >= bar

    def shows_lead_under(self, points: float) -> bool:
        return self.mirrored.shows_lead_over(-points)


class Evidence(NamedTuple):
    """The tests so far. One that was left out may have gone either way, so a claim must hold for both."""

    paired: Counts = Counts()
    left_out: int = 0

    def after(self, outcome: int | None) -> "Evidence":
        """None is a test that was left out."""
        if outcome is None:
            return Evidence(self.paired, self.left_out + 1)
        return Evidence(self.paired.after(outcome), self.left_out)

    @property
    def worst(self) -> Counts:
        return Counts(self.paired.wins, self.paired.losses + self.left_out, self.paired.ties)

    @property
    def best(self) -> Counts:
        return Counts(self.paired.wins + self.left_out, self.paired.losses, self.paired.ties)


class Interval(NamedTuple):
    """The leads, in points, that no look so far has refuted. Each bound holds at 95% or more."""

    low: float = -100.0
    high: float = 100.0

    def narrowed(self, evidence: Evidence, bar: float) -> "Interval":
        """The lower bound is held to the `bar`, so that it passes 0 just when the challenger wins."""
        return Interval(_raised(self.low, evidence.worst, bar), -_raised(-self.high, evidence.best.mirrored, FIRST_BAR))


def intervals(outcomes: Iterable[int | None], bar: float = FIRST_BAR) -> Iterator[tuple[Counts, Interval]]:
    """After each paired test."""
    interval = Interval()
    for evidence in _looks(outcomes):
        interval = interval.narrowed(evidence, bar)
        yield evidence.paired, interval


def final_interval(outcomes: Iterable[int | None], bar: float) -> Interval:
    """The last of `intervals`. The late looks refute the most, so taking them first spares most of the bisections."""
    interval = Interval()
    for evidence in reversed(list(_looks(outcomes))):
        interval = interval.narrowed(evidence, bar)
    return interval


def _looks(outcomes: Iterable[int | None]) -> Iterator[Evidence]:
    evidence = Evidence()
    for outcome in outcomes:
        evidence = evidence.after(outcome)
        if outcome is not None:
            yield evidence


def _raised(low: float, counts: Counts, bar: float) -> float:
    """Wealth falls as the value that is bet against rises, so bisection finds the highest value that is refuted."""
    if not counts.shows_lead_over(low, bar):
        return low
    high = counts.lead
    while high - low > _PRECISION_POINTS:
        middle = (low + high) / 2
        low, high = (middle, high) if counts.shows_lead_over(middle, bar) else (low, middle)
    return low


class Referee:
    """Takes the tests in their order, and says when the verdict is known."""

    def __init__(self, margin_points: float, tolerate_points: float | None = None, bar: float = FIRST_BAR) -> None:
        self.evidence = Evidence()
        self._margin, self._tolerance, self._bar = margin_points, tolerate_points, bar
        self._better = self._under_margin = self._tolerable = self._worse = False

    def add(self, outcome: int | None) -> None:
        self.evidence = self.evidence.after(outcome)
        worst, best = self.evidence.worst, self.evidence.best
        self._better = self._better or worst.shows_lead_over(0, self._bar)
        self._under_margin = self._under_margin or best.shows_lead_under(self._margin)
        if self._tolerance is not None:
            self._tolerable = self._tolerable or worst.shows_lead_over(-self._tolerance, self._bar)
            # A tolerance wider than the margin must not be cut short by a loss that lies well inside it.
            self._worse = self._worse or best.shows_lead_under(min(0, self._margin - self._tolerance))

    def verdict(self, *, cheaper: bool = False, last: bool = False) -> TrialVerdict | None:
        """None while more tests are worth asking. `last` says that there are no more."""
        if self._better:
            return "swap"
        if cheaper and self._tolerance is not None:
            if self._tolerable:
                # A lead this large will soon show that the challenger is better, which says more.
                return "no_worse" if last or self.evidence.paired.lead < 2 * self._margin else None
            if self._worse:
                return "keep"
        elif self._under_margin:
            return "keep"
        return "undecided" if last else None
