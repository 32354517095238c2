"""The archive as it stood at a campaign run's last result."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import product

from merlin_site.results.plans import Plan, PlannedCampaign, SuiteOutline
from merlin_site.results.records import GRADED
from merlin_site.results.status import run_status
from merlin_site.scores.answers import AnswerLog, ended
from merlin_site.scores.pooling import Pool, pool_providers
from merlin_site.scores.setups import SetUp


class Snapshot:
    def __init__(
        self, log: AnswerLog, plan: Plan, campaign: PlannedCampaign, outlines: dict[str, SuiteOutline], others: set[str]
    ) -> None:
        """The `outlines` are those of every suite planned so far, and the `others` are the models to fill in."""
        self.plan, self.campaign, self.outlines = plan, campaign, outlines
        self.skips = [skip for skip in log.skips(plan.run) if skip.provider in plan.providers]
        ends = [ended(seen) for seen in log.run(plan.run) if seen.result.provider in plan.providers]
        self.until = max([plan.started_at, *ends, *(skip.started_at for skip in self.skips)])
        """When the run's last result or skip note was made; before any, when it was planned."""
        self.own = [seen for seen in log.run(plan.run, self.until) if seen.result.provider in plan.providers]
        self.status = run_status(plan, self.own, self.skips, log.now)
        asked = {suite for provider in plan.providers.values() for suite in provider.work}
        self.suites = {name: suite for name, suite in plan.suites.items() if name in asked}
        graded = {seen.key for seen in self.own if seen.row.status in GRADED}
        before, earlier = log.before(plan.run, self.until), []
        for provider, suite in product(others, asked & outlines.keys()):
            tests = [test.name for test in outlines[suite].tests]
            if any((provider, suite, test) not in graded for test in tests):
                earlier += [seen for found in before.graded(provider, suite, tests).values() for seen in found.newest]
        self.earlier = sorted(earlier, key=lambda seen: (seen.at, seen.path))
        """For the run's suites, the newest graded rows that it lacks of the campaign's models and the roster's."""

    @cached_property
    def own_pools(self) -> dict[str, Pool]:
        return pool_providers(self.own, self.outlines, {})

    def pools(self) -> dict[str, Pool]:
        """This run's rows, with earlier ones wherever it has none, at the prices that were stored."""
        if not self.earlier:
            return self.own_pools
        asked = {seen.key: SetUp.of(seen.result) for seen in self.own}
        kept = [s for s in self.earlier if s.key not in asked or not asked[s.key].is_like(SetUp.of(s.result))]
        return pool_providers([*kept, *self.own], self.outlines, {})


def snapshots(log: AnswerLog) -> Iterator[Snapshot]:
    """One for each run of a campaign, newest first. They take nothing from today's configuration and suites."""
    outlines: dict[str, SuiteOutline] = {}
    entrants: dict[str, set[str]] = defaultdict(set)
    runs = []
    for plan in log.plans:
        outlines = outlines | plan.suites
        if plan.campaign and plan.providers:
            entrants[plan.campaign.name].update(plan.providers)
            others = entrants[plan.campaign.name] | {role.provider for role in plan.roster.values()}
            runs.append((plan, plan.campaign, outlines, others))
    return (Snapshot(log, *run) for run in reversed(runs))
