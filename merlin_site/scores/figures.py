"""Folds a provider's tests into the figures that tables show."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

from msgspec import Struct

from merlin_site.chat.replies import QUIRKS
from merlin_site.results.records import Measurement, judges_text
from merlin_site.scores.pooling import Pool, mean, timed_result
from merlin_site.scores.regression import Share
from merlin_site.scores.setups import Place
from merlin_site.scores.statistics import first_tokens, p95, wilson
from merlin_site.text import units

# A warm TTFT is shown apart when it is under this share of the cold one, and at least this much shorter.
_WARM_SHARE = 0.8
_WARM_GAIN_MS = 20


class Figure(Struct, frozen=True, kw_only=True):
    """One provider over some suites. What was not measured is None."""

    tests: int
    graded: int
    """How many of the tests have a graded row."""
    partial: bool
    stale: bool
    runs: int
    pass_rate: float | None
    interval: tuple[float, float] | None
    answered_rate: float | None
    """The pass rate without the timeouts."""
    score: float
    points: float
    """Possible on the graded tests."""
    timeouts: int
    """This and the next four count rows."""
    unsupported: int
    errors: int
    ungraded: int
    truncated: int
    quirks: dict[str, int] = {}
    """How many answers had each."""
    machine: str
    """The one that the timings come from."""
    timed: int
    """How many rows they come from."""
    latency_avg_ms: float | None
    latency_p95_ms: float | None
    ttft_p50_ms: float | None
    tokens_per_second: float | None
    time_ms: float | None
    """Of one pass over the tests that were run; so is the cost."""
    cost_usd: float | None
    changes: tuple[str, ...] = ()
    """In words, what has changed in the provider's set-up since some of these tests were answered."""
    was: float | None = None
    """The earlier pass rate, if the provider has a regression that lowered this figure."""
    was_tests: int | None = None
    """How many tests that rate is over."""
    now: float | None = None
    """The rate of the newest answers to those tests, which the gate gives too."""
    rate_without_errors: float | None = None
    """Set in a ranking whose `pass_rate` counts a few errors as not passed."""
    judged: int = 0
    """How many of the graded tests rest on a judge's verdict."""
    judges: str = ""
    """In words, who judged them."""
    judge_cost_usd: float | None = None
    """Of judging one pass over them. It is no part of `cost_usd`."""
    ttft_cold_ms: float | None = None
    """The median of the requests that no prompt cache could answer. `ttft_p50_ms` is never below it."""
    ttft_warm_ms: float | None = None

    @property
    def ttft_text(self) -> str:
        """Cold and warm apart, where the cache made a difference."""
        cold, warm = self.ttft_cold_ms, self.ttft_warm_ms
        if warm is not None and cold is None:
            return f"{units.duration(warm)} warm"
        if warm is not None and cold is not None and warm < min(cold * _WARM_SHARE, cold - _WARM_GAIN_MS):
            return f"{units.duration(cold)} cold, {units.duration(warm)} warm"
        return units.duration(self.ttft_p50_ms)

    @property
    def marks(self) -> str:
        """`*` if timeouts lowered the pass rate, and `†` if errors did."""
        return ("*" if self.timeouts else "") + ("" if self.rate_without_errors is None else "†")

    @property
    def rate_text(self) -> str:
        return units.percent(self.pass_rate) + self.marks

    @property
    def interval_text(self) -> str:
        return "–".join(map(units.percent, self.interval)).replace("%", "", 1) if self.interval else units.UNKNOWN

    @property
    def score_text(self) -> str:
        return units.points(self.score, self.points) + self.marks if self.graded else units.UNKNOWN

    @property
    def caveats(self) -> list[str]:
        """What must be shown beside it."""
        caveats = []
        if self.was is not None:
            part = f", and is {units.percent(self.now)}, on {self.was_tests} of these tests"
            caveats.append(f"was {units.percent(self.was)}{'' if self.was_tests == self.graded else part}")
        if self.partial:
            caveats.append(f"partial: {self.graded} of {self.tests} tests")
        if self.stale:
            caveats.append(f"stale: {', '.join(self.changes)}" if self.changes else "stale")
        if self.timeouts:
            answered = f"{units.percent(self.answered_rate)} without {'it' if self.timeouts == 1 else 'them'}"
            rest = "no answer" if self.answered_rate is None else answered
            caveats.append(f"{units.plural(self.timeouts, 'timeout')} ({rest})")
        if self.rate_without_errors is not None:
            without = f"{units.percent(self.rate_without_errors)} without {'it' if self.errors == 1 else 'them'}"
            caveats.append(f"{units.plural(self.errors, 'error')}, counted as not passed ({without})")
        elif self.errors:
            caveats.append(units.plural(self.errors, "error"))
        counts = {"ungraded": self.ungraded, "unsupported": self.unsupported, "truncated": self.truncated}
        caveats += [f"{count} {word}" for word, count in counts.items() if count]
        caveats += [f"{QUIRKS.get(quirk, quirk)} in {units.plural(n, 'answer')}" for quirk, n in self.quirks.items()]
        if self.judged:
            caveats.append(f"{units.plural(self.judged, 'test')} {self.judges}")
        return caveats


class HardSuites(Struct, frozen=True, kw_only=True):
    pass_rate: float | None
    """The mean of the suites' pass rates."""
    run: int
    of: int
    timeouts: int
    partial: bool
    stale: bool

    @property
    def text(self) -> str:
        if self.pass_rate is None:
            return units.UNKNOWN
        marks = [f"{self.run}/{self.of}"]
        if self.partial:
            marks.append("partial")
        if self.stale:
            marks.append("stale")
        return f"{units.percent(self.pass_rate)}{'*' if self.timeouts else ''} ({', '.join(marks)})"


class Effort(Struct, frozen=True, kw_only=True):
    """What one pass over the graded tests takes, divided by the tests that pass. What is unknown is None."""

    machine: str
    time_ms: float | None
    energy_j: float | None
    peak_vram_bytes: int | None
    """The most that the GPUs held during any of them."""


def figure(pool: Pool, suites: Iterable[str] | None = None) -> Figure:
    """Over `suites`, by default those that the provider ran and that are not gone. One not run adds nothing."""
    wanted = (pool.current or pool.expected) if suites is None else suites
    names = [suite for suite in dict.fromkeys(wanted) if suite in pool.expected]
    distinct = pool.distinct((suite, test) for suite in names for test in pool.expected[suite])
    tests = [test for test in distinct if test]
    graded = [test for test in tests if test.rate is not None]
    passes = sum(test.rate or 0 for test in graded)
    pooled = list(chain.from_iterable(test.observations for test in tests))
    remarkable = [s.row for s in pooled if s.row.status not in ("pass", "fail") or s.row.truncated or s.row.quirks]
    statuses = Counter(row.status for row in remarkable)
    timing = timed_result(tests) or pool.newest
    place = Place.of(timing)
    timings = [(test, test.timed_at(place)) for test in tests if test.asked]
    means = [
        test.latency_ms if rows is test.timed else mean(seen.row.latency_ms for seen in rows) for test, rows in timings
    ]
    timed = [seen.row for _, rows in timings for seen in rows]
    latencies = [row.latency_ms for row in timed if row.latency_ms is not None]
    ttft = first_tokens([(row.ttft_ms, row.warm) for row in timed if row.ttft_ms is not None])
    changes = tuple(dict.fromkeys(change.text for suite in names for change in pool.changes.get(suite, ())))
    pass_rate = passes / len(graded) if graded else None
    fall = _fall(pool, names, pass_rate)
    judged = [test.judged for test in graded if test.judged]
    return Figure(
        tests=len(distinct),
        graded=len(graded),
        partial=len(graded) < len(distinct),
        stale=bool(changes) or any(test.stale for test in tests),
        runs=len({seen.result.run for seen in pooled}),
        pass_rate=pass_rate,
        interval=wilson(passes, len(graded)) if graded else None,
        answered_rate=mean(test.answered_rate for test in graded),
        score=sum(test.score or 0 for test in graded),
        points=sum(test.points for test in graded),
        timeouts=statuses["timeout"],
        unsupported=statuses["unsupported"],
        errors=statuses["error"],
        ungraded=statuses["ungraded"],
        truncated=sum(row.truncated for row in remarkable),
        quirks=dict(Counter(quirk for row in remarkable for quirk in row.quirks)),
        machine=timing.machine.name,
        timed=len(latencies),
        latency_avg_ms=mean(means),
        latency_p95_ms=p95(latencies) if latencies else None,
        ttft_p50_ms=ttft.p50,
        ttft_cold_ms=ttft.cold,
        ttft_warm_ms=ttft.warm,
        tokens_per_second=_tokens_per_second(timed),
        time_ms=units.total(means),
        cost_usd=units.total(test.cost_usd for test in tests if test.asked),
        changes=changes,
        was=fall.before if fall else None,
        was_tests=fall.tests if fall else None,
        now=fall.after if fall else None,
        judged=len(judged),
        judges=judges_text(mark for marks in judged for mark in marks),
        judge_cost_usd=units.total(mean(mark.cost_usd for mark in marks) for marks in judged),
    )


def hard_suites(pool: Pool) -> HardSuites:
    figures = [figure(pool, [suite]) for suite in pool.current if suite in pool.hard]
    return HardSuites(
        pass_rate=mean(f.pass_rate for f in figures),
        run=sum(f.pass_rate is not None for f in figures),
        of=len(pool.hard),
        timeouts=sum(f.timeouts for f in figures),
        partial=any(f.partial for f in figures),
        stale=any(f.stale for f in figures),
    )


def effort(pool: Pool, suites: Iterable[str]) -> Effort:
    """A figure is unknown unless every test has it from one machine, since the right answers come from them all."""
    distinct = pool.distinct((suite, test) for suite in suites for test in pool.expected.get(suite, ()))
    tests = [test for test in distinct if test and test.rate is not None and test.asked]
    timing = timed_result(tests) or pool.newest
    timed = [test.timed_at(Place.of(timing)) for test in tests]
    passes = sum(test.rate or 0 for test in tests)
    time_ms = units.total(mean(seen.row.latency_ms for seen in rows) for rows in timed)
    energy_j = units.total(mean(seen.row.energy_j for seen in rows) for rows in timed)
    peaks = (seen.result.model.peak_vram_bytes for rows in timed for seen in rows)
    return Effort(
        machine=timing.machine.name,
        time_ms=time_ms / passes if passes and time_ms is not None else None,
        energy_j=energy_j / passes if passes and energy_j is not None else None,
        peak_vram_bytes=max(filter(None, peaks), default=None),
    )


def _tokens_per_second(rows: Iterable[Measurement]) -> float | None:
    tokens, seconds = 0, 0.0
    for row in rows:
        if row.output_tokens and row.tokens_per_second:
            tokens += row.output_tokens
            seconds += row.output_tokens / row.tokens_per_second
    return tokens / seconds if tokens else None


def _fall(pool: Pool, suites: list[str], pass_rate: float | None) -> Share | None:
    """The part of the provider's regression that lies in these suites, if it lowered their pass rate."""
    if not pool.regression or pass_rate is None or not any(suite in suites for suite, _ in pool.regression.worse):
        return None
    shares = [share for suite, share in pool.regression.suites.items() if suite in suites]
    tests = sum(share.tests for share in shares)
    was = sum(share.before * share.tests for share in shares) / tests
    now = sum(share.after * share.tests for share in shares) / tests
    return Share(tests, was, now) if round(was - pass_rate, 9) > 0 else None
