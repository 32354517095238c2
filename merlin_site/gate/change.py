"""Judges a change against its base: what it does to the archive, and whether it passes only by asking less."""

import json
import shlex
from collections.abc import Container, Iterator
from pathlib import Path

from msgspec.structs import asdict, replace

from merlin_site.config.settings import FILE, Prices, Provider
from merlin_site.decisions.history import History
from merlin_site.errors import UserError
from merlin_site.gate import scope
from merlin_site.gate.base_revision import Base
from merlin_site.gate.objectives import measure
from merlin_site.gate.outcome import LIMIT_KEYS, BaseDiff, Metric, Outcome
from merlin_site.gate.reasons import Reason, listed, quoted
from merlin_site.gate.usable_rows import Case, Pending
from merlin_site.gate.verification import command_of
from merlin_site.results.validation import NewerFormatError, UnreadableError, decode_record, objection
from merlin_site.scores.regression import Regression
from merlin_site.suites.records import Test
from merlin_site.system.files import shown
from merlin_site.system.revisions import UNSHALLOW

_UNDO = "Put back what the change loosens, or have it waived under `Scope: Gate settings`"
_INERT_KEYS = {"label", "notes", "default", "suites", "size_gb", "tier", "baseline", *Prices.__struct_fields__}


def pending(case: Case, base: Base) -> Pending:
    """A run on the base branch measures only what the base needs, so anything more has to wait for the merge."""
    before, after = base.config, case.config
    evaluated = scope.evaluated_providers(before, case.finder, case.inputs)
    models = {name: (p.type, p.model) for name, p in before.providers.items()}
    edited = {name for name, p in after.providers.items() if (p.type, p.model) != models.get(name)}
    first_file = (after.root / FILE).exists() and base.revision.content((after.root / FILE).resolve()) is None
    first = not before.providers and (bool(after.providers) or first_file)
    retuned = {name for name, p in after.providers.items() if _calling(p) != _calling(before.providers.get(name, p))}
    return Pending(
        # A required name that no table defines can never be measured, so it fails even before the merge.
        providers=frozenset(edited | {name for name in after.providers if name not in evaluated}),
        tests=frozenset(_required(case) - _required(base)),
        retuned=frozenset(retuned),
        reworded=frozenset(key for key, old, new in _kept_tests(case, base) if old.ask_hash != new.ask_hash),
        edited=frozenset(key for key, old, new in _kept_tests(case, base) if old.hash != new.hash),
        base_files=frozenset(base.archive),
        providers_edited=first or bool(edited | retuned),
        verify=first or before.gate.verify_median_ms is False or command_of(before) != command_of(after),
    )


def compare(case: Case, base: Base, outcome: Outcome) -> Outcome:
    """`outcome` with the rows Archive and Gate settings, and with what the change adds."""
    added, edited, gone = _archive_changes(case, base)
    old_folder = base.config.results_dir.resolve()
    left = [path for path in gone if (old_folder / path).exists()]
    deleted = [path for path in gone if not (old_folder / path).exists()]
    # Without --overlay, git would also remove the results that the change adds.
    restore = ["git", "restore", "--overlay", "--source", base.revision.commit[:12], base.config.bench.results_dir]
    fix = f"Results are only ever added: run {quoted(shlex.join(restore))}"
    harmed = [
        Reason("FAIL", "change", f"This change {verb} {listed(map(case.source, paths))}", fix)
        for verb, paths in (("edits", edited), ("deletes", deleted))
        if paths
    ]
    loosened = list(_loosened(case, base, outcome)) if base.configured else []
    if left:
        fix = "Move all results to the new folder"
        loosened.append(Reason("FAIL", "change", f"The new `results_dir` leaves {listed(left)} behind", fix))
    notices = [*outcome.notices, *base.notices]
    if not base.revision.holds(old_folder):
        notices.append("The archive lies outside git, so its files were not compared")
    return replace(
        outcome,
        metrics=(
            *outcome.metrics,
            Metric(id="archive", reasons=tuple(harmed)),
            Metric(id="gate_settings", reasons=tuple(loosened)),
        ),
        notices=tuple(notices),
        change=BaseDiff(
            revision=base.revision.commit[:12],
            results=tuple(map(case.source, added)),
            waiver=_added_waiver(case.inputs.waiver, base),
            settings=tuple(_settings(case, base)) if base.configured else (),
        ),
    )


def blame_strictness(outcome: Outcome) -> Outcome:
    """For a change whose waiver holds only because it also turns strict waivers off."""
    *others, settings = outcome.metrics
    reason = Reason("FAIL", "change", "The waiver holds only because this change turns `strict_waivers` off", _UNDO)
    return replace(outcome, metrics=(*others, replace(settings, reasons=(*settings.reasons, reason))))


def _calling(provider: Provider) -> dict[str, object]:
    """The keys that can decide whether a run gets a reply."""
    return {key: value for key, value in asdict(provider).items() if key not in _INERT_KEYS}


def _kept_tests(case: Case, base: Base) -> Iterator[tuple[tuple[str, str], Test, Test]]:
    """Each test that both sides have: its suite and name, the base's version and today's."""
    for name in [name for name in base.suites if name in case.suites]:
        today = {test.name: test for test in case.suites[name].tests}
        yield from (((name, old.name), old, today[old.name]) for old in base.suites[name].tests if old.name in today)


def _required(side: Case | Base) -> set[tuple[str, str]]:
    gate = side.config.gate
    budgets = scope.budgeted(gate, side.suites)[0] if scope.needs_budgeted(gate) else {}
    tests = budgets | scope.whole(side.suites, scope.judged_suites(gate))
    return {(suite, test.name) for suite in tests for test in tests[suite]}


def _loosened(case: Case, base: Base, outcome: Outcome) -> Iterator[Reason]:
    """What passes now, but fails when today's archive is judged by the base's settings."""
    failing = {(metric.id, metric.provider) for metric in outcome.failures}
    still_on = {metric.id for metric in outcome.metrics}
    for stricter in _as_before(case, base):
        for metric in measure(stricter):
            failures = [reason for reason in metric.reasons if reason.status == "FAIL"]
            if metric.id in still_on:  # Correcting a misspelt suite's name does not loosen the gate.
                failures = [reason for reason in failures if reason.cause != "unknown_suite"]
            if failures and (metric.id, metric.provider) not in failing:
                failing.add((metric.id, metric.provider))
                problem = f"{metric.title} fails without this change's settings. {failures[0].problem}"
                yield Reason("FAIL", "change", problem, _UNDO)


def _as_before(case: Case, base: Base) -> Iterator[Case]:
    """The base's limits with every pairing of old or new tests and providers, so that one edit cannot hide another."""
    before, after = base.config, case.config
    case = replace(
        case,
        budget_caps={key: was for key, was, now in _budgets(case, base) if was < now},
        earlier_prices={name: old for name, old in before.providers.items() if any(asdict(old.prices).values())},
    )
    limits = {key: getattr(before.gate, key) for key in (*LIMIT_KEYS.values(), "max_age_days")}
    config = replace(after, gate=before.gate, providers=before.providers | after.providers)
    evaluated = scope.evaluated_providers(config, case.finder, case.inputs)
    # Today's suites leave out those of an SLO that the change turns off.
    for gate, suites in ((before.gate, base.suites), (replace(after.gate, **limits), {**base.suites, **case.suites})):
        for providers in dict.fromkeys([evaluated or case.providers, case.providers]):
            yield replace(case, config=replace(config, gate=gate), suites=suites, providers=providers)


def _budgets(case: Case, base: Base) -> Iterator[tuple[tuple[str, str], int, int]]:
    """The tests whose `expected_tool_calls` goes from one number to another."""
    for key, old, new in _kept_tests(case, base):
        was, now = old.expected_tool_calls, new.expected_tool_calls
        if was is not None and now is not None and was != now:
            yield key, was, now


def _settings(case: Case, base: Base) -> Iterator[str]:
    """In words, each change to a setting or a test that the gate reads."""
    before, after = base.config, case.config
    tables: list[tuple[str, object, object, tuple[str, ...]]] = [
        ("", before.gate, after.gate, before.gate.__struct_fields__),
        ("", before.bench, after.bench, before.bench.__struct_fields__),
    ]
    for name in [name for name in after.providers if name in before.providers]:
        keys = ("model", "baseline", *Prices.__struct_fields__)
        tables.append((f" of {quoted(name)}", before.providers[name], after.providers[name], keys))
    for owner, old, new, keys in tables:
        for key in keys:
            was, becomes = _value(getattr(old, key)), _value(getattr(new, key))
            if was != becomes:
                yield f"`{key}`{owner} goes from {was} to {becomes}"
    for name in case.providers:
        if accepted := _accepted_fall(case, base, name):
            yield f"moving the `baseline` of {quoted(name)} accepts {accepted.text}"
    for test, budget, new_budget in _budgets(case, base):
        yield f"`expected_tool_calls` of {quoted('/'.join(test))} goes from `{budget}` to `{new_budget}`"
    if edited := [test for test, was, now in _kept_tests(case, base) if was.hash != now.hash]:
        yield f"edited tests: {listed(map('/'.join, edited))}"
    if dropped := _required(base) - _required(case):
        yield f"no longer required: {listed(sorted(map('/'.join, dropped)))}"


def _accepted_fall(case: Case, base: Base, provider: str) -> Regression | None:
    """The regression that the change clears by moving the provider's `baseline`."""
    old, new = base.config.providers.get(provider), case.config.providers.get(provider)
    if not old or not new or old.baseline == new.baseline or case.finder.history.regression(provider):
        return None
    unmoved = replace(case.config, providers={provider: old})
    try:
        return History(unmoved, case.finder.archive, case.suites, now=case.finder.history.now).regression(provider)
    except UserError:  # The old baseline named no run, which this change corrects.
        return None


def _value(value: object) -> str:
    if value is None:
        return "unset"
    return quoted(json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value))


def _archive_changes(case: Case, base: Base) -> tuple[list[str], list[str], list[str]]:
    """The files added, edited and gone, from the archive's folder, which may have moved.

    Deleting or restoring a file that `check` found at fault is allowed, since there is no other way to mend it.
    """
    archive, revision, folder = case.finder.archive, base.revision, base.config.results_dir.resolve()
    files = base.archive
    present, moved = set(archive.paths), folder != archive.root.resolve()
    altered = set() if moved else revision.altered(folder)
    suspects = [path for path in files if moved or path not in present or path in altered]
    was = revision.git.read_blobs({path: files[path] for path in suspects})
    differing = [path for path in suspects if path not in present or not _same(archive.root / path, was[path])]
    harmed = [path for path in differing if _was_sound(was[path], path, files)]
    if harmed and revision.lacks_ancestor:
        problem = "in this shallow clone, results that the base has gained cannot be told from deleted ones"
        raise UserError(f"--base: {problem}; {UNSHALLOW}")
    added = (present - files.keys()) | (present.intersection(differing) - set(harmed))
    return (
        sorted(added) if revision.holds(archive.root.resolve()) else [],
        [path for path in harmed if path in present],
        [path for path in harmed if path not in present],
    )


def _was_sound(data: bytes, path: str, archive: Container[str]) -> bool:
    try:
        return objection(decode_record(data, path), path, archive) is None
    except UnreadableError as error:
        return isinstance(error, NewerFormatError)


def _same(path: Path, data: bytes | None) -> bool:
    """Whether the file holds `data`, ignoring the line ends that git may have converted."""
    try:
        return data is not None and path.read_bytes().replace(b"\r\n", b"\n") == data.replace(b"\r\n", b"\n")
    except OSError:
        return False


def _added_waiver(path: Path | None, base: Base) -> str | None:
    if path is None or not path.is_file() or not base.revision.holds(path.resolve()):
        return None
    return None if _same(path, base.revision.content(path.resolve())) else shown(path)
