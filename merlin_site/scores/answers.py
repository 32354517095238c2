"""Which stored rows are evidence, and which of them are each test's newest. `History` builds its figures on this."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from copy import copy
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.errors import UserError, suggest
from merlin_site.results.archive import Archive, Entry, Observation
from merlin_site.results.plans import Plan
from merlin_site.results.records import GRADED, Regrade, Skip
from merlin_site.results.validation import horizon
from merlin_site.scores.outages import excused_rows
from merlin_site.scores.setups import SetUp, by_file, newest_setup, of_one_place, of_one_setup
from merlin_site.text.terminal import note
from merlin_site.text.units import listed

Rows = tuple[Observation, ...]


class Answers(Struct, frozen=True):
    """One provider's rows for one test."""

    newest: Rows
    """Every repeat from the newest run that holds the test, on the set-up that stands for the suite."""
    previous: Rows = ()
    """The same from the newest earlier run that holds the same version of the test, on any set-up."""


class AnswerLog:
    """An archive without the `hidden` providers, and without what is dated more than a day after `now`.

    Trials are left out too. A trial stops when its rows look decisive, so they would mislead any other test or rank.
    Rows are read when they are first needed, a provider and a suite at a time.
    """

    def __init__(self, archive: Archive, hidden: Iterable[str] = (), now: datetime | None = None) -> None:
        self.archive = archive
        self.hidden = frozenset(hidden)
        self.now = now or datetime.now(UTC)
        self._horizon = horizon(self.now)
        self._rows: dict[tuple[str, str, str], list[Observation]] = {}
        self._until: datetime | None = None
        self._without = ""
        self._takes_trials = False
        self._with_trials: AnswerLog | None = None

    def with_trials(self) -> "AnswerLog":
        """The same log with the rows of trials, for deciding a trial and for showing replies."""
        if self._with_trials is None:
            self._with_trials = AnswerLog(self.archive, self.hidden, self.now)
            self._with_trials._takes_trials, self._with_trials._rows = True, self._rows
        return self._with_trials

    @cached_property
    def trial_plans(self) -> list[Plan]:
        entries = self.with_trials().entries
        return self.archive.plans(e for e in entries if e.challenger and e.challenger not in self.hidden)

    def report_faults(self) -> None:
        """Says on standard error which files were left out, so that no figure silently lacks one."""
        self.archive.report_faults()
        if runs := dict.fromkeys(entry.run for entry in self.future):
            note(f"Left out: {listed(runs, 3)}, dated more than a day ahead of this machine's clock")

    @cached_property
    def entries(self) -> list[Entry]:
        """The files that are evidence, oldest first."""
        trials = () if self._takes_trials else {entry.run for entry in self.archive.entries if entry.challenger}
        dated = (entry for entry in self.archive.entries if entry.started_at <= self._horizon)
        return [entry for entry in dated if entry.provider not in self.hidden and entry.run not in trials]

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

    def observations(self, provider: str | None = None, suites: Collection[str] | None = None) -> list[Observation]:
        """Every row, or those of one provider or some suites, oldest first."""
        keys = [
            (name, suite, run)
            for name in ([provider] if provider else self.providers)
            for suite, runs in self._files.get(name, {}).items()
            if suites is None or suite in suites
            for run in runs
        ]
        return oldest_first(self._read(keys))

    def setup(self, provider: str) -> SetUp | None:
        """The provider's newest set-up, on any suite."""
        files = (entry for entry in reversed(self.entries) if entry.provider == provider and entry.kind == "result")
        runs = (rows for entry in files for rows in self._read([(provider, entry.suite, entry.run)]))
        return newest_setup(rows[-1].result for rows in runs)

    def answers(self, provider: str, suite: str, tests: Collection[str]) -> dict[str, Answers]:
        """By test, for those of the suite's `tests` that have a row from the set-up that stands for the suite."""
        rows = self._recent(provider, suite, tests)
        return _answers(rows, of_one_setup(rows, set(tests)), tests)

    def timed(self, provider: str, suite: str, tests: Collection[str]) -> dict[str, Answers]:
        """The same, from the machine and concurrency that timed most of the suite."""
        rows = self._recent(provider, suite, tests)
        return _answers(rows, of_one_place(of_one_setup(rows, set(tests))), tests)

    def graded(self, provider: str, suite: str, tests: Collection[str]) -> dict[str, Answers]:
        """The same as `answers`, as if the rows that have no verdict had never been stored."""
        rows = [seen for seen in self._recent(provider, suite, tests) if seen.row.status in GRADED]
        return _answers(rows, of_one_setup(rows, set(tests)), tests)

    def newest(self, provider: str, suite: str) -> dict[str, Answers]:
        """By test, the last that was asked, on whichever set-up."""
        rows = self.observations(provider, [suite])
        return _answers(rows, rows, {seen.row.name for seen in rows})

    def unanswered(
        self, provider: str, suite: str, wordings: Mapping[str, str], is_todays: Callable[[SetUp], bool]
    ) -> set[str]:
        """The tests, given with their `ask_hash`, that today's set-up was not the last to answer in today's wording."""
        stale, waiting = self._lost_to_outage(provider, suite, wordings), set(wordings)
        for rows in reversed(by_file(self._recent(provider, suite, wordings))):
            alike = is_todays(SetUp.of(rows[0].result))
            for row in (seen.row for seen in rows if seen.row.name in waiting):
                if not alike or row.ask_hash != wordings[row.name]:
                    stale.add(row.name)
                if row.status != "error":
                    waiting.remove(row.name)
        return stale | waiting

    def _lost_to_outage(self, provider: str, suite: str, tests: Collection[str]) -> set[str]:
        """The tests whose newest row is an outage's timeout. After two in succession, the model may just be slow."""
        rows = self._recent(provider, suite, tests)
        first = [
            found.newest[-1]
            for found in _answers(rows, rows, tests).values()
            if found.newest[-1].row.status == "timeout" and all(s.row.status != "timeout" for s in found.previous)
        ]
        excused = excused_rows(self.observations(provider)) if first else set()
        return {seen.row.name for seen in first if id(seen) in excused}

    def files_of(self, run: str) -> list[Entry]:
        return self._of_run.get(run, [])

    def run(self, run: str, until: datetime | None = None) -> list[Observation]:
        """The rows of one run. A regrade after `until` is not applied, unless it gives a reply its first grade."""
        entries = self.files_of(run)
        keys = [(entry.provider, entry.suite, run) for entry in entries if entry.kind in ("result", "regrade")]
        if self._until is None and all(key in self._rows for key in keys) and len(set(keys)) == len(keys):
            # The rows have been read already, and there is no regrade or second file whose date could matter.
            rows = oldest_first(self._read(keys))
            if until is None or all(ended(seen) <= until for seen in rows):
                return rows
        rows = self._as_of(entries, until)
        if all(seen.row.status != "ungraded" for seen in rows):
            return rows
        results = [entry for entry in entries if entry.kind == "result"]
        for regrade in sorted((entry for entry in entries if entry.kind == "regrade"), key=self._made_at):
            regraded = (seen for seen in self.archive.observations([*results, regrade]) if seen.regrade)
            graded = {(s.path, s.row.name, s.row.repeat): s for s in regraded}
            rows = [
                graded.get((s.path, s.row.name, s.row.repeat), s) if s.row.status == "ungraded" else s for s in rows
            ]
        return rows

    def in_run(self, provider: str, run: str, where: str) -> list[Observation]:
        """The provider's rows in the run of that name or folder. `where` begins the message if there are none."""
        run = self._run_of(provider, run, where)[0].run
        return [seen for seen in self.run(run) if seen.result.provider == provider]

    def skips(self, run: str | None = None) -> list[Skip]:
        """With reasons that are fit to publish."""
        skips = self.archive.skips(self.files_of(run) if run else self.entries)
        return [replace(skip, reason=skip.public_reason) for skip in skips]

    def before(self, run: str, until: datetime) -> "AnswerLog":
        """For asking `answers`, `graded` and `timed` about the other runs, as they stood at `until`."""
        earlier = copy(self)
        earlier._files, earlier._rows, earlier._until, earlier._without = self._files, {}, until, run
        return earlier

    @cached_property
    def _of_run(self) -> dict[str, list[Entry]]:
        runs = defaultdict(list)
        for entry in self.entries:
            runs[entry.run].append(entry)
        return runs

    @cached_property
    def _files(self) -> dict[str, dict[str, dict[str, list[Entry]]]]:
        """Results and regrades, by provider, suite and run."""
        files: dict[str, dict[str, dict[str, list[Entry]]]] = {}
        for entry in self.entries:
            if entry.kind in ("result", "regrade"):
                files.setdefault(entry.provider, {}).setdefault(entry.suite, {}).setdefault(entry.run, []).append(entry)
        return files

    def _run_of(self, provider: str, run: str, where: str) -> list[Entry]:
        """The provider's result files in the run of that name or folder."""
        own = [entry for entry in self.entries if entry.provider == provider and entry.kind == "result"]
        if found := [entry for entry in own if entry.run == Path(run).name]:
            return found
        runs = list(dict.fromkeys(entry.run for entry in own))[-5:]
        fix = suggest(run, runs) if runs else "it has no results yet"
        raise UserError(f'{where}: no run "{run}" holds results of "{provider}"; {fix}')

    def _runs(self, provider: str, suite: str) -> Iterator[list[Observation]]:
        """The rows of each run, newest first. A run that was resumed is as new as its last file."""
        runs = self._files.get(provider, {}).get(suite, {})
        for run in sorted(runs, key=lambda run: (runs[run][-1].started_at, run), reverse=True):
            yield from self._read([(provider, suite, run)])

    def _read(self, keys: list[tuple[str, str, str]]) -> list[list[Observation]]:
        """The rows of each provider, suite and run that has any. One request to the archive serves them all."""
        keys = [key for key in keys if key[2] != self._without]
        if unread := [key for key in keys if key not in self._rows]:
            entries = [entry for provider, suite, run in unread for entry in self._files[provider][suite][run]]
            self._rows |= {key: [] for key in unread}
            for rows in by_file(self._as_of(entries, self._until)):
                result = rows[0].result
                self._rows[result.provider, result.suite, result.run] += rows
        return [self._rows[key] for key in keys if self._rows[key]]

    def _recent(self, provider: str, suite: str, tests: Collection[str]) -> list[Observation]:
        """The suite's rows, oldest first, or just those of its two newest runs if each graded all of `tests` alike."""
        newest = list(islice(self._runs(provider, suite), 2))
        versions = [{seen.row.name: seen.row.hash for seen in run if seen.row.status in GRADED} for run in newest]
        if len(versions) == 2 and versions[0] == versions[1] and versions[0].keys() >= set(tests):
            return oldest_first(newest)
        return self.observations(provider, [suite])

    def _as_of(self, entries: list[Entry], until: datetime | None) -> list[Observation]:
        if until is None:
            return self.archive.observations(entries)
        rows = self.archive.observations([entry for entry in entries if self._made_at(entry) <= until])
        unfinished = {seen.path for seen in rows if ended(seen) > until}
        return [seen for seen in rows if seen.path not in unfinished]

    def _made_at(self, entry: Entry) -> datetime:
        return self.archive.read(entry.path, Regrade).regraded_at if entry.kind == "regrade" else entry.started_at


def ended(seen: Observation) -> datetime:
    started, finished = seen.result.started_at, seen.row.finished_at
    return finished if finished and finished > started else started


def _answers(rows: list[Observation], standing: list[Observation], tests: Collection[str]) -> dict[str, Answers]:
    """The newest come from `standing`, which is a part of `rows`."""
    by_test: dict[str, dict[str, list[Observation]]] = defaultdict(lambda: defaultdict(list))
    for seen in rows:
        by_test[seen.row.name][seen.result.run].append(seen)
    wanted, found = set(tests), {}
    for name, last in {seen.row.name: seen for seen in standing if seen.row.name in wanted}.items():
        newest = by_test[name].pop(last.result.run)
        earlier = [run for run in by_test[name].values() if run[-1].at <= last.at and run[-1].row.hash == last.row.hash]
        found[name] = Answers(tuple(newest), tuple(max(earlier, key=lambda run: run[-1].at, default=())))
    return found


def oldest_first(runs: Iterable[list[Observation]]) -> list[Observation]:
    files = []
    for run in runs:
        is_one_file = run and run[0].result is run[-1].result
        files += [run] if is_one_file else by_file(run)
    return list(chain.from_iterable(sorted(files, key=lambda rows: (rows[0].at, rows[0].path))))
