"""Decides which of a provider's newest rows count as evidence, and says what is wrong with the rest."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Literal

from msgspec import Struct

from merlin_site.config.settings import Config, Provider
from merlin_site.decisions.next_commands import bench_command
from merlin_site.gate.evidence import Finder
from merlin_site.gate.inputs import FLAGS, PROVIDERS, Inputs
from merlin_site.gate.reasons import Reason, listed, quoted
from merlin_site.results.records import GENERATION_KEYS, Measurement
from merlin_site.results.validation import NewerFormatError
from merlin_site.scores.answers import Answers, Rows
from merlin_site.scores.setups import SetUp, SetUpChange, changes_text, reconfigured
from merlin_site.suites.records import Suite, Test

Tests = dict[str, tuple[Test, ...]]
"""By suite."""
Gap = Literal["absent", "model", "setup", "old", "error", "unsupported"]
_AFTER_MERGE = "This change edits what is to be run, so it is to be measured after the merge"


class Pending(Struct, frozen=True, kw_only=True):
    """What a pull request adds to the gate's demands. It can be measured only after the merge."""

    providers: frozenset[str] = frozenset()
    tests: frozenset[tuple[str, str]] = frozenset()
    retuned: frozenset[str] = frozenset()
    """Providers that are reached or asked in another way."""
    reworded: frozenset[tuple[str, str]] = frozenset()
    edited: frozenset[tuple[str, str]] = frozenset()
    """Tests that are asked, checked or budgeted in another way."""
    base_files: frozenset[str] = frozenset()
    providers_edited: bool = False
    verify: bool = False

    def excuses(self, provider: str, item: "Item", gap: Gap) -> bool:
        """Whether the evidence may be missing: the test or provider is new, or was edited and has not run since."""
        test = (item.suite, item.test.name)
        is_new = provider in self.providers or test in self.tests
        is_edited = provider in self.retuned or (test in self.reworded and gap == "error")
        is_untried = is_edited and all(seen.path in self.base_files for seen in item.rows)
        return gap != "unsupported" and (is_untried or (is_new and gap != "error"))


class Case(Struct, frozen=True, kw_only=True):
    """Everything that one evaluation of the gate reads."""

    config: Config
    suites: Mapping[str, Suite]
    finder: Finder
    inputs: Inputs
    providers: tuple[str, ...]
    pending: Pending = Pending()
    budget_caps: Mapping[tuple[str, str], int] = {}
    """By suite and test, the tool-call budgets that a change raises, as they were."""
    earlier_prices: Mapping[str, Provider] = {}
    """The providers that had a price before a change, as they were."""

    def source(self, path: str) -> str:
        """A path in the archive, from the project's folder."""
        return f"{self.config.bench.results_dir.rstrip('/')}/{path}"

    def is_too_old(self, at: datetime) -> bool:
        days = self.config.gate.max_age_days
        return days is not False and (self.finder.history.now - at).total_seconds() / 86_400 > days


class Item(Struct, frozen=True):
    """One test, with all its repeats from the newest run that holds it."""

    suite: str
    test: Test
    rows: Rows
    previous: Rows

    @property
    def label(self) -> str:
        return f"{self.suite}/{self.test.name}"

    def changes_to(self, newest: SetUp | None) -> tuple[SetUpChange, ...]:
        """How the provider's `newest` set-up differs from the one that answered this test."""
        return newest.changes_since(SetUp.of(self.rows[-1].result)) if newest else ()


class Evidence(Struct, frozen=True):
    items: list[Item]
    """Those that count."""
    reasons: list[Reason]

    @property
    def is_complete(self) -> bool:
        return not any(reason.cause in ("missing", "unknown_suite") for reason in self.reasons)


def admit(case: Case, provider: str, tests: Tests, *, timed: bool = False) -> Evidence:
    """With `timed`, each suite's rows come from the one machine and concurrency that timed most of it."""
    items, reasons, newest = [], [], case.finder.history.setup(provider)
    gaps: dict[tuple[Gap, bool], list[Item]] = defaultdict(list)
    for suite, members in tests.items():
        names = [test.name for test in members]
        answers, faults = case.finder.suite(provider, suite, names)
        timings = case.finder.history.timed(provider, suite, names) if timed else {}
        reasons += unreadable(case, faults, provider)
        for test in members:
            held = answers.get(test.name, Answers(newest=()))
            item = Item(suite, test, held.newest, held.previous)
            if timed and not _gap(case, provider, item, newest):  # An error counts on whichever machine it happened.
                item = Item(suite, test, timings[test.name].newest if test.name in timings else (), ())
            if gap := _gap(case, provider, item, newest):
                gaps[gap, case.pending.excuses(provider, item, gap)].append(item)
            else:
                items.append(item)
    for (gap, pending), lacking in gaps.items():
        if gap == "unsupported":
            feature = " or ".join(sorted({seen.row.missing_feature for item in lacking for seen in item.rows} - {""}))
            problem = f"{quoted(provider)} has no {feature}, so {labels(lacking)} went unsupported"
            fix = f"Configure a model that has it, or name only other providers in {_requirement(case)}"
            reasons.append(missing(problem, fix, provider=provider))
        else:
            reasons.append(_unmeasured(case, provider, _problem(case, provider, gap, lacking), lacking, pending))
    if reworded := [item for item in items if any(seen.row.ask_hash != item.test.ask_hash for seen in item.rows)]:
        problem = f"{quoted(provider)} answered an earlier wording of {labels(reworded)}"
        reasons.append(outdated(case, problem, rerun(case, provider, reworded), provider, reworded))
    reasons += _other_settings(case, provider, items, newest)
    reasons += _skipped(case, provider, [*items, *(item for lacking in gaps.values() for item in lacking)])
    return Evidence(items, reasons)


def missing(
    problem: str, fix: str, *, pending: bool = False, provider: str | None = None, needs_run: bool = False
) -> Reason:
    if pending:
        return Reason("WARN", "missing", problem, _AFTER_MERGE, provider)
    return Reason("FAIL", "missing", problem, fix, provider, needs_run)


def outdated(case: Case, problem: str, fix: str, provider: str, items: Iterable[Item]) -> Reason:
    """For rows from before their test was edited. They still count, so that no edit hides a value over its limit."""
    edited = case.pending.edited | case.pending.tests
    is_new = provider in case.pending.providers
    pending = is_new or all((item.suite, item.test.name) in edited for item in items)
    return missing(problem, fix, pending=pending, provider=provider)


def without(
    case: Case, provider: str, evidence: Evidence, problem: str, unusable: Callable[[Measurement], bool]
) -> tuple[list[Item], list[Reason]]:
    """The evidence less the tests that have an `unusable` row, which the reasons report as missing."""
    reasons = list(evidence.reasons)
    if lacking := having(evidence.items, unusable):
        pending = all(case.pending.excuses(provider, item, "error") for item in lacking)
        reasons.append(_unmeasured(case, provider, f"{quoted(provider)} {problem} {labels(lacking)}", lacking, pending))
    return [item for item in evidence.items if not having([item], unusable)], reasons


def having(items: Iterable[Item], trait: Callable[[Measurement], bool]) -> list[Item]:
    return [item for item in items if any(trait(seen.row) for seen in item.rows)]


def timed_out(row: Measurement) -> bool:
    return row.status == "timeout"


def show_command(provider: str, item: Item) -> str:
    return quoted(shlex.join(["merlin", "show", provider, item.suite, item.test.name]))


def labels(items: Iterable[Item]) -> str:
    return listed(item.label for item in items)


def rerun(case: Case, provider: str, items: Iterable[Item]) -> str:
    """How to measure `items` again."""
    return rerun_suites(case, provider, [item.suite for item in items])


def rerun_suites(case: Case, provider: str, suites: Iterable[str]) -> str:
    command = quoted(bench_command([provider], dict.fromkeys(suites)))
    if provider in case.config.providers:
        return f"Run {command}"
    if problem := case.config.ambiguity(provider):
        return problem
    others = f" ({listed(case.config.providers)})" if case.config.providers else ""
    return f"Add this provider to `fledge.toml` and run {command}, or name only others{others} in {_requirement(case)}"


def unreadable(case: Case, paths: Iterable[str], provider: str | None = None) -> list[Reason]:
    """Failures for files that could be the evidence."""
    reasons, faults = [], {path: case.finder.archive.faults[path] for path in paths}
    if newer := [path for path, fault in faults.items() if isinstance(fault, NewerFormatError)]:
        problem = f"Evidence is in a newer format than this merlin reads: {listed(map(case.source, newer))}"
        reasons.append(missing(problem, "Run `pip install --upgrade merlin-site` to upgrade", provider=provider))
    if damaged := [path for path in faults if path not in newer]:
        problem = f"Evidence cannot be read: {listed(map(case.source, damaged))}"
        reasons.append(missing(problem, "Restore it from git, or delete it", provider=provider))
    return reasons


def _unmeasured(case: Case, provider: str, problem: str, items: list[Item], pending: bool) -> Reason:
    """A failure that running `items` again would mend."""
    can_run = provider in case.config.providers
    return missing(problem, rerun(case, provider, items), pending=pending, provider=provider, needs_run=can_run)


def _requirement(case: Case) -> str:
    """The setting that now chooses the providers. The variable and its flag override the key."""
    return f"`{PROVIDERS}` or `{FLAGS[PROVIDERS]}`" if case.inputs.required_providers else "`required_providers`"


def _gap(case: Case, provider: str, item: Item, newest: SetUp | None) -> Gap | None:
    configured = case.config.providers.get(provider)
    statuses = {seen.row.status for seen in item.rows}
    if not item.rows:
        return "absent"
    if configured and any(seen.result.model.requested != configured.model for seen in item.rows):
        return "model"
    if any(change.what not in GENERATION_KEYS for change in item.changes_to(newest)):
        return "setup"
    if any(case.is_too_old(seen.at) for seen in item.rows):
        return "old"
    if "error" in statuses:
        return "error"
    return "unsupported" if "unsupported" in statuses else None


def _problem(case: Case, provider: str, gap: Gap, items: list[Item]) -> str:
    name, tests = quoted(provider), labels(items)
    rows = [seen for item in items for seen in item.rows]
    if gap == "absent":
        return f"{name} has no result for {tests}"
    if gap == "model":
        model = case.config.providers[provider].model
        others = listed(seen.result.model.requested for seen in rows if seen.result.model.requested != model)
        return f"{name} is now the model {quoted(model)}, but {others} answered {tests}"
    if gap == "setup":
        changes = items[0].changes_to(case.finder.history.setup(provider))
        return f"{name} has not run {tests} since its {changes_text(changes)}"
    if gap == "old":
        oldest, days = min(seen.at for seen in rows), case.config.gate.max_age_days
        return f"{name} ran {tests} on {oldest:%Y-%m-%d}, longer ago than `max_age_days = {days:g}` allows"
    error = next(seen.row.error for seen in rows if seen.row.status == "error")
    return f"{name} had an error on {tests}" + (f": {quoted(error)}" if error else "")


def _other_settings(case: Case, provider: str, items: list[Item], newest: SetUp | None) -> list[Reason]:
    """Results made with other settings than today's, since thinking, for one, makes a model slower."""
    configured = case.config.providers.get(provider)
    keys = {}
    for item in items:
        changes = reconfigured(item.rows[-1].result.settings, configured) if configured else item.changes_to(newest)
        keys[item.label] = [change.what for change in changes]
    if not (stale := [item for item in items if keys[item.label]]):
        return []
    changed = listed(key for item in stale for key in keys[item.label])
    problem = f"{quoted(provider)} ran {labels(stale)} with other {changed} than it has now"
    pending = all(case.pending.excuses(provider, item, "setup") for item in stale)
    return [_unmeasured(case, provider, problem, stale, pending)]


def _skipped(case: Case, provider: str, items: list[Item]) -> list[Reason]:
    """The newest skip note that is newer than some of the evidence it covers."""
    for suite in dict.fromkeys(item.suite for item in items):
        times = [max((seen.at for seen in item.rows), default=None) for item in items if item.suite == suite]
        after = None if None in times else min(time for time in times if time)
        if skip := case.finder.newest_skip(provider, suite, after):
            problem = f"{quoted(provider)} was skipped on {skip.started_at:%Y-%m-%d}, and not measured since"
            return [Reason("WARN", "doubt", f"{problem}: {quoted(skip.public_reason)}", rerun(case, provider, items))]
        if after and (paths := case.finder.unreadable_skips(provider, after)):
            problem = f"A skip note newer than the evidence cannot be read: {listed(map(case.source, paths))}"
            return [Reason("WARN", "doubt", problem, "Restore it from git, or delete it")]
    return []
