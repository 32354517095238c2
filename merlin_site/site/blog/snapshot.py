"""The archive as it stood at a campaign run's last result.

A snapshot opens only its own run's files and the newest earlier ones, so its cost does not grow with the archive.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from functools import cached_property
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.results.archive import Archive, Entry, Observation, UnreadableError
from merlin_site.results.records import GRADED, Plan, PlannedCampaign, Regrade, Skip, SuiteOutline
from merlin_site.scores.pooling import Pool, pool_providers

RUNS_LOOKED_BACK = 5
"""For each provider and suite, how many earlier runs are searched for a test that the newer ones lack."""


class Snapshot(Struct, frozen=True, kw_only=True, dict=True):
    plan: Plan
    campaign: PlannedCampaign
    until: datetime
    """When the run's last result or skip note was made; before any, when it was planned."""
    suites: dict[str, SuiteOutline]
    """Those that the run asks."""
    outlines: dict[str, SuiteOutline]
    """Of every suite planned so far."""
    own: list[Observation]
    skips: list[Skip]
    earlier: list[Observation]
    """For the suites that this run lacks, the newest graded rows of the campaign's models and the roster's."""

    @cached_property
    def own_pools(self) -> dict[str, Pool]:
        return pool_providers(self.own, self.outlines, {})

    def pools(self) -> dict[str, Pool]:
        """This run's rows, with earlier ones wherever it has none, at the prices that were stored."""
        if not self.earlier:
            return self.own_pools
        asked = set(map(_test, self.own))
        return pool_providers([*(s for s in self.earlier if _test(s) not in asked), *self.own], self.outlines, {})


def snapshots(archive: Archive, hidden: Collection[str] = ()) -> Iterator[Snapshot]:
    """One for each run of a campaign, oldest first, without the `hidden` providers."""
    index = _Index(archive)
    outlines: dict[str, SuiteOutline] = {}
    entrants: dict[str, set[str]] = defaultdict(set)
    for entry in archive.entries:
        for plan in archive.plans([entry]):
            outlines = outlines | plan.suites
            if plan.campaign and (shown := _without(plan, hidden)).providers:
                entrants[plan.campaign.name].update(shown.providers)
                yield index.snapshot(shown, plan.campaign, outlines, entrants[plan.campaign.name])


class _Index:
    """Which files hold what, by run and by provider and suite."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._of_run: dict[str, list[Entry]] = defaultdict(list)
        self._of_suite: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        for entry in archive.entries:
            self._of_run[entry.run].append(entry)
            if entry.kind == "result":
                self._of_suite[entry.provider, entry.suite].append(entry)

    def snapshot(
        self, plan: Plan, campaign: PlannedCampaign, outlines: dict[str, SuiteOutline], entrants: set[str]
    ) -> Snapshot:
        entries = [entry for entry in self._of_run[plan.run] if entry.provider in plan.providers]
        own = self._archive.observations(entry for entry in entries if entry.kind == "result")
        skips = self._archive.skips(entries)
        until = max([plan.started_at, *map(ended, own), *(skip.started_at for skip in skips)])
        if any(entry.kind == "regrade" for entry in entries):
            own = self._first_graded(self._as_of(until, entries), entries)
        asked = {suite for provider in plan.providers.values() for suite in provider.work}
        suites = {name: suite for name, suite in plan.suites.items() if name in asked}
        field = sorted(entrants | {role.provider for role in plan.roster.values()})
        wanted = sorted(asked.union(*(role.suites for role in plan.roster.values())) & outlines.keys())
        graded = {_test(seen) for seen in own if seen.row.status in GRADED}
        earlier = [
            seen
            for provider in field
            for suite in wanted
            if any((provider, suite, test.name) not in graded for test in outlines[suite].tests)
            for seen in self._newest(provider, suite, outlines[suite], plan.run, until)
        ]
        earlier.sort(key=lambda seen: (seen.at, seen.path))
        return Snapshot(
            plan=plan,
            campaign=campaign,
            until=until,
            suites=suites,
            outlines=outlines,
            own=own,
            skips=skips,
            earlier=earlier,
        )

    def _first_graded(self, rows: list[Observation], entries: list[Entry]) -> list[Observation]:
        """A reply's first grade belongs to its run, however late it comes. Later ones leave the post alone."""
        if all(seen.row.status != "ungraded" for seen in rows):
            return rows
        results = [entry for entry in entries if entry.kind == "result"]
        regrades = [entry for entry in entries if entry.kind == "regrade" and entry.path not in self._archive.faults]
        for entry in sorted(regrades, key=lambda entry: self._archive.read(entry.path, Regrade).regraded_at):
            graded = {(_test(seen), seen.row.repeat): seen for seen in self._archive.observations([*results, entry])}
            rows = [graded[_test(seen), seen.row.repeat] if seen.row.status == "ungraded" else seen for seen in rows]
        return rows

    def _newest(self, provider: str, suite: str, outline: SuiteOutline, run: str, until: datetime) -> list[Observation]:
        lacking, found = {test.name for test in outline.tests}, []
        for rows in islice(self._runs_before(provider, suite, run, until), RUNS_LOOKED_BACK):
            found += [seen for seen in rows if seen.row.name in lacking and seen.row.status in GRADED]
            lacking -= {seen.row.name for seen in found}
            if not lacking:
                break
        return found

    def _runs_before(self, provider: str, suite: str, run: str, until: datetime) -> Iterator[list[Observation]]:
        """The rows of each other run, newest first."""
        results, passed = self._of_suite[provider, suite], {run}
        for position in reversed(range(bisect_right(results, until, key=lambda entry: entry.started_at))):
            if (other := results[position].run) not in passed:
                passed.add(other)
                files = [entry for entry in self._of_run[other] if (entry.provider, entry.suite) == (provider, suite)]
                if rows := self._as_of(until, files):
                    yield rows

    def _as_of(self, until: datetime, entries: list[Entry]) -> list[Observation]:
        rows = self._archive.observations(entry for entry in entries if self._existed(entry, until))
        unfinished = {seen.path for seen in rows if ended(seen) > until}
        return [seen for seen in rows if seen.path not in unfinished]

    def _existed(self, entry: Entry, until: datetime) -> bool:
        if entry.kind != "regrade":
            return entry.started_at <= until
        try:
            return self._archive.read(entry.path, Regrade).regraded_at <= until
        except UnreadableError as error:
            self._archive.faults[entry.path] = error
            return False


def ended(seen: Observation) -> datetime:
    return max(seen.at, seen.row.finished_at or seen.at)


def _test(seen: Observation) -> tuple[str, str, str]:
    return seen.result.provider, seen.result.suite, seen.row.name


def _without(plan: Plan, hidden: Collection[str]) -> Plan:
    return replace(
        plan,
        providers={name: provider for name, provider in plan.providers.items() if name not in hidden},
        roster={name: role for name, role in plan.roster.items() if role.provider not in hidden},
    )
