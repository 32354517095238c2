"""Sets two sides' answers against each other, test by test, and says when one side is shown to be the better."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from merlin_site.results.archive import Observation
from merlin_site.results.questions import question
from merlin_site.results.records import Judged, judged_alike
from merlin_site.scores.setups import TestKey
from merlin_site.scores.statistics import holm, sign_test

SIGNIFICANCE = 0.05

By = Literal["pass", "score"]
"""What wins a test: passing it more often, or earning more of its points."""


class Side(Struct, frozen=True, gc=False):
    """One model's answers to one version of one test."""

    last: Observation
    counted: Sequence[Observation]
    """The rows that are a pass or a failure of the model, oldest first. Without any, the test went unanswered."""
    passes: tuple[bool, ...]
    judged: tuple[Judged, ...]

    @classmethod
    def of(cls, counted: Sequence[Observation], last: Observation | None = None) -> "Side":
        passes = tuple([seen.row.status == "pass" for seen in counted])
        return cls(last or counted[-1], counted, passes, tuple([s.row.judged for s in counted if s.row.judged]))

    @property
    def key(self) -> TestKey:
        return self.last.result.suite, self.last.row.name

    @property
    def rate(self) -> float:
        return self.passes.count(True) / len(self.passes)

    def marks(self, by: By) -> Sequence[float]:
        """From 0 to 1, for each row that counts."""
        return self.passes if by == "pass" else [seen.row.score / (seen.row.points or 1) for seen in self.counted]


class Pair(Struct, frozen=True, gc=False):
    ours: Side
    theirs: Side
    our_mark: float | None
    """From 0 to 1, over the rows that are compared. None if the test went unanswered."""
    their_mark: float | None

    @property
    def lead(self) -> float | None:
        return None if self.our_mark is None or self.their_mark is None else self.our_mark - self.their_mark


Copies = list[Pair]
"""The pairs of the tests that ask one thing."""


class Record(NamedTuple):
    wins: int
    losses: int
    could_win: int = 0
    """How many of the tests that are left out might be further wins."""
    could_lose: int = 0


class Tally(NamedTuple):
    """From our side, with each question once."""

    won: list[Copies]
    lost: list[Copies]
    tied: list[Copies]
    unanswered: list[Copies]
    """By one of the two sides."""

    @property
    def paired(self) -> list[Copies]:
        return [*self.won, *self.lost, *self.tied]

    @property
    def record(self) -> Record:
        could_win = sum(any(p.our_mark != 0 and p.their_mark != 1 for p in copies) for copies in self.unanswered)
        could_lose = sum(any(p.our_mark != 1 and p.their_mark != 0 for p in copies) for copies in self.unanswered)
        return Record(len(self.won), len(self.lost), could_win, could_lose)


class Decision(NamedTuple):
    p: float
    """Of the two-sided sign test, with Holm's correction for the other records."""
    outcome: Literal["better", "worse"] | None


def pair(ours: Side, theirs: Side, by: By = "pass") -> Pair | None:
    """None if neither answered, or if they were graded by other checks or by another set-up of a judge.

    Each side is judged on the same number of rows, its newest. Otherwise the sign is biased: of two models that
    pass nine times in ten, the one that ran once beats the one that ran five times far more often than it loses.
    """
    if ours.last.row.hash != theirs.last.row.hash:
        return None
    if (ours.judged or theirs.judged) and not judged_alike(*ours.judged, *theirs.judged):
        return None
    first, second = ours.marks(by), theirs.marks(by)
    if rows := min(len(first), len(second)):
        return Pair(ours, theirs, sum(first[-rows:]) / rows, sum(second[-rows:]) / rows)
    if first or second:
        return Pair(ours, theirs, first[-1] if first else None, second[-1] if second else None)
    return None


def tally(sides: Iterable[tuple[Side, Side]], by: By = "pass") -> Tally:
    """Tests that ask the same thing are added up like repeats, and make one win, loss or tie."""
    by_question = defaultdict(list)
    for ours, theirs in sides:
        if found := pair(ours, theirs, by):
            by_question[question(ours.last.row), question(theirs.last.row)].append(found)
    counts = Tally([], [], [], [])
    for copies in by_question.values():
        known = [found for found in copies if found.lead is not None]
        lead = sum([found.lead or 0 for found in known])
        if not known:
            counts.unanswered.append(copies)
        elif abs(lead) < 1e-9:
            counts.tied.append(known)
        elif lead > 0:
            counts.won.append(known)
        else:
            counts.lost.append(known)
    return counts


def decide(records: Sequence[Record]) -> list[Decision]:
    """For one model's records against its rivals. A lead must stand however the tests left out would have gone."""
    seen = holm([sign_test(record.wins, record.losses) for record in records])
    at_worst = holm([_p_at_worst(record) for record in records])
    decisions = []
    for record, p, worst in zip(records, seen, at_worst, strict=True):
        outcome: Literal["better", "worse"] = "better" if record.wins > record.losses else "worse"
        decisions.append(Decision(p, outcome if worst < SIGNIFICANCE else None))
    return decisions


def _p_at_worst(record: Record) -> float:
    if record.wins > record.losses:
        ahead, behind = record.wins, record.losses + record.could_lose
    else:
        ahead, behind = record.losses, record.wins + record.could_win
    return sign_test(ahead, behind) if ahead > behind else 1.0
