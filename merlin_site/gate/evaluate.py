"""Evaluates the gate: the SLOs, the comparison with a base revision, and the waiver."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC

from msgspec.structs import replace

from merlin_site.config.settings import Config, Gate
from merlin_site.errors import refuse_unknown
from merlin_site.gate import change, scope, waivers
from merlin_site.gate.base_revision import read_base
from merlin_site.gate.inputs import Inputs
from merlin_site.gate.objectives import measure
from merlin_site.gate.outcome import FallenTest, Metric, Outcome
from merlin_site.gate.reasons import listed
from merlin_site.gate.slos import enabled
from merlin_site.gate.usable_rows import Case, admit
from merlin_site.results.archive import Archive
from merlin_site.results.validation import NewerFormatError
from merlin_site.suites.records import Suite


def evaluate(config: Config, suites: Mapping[str, Suite], archive: Archive, inputs: Inputs) -> Outcome:
    """`suites` holds at least those that `scope.load_gate_suites` gives."""
    case = scope.open_case(config, suites, archive, inputs)
    strict = inputs.strict_waivers or config.gate.strict_waivers
    if inputs.base is None:
        return _with_waiver(case, _outcome(case), strict=strict)
    base = read_base(config, inputs.base)
    case = replace(case, pending=change.pending(case, base))
    outcome = change.compare(case, base, _outcome(case))
    if base.config.gate.strict_waivers and not strict:
        strict = True
        if _with_waiver(case, outcome, strict=False).status != _with_waiver(case, outcome, strict=True).status:
            outcome = change.blame_strictness(outcome)
    return _with_waiver(case, outcome, strict=strict)


def _outcome(case: Case) -> Outcome:
    turned_off = [slo for slo in enabled(Gate()) if slo not in enabled(case.config.gate)]
    metrics = tuple(measure(case))
    _refuse_unknown_providers(case, metrics)
    return Outcome(
        metrics=metrics,
        off=tuple(slo.name for slo in turned_off),
        regressions=tuple(_fallen_tests(case)),
        notices=tuple(_notices(case)),
        at=case.finder.history.now,
    )


def _refuse_unknown_providers(case: Case, metrics: Sequence[Metric]) -> None:
    """A mistyped name fails for lack of evidence, unless no SLO that is on asks for any."""
    tried = case.finder.history.with_trials().providers
    known = [*case.config.providers, *case.finder.providers(case.config.providers), *tried]
    lacking = {reason.provider for metric in metrics for reason in metric.reasons}
    unasked = [name for name in case.providers if name not in lacking]
    refuse_unknown("provider", unasked, known, "the gate requires the ")


def _with_waiver(case: Case, outcome: Outcome, *, strict: bool) -> Outcome:
    if case.inputs.waiver is None:
        return outcome
    today = case.finder.history.now.astimezone(UTC).date()
    names = {*case.providers, *case.config.providers, *case.config.parents.values()}
    providers = {name: case.config.expanded([name]) for name in names}
    return replace(outcome, waiver=waivers.rule(case.inputs.waiver, outcome.failures, providers, today, strict=strict))


def _fallen_tests(case: Case) -> Iterator[FallenTest]:
    for provider in case.providers:
        for item in admit(case, provider, scope.needed_tests(case, provider)).items:
            failed = [seen for seen in item.rows if seen.row.status in ("fail", "timeout")]
            if failed and item.previous and all(seen.row.status == "pass" for seen in item.previous):
                source, passed_at = case.source(failed[0].path), item.previous[-1].at
                yield FallenTest(provider, item.suite, item.test.name, source, passed_at)


def _notices(case: Case) -> Iterator[str]:
    if ahead := [case.source(entry.path) for entry in case.finder.history.future]:
        yield f"Dated in the future, so not counted as evidence; check that machine's clock: {listed(ahead)}"
    if not case.inputs.required_providers and not case.config.gate.required_providers:
        known = case.config.providers
        skipped = [name for name in case.finder.providers(known, skipped=True) if name in known]
        if unseen := [name for name in skipped if name not in case.providers]:
            yield f"Skipped in every run, so not evaluated unless `required_providers` names it: {listed(unseen)}"
    archive = case.finder.archive
    newer = [path for path, fault in sorted(archive.faults.items()) if isinstance(fault, NewerFormatError)]
    if newer:
        yield f"In a newer format, so upgrade merlin-site: {listed(map(case.source, newer))}"
    if damaged := sorted(archive.faults.keys() - newer):
        yield f"Unreadable, so restore or delete: {listed(map(case.source, damaged))}"
    if archive.strays:
        yield f"Passed over JSON outside run folders: {listed(map(case.source, archive.strays))}"
