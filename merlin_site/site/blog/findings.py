"""What a finished campaign run shows: the facts behind the results post."""

from collections import Counter
from datetime import datetime

from markupsafe import Markup
from msgspec import Struct

from merlin_site.decisions.comparison import Comparison, compare
from merlin_site.decisions.ranking import Group, rank
from merlin_site.results.records import GRADED, ResultHead
from merlin_site.scores.figures import Figure, figure
from merlin_site.scores.pairing import Decision, decide
from merlin_site.scores.pooling import Pool, TestScore, timed_result
from merlin_site.scores.setups import most_timed_alike
from merlin_site.site import charts
from merlin_site.site.blog.fit import Fit, fit
from merlin_site.site.blog.kickoff import MOST_LISTED
from merlin_site.site.blog.snapshot import Snapshot
from merlin_site.site.labels import Labels
from merlin_site.text import units

_NO_SCORE = {"timeout": "timeout", "unsupported": "unsupported", "error": "error", "ungraded": "ungraded"}


class Entrant(Struct, frozen=True, kw_only=True):
    """One provider on the campaign's suites."""

    provider: str
    figure: Figure
    fit: Fit
    timing: ResultHead
    """Says where most of its tests were timed."""
    asked: int
    """How many tests its time and cost cover."""
    outcomes: Counter[str]
    """Rows by status, and under "form" the failures that earned half points."""
    borrowed: datetime | None
    """The date of its newest rows from another run."""
    fresh: bool
    """Some of its rows are from this run."""


class Offload(Struct, frozen=True, kw_only=True):
    entrant: Entrant
    against: Comparison | None = None
    """With the best model that fits in VRAM."""
    rivals: int = 0
    decision: Decision | None = None
    """With Holm's correction, since the best of several rivals is ahead partly by luck."""
    lost_to_timeouts: int = 0


def results_values(snapshot: Snapshot, labels: Labels) -> dict[str, object]:
    if not any(seen.row.status in GRADED for seen in snapshot.own):
        return {"groups": []}
    pools = snapshot.pools()
    groups, apart = _groups(snapshot, pools)
    entrants = _entrants(snapshot, pools, groups)
    ordered = [pools[name] for name in entrants]
    ranked = [entrants[standing.provider] for standing in groups[0].ranked] if groups else []
    charted = _comparably_timed(ranked)
    return {
        "groups": groups,
        "entrants": entrants,
        "apart": apart,
        "borrowed": _entrants(snapshot, pools, apart),
        "best": [e for e in ranked if _same_rate(e.figure, ranked[0].figure)],
        "matrices": {suite: _matrix(snapshot, suite, ordered) for suite in snapshot.suites},
        "totals": {suite: [_total(figure(pool, [suite])) for pool in ordered] for suite in snapshot.suites},
        **_unanimous(groups, pools),
        "racers": _racers(charted),
        "chart": _chart(charted, labels),
        "uncharted": [labels.of(name) for name, entrant in entrants.items() if entrant not in charted],
        "offloads": [_offload(e, entrants, pools, snapshot) for e in entrants.values() if e.fit.kind == "spills"],
    }


def _groups(snapshot: Snapshot, pools: dict[str, Pool]) -> tuple[list[Group], list[Group]]:
    """The run's rankings, and those of the borrowed models that stand apart.

    Only models that answered every test share the first ranking, so that none can narrow it to the tests that it has.
    """

    def ranking(names: set[str]) -> list[Group]:
        return rank({name: pool for name, pool in pools.items() if name in names}, snapshot.suites)

    def is_whole(name: str) -> bool:
        return any(g.ranked and not g.stale and set(g.suites) == snapshot.suites.keys() for g in ranking({name}))

    own, whole = set(snapshot.own_pools), set(filter(is_whole, pools))
    first = whole if whole & own else own
    return ranking(first) + ranking(own - first), ranking(pools.keys() - own - first)


def _entrants(snapshot: Snapshot, pools: dict[str, Pool], groups: list[Group]) -> dict[str, Entrant]:
    return {s.provider: _entrant(snapshot, pools[s.provider], s.figure) for group in groups for s in group.standings}


def _entrant(snapshot: Snapshot, pool: Pool, found: Figure) -> Entrant:
    tests = [test for key, test in pool.tests.items() if key[0] in snapshot.suites]
    pooled = [seen for test in tests for seen in test.observations]
    outcomes: Counter[str] = Counter(seen.row.status for seen in pooled)
    outcomes["form"] = sum(seen.row.status == "fail" and seen.row.score > 0 and not seen.row.partial for seen in pooled)
    borrowed = [seen.at for seen in pooled if seen.result.run != snapshot.plan.run]
    return Entrant(
        provider=pool.provider,
        figure=found,
        fit=fit(snapshot, pool.provider, pool),
        timing=timed_result(tests) or pool.newest,
        asked=sum(test.asked for test in tests),
        outcomes=outcomes,
        borrowed=max(borrowed, default=None),
        fresh=len(borrowed) < len(pooled),
    )


def _same_rate(a: Figure, b: Figure) -> bool:
    return abs((a.pass_rate or 0) - (b.pass_rate or 0)) < 1e-9


def _matrix(snapshot: Snapshot, suite: str, pools: list[Pool]) -> dict[str, list[str]]:
    """By test, a cell for each entrant. It is empty for a suite too large to list."""
    tests = snapshot.suites[suite].tests
    listed = tests if len(tests) <= MOST_LISTED else ()
    return {test.name: [_cell(pool.tests.get((suite, test.name))) for pool in pools] for test in listed}


def _total(found: Figure) -> str:
    partial = " (partial)" if found.partial and found.graded else ""
    return f"{found.score_text}{partial}{' (stale)' if found.stale else ''}"


def _cell(test: TestScore | None) -> str:
    if not test:
        return units.UNKNOWN
    statuses = [seen.row.status for seen in test.observations]
    graded = [status for status in statuses if status in GRADED] or statuses
    if all(status in _NO_SCORE for status in graded):
        return _NO_SCORE[graded[-1]]
    mark = "✓" if test.rate == 1 else "◐" if test.score else "✗"
    return f"{mark} {round(test.score or 0, 2):g}{'*' if 'timeout' in statuses else ''}"


def _unanimous(groups: list[Group], pools: dict[str, Pool]) -> dict[str, list[str]]:
    """The tests that every ranked model passed, and those that none did."""
    ranked = [pools[standing.provider] for standing in groups[0].ranked] if groups else []
    suites = groups[0].suites if len(ranked) > 1 else ()
    keys = [(suite, test) for suite in suites for test in ranked[0].expected[suite]]
    rates = {"/".join(key) if len(suites) > 1 else key[1]: {pool.tests[key].rate for pool in ranked} for key in keys}
    return {
        "easy": [name for name, found in rates.items() if found == {1}],
        "unsolved": [name for name, found in rates.items() if found == {0}],
    }


def _comparably_timed(ranked: list[Entrant]) -> list[Entrant]:
    """The largest set of those that answered some tests, and whose timings can be compared."""
    timed = [e for e in ranked if e.figure.time_ms and e.figure.answered_rate is not None]
    alike = most_timed_alike({entrant.provider: entrant.timing for entrant in timed})
    return [entrant for entrant in timed if entrant.provider in alike]


def _racers(timed: list[Entrant]) -> list[Entrant]:
    """Those that were asked the same tests, fastest first."""
    # A ranked model is asked every test, or all but those that need the tool calling that it lacks.
    counts = Counter(e.asked for e in timed)
    alike = [e for e in timed if e.asked == counts.most_common(1)[0][0]]
    return sorted(alike, key=lambda entrant: entrant.figure.time_ms or 0) if len(alike) > 1 else []


def _chart(timed: list[Entrant], labels: Labels) -> Markup | None:
    if len(timed) < 2 or not any(entrant.figure.pass_rate for entrant in timed):
        return None
    return charts.trade_off([_point(entrant, labels) for entrant in timed], "Average latency (seconds)")


def _point(entrant: Entrant, labels: Labels) -> charts.Point:
    found = entrant.figure
    label = labels.of(entrant.provider) + found.marks
    return charts.Point(label, (found.latency_avg_ms or 0) / 1000, found.pass_rate or 0, found.interval)


def _offload(entrant: Entrant, entrants: dict[str, Entrant], pools: dict[str, Pool], snapshot: Snapshot) -> Offload:
    rivals = [pools[name] for name, other in entrants.items() if other.fit.kind == "fits"]
    pool = pools[entrant.provider]
    comparisons = [compare(pool, rival, snapshot.suites) for rival in rivals]
    if not (shared := sorted((found for found in comparisons if found.tests), key=_rival_order)):
        return Offload(entrant=entrant)
    return Offload(
        entrant=entrant,
        against=shared[0],
        rivals=len(shared),
        decision=decide([found.record for found in shared])[0],
        lost_to_timeouts=sum(pool.tests[key].answered_rate is None for key in shared[0].lost),
    )


def _rival_order(found: Comparison) -> tuple[int, int, bool, float]:
    """The most tests in common, then the best record, then the quickest."""
    return -found.tests, found.wins - found.losses, not found.time_ms, found.time_ms.b if found.time_ms else 0
