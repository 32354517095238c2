"""The one reader of evidence. The gate, `--stale`, the commands, the site and the blog all ask it."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NoReturn

import msgspec
from msgspec.structs import replace

from merlin_site.config.loading import load_config
from merlin_site.config.settings import FILE, Config, Provider
from merlin_site.config.sweeps import is_variant
from merlin_site.decisions.comparison import Comparison, compare
from merlin_site.decisions.footprints import Footprints
from merlin_site.decisions.ladder import Ladder
from merlin_site.decisions.next_commands import bench_command
from merlin_site.decisions.role_trials import Seats, ladders, tried_models
from merlin_site.decisions.roster import Advice, advise
from merlin_site.decisions.team import Lineup, Selector
from merlin_site.decisions.trials import Trial, begun_trials
from merlin_site.errors import UserError, suggest
from merlin_site.results.archive import Archive, Observation
from merlin_site.results.outlines import current_outlines
from merlin_site.results.plans import PlannedProvider, PlannedRole, SuiteOutline
from merlin_site.scores.answers import AnswerLog, oldest_first
from merlin_site.scores.figures import Figure, figure
from merlin_site.scores.pooling import Pool, pool_providers
from merlin_site.scores.regression import Regression, find_regression
from merlin_site.scores.setups import SetUpChange, by_file, distinct_setups, reconfigured
from merlin_site.scores.speed import Curve, curves, weighed
from merlin_site.suites.catalog import load_suites, suite_paths, unknown_suite
from merlin_site.suites.records import Suite

_verdicts: msgspec.json.Decoder[Regression | None] = msgspec.json.Decoder(Regression | None)
_FromTrials = tuple[dict[str, Ladder], dict[str, PlannedProvider]]
"""Each role's ladder, and each challenger as its newest trial found it."""


class History(AnswerLog):
    """A project's stored results, read against today's suites, prices and roles.

    It reads as if the `hidden` providers had never been planned or run, and leaves out whatever is dated more than
    a day after `now`. A caller that has already opened the `archive` or loaded the `suites` can hand them over.
    """

    _era = ""
    """Keeps what a `PastHistory` remembers from replacing today's in the index."""

    def __init__(
        self,
        config: Config,
        archive: Archive | None = None,
        suites: Mapping[str, Suite] | None = None,
        *,
        hidden: Iterable[str] = (),
        now: datetime | None = None,
    ) -> None:
        super().__init__(archive or Archive(config.results_dir), hidden, now)
        self.config = config
        self._suites = suites
        self._pools: dict[str, Pool | None] = {}

    @classmethod
    def open(cls, folder: str | Path | None = None) -> "History":
        """Of the project in `folder`, by default the current one. Damaged files are named on standard error."""
        history = cls(load_config(Path(folder) if folder else None))
        history.observations()
        history.report_faults()
        return history

    @cached_property
    def suites(self) -> Mapping[str, Suite]:
        return load_suites(self.config) if self._suites is None else self._suites

    @cached_property
    def outlines(self) -> dict[str, SuiteOutline]:
        newest = {suite: entry.path for entry in self.entries for suite in entry.outlined}
        paths = {path for suite, path in newest.items() if suite not in self.suites or not self.suites[suite].tests}
        return current_outlines(self.suites, self.archive.plans(e for e in self.entries if e.path in paths))

    @cached_property
    def gone(self) -> frozenset[str]:
        """The suites that have results, but no longer a file."""
        known = {suite for suites in self._files.values() for suite in suites}
        return frozenset(known - suite_paths(self.config).keys())

    def pooled(self, observations: Iterable[Observation], since: datetime | None = None) -> dict[str, Pool]:
        """Any rows, oldest first, pooled against today's suites and at today's prices."""
        pools = pool_providers(observations, self.outlines, self.config.providers, since)
        return {name: replace(pool, gone=self.gone, hard=pool.hard - self.gone) for name, pool in pools.items()}

    def pool(self, provider: str) -> Pool | None:
        """The rows behind the provider's figures, and its regression if it has one."""
        if provider not in self._pools:
            self._pools[provider] = self.pool_of(provider, self.observations(provider))
        return self._pools[provider]

    def pool_of(self, provider: str, rows: Iterable[Observation]) -> Pool | None:
        """Answers from before a fall, whether it stands or was accepted, say nothing of the model as it is now."""
        regression = self.regression(provider)
        pool = self.pooled(rows, self._horizon if regression else self._baseline(provider)).get(provider)
        return pool and replace(pool, regression=regression)

    def pools(self) -> dict[str, Pool]:
        return {name: pool for name in self.providers if (pool := self.pool(name))}

    def figure(self, provider: str, suites: Iterable[str] | None = None) -> Figure:
        """The provider's pass rate, timings and cost, over `suites` or all that it ran."""
        return figure(self.pool(provider) or self._refuse(provider), suites)

    def speed(self, run: str | None = None) -> list[Curve]:
        """What `merlin speed` last measured for each provider and machine, or what one run did."""
        return curves(self.archive.speed_samples(self.entries), run)

    def compare(self, a: str, b: str, suites: Iterable[str] | None = None) -> Comparison:
        """Each side is a provider's name, `NAME@previous` or `NAME@RUN`."""
        return compare(*self.sides(a, b), suites)

    def sides(self, a: str, b: str) -> tuple[Pool, Pool]:
        """Against its own earlier answers, a provider stands for those that it has given since."""
        if a == b:
            raise UserError(f'"{a}" is named twice; give two different providers')
        (first, ours), (second, theirs) = self._named(a), self._named(b)
        if first == second == a:
            ours = _since(ours, theirs, b)
        elif first == second == b:
            theirs = _since(theirs, ours, a)
        return replace(self.pooled(ours)[first], provider=a), replace(self.pooled(theirs)[second], provider=b)

    def advice(self) -> list[Advice]:
        """For each role whose holder is not hidden. The swaps that it advises fit in the team together."""
        return list(self._advice)

    def team(self) -> Lineup:
        """Who should hold each role, and what they take between them."""
        return self.selector.lineup(self._advice)

    @cached_property
    def selector(self) -> Selector:
        # A hidden provider still takes its room on the card.
        log = AnswerLog(self.archive, now=self.now) if self.hidden else self
        return Selector(self.config, Footprints(log.with_trials(), self.config, self._contenders))

    @cached_property
    def _advice(self) -> list[Advice]:
        for name, role in self.config.roster.items():
            for suite in role.suites:
                if suite not in self.outlines and suite not in self.gone:
                    raise UserError(f"{FILE}: [merlin.roster.{name}]: {unknown_suite(self.config, suite)}")
        roles = {name: role for name, role in self.config.roster.items() if role.provider not in self.hidden}
        ladders, tried = self._from_trials
        alone = advise(roles, self._contenders, self.outlines, self.config.providers, ladders, tried)
        return self.selector.fitted(alone)

    @cached_property
    def _contenders(self) -> dict[str, Pool]:
        pools = {name: _as_configured(pool, self.config.providers.get(name)) for name, pool in self.pools().items()}
        if any(role.context_tokens for role in self.config.roster.values()):
            samples = self.archive.speed_samples(self.entries)
            pools = {name: weighed(pool, samples) for name, pool in pools.items()}
        return pools

    def ladders(self) -> dict[str, Ladder]:
        """For each role whose holder is not hidden: its trials, and who leads it."""
        return self._from_trials[0]

    @cached_property
    def _from_trials(self) -> _FromTrials:
        """It rests on every trial that was ever stored, so it is remembered while all that it depends on stands."""
        entries = self.with_trials().entries
        if not any(entry.challenger for entry in entries):
            return self._read_trials()
        hashes = [(name, test.name, test.hash) for name, suite in self.outlines.items() for test in suite.tests]
        basis = ascii([self.config.providers, self.config.roster, hashes]).encode()
        name = f"ladders without {sorted(self.hidden)!a}{self._era}"
        found = self.archive.remembered(name, entries, basis, lambda: msgspec.json.encode(self._read_trials()))
        return msgspec.json.decode(found, type=_FromTrials)

    def _read_trials(self) -> _FromTrials:
        roles = {name: role for name, role in self.config.roster.items() if role.provider not in self.hidden}
        seats: Seats = [(name, PlannedRole.of(role)) for name, role in roles.items()]
        found = ladders(self, self.config, self.outlines, seats)
        return {name: found[name] for name in roles}, tried_models(self, self.config)

    def trials(self) -> list[Trial]:
        """Oldest first, with one for each role of a `merlin trial`, but none that has shown nothing yet."""
        return begun_trials(self)

    def regression(
        self, provider: str, suites: Collection[str] | None = None, *, at_worst: bool = False
    ) -> Regression | None:
        """On `suites`, by default all, and among the runs since the provider's `baseline`.

        With `at_worst`, it is the one that errors or an outage in the newest answers could be hiding.
        """
        start = self._baseline(provider)
        chosen = [s for s in self.suites_of(provider) if suites is None or s in suites]
        today = {s: [test.name for test in self.suites[s].tests] for s in chosen if s in self.suites}
        # The verdict rests on every earlier run, so it is remembered for as long as all that it depends on stands.
        found = self.archive.remembered(
            f"regression of {provider!a} on {chosen!a} with {list(today)!a}, {at_worst=}{self._era}",
            [entry for entry in self.entries if entry.provider == provider or entry.kind == "plan"],
            msgspec.json.encode([start, today, sorted(self.gone)]),
            lambda: msgspec.json.encode(self._regression(provider, chosen, start, at_worst)),
        )
        return _verdicts.decode(found)

    def _regression(
        self, provider: str, suites: list[str], start: datetime | None, at_worst: bool
    ) -> Regression | None:
        rows = self.observations(provider, suites)
        today = {name: {test.name for test in suite.tests} for name, suite in self.outlines.items() if suite.tests}

        def is_current(seen: Observation) -> bool:
            suite = seen.result.suite
            return suite not in self.gone and (suite not in today or seen.row.name in today[suite])

        rows = [seen for seen in rows if seen.at >= start] if start else rows
        return find_regression(rows, is_current, at_worst=at_worst)

    def _refuse(self, provider: str) -> NoReturn:
        if provider in self.with_trials().providers:
            alone = f'"{provider}" has answered only in trials, whose answers count in no comparison'
            raise UserError(f'{alone}; "merlin roster" shows those for a role, and "merlin bench" can measure it')
        if provider in self.config.providers:
            suites = sorted({suite for name in self.providers for suite in self.suites_of(name)} & self.suites.keys())
            raise UserError(f'"{provider}" has no results; run: {bench_command([provider], suites)}')
        known = sorted({*self.config.providers, *self.providers})
        raise UserError(self.config.ambiguity(provider) or f'unknown provider "{provider}"; {suggest(provider, known)}')

    def _named(self, name: str) -> tuple[str, list[Observation]]:
        provider, _, when = name.rpartition("@")
        if name in self._files or provider not in self._files:
            return name, self.observations(name) or self._refuse(name)
        if when != "previous":
            return provider, self.in_run(provider, when, name)
        files = by_file(self.observations(provider))[::-1]
        positions = distinct_setups(rows[0].result for rows in files)[1]
        earlier = [rows for rows, position in zip(files, positions, strict=True) if position == 1]
        earlier = earlier or [rows for s in self.suites_of(provider) for rows in islice(self._runs(provider, s), 1, 2)]
        if not earlier:
            raise UserError(f'{name}: "{provider}" has run no suite twice; run: {bench_command([provider], [])}')
        return provider, oldest_first(earlier)

    def _baseline(self, provider: str) -> datetime | None:
        configured = self.config.providers.get(provider)
        if not configured or not configured.baseline:
            return None
        # A sweep's variants share the key, which holds for those that took part in that run.
        ran = {e.provider for e in self.entries if e.kind == "result" and e.run == Path(configured.baseline).name}
        parent = self.config.parents.get(provider)
        if parent and provider not in ran and any(is_variant(name, parent) for name in ran):
            return None
        where = f'{FILE}: {self.config.table_of(provider)}: "baseline"'
        return self._run_of(provider, configured.baseline, where)[0].started_at


def _as_configured(pool: Pool, provider: Provider | None) -> Pool:
    """With the changes that the configuration has made to its set-up since it last ran."""
    if provider is None:
        return pool
    changes, model = reconfigured(pool.newest.settings, provider), pool.newest.model.requested
    if model != provider.model:
        changes = (SetUpChange("model", model, provider.model), *changes)
    return replace(pool, changes=dict.fromkeys(pool.expected, changes)) if changes else pool


def _since(rows: list[Observation], earlier: list[Observation], name: str) -> list[Observation]:
    last = {seen.result.suite: seen.at for seen in earlier}
    if later := [seen for seen in rows if seen.result.suite in last and seen.at > last[seen.result.suite]]:
        return later
    raise UserError(f"{name}: none of its suites has been run since; name an earlier run, or run them again")
