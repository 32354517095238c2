"""Fills in a plan, new or resumed."""

import contextlib
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct

from merlin_site import units
from merlin_site.config import Config
from merlin_site.progress import Bar, progress_bar
from merlin_site.results.archive import Archive, Observation
from merlin_site.results.layout import store
from merlin_site.results.origin import this_machine, this_tool
from merlin_site.results.records import Plan, Skip, now
from merlin_site.results.status import Item, outstanding, suites_of
from merlin_site.runner import resuming
from merlin_site.runner.connections import Connections
from merlin_site.runner.execution import execute
from merlin_site.runner.job import Job, Shared, Watcher
from merlin_site.runner.selection import runnable_suites
from merlin_site.suites.catalog import suite_paths
from merlin_site.suites.records import Suite, Test
from merlin_site.terminal import note


class Options(Struct, frozen=True, kw_only=True):
    unsafe_exec: bool = False
    deadline: float | None = None
    """A reading of `time.monotonic`."""


class Run:
    """After `start` or `resume`, `complete` says whether nothing was skipped or cut short, and `skipped` why."""

    def __init__(self, config: Config, plan: Plan, connections: Connections, options: Options) -> None:
        self.complete = True
        self.skipped: dict[str, str] = {}
        self._config, self.plan, self._connections, self._options = config, plan, connections, options
        self._folder = config.results_dir / plan.run
        self._tests: dict[tuple[str, str], Test] = {}
        self._keep: Callable[[Skip], None] = self._store
        self._tool = plan.tool

    def start(self, suites: Mapping[str, Suite]) -> None:
        with self.begun(suites):
            self._announce(work := outstanding(self.plan, []))
            self._fill(work)

    @contextlib.contextmanager
    def begun(self, suites: Mapping[str, Suite]) -> Iterator[None]:
        """Writes the plan, so that `ask` can fill it. If nothing gets measured, nothing is left behind."""
        had_archive = self._config.results_dir.exists()
        skips: list[Skip] = []
        self._tests, self._keep = _by_name(suites), skips.append
        store(self._config.results_dir, self.plan)
        rows_in_journal = False
        try:
            yield
        except OSError:
            rows_in_journal = True
            raise
        finally:
            if not rows_in_journal and not any(self._folder.glob("*/*.json")):
                shutil.rmtree(self._folder, ignore_errors=True)
                if not had_archive:
                    with contextlib.suppress(OSError):
                        self._config.results_dir.rmdir()
            else:
                for skip in skips:
                    self._store(skip)

    def resume(self, work: Mapping[str, list[Item]]) -> None:
        self._announce(doable := self.reopen(work))
        self._fill(doable)

    def take_up(self, suites: Mapping[str, Suite]) -> None:
        """For a stored plan whose caller has opened the connections and checked the tests itself."""
        self._tests, self._tool = _by_name(suites), this_tool(self._config.root)

    def ask(self, provider: str, items: list[Item], watcher: Watcher | None = None) -> list[Observation]:
        """Asks one batch of items, after `begun`, `reopen` or `take_up`, and gives those of its rows that exist.

        The model is loaded for the batch, and unloaded after it. With a `watcher`, the caller unloads it.
        An item that the run already holds is not asked again.
        """
        self._fill({provider: items}, watcher)
        archive, wanted = Archive(self._config.results_dir), set(items)
        rows = archive.observations(entry for entry in archive.of_run(self.plan.run) if entry.provider == provider)
        return [seen for seen in rows if (seen.result.suite, seen.row.name, seen.row.repeat) in wanted]

    def reopen(self, work: Mapping[str, list[Item]]) -> dict[str, list[Item]]:
        """Connects to the providers of a stored plan, and gives the part of `work` whose tests have not changed."""
        config, plan, connections = self._config, self.plan, self._connections
        names = {suite for items in work.values() for suite, _, _ in items} & set(suite_paths(config))
        planned = {test.name for suite in plan.suites.values() for test in suite.tests}
        self._tests = _by_name(runnable_suites(config, sorted(names), further=planned))
        self._tool = this_tool(config.root)
        changed = resuming.changed_tests(plan, self._tests)
        archive = Archive(config.results_dir)
        done = archive.observations(archive.of_run(plan.run))
        doable = {}
        for name, items in work.items():
            if lost := [item for item in items if item[:2] in changed]:
                which = units.listed(dict.fromkeys(f"{suite}/{test}" for suite, test, _ in lost), 5)
                reason = f'{which} changed since the run was planned; run "merlin bench --stale"'
                self._store(self._skip(name, reason, lost))
            if not (items := [item for item in items if item[:2] not in changed]):
                continue
            doable[name] = items
            if (provider := resuming.planned_provider(config, plan, name)) is None:
                connections.unavailable[name] = resuming.gone(name)
                continue
            connections.open({name: provider})
            if (client := connections.clients.get(name)) and (
                why := resuming.model_change(plan, name, done, client.model, client.settings, client.facts.server)
            ):
                connections.unavailable[name] = why
        return doable

    def _announce(self, work: Mapping[str, list[Item]]) -> None:
        if counts := [len(items) for name, items in work.items() if name not in self._connections.unavailable]:
            tests, providers = units.plural(sum(counts), "test"), units.plural(len(counts), "provider")
            note(f"Run {self.plan.run}: {tests} on {providers}.")

    def _fill(self, work: Mapping[str, list[Item]], watcher: Watcher | None = None) -> None:
        unavailable = self._connections.unavailable
        for name in filter(unavailable.__contains__, work):
            self._keep(self._skip(name, unavailable[name], work[name]))
        work = {name: items for name, items in work.items() if name not in unavailable}
        if not (total := sum(map(len, work.values()))):
            return
        with progress_bar("Starting") as bar:
            shared = Shared(
                results_dir=self._config.results_dir,
                plan=self.plan,
                tool=self._tool,
                tests=self._tests,
                unsafe_exec=self._options.unsafe_exec,
                advance=_counter(bar, total),
                watcher=watcher,
            )
            jobs = [Job(name, self._connections.clients[name], items, shared) for name, items in work.items()]
            try:
                if not execute(jobs, shared, self._options.deadline):
                    self.complete = False
                    note("Stopped: the time is up.")
            finally:
                for job in jobs:
                    if job.skipped:
                        self._keep(self._note(job.name, job.skipped, job.suites_left))

    def _skip(self, provider: str, reason: str, items: list[Item]) -> Skip:
        note(f"Skipped {provider}: {reason}")
        return self._note(provider, reason, suites_of(items))

    def _note(self, provider: str, reason: str, suites: tuple[str, ...]) -> Skip:
        self.complete = False
        self.skipped[provider] = reason
        run, machine = self.plan.run, this_machine()
        return Skip(run=run, started_at=now(), provider=provider, reason=reason, suites=suites, machine=machine)

    def _store(self, skip: Skip) -> None:
        store(self._config.results_dir, skip)


def _by_name(suites: Mapping[str, Suite]) -> dict[tuple[str, str], Test]:
    return {(name, test.name): test for name, suite in suites.items() for test in suite.tests}


def _counter(bar: Bar, total: int) -> Callable[[str, int], None]:
    done, guard = 0, threading.Lock()

    def advance(doing: str, count: int) -> None:
        nonlocal done
        with guard:
            done += count
            bar.update(done, total, doing)

    return advance
