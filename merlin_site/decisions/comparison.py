"""Two providers side by side, on the tests that both ran."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from merlin_site.results.questions import question
from merlin_site.results.records import Model, ResultHead, judged_alike, judges_text
from merlin_site.scores import pairing
from merlin_site.scores.pairing import By, Decision, Record, Tally, decide
from merlin_site.scores.pooling import Pool, TestScore, mean, merged, timed_result
from merlin_site.scores.setups import TestKey
from merlin_site.scores.statistics import paired_interval
from merlin_site.text import units


class Difference(Struct, frozen=True):
    a: float
    b: float
    difference: float
    """`a` less `b`."""

    @classmethod
    def of(cls, a: float, b: float) -> "Difference":
        return cls(a, b, a - b)


class Comparison(Struct, frozen=True, kw_only=True):
    """From `a`'s side. A difference that cannot be measured like for like is None."""

    a: str
    b: str
    tests: int
    """Graded on both sides, with the same hash. Those that ask the same thing count as one."""
    wins: int
    losses: int
    ties: int
    p: float
    winner: str | None
    """Named only if `p` is below 0.05, and would be however the unanswered tests had gone."""
    won: tuple[TestKey, ...]
    lost: tuple[TestKey, ...]
    unpaired: int
    """Run by either, but not graded on both sides with the same hash."""
    stale: int
    """Paired, but since changed."""
    pass_rate: Difference | None
    timeouts: tuple[int, int]
    """Tests with a timeout, for `a` and `b`. Each counts as not passed, and as the time that was waited."""
    machine: str | None
    """Where both were timed."""
    timed: int
    time_ms: Difference | None
    """Of one pass over the `timed` tests."""
    vram_bytes: Difference | None
    spill_bytes: Difference | None
    cost_usd: Difference | None
    """Of one pass over the paired tests that both were asked."""
    changes: tuple[str, ...] = ()
    """In words, what has changed in either's set-up since it answered some of the paired tests."""
    by: By = "pass"
    score: Difference | None = None
    """The share of the paired tests' points that each earned."""
    judged: int = 0
    """How many of the paired tests rest on a judge's verdict."""
    judges: str = ""
    """In words, who judged them."""
    judged_unlike: int = 0
    """How many of the unpaired tests were graded by different set-ups of a judge."""
    low: float | None = None
    """With `high`, the 95% interval on `a`'s lead in pass rate, in points. None by score."""
    high: float | None = None
    could_win: int = 0
    """With `could_lose`, how many tests might have gone that way had an error or an outage not left them unanswered."""
    could_lose: int = 0

    @property
    def record(self) -> Record:
        return Record(self.wins, self.losses, self.could_win, self.could_lose)


def tally(a: Pool, b: Pool, suites: Iterable[str] | None = None, by: By = "pass") -> Tally:
    chosen = _chosen(a, b, suites)
    shared = (key for key in a.tests if key[0] in chosen and key in b.tests)
    return pairing.tally(((a.tests[key].side, b.tests[key].side) for key in shared), by)


def compare(a: Pool, b: Pool, suites: Iterable[str] | None = None, by: By = "pass") -> Comparison:
    """Over `suites`, by default all that are not gone."""
    chosen = _chosen(a, b, suites)
    found = tally(a, b, chosen, by)
    record = found.record
    (decision,) = decide([record])
    questions = sorted([each.ours.key for each in copies] for copies in found.paired)
    keys = [key for copies in questions for key in copies]
    pairs = [(merged([a.tests[k] for k in copies]), merged([b.tests[k] for k in copies])) for copies in questions]
    results = [timed_result(pool.tests[key] for key in keys) or pool.newest for pool in (a, b)]
    timings = sorted((result.machine.name, _timings(pairs, result)) for result in results)
    machine, times = max(timings, key=lambda timing: len(timing[1]))
    unpaired = _unpaired(a, b, chosen, keys)
    ran_by_both = unpaired & a.tests.keys() & b.tests.keys()
    changes = [
        f"{pool.provider}'s {change.text}"
        for pool in (a, b)
        for suite in dict.fromkeys(suite for suite, _ in keys)
        for change in pool.changes.get(suite, ())
    ]
    ours, theirs = loaded_model(a, machine), loaded_model(b, machine)
    low, high = _interval(pairs, decision) if pairs and by == "pass" else (None, None)
    return Comparison(
        a=a.provider,
        b=b.provider,
        tests=len(pairs),
        wins=record.wins,
        losses=record.losses,
        ties=len(found.tied),
        could_win=record.could_win,
        could_lose=record.could_lose,
        p=decision.p,
        winner={"better": a.provider, "worse": b.provider, None: None}[decision.outcome],
        won=tuple(copies[0].ours.key for copies in found.won),
        lost=tuple(copies[0].ours.key for copies in found.lost),
        unpaired=len(unpaired),
        stale=sum(x.stale for x, _ in pairs),
        pass_rate=_total([(mean(x.rate for x, _ in pairs), mean(y.rate for _, y in pairs))]),
        timeouts=(sum(x.timed_out for x, _ in pairs), sum(y.timed_out for _, y in pairs)),
        machine=machine if times else None,
        timed=len(times),
        time_ms=_total(times),
        vram_bytes=_total([(ours.vram_bytes, theirs.vram_bytes)]) if ours and theirs else None,
        spill_bytes=_total([(ours.spill_bytes, theirs.spill_bytes)]) if ours and theirs else None,
        cost_usd=_total([(x.cost_usd, y.cost_usd) for x, y in pairs if x.asked and y.asked]),
        changes=tuple(dict.fromkeys(changes)),
        by=by,
        score=_total([(_share([x for x, _ in pairs]), _share([y for _, y in pairs]))]),
        judged=sum(bool(x.judged or y.judged) for x, y in pairs),
        judges=judges_text(mark for pair in pairs for test in pair for mark in test.judged),
        judged_unlike=sum(not judged_alike(*a.tests[k].judged, *b.tests[k].judged) for k in ran_by_both),
        low=low,
        high=high,
    )


def loaded_model(pool: Pool, machine: str | None = None) -> Model | None:
    """The newest reading of where the model sat in memory on `machine`, by default that of its timings."""
    machine = (machine or (timed_result(pool.tests.values()) or pool.newest).machine.name).casefold()
    readings = []
    for test in pool.tests.values():
        for seen in reversed(test.observations):
            if seen.result.model.vram_bytes is not None and seen.result.machine.name.casefold() == machine:
                readings.append(seen.result)
                break
    return max(readings, key=lambda result: result.started_at).model if readings else None


def _unpaired(a: Pool, b: Pool, suites: set[str], paired: list[TestKey]) -> set[TestKey]:
    """One test for each thing that either was asked, and that no pair covers."""
    found = set()
    for pool in (a, b):
        covered = {question(pool.tests[key].side.last.row) for key in paired}
        for key, test in pool.tests.items():
            if key[0] in suites and (asked := question(test.side.last.row)) not in covered:
                covered.add(asked)
                found.add(key)
    return found


def _interval(pairs: list[tuple[TestScore, TestScore]], decision: Decision) -> tuple[float, float]:
    """It reaches 0 whenever the exact test names no winner, so that the two never disagree on that."""
    gaps = [(ours.rate or 0) - (theirs.rate or 0) for ours, theirs in pairs]
    low, high = paired_interval(sum(gap for gap in gaps if gap > 0), -sum(gap for gap in gaps if gap < 0), len(gaps))
    if not decision.outcome:
        low, high = min(low, 0.0), max(high, 0.0)
    return round(100 * low, 3), round(100 * high, 3)


def _chosen(a: Pool, b: Pool, suites: Iterable[str] | None) -> set[str]:
    """Suites that are gone are compared if they are named, or if neither provider ran any other."""
    if suites is not None:
        return set(suites)
    return {*a.current, *b.current} or {*a.expected, *b.expected}


def _share(tests: list[TestScore]) -> float | None:
    return sum(test.score or 0 for test in tests) / sum(test.points for test in tests) if tests else None


def _timings(pairs: list[tuple[TestScore, TestScore]], like: ResultHead) -> list[tuple[float, float]]:
    times = ((ours.latency_like(like), theirs.latency_like(like)) for ours, theirs in pairs)
    return [(ours, theirs) for ours, theirs in times if ours is not None and theirs is not None]


def _total(pairs: Sequence[tuple[float | None, float | None]]) -> Difference | None:
    a, b = units.total(a for a, _ in pairs), units.total(b for _, b in pairs)
    return None if a is None or b is None else Difference.of(a, b)
