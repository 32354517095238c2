"""One provider over time: a figure for each run, and the tests that got worse."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from merlin_site.results.archive import Observation
from merlin_site.results.records import ResultHead
from merlin_site.scores.figures import Figure, figure
from merlin_site.scores.pairing import Pair, Tally
from merlin_site.scores.pooling import Pool
from merlin_site.scores.regression import newest_changes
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


def changes(pooled: Pool, observations: Sequence[Observation]) -> Tally:
    """A new model or new settings do not hide a change: they explain it."""

    def is_current(seen: Observation) -> bool:
        test = pooled.tests.get((seen.result.suite, seen.row.name))
        return test is not None and test.hash == seen.row.hash

    return newest_changes(observations, is_current)


def what_else_changed(found: Pair) -> list[str]:
    before, after = found.theirs.last.result, found.ours.last.result
    differences = [change.text for change in SetUp.of(after).changes_since(SetUp.of(before))]
    if Place.of(before).machine != Place.of(after).machine:
        differences.append(f"machine changed from {before.machine.name} to {after.machine.name}")
    return differences


def _by_run(observations: Sequence[Observation]) -> list[list[Observation]]:
    runs = defaultdict(list)
    for seen in observations:
        runs[seen.result.run].append(seen)
    return sorted(runs.values(), key=lambda rows: rows[-1].at)
