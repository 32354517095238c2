"""The one reader of evidence: which stored rows count, which are newest, and which set-up gave them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import chain
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config import FILE, Config, load_config
from merlin_site.errors import UserError, suggest
from merlin_site.results.archive import Archive, Entry, Observation
from merlin_site.results.outlines import current_outlines
from merlin_site.results.records import Plan, SuiteOutline
from merlin_site.scores.pooling import Pool, pool_providers
from merlin_site.scores.regression import Regression, find_regression
from merlin_site.scores.setups import SetUp, by_file, completed, of_one_setup
from merlin_site.suites.catalog import load_suites, suite_paths
from merlin_site.suites.records import Suite

CLOCK_SLACK = timedelta(days=1)
"""How far ahead of the reader's clock a record may be dated and still be evidence."""

Rows = tuple[Observation, ...]


class Answers(Struct, frozen=True):
    """One provider's rows for one test."""

    newest: Rows
    """Every repeat from the newest run that holds the test, on the set-up that stands for the suite."""
    previous: Rows = ()
    """The same from the newest earlier run that holds the same version of the test, on any set-up."""

    @property
    def setup(self) -> SetUp:
        return SetUp.of(self.newest[-1].result)


class History:
    """The stored results of a project. Rows are read when they are first needed, a provider and a suite at a time.

    It reads as if the `hidden` providers had never been planned or run, and leaves out whatever is dated more than
    a day after `now`. A caller that has already opened the `archive` or loaded the `suites` can hand them over.
    """

    def __init__(
        self,
        config: Config,
        archive: Archive | None = None,
        suites: Mapping[str, Suite] | None = None,
        *,
        hidden: Iterable[str] = (),
        now: datetime | None = None,
    ) -> None:
        self.config = config
        self.archive = archive or Archive(config.results_dir)
        self.hidden = frozenset(hidden)
        self._suites = suites
        self._horizon = (now or datetime.now(UTC)) + CLOCK_SLACK
        self._rows: dict[tuple[str, str, str], list[Observation]] = {}
        self._pools: dict[str, Pool | None] = {}

    @classmethod
    def open(cls, folder: str | Path | None = None) -> "History":
        """Of the project in `folder`, by default the current one. Damaged files are named on standard error."""
        history = cls(load_config(Path(folder) if folder else None))
        history.observations()
        history.archive.report_faults()
        return history

    @cached_property
    def entries(self) -> list[Entry]:
        """The files that are evidence, oldest first."""
        return [e for e in self.archive.entries if e.started_at <= self._horizon and e.provider not in self.hidden]

    @property
    def future(self) -> list[Entry]:
        """The files that are no evidence because of their date."""
        return [e for e in self.archive.entries if e.started_at > self._horizon and e.provider not in self.hidden]

    @property
    def providers(self) -> list[str]:
        """Those that have results."""
        return sorted(self._files)

    def suites_of(self, provider: str) -> list[str]:
        return sorted(self._files.get(provider, ()))

    @cached_property
    def plans(self) -> list[Plan]:
        return [
            replace(
                plan,
                providers={name: planned for name, planned in plan.providers.items() if name not in self.hidden},
                roster={name: role for name, role in plan.roster.items() if role.provider not in self.hidden},
            )
            for plan in self.archive.plans(self.entries)
        ]

    @cached_property
    def suites(self) -> Mapping[str, Suite]:
        return load_suites(self.config) if self._suites is None else self._suites

    @cached_property
    def outlines(self) -> dict[str, SuiteOutline]:
        return current_outlines(self.suites, self.plans)

    @cached_property
    def gone(self) -> frozenset[str]:
        """The suites that have results, but no longer a file."""
        return frozenset(suite for suites in self._files.values() for suite in suites) - suite_paths(self.config).keys()

    def observations(self, provider: str | None = None, suites: Collection[str] | None = None) -> list[Observation]:
        """Every row, or those of one provider or some suites, oldest first."""
        return _oldest_first(
            rows
            for name in ([provider] if provider else self.providers)
            for suite in self.suites_of(name)
            if suites is None or suite in suites
            for rows in self._runs(name, suite)
        )

    def setup(self, provider: str) -> SetUp | None:
        """The provider's newest set-up, on any suite."""
        newest = None
        for entry in reversed(self.entries):
            if entry.provider == provider and entry.kind == "result":
                for seen in self._read(provider, entry.suite, entry.run)[-1:]:
                    setup = SetUp.of(seen.result)
                    newest = newest or setup
                    if newest.is_like(setup):
                        newest = completed(newest, setup)
                    if newest.model.confirmed:
                        return newest
        return newest

    def answers(self, provider: str, suite: str, tests: Collection[str]) -> dict[str, Answers]:
        """By test, for those of the suite's `tests` that have a row from the set-up that stands for the suite."""
        wanted, runs = set(tests), []
        for rows in self._runs(provider, suite):
            runs.append(rows)
            # Two whole runs of the same tests leave nothing for older ones to add.
            versions = [{(s.row.name, s.row.hash) for s in run if s.row.status != "error"} for run in runs[:2]]
            if len(runs) == 2 and versions[0] == versions[1] and wanted <= {name for name, _ in versions[0]}:
                break
        rows = _oldest_first(runs)
        by_test: dict[str, dict[str, list[Observation]]] = defaultdict(lambda: defaultdict(list))
        for seen in rows:
            by_test[seen.row.name][seen.result.run].append(seen)
        found = {}
        for name, last in {s.row.name: s for s in of_one_setup(rows, wanted) if s.row.name in wanted}.items():
            newest = by_test[name].pop(last.result.run)
            earlier = [run for run in by_test[name].values() if run[-1].at <= last.at]
            alike = [run for run in earlier if run[-1].row.hash == last.row.hash]
            found[name] = Answers(tuple(newest), tuple(max(alike, key=lambda run: run[-1].at, default=())))
        return found

    def pool(self, provider: str) -> Pool | None:
        """The rows behind the provider's figures, at today's prices."""
        if provider not in self._pools:
            pools = pool_providers(self.observations(provider), self.outlines, self.config.providers)
            self._pools[provider] = pools.get(provider)
        return self._pools[provider]

    def pools(self) -> dict[str, Pool]:
        return {name: pool for name in self.providers if (pool := self.pool(name))}

    def regression(self, provider: str, suites: Collection[str] | None = None) -> Regression | None:
        """On `suites`, by default all, and among the runs since the provider's `baseline`."""
        rows = self.observations(provider, suites)
        if start := self._baseline(provider):
            rows = [seen for seen in rows if seen.at >= start]
        today = {name: {test.name for test in suite.tests} for name, suite in self.suites.items() if suite.tests}

        def is_current(seen: Observation) -> bool:
            suite = seen.result.suite
            return suite not in self.gone and (suite not in today or seen.row.name in today[suite])

        return find_regression(rows, is_current)

    def _baseline(self, provider: str) -> datetime | None:
        configured = self.config.providers.get(provider)
        if not configured or not configured.baseline:
            return None
        run = Path(configured.baseline).name
        own = [entry for entry in self.entries if entry.provider == provider and entry.kind == "result"]
        if start := next((entry.started_at for entry in own if entry.run == run), None):
            return start
        runs = list(dict.fromkeys(entry.run for entry in own))[-5:]
        fix = suggest(run, runs) if runs else "remove the key until it has some"
        where = f'{FILE}: [merlin.providers."{provider}"]'
        raise UserError(f'{where}: "baseline" names the run "{run}", which has no results of this provider; {fix}')

    @cached_property
    def _files(self) -> dict[str, dict[str, dict[str, list[Entry]]]]:
        """Results and regrades, by provider, suite and run."""
        files: dict[str, dict[str, dict[str, list[Entry]]]] = {}
        for entry in self.entries:
            if entry.kind in ("result", "regrade"):
                files.setdefault(entry.provider, {}).setdefault(entry.suite, {}).setdefault(entry.run, []).append(entry)
        return files

    def _runs(self, provider: str, suite: str) -> Iterator[list[Observation]]:
        """The rows of each run, newest first. A run that was resumed is as new as its last file."""
        runs = self._files.get(provider, {}).get(suite, {})
        for run in sorted(runs, key=lambda run: (runs[run][-1].started_at, run), reverse=True):
            if rows := self._read(provider, suite, run):
                yield rows

    def _read(self, provider: str, suite: str, run: str) -> list[Observation]:
        key = (provider, suite, run)
        if key not in self._rows:
            self._rows[key] = self.archive.observations(self._files[provider][suite][run])
        return self._rows[key]


def _oldest_first(runs: Iterable[list[Observation]]) -> list[Observation]:
    files = [rows for run in runs for rows in by_file(run)]
    return list(chain.from_iterable(sorted(files, key=lambda rows: (rows[0].at, rows[0].path))))
