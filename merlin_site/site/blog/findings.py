"""What a finished campaign run shows: the facts behind the results post."""

from collections import Counter
from collections.abc import Iterable, Sequence

from merlin_site.decisions.comparison import Comparison, compare
from merlin_site.decisions.ranking import Group, rank
from merlin_site.results.records import GRADED
from merlin_site.scores.figures import Figure, figure
from merlin_site.scores.pairing import decide
from merlin_site.scores.pooling import Pool, TestScore, timed_result
from merlin_site.scores.setups import most_timed_alike
from merlin_site.site import charts
from merlin_site.site.blog.fit import fit
from merlin_site.site.blog.kickoff import MOST_LISTED
from merlin_site.site.blog.snapshot import Snapshot
from merlin_site.site.labels import Labels
from merlin_site.text import units


class Entrant:
    """One provider on the campaign's suites."""

    def __init__(self, snapshot: Snapshot, pool: Pool, found: Figure) -> None:
        tests = pool.only(snapshot.suites).tests.values()
        pooled = [seen for test in tests for seen in test.observations]
        self.provider, self.pool, self.figure, self.fit = pool.provider, pool, found, fit(snapshot, pool.provider, pool)
        self.timing = timed_result(tests) or pool.newest
        """Says where most of its tests were timed."""
        self.asked = sum(test.asked for test in tests)
        """How many tests its time and cost cover."""
        self.outcomes: Counter[str] = Counter(seen.row.status for seen in pooled)
        """Rows by status, and under "form" the failures that earned half points."""
        self.outcomes["form"] = sum(s.row.status == "fail" and s.row.score > 0 and not s.row.partial for s in pooled)
        self.borrowed = max((seen.at for seen in pooled if seen.result.run != snapshot.plan.run), default=None)
        """The date of its newest rows from another run."""
        self.fresh = any(seen.result.run == snapshot.plan.run for seen in pooled)


class Offload:
    """A model that spills, against the best of those that fit in VRAM."""

    def __init__(self, entrant: Entrant, entrants: Iterable[Entrant], suites: Iterable[str]) -> None:
        comparisons = (compare(entrant.pool, other.pool, suites) for other in entrants if other.fit.kind == "fits")
        shared = sorted((found for found in comparisons if found.tests), key=_rival_order)
        self.entrant, self.rivals, self.against = entrant, len(shared), shared[0] if shared else None
        if shared:
            self.decision = decide([found.record for found in shared])[0]
            """With Holm's correction, since the best of several rivals is ahead partly by luck."""
            self.lost_to_timeouts = sum(entrant.pool.tests[key].answered_rate is None for key in shared[0].lost)


def results_values(snapshot: Snapshot, labels: Labels) -> dict[str, object]:
    if not any(seen.row.status in GRADED for seen in snapshot.own):
        return {"groups": []}
    pools = snapshot.pools()
    groups, apart = _groups(snapshot, pools)
    entrants = _entrants(snapshot, pools, groups)
    ranked = [entrants[standing.provider] for standing in groups[0].ranked] if groups else []
    charted, every = _comparably_timed(ranked), entrants.values()
    points = [charts.Point.of(labels.of(e.provider), (e.figure.latency_avg_ms or 0) / 1000, e.figure) for e in charted]
    return {
        "groups": groups,
        "entrants": entrants,
        "apart": apart,
        "borrowed": _entrants(snapshot, pools, apart),
        "best": [e for e in ranked if abs((e.figure.pass_rate or 0) - (ranked[0].figure.pass_rate or 0)) < 1e-9],
        "matrices": {suite: _matrix(snapshot, suite, every) for suite in snapshot.suites},
        "totals": {suite: [_total(figure(e.pool, [suite])) for e in every] for suite in snapshot.suites},
        **_unanimous([entrant.pool for entrant in ranked], groups[0].suites if len(ranked) > 1 else ()),
        "racers": _racers(charted),
        "chart": charts.trade_off(points, "Average latency (seconds)"),
        "uncharted": [labels.of(entrant.provider) for entrant in every if entrant not in charted],
        "offloads": [Offload(entrant, every, snapshot.suites) for entrant in every if entrant.fit.kind == "spills"],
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
    return {s.provider: Entrant(snapshot, pools[s.provider], s.figure) for group in groups for s in group.standings}


def _matrix(snapshot: Snapshot, suite: str, entrants: Iterable[Entrant]) -> dict[str, list[str]]:
    """By test, a cell for each entrant. It is empty for a suite too large to list."""
    tests = snapshot.suites[suite].tests
    listed = tests if len(tests) <= MOST_LISTED else ()
    return {test.name: [_cell(e.pool.tests.get((suite, test.name))) for e in entrants] for test in listed}


def _total(found: Figure) -> str:
    partial = " (partial)" if found.partial and found.graded else ""
    return f"{found.score_text}{partial}{' (stale)' if found.stale else ''}"


def _cell(test: TestScore | None) -> str:
    if not test:
        return units.UNKNOWN
    statuses = [seen.row.status for seen in test.observations]
    graded = [status for status in statuses if status in GRADED] or statuses
    if "pass" not in graded and "fail" not in graded:
        return graded[-1]
    mark = "✓" if test.rate == 1 else "◐" if test.score else "✗"
    return f"{mark} {round(test.score or 0, 2):g}{'*' if 'timeout' in statuses else ''}"


def _unanimous(ranked: list[Pool], suites: Sequence[str]) -> dict[str, list[str]]:
    """The tests that every ranked model passed, and those that none did."""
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


def _rival_order(found: Comparison) -> tuple[int, int, bool, float]:
    """The most tests in common, then the best record, then the quickest."""
    return -found.tests, found.wins - found.losses, not found.time_ms, found.time_ms.b if found.time_ms else 0
