"""Ranks providers on the tests that they share, sharing a rank where the tests cannot separate them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import combinations
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.decisions.comparison import tally
from merlin_site.results.records import ResultHead
from merlin_site.scores.figures import Figure, figure
from merlin_site.scores.pairing import Record, decide
from merlin_site.scores.pooling import Pool, TestScore
from merlin_site.scores.setups import TestKey

_FEW_ERRORS, _FEW_ERRORS_SHARE = 2, 0.1
"""Of a suite's tests, whichever allows more. Beyond that the server was probably out, which is no model's loss."""


class _Version(NamedTuple):
    """A suite, as a provider answered it."""

    suite: str
    outdated: frozenset[tuple[str, str]]
    """The name and hash of each test that has changed since."""


_Versions = frozenset[_Version]


class Standing(Struct, frozen=True, kw_only=True):
    provider: str
    rank: int | None
    """One more than the number of providers shown to be better. A partial figure has none."""
    shared: bool
    figure: Figure
    place: int | None
    """One more than the number of providers with a better rank, so the next after four in first place is fifth."""

    @property
    def rank_text(self) -> str:
        """The place, which is what pages and tables show."""
        return "—" if self.place is None else f"{self.place}{'=' if self.shared else ''}"


class Group(Struct, frozen=True, kw_only=True):
    """Providers on the suites that they share, best first, and then those that answered only part of them."""

    suites: tuple[str, ...]
    tests: int
    stale: bool
    """Some of the tests have changed since."""
    standings: tuple[Standing, ...]

    @property
    def ranked(self) -> tuple[Standing, ...]:
        return tuple(standing for standing in self.standings if standing.rank is not None)


def rank(pools: Mapping[str, Pool], suites: Iterable[str] | None = None) -> list[Group]:
    """Over `suites`, by default all. Each provider is in one group, and the first group is the headline.

    A provider that ran none of the suites is left out, and one that ran only suites that are gone has no rank.
    """
    if suites is not None:
        suites = set(suites)
        pools = {name: pool.only(suites) for name, pool in pools.items()}
    left = {name: pool for name, pool in pools.items() if pool.expected}
    whole = {name: _versions(_with_errors_failed(pool), _is_whole) for name, pool in left.items()}
    begun = {name: _versions(pool, _is_mostly_run) for name, pool in left.items()}
    groups = []
    while any(whole[name] for name in left):
        # Many errors leave a provider unranked. Their suite is dropped for all only if otherwise no two are ranked.
        choices = [_shared({name: held[name] for name in left}, whole, pools) for held in (begun, whole)]
        versions = max(choices, key=lambda shared: min(2, sum(shared <= whole[name] for name in left)))
        ranked = [left.pop(name) for name in list(left) if versions <= whole[name]]
        names = sorted(version.suite for version in versions)
        partial = [
            left.pop(name)
            for name in list(left)
            if versions <= begun[name] or (not whole[name] and left[name].current == names)
        ]
        groups.append(_group(names, ranked, partial))
    groups = _headline_first(groups, pools)
    unranked = defaultdict(list)
    for pool in left.values():
        unranked[tuple(pool.current or pool.expected)].append(pool)
    return groups + [_group(names, [], members) for names, members in sorted(unranked.items())]


def _with_errors_failed(pool: Pool) -> Pool:
    """A suite's few errors count as not passed. Pairing still sees them as unanswered, so they decide no rank."""
    errors = defaultdict(list)
    for key, test in pool.tests.items():
        if test.rate is None and test.observations[-1].row.status == "error":
            errors[key[0]].append(key)
    failed: dict[TestKey, TestScore] = {}
    for suite, keys in errors.items():
        size = len(pool.expected[suite])
        if len(keys) <= max(_FEW_ERRORS, _FEW_ERRORS_SHARE * size) and 2 * len(keys) < size:
            failed |= {key: replace(pool.tests[key], rate=0.0, score=0.0) for key in keys}
    return replace(pool, tests=pool.tests | failed) if failed else pool


def _ranked_figure(pool: Pool, suites: Sequence[str]) -> Figure:
    found = figure(pool, suites)
    if not found.partial:
        return found
    return replace(figure(_with_errors_failed(pool), suites), rate_without_errors=found.pass_rate)


def _is_whole(tests: list[TestScore | None]) -> bool:
    return all(test and test.rate is not None for test in tests)


def _is_mostly_run(tests: list[TestScore | None]) -> bool:
    return tests.count(None) * 2 <= len(tests)


def _versions(pool: Pool, counts: Callable[[list[TestScore | None]], bool]) -> _Versions:
    found = []
    for suite in pool.current:
        tests = {name: pool.tests.get((suite, name)) for name in pool.expected[suite]}
        if counts(list(tests.values())):
            found.append(_Version(suite, frozenset((name, t.hash) for name, t in tests.items() if t and t.stale)))
    return frozenset(found)


def _shared(held: dict[str, _Versions], whole: dict[str, _Versions], pools: Mapping[str, Pool]) -> _Versions:
    """The suites of the widest comparison, narrowed to let in each provider that holds most of them."""

    def breadth(versions: _Versions) -> tuple[float, bool, int, list[tuple[str, list[tuple[str, str]]]]]:
        providers = sum(versions <= whole[name] for name in held)
        names = sorted((version.suite, sorted(version.outdated)) for version in versions)
        return (
            _breadth(providers, len(versions), any(v.outdated for v in versions)),
            providers > 0,
            len(versions),
            names,
        )

    up_to_date = (frozenset(version for version in versions if not version.outdated) for versions in held.values())
    sets = {*held.values(), *up_to_date}
    widest = shared = max(filter(None, {a & b for a in sets for b in sets}), key=breadth)
    for versions in sorted(held.values(), key=lambda versions: len(versions & widest), reverse=True):
        if _is_enough(shared & versions, widest, pools):
            shared &= versions
    return shared


def _is_enough(part: _Versions, whole: _Versions, pools: Mapping[str, Pool]) -> bool:
    """More than half of the suites. Exactly half will do if the rest has no more tests, or came in a later run."""
    if len(part) * 2 != len(whole):
        return len(part) * 2 > len(whole)
    (kept, first_kept), (dropped, first_dropped) = _size(part, pools), _size(whole - part, pools)
    return kept >= dropped or (first_kept.run != first_dropped.run and first_kept.started_at < first_dropped.started_at)


def _size(versions: _Versions, pools: Mapping[str, Pool]) -> tuple[int, ResultHead]:
    """How many tests the suites hold, and their first result."""
    suites = {version.suite for version in versions}
    scores = [(key, score) for pool in pools.values() for key, score in pool.tests.items() if key[0] in suites]
    first = min((score.observations[0] for _, score in scores), key=lambda seen: seen.at)
    return len({key for key, _ in scores}), first.result


def _breadth(providers: int, suites: int, outdated: bool) -> float:
    """It counts suites and not tests, so that one large dataset outweighs nothing. Outdated answers count half."""
    return max(0, providers - 1) * suites / (2 if outdated else 1)


def _headline_first(groups: list[Group], pools: Mapping[str, Pool]) -> list[Group]:
    """The widest first, unless that is a side experiment: one suite, begun after a comparison on others."""

    def begun(group: Group) -> datetime:
        tests = (test for s in group.ranked for test in pools[s.provider].only(group.suites).tests.values())
        return min(test.observations[0].at for test in tests)

    groups = sorted(groups, key=lambda g: (-_breadth(len(g.ranked), len(g.suites), g.stale), g.stale, -g.tests))
    if groups and len(groups[0].suites) == 1:
        for index, group in enumerate(groups):
            if len(group.ranked) > 1 and groups[0].suites[0] not in group.suites and begun(group) < begun(groups[0]):
                return [groups.pop(index), *groups]
    return groups


def _ranks(pools: list[Pool], suites: Sequence[str], figures: dict[str, Figure]) -> dict[str, int]:
    """Each provider is treated as the roster treats an incumbent: the others challenge it, with Holm's correction."""
    # A suite that was dropped for one model's errors still counts here, so that no model gains by them.
    unfinished = {pool.provider: _unfinished_suites(pool) for pool in pools}
    records = defaultdict(list)
    for a, b in combinations(pools, 2):
        record = tally(a, b, {*suites, *unfinished[a.provider], *unfinished[b.provider]}).record
        records[a.provider].append(record)
        records[b.provider].append(Record(record.losses, record.wins, record.could_lose, record.could_win))
    ranks = {name: 1 + sum(found.outcome == "worse" for found in decide(records[name])) for name in unfinished}
    # Paired tests are not transitive, and nobody should stand below a provider that passed no more.
    return {
        name: min(place for other, place in ranks.items() if _rate(figures[other]) <= _rate(figures[name]))
        for name in ranks
    }


def _unfinished_suites(pool: Pool) -> set[str]:
    return {suite for (suite, _), test in pool.tests.items() if test.rate is None} - pool.gone


def _group(suites: Sequence[str], ranked: list[Pool], partial: list[Pool]) -> Group:
    figures = {pool.provider: _ranked_figure(pool, suites) for pool in ranked}
    figures |= {pool.provider: figure(pool, suites) for pool in partial}
    ranks = _ranks(ranked, suites, figures)
    ordered = sorted(ranks.values())
    standings = tuple(
        Standing(
            provider=name,
            rank=ranks.get(name),
            shared=ordered.count(ranks.get(name, 0)) > 1,
            figure=figures[name],
            place=ordered.index(ranks[name]) + 1 if name in ranks else None,
        )
        for name in sorted(
            figures, key=lambda name: (name not in ranks, -_rate(figures[name]), -figures[name].score, name)
        )
    )
    stale = any(test.stale for test in (ranked or partial)[0].only(suites).tests.values())
    return Group(suites=tuple(suites), tests=standings[0].figure.tests, stale=stale, standings=standings)


def _rate(found: Figure) -> float:
    """Rounded, so that the order in which thirds were added separates nobody."""
    return -1 if found.pass_rate is None else round(found.pass_rate, 9)
