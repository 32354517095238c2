"""Two providers side by side, on the tests that both ran."""

from collections.abc import Iterable
from math import isclose
from typing import Literal, NamedTuple

from msgspec import Struct

from merlin_site import units
from merlin_site.results.records import Model, judged_alike, judges_text
from merlin_site.scores.pooling import Pool, TestScore, mean, timed_result
from merlin_site.scores.setups import TestKey
from merlin_site.scores.statistics import paired_interval, sign_test

SIGNIFICANCE = 0.05

By = Literal["pass", "score"]
"""What wins a test: passing it more often, or earning more of its points."""


class Tally(NamedTuple):
    """The paired tests, from the first provider's side."""

    won: list[TestKey]
    lost: list[TestKey]
    tied: list[TestKey]


class Difference(Struct, frozen=True):
    a: float
    b: float
    difference: float
    """`a` less `b`."""


class Comparison(Struct, frozen=True, kw_only=True):
    """From `a`'s side. A difference that cannot be measured like for like is None."""

    a: str
    b: str
    tests: int
    """Graded on both sides, with the same hash."""
    wins: int
    losses: int
    ties: int
    p: float
    winner: str | None
    """Named only if `p` is below 0.05."""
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


def tally(a: Pool, b: Pool, suites: Iterable[str] | None = None, by: By = "pass") -> Tally:
    """Who did better on each test that is graded on both sides with the same hash.

    Each side is judged on the same number of rows, its newest. Otherwise the sign is biased: of two models that
    pass nine times in ten, the one that ran once beats the one that ran five times far more often than it loses.
    """
    chosen = _chosen(a, b, suites)
    paired = [
        key
        for key, ours in a.tests.items()
        if key[0] in chosen
        and (theirs := b.tests.get(key))
        and ours.hash == theirs.hash
        and judged_alike(*ours.judged, *theirs.judged)
        and ours.passes
        and theirs.passes
    ]
    found = Tally([], [], [])
    for key in a.distinct(paired):
        sides = [test.scores if by == "score" else test.passes for test in (a.tests[key], b.tests[key])]
        rows = min(map(len, sides))
        first, second = (sum(side[-rows:]) for side in sides)
        (found.tied if isclose(first, second) else found.won if first > second else found.lost).append(key)
    return found


def compare(a: Pool, b: Pool, suites: Iterable[str] | None = None, by: By = "pass") -> Comparison:
    """Over `suites`, by default all that are not gone."""
    chosen = _chosen(a, b, suites)
    won, lost, tied = tally(a, b, chosen, by)
    keys = sorted(won + lost + tied)
    pairs = [(a.tests[key], b.tests[key]) for key in keys]
    p = sign_test(len(won), len(lost))
    results = [timed_result(pool.tests[key] for key in keys) or pool.newest for pool in (a, b)]
    timings = {name: _timings(pairs, name) for name in sorted({result.machine.name for result in results})}
    machine, times = max(timings.items(), key=lambda found: len(found[1]))
    ran = {key for pool in (a, b) for key in pool.distinct([*keys, *pool.tests]) if key[0] in chosen}
    changes = [
        f"{pool.provider}'s {change.text}"
        for pool in (a, b)
        for suite in dict.fromkeys(suite for suite, _ in keys)
        for change in pool.changes.get(suite, ())
    ]
    ours, theirs = loaded_model(a, machine), loaded_model(b, machine)
    low, high = _interval(pairs, p) if pairs and by == "pass" else (None, None)
    return Comparison(
        a=a.provider,
        b=b.provider,
        tests=len(pairs),
        wins=len(won),
        losses=len(lost),
        ties=len(tied),
        p=p,
        winner=None if p >= SIGNIFICANCE else a.provider if len(won) > len(lost) else b.provider,
        won=tuple(won),
        lost=tuple(lost),
        unpaired=len(ran) - len(pairs),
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
        judged_unlike=sum(
            not judged_alike(*a.tests[k].judged, *b.tests[k].judged) for k in ran if k in a.tests and k in b.tests
        ),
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


def _interval(pairs: list[tuple[TestScore, TestScore]], p: float) -> tuple[float, float]:
    """It reaches 0 whenever the exact test names no winner, so that the two never disagree on that."""
    gaps = [(ours.rate or 0) - (theirs.rate or 0) for ours, theirs in pairs]
    low, high = paired_interval(sum(gap for gap in gaps if gap > 0), -sum(gap for gap in gaps if gap < 0), len(gaps))
    if p >= SIGNIFICANCE:
        low, high = min(low, 0.0), max(high, 0.0)
    return round(100 * low, 3), round(100 * high, 3)


def _chosen(a: Pool, b: Pool, suites: Iterable[str] | None) -> set[str]:
    """Suites that are gone are compared if they are named, or if neither provider ran any other."""
    if suites is not None:
        return set(suites)
    return {*a.current, *b.current} or {*a.expected, *b.expected}


def _share(tests: list[TestScore]) -> float | None:
    return sum(test.score or 0 for test in tests) / sum(test.points for test in tests) if tests else None


def _timings(pairs: list[tuple[TestScore, TestScore]], machine: str) -> list[tuple[float | None, float | None]]:
    times = [(ours.latency_on(machine), theirs.latency_on(machine)) for ours, theirs in pairs]
    return [pair for pair in times if None not in pair]


def _total(pairs: list[tuple[float | None, float | None]]) -> Difference | None:
    a, b = units.total(a for a, _ in pairs), units.total(b for _, b in pairs)
    return None if a is None or b is None else Difference(a, b, a - b)
