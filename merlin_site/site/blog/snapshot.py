"""The archive as it stood at a campaign run's last result."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from functools import cached_property

from msgspec import Struct

from merlin_site.results.archive import Archive, Observation
from merlin_site.results.plans import Plan, PlannedCampaign, SuiteOutline
from merlin_site.results.records import GRADED, Skip
from merlin_site.results.status import RunStatus, run_status
from merlin_site.scores.answers import AnswerLog, ended
from merlin_site.scores.pooling import Pool, pool_providers
from merlin_site.scores.setups import SetUp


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
    """For the run's suites, the newest graded rows that it lacks of the campaign's models and the roster's."""
    now: datetime | None = None
    """The reader's clock, which tells a run that is under way from one that was abandoned."""

    @cached_property
    def status(self) -> RunStatus:
        return run_status(self.plan, self.own, self.skips, self.now or datetime.now(UTC))

    @cached_property
    def own_pools(self) -> dict[str, Pool]:
        return pool_providers(self.own, self.outlines, {})

    def pools(self) -> dict[str, Pool]:
        """This run's rows, with earlier ones wherever it has none, at the prices that were stored."""
        if not self.earlier:
            return self.own_pools
        asked = {_test(seen): SetUp.of(seen.result) for seen in self.own}
        kept = [s for s in self.earlier if _test(s) not in asked or not asked[_test(s)].is_like(SetUp.of(s.result))]
        return pool_providers([*kept, *self.own], self.outlines, {})


def snapshots(archive: Archive, hidden: Collection[str] = (), now: datetime | None = None) -> Iterator[Snapshot]:
    """One for each run of a campaign, oldest first, without the `hidden` providers."""
    # A post never changes, so it is made without today's configuration and suites.
    history = AnswerLog(archive, hidden, now)
    outlines: dict[str, SuiteOutline] = {}
    entrants: dict[str, set[str]] = defaultdict(set)
    for plan in history.plans:
        outlines = outlines | plan.suites
        if plan.campaign and plan.providers:
            entrants[plan.campaign.name].update(plan.providers)
            yield _snapshot(history, plan, plan.campaign, outlines, entrants[plan.campaign.name])


def _snapshot(
    history: AnswerLog, plan: Plan, campaign: PlannedCampaign, outlines: dict[str, SuiteOutline], entrants: set[str]
) -> Snapshot:
    skips = [skip for skip in history.skips(plan.run) if skip.provider in plan.providers]
    ends = [ended(seen) for seen in history.run(plan.run) if seen.result.provider in plan.providers]
    until = max([plan.started_at, *ends, *(skip.started_at for skip in skips)])
    own = [seen for seen in history.run(plan.run, until) if seen.result.provider in plan.providers]
    asked = {suite for provider in plan.providers.values() for suite in provider.work}
    graded = {_test(seen) for seen in own if seen.row.status in GRADED}
    before, earlier = history.before(plan.run, until), []
    for provider in entrants | {role.provider for role in plan.roster.values()}:
        for suite in asked & outlines.keys():
            tests = [test.name for test in outlines[suite].tests]
            if any((provider, suite, test) not in graded for test in tests):
                earlier += [seen for found in before.graded(provider, suite, tests).values() for seen in found.newest]
    return Snapshot(
        plan=plan,
        campaign=campaign,
        until=until,
        suites={name: suite for name, suite in plan.suites.items() if name in asked},
        outlines=outlines,
        own=own,
        skips=skips,
        earlier=sorted(earlier, key=lambda seen: (seen.at, seen.path)),
        now=history.now,
    )


def _test(seen: Observation) -> tuple[str, str, str]:
    return seen.result.provider, seen.result.suite, seen.row.name
