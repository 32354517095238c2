"""Folds a provider's tests into the figures that tables show."""

from collections import Counter
from collections.abc import Iterable
from statistics import median

from msgspec import Struct

from merlin_site import units
from merlin_site.replies import QUIRKS
from merlin_site.scores.pooling import Pool, mean
from merlin_site.scores.statistics import p95, wilson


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

    @property
    def rate_text(self) -> str:
        """With `*` if timeouts lowered it."""
        return units.percent(self.pass_rate) + ("*" if self.timeouts else "")

    @property
    def interval_text(self) -> str:
        return "–".join(map(units.percent, self.interval)).replace("%", "", 1) if self.interval else units.UNKNOWN

    @property
    def score_text(self) -> str:
        return units.points(self.score, self.points) + ("*" if self.timeouts else "") if self.graded else units.UNKNOWN

    @property
    def caveats(self) -> list[str]:
        """What must be shown beside it."""
        answered = f"{units.percent(self.answered_rate)} without {'it' if self.timeouts == 1 else 'them'}"
        timeouts = (
            f"{units.plural(self.timeouts, 'timeout')} ({'no answer' if self.answered_rate is None else answered})"
        )
        caveats = [
            (self.partial, f"partial: {self.graded} of {self.tests} tests"),
            (self.stale, "stale"),
            (self.timeouts, timeouts),
            (self.errors, units.plural(self.errors, "error")),
            (self.ungraded, f"{self.ungraded} ungraded"),
            (self.unsupported, f"{self.unsupported} unsupported"),
            (self.truncated, f"{self.truncated} truncated"),
            *(
                (count, f"{QUIRKS.get(quirk, quirk)} in {units.plural(count, 'answer')}")
                for quirk, count in self.quirks.items()
            ),
        ]
        return [text for applies, text in caveats if applies]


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
        marks = ", partial" * self.partial + ", stale" * self.stale
        return f"{units.percent(self.pass_rate)}{'*' * bool(self.timeouts)} ({self.run}/{self.of}{marks})"


def figure(pool: Pool, suites: Iterable[str] | None = None) -> Figure:
    """Over `suites`, by default all that the provider ran. A suite that it did not run adds nothing."""
    names = [suite for suite in dict.fromkeys(pool.expected if suites is None else suites) if suite in pool.expected]
    keys = [(suite, test) for suite in names for test in pool.expected[suite]]
    tests = [pool.tests[key] for key in keys if key in pool.tests]
    graded = [test for test in tests if test.rate is not None]
    passes = sum(test.rate or 0 for test in graded)
    pooled = [seen for test in tests for seen in test.observations]
    statuses = Counter(seen.row.status for seen in pooled)
    timed = [seen.row for test in tests for seen in test.timed]
    latencies = [row.latency_ms for row in timed if row.latency_ms is not None]
    ttfts = [row.ttft_ms for row in timed if row.ttft_ms is not None]
    speeds = [
        (row.output_tokens, row.tokens_per_second) for row in timed if row.output_tokens and row.tokens_per_second
    ]
    asked = [test for test in tests if test.asked]
    return Figure(
        tests=len(keys),
        graded=len(graded),
        partial=len(graded) < len(keys),
        stale=any(test.stale for test in tests),
        runs=len({seen.result.run for seen in pooled}),
        pass_rate=passes / len(graded) if graded else None,
        interval=wilson(passes, len(graded)) if graded else None,
        answered_rate=mean(test.answered_rate for test in graded),
        score=sum(test.score or 0 for test in graded),
        points=sum(test.points for test in graded),
        timeouts=statuses["timeout"],
        unsupported=statuses["unsupported"],
        errors=statuses["error"],
        ungraded=statuses["ungraded"],
        truncated=sum(seen.row.truncated for seen in pooled),
        quirks=dict(Counter(quirk for seen in pooled for quirk in seen.row.quirks)),
        machine=pool.newest.machine.name,
        timed=len(latencies),
        latency_avg_ms=mean(test.latency_ms for test in tests),
        latency_p95_ms=p95(latencies) if latencies else None,
        ttft_p50_ms=median(ttfts) if ttfts else None,
        tokens_per_second=sum(n for n, _ in speeds) / sum(n / speed for n, speed in speeds) if speeds else None,
        time_ms=_total([test.latency_ms for test in asked]),
        cost_usd=_total([test.cost_usd for test in asked]),
    )


def hard_suites(pool: Pool) -> HardSuites:
    figures = [figure(pool, [suite]) for suite in pool.expected if suite in pool.hard]
    return HardSuites(
        pass_rate=mean(f.pass_rate for f in figures),
        run=sum(f.pass_rate is not None for f in figures),
        of=len(pool.hard),
        timeouts=sum(f.timeouts for f in figures),
        partial=any(f.partial for f in figures),
        stale=any(f.stale for f in figures),
    )


def _total(values: list[float | None]) -> float | None:
    """Unknown if any part is."""
    return None if not values or None in values else sum(value or 0 for value in values)
