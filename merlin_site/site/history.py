"""One provider over time: a figure for each run, and the tests that got worse."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from msgspec import Struct

from merlin_site.results.archive import Observation
from merlin_site.results.records import GRADED, ResultHead
from merlin_site.scores.figures import Figure, figure
from merlin_site.scores.pooling import Pool
from merlin_site.scores.setups import Place, SetUp, TestKey
from merlin_site.site.content import Content

MAX_RUNS = 40


class Visit(Struct, frozen=True, kw_only=True):
    """The provider's part in one run."""

    result: ResultHead
    suites: tuple[str, ...]
    figure: Figure
    series: int
    """The same for runs that graded the same versions of the same tests."""


class Change(Struct, frozen=True, kw_only=True):
    """A test's pass rate in its newest run, and in the one before."""

    suite: str
    test: str
    before: float
    after: float
    earlier: Observation
    later: Observation

    @property
    def differences(self) -> list[str]:
        a, b = self.earlier.result, self.later.result
        differences = [change.text for change in SetUp.of(b).changes_since(SetUp.of(a))]
        if Place.of(a).machine != Place.of(b).machine:
            differences.append(f"machine changed from {a.machine.name} to {b.machine.name}")
        return differences


def visits(content: Content, observations: Sequence[Observation]) -> list[Visit]:
    """The newest runs among one provider's `observations`, oldest first."""
    series: dict[frozenset[tuple[TestKey, str]], int] = {}
    found = []
    for rows in _by_run(observations)[-MAX_RUNS:]:
        (pooled,) = content.history.pooled(rows).values()
        graded = frozenset((key, test.hash) for key, test in pooled.tests.items() if test.rate is not None)
        number = series.setdefault(graded, len(series))
        found.append(Visit(result=pooled.newest, suites=tuple(pooled.expected), figure=figure(pooled), series=number))
    return found


def changes(pooled: Pool, observations: Sequence[Observation]) -> Iterator[Change]:
    """For each test that two runs graded alike. A new model or new settings do not hide a change: they explain it."""
    graded = defaultdict(list)
    for seen in observations:
        key = (seen.result.suite, seen.row.name)
        if seen.row.status in GRADED and key in pooled.tests and seen.row.hash == pooled.tests[key].hash:
            graded[key].append(seen)
    for (suite, test), rows in sorted(graded.items()):
        if (runs := _by_run(rows)[-2:])[1:]:
            before, after = (fmean(seen.row.status == "pass" for seen in run) for run in runs)
            yield Change(suite=suite, test=test, before=before, after=after, earlier=runs[0][-1], later=runs[1][-1])


def _by_run(observations: Sequence[Observation]) -> list[list[Observation]]:
    runs = defaultdict(list)
    for seen in observations:
        runs[seen.result.run].append(seen)
    return sorted(runs.values(), key=lambda rows: rows[-1].at)
