"""Pools each provider's rows, like with like, and folds them test by test."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cached_property
from itertools import chain
from math import fsum
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config.settings import Provider
from merlin_site.results.archive import Observation
from merlin_site.results.plans import SuiteOutline
from merlin_site.results.questions import question
from merlin_site.results.records import GRADED, Judged, ResultHead
from merlin_site.scores.cost import Pricing, pricing
from merlin_site.scores.outages import excused_rows
from merlin_site.scores.pairing import Side
from merlin_site.scores.regression import Regression
from merlin_site.scores.setups import (
    TIMED,
    Place,
    SetUp,
    SetUpChange,
    TestKey,
    by_file,
    files_of_one_place,
    files_of_one_setup,
    newest_setup,
    of_one_place,
    timed_alike,
)


class TestScore(Struct, frozen=True, kw_only=True, dict=True):
    """One test of one provider, averaged over its rows. What no row measured is None."""

    observations: tuple[Observation, ...]
    """Oldest first, all with the same hash."""
    hash: str
    stale: bool
    """Today's test has another hash."""
    side: Side
    """What a comparison sees of it. That leaves out the timeouts of an outage, even where there is no other row."""
    rate: float | None
    answered_rate: float | None
    """Without the timeouts."""
    score: float | None
    points: float
    cost_usd: float | None
    timed: tuple[Observation, ...]
    """The complete replies and timeouts, on the machine and at the concurrency that timed most of the suite."""
    latency_ms: float | None
    """Their mean."""
    asked: bool
    """Whether the model ever spent time on it."""

    @cached_property
    def timed_out(self) -> bool:
        return "timeout" in [seen.row.status for seen in self.observations]

    @property
    def judged(self) -> tuple[Judged, ...]:
        """The marks of its graded rows whose grade rests on a judge."""
        return self.side.judged

    @property
    def is_outage(self) -> bool:
        """Its only graded rows are the timeouts of an outage."""
        return self.rate is not None and not self.side.passes

    def timed_at(self, place: Place) -> tuple[Observation, ...]:
        if self.timed and Place.of(self.timed[0].result) == place:
            return self.timed
        return tuple(seen for seen in self.observations if seen.row.status in TIMED and Place.of(seen.result) == place)

    def latency_like(self, result: ResultHead) -> float | None:
        """Its mean over the rows whose timings can be compared with those of `result`."""
        if self.timed and timed_alike(self.timed[0].result, result):
            return self.latency_ms
        alike = [seen for seen in self.observations if timed_alike(seen.result, result)]
        return mean(seen.row.latency_ms for seen in of_one_place(alike) if seen.row.status in TIMED)


class Pool(Struct, frozen=True, kw_only=True):
    """The rows behind a provider's figures: for each suite, those of one set-up."""

    provider: str
    newest: ResultHead
    tests: dict[TestKey, TestScore]
    expected: dict[str, tuple[str, ...]]
    """For each suite that it ran, the tests that the suite has."""
    hard: frozenset[str]
    """The hard suites, run or not."""
    changes: dict[str, tuple[SetUpChange, ...]] = {}
    """For each suite whose rows are not from the provider's newest set-up, what has changed since."""
    gone: frozenset[str] = frozenset()
    """The suites that no longer have a file."""
    regression: Regression | None = None

    @property
    def current(self) -> list[str]:
        """The suites that it ran and that are not gone."""
        return [suite for suite in self.expected if suite not in self.gone]

    def only(self, suites: Iterable[str]) -> "Pool":
        """As if it had run no other suite. Its model and machine stay those of its newest result of any suite."""
        chosen = set(suites)
        tests = {key: test for key, test in self.tests.items() if key[0] in chosen}
        return replace(self, tests=tests, expected={s: names for s, names in self.expected.items() if s in chosen})

    def distinct(self, keys: Iterable[TestKey]) -> list[TestScore | None]:
        """One for each thing that the tests ask, however many tests or suites ask it, and None for each not run."""
        copies, not_run = defaultdict(list), 0
        for key in keys:
            if test := self.tests.get(key):
                copies[question(test.side.last.row)].append(test)
            else:
                not_run += 1
        return [*map(merged, copies.values()), *[None] * not_run]


def merged(copies: list[TestScore]) -> TestScore:
    """Tests that ask the same thing as one test. Its time and cost are the first's, which no prompt cache helped."""
    if len(copies) == 1:
        return copies[0]
    graded = [test for test in copies if test.rate is not None] or copies
    return replace(
        graded[0],
        observations=tuple(sorted((seen for test in copies for seen in test.observations), key=lambda seen: seen.at)),
        stale=any(test.stale for test in copies),
        rate=mean(test.rate for test in graded),
        answered_rate=mean(test.answered_rate for test in graded),
        score=mean(test.score for test in graded),
        points=fmean(test.points for test in graded),
    )


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fsum(known) / len(known) if known else None


def pool_providers(
    observations: Iterable[Observation],
    outlines: Mapping[str, SuiteOutline],
    providers: Mapping[str, Provider],
    since: datetime | None = None,
) -> dict[str, Pool]:
    """`observations` come oldest first. `providers` gives today's prices; pass none for the stored costs.

    Rows from before `since` are left out, but for those of each test's newest run that has a grade.
    """
    by_provider = defaultdict(list)
    for rows in by_file(observations):
        by_provider[rows[0].result.provider].append(rows)
    return {name: _pool(files, outlines, providers.get(name), since) for name, files in sorted(by_provider.items())}


def timed_result(tests: Iterable[TestScore]) -> ResultHead | None:
    """The newest result from the machine and concurrency that timed most of `tests`, which may span suites."""
    tests = list(tests)
    rows = [test.timed[-1] for test in tests if test.timed]
    if len({Place.of(seen.result) for seen in rows}) > 1:
        every = [seen for test in tests for seen in test.observations]
        rows = of_one_place(sorted(every, key=lambda seen: (seen.at, seen.path)))
    return max(rows, key=lambda seen: seen.at).result if rows else None


def _pool(
    files: list[list[Observation]],
    outlines: Mapping[str, SuiteOutline],
    provider: Provider | None,
    since: datetime | None,
) -> Pool:
    newest = files[-1][0].result
    today = newest_setup(rows[0].result for rows in reversed(files)) or SetUp.of(newest)
    by_suite = defaultdict(list)
    for rows in files:
        by_suite[rows[0].result.suite].append(rows)
    tests, expected, changes = {}, {}, {}
    price, excused = pricing(provider), excused_rows(list(chain.from_iterable(files)))
    for suite, every in sorted(by_suite.items()):
        hashes = {test.name: test.hash for test in outlines[suite].tests} if suite in outlines else {}
        kept = files_of_one_setup(every, hashes.keys() or None)
        setup = newest_setup(rows[0].result for rows in reversed(kept)) or today
        if changed := today.changes_since(setup):
            changes[suite] = changed
        by_test = defaultdict(list)
        for seen in chain.from_iterable(kept):
            by_test[seen.row.name].append(seen)
        hashes = hashes or {name: found[-1].row.hash for name, found in by_test.items()}
        expected[suite] = tuple(hashes)
        here = files_of_one_place(kept)
        timed = None if len(here) == len(kept) else {id(seen.result) for rows in here for seen in rows}
        for name in filter(by_test.__contains__, hashes):
            rows = _rows_since(by_test[name], since, excused) if since else by_test[name]
            tests[suite, name] = _fold(rows, hashes[name], timed, price, excused)
    hard = frozenset(name for name, suite in outlines.items() if suite.hard)
    return Pool(provider=newest.provider, newest=newest, tests=tests, expected=expected, hard=hard, changes=changes)


def _rows_since(rows: list[Observation], since: datetime, excused: set[int]) -> list[Observation]:
    run = next((seen for seen in reversed(rows) if id(seen) not in excused), rows[0]).result.run
    start = min(since, next(seen.at for seen in rows if seen.result.run == run))
    return [seen for seen in rows if seen.at >= start]


def _fold(
    rows: list[Observation], todays_hash: str, timing: set[int] | None, price: Pricing, excused: set[int]
) -> TestScore:
    """`timing` holds the ids of the results whose timings count, or is None if all do."""
    newest = rows[-1].row
    pooled = [seen for seen in rows if seen.row.hash == newest.hash]
    counted = [seen for seen in pooled if id(seen) not in excused] if excused else pooled
    if 0 < len(counted) < len(pooled):  # An outage's timeouts lower a figure only until the test is answered.
        pooled = [seen for seen in pooled if seen.row.status != "timeout" or id(seen) not in excused]
    graded = [seen.row for seen in counted] or [seen.row for seen in pooled if seen.row.status in GRADED]
    spent = [seen for seen in pooled if seen.row.status in TIMED]
    timed = spent if timing is None else [seen for seen in spent if id(seen.result) in timing]
    return TestScore(
        observations=tuple(pooled),
        hash=newest.hash,
        stale=newest.hash != todays_hash,
        side=Side.of(counted, rows[-1]),
        rate=mean([row.status == "pass" for row in graded]),
        answered_rate=mean([row.status == "pass" for row in graded if row.status != "timeout"]),
        score=mean([row.score for row in graded]),
        points=newest.points,
        cost_usd=mean(map(price, spent)),
        timed=tuple(timed),
        latency_ms=mean([seen.row.latency_ms for seen in timed]),
        asked=bool(spent),
    )
