"""The SLO on the share of the gate's tests that a provider passes."""

from statistics import fmean

from merlin_site.gate.admission import Case, Evidence, Item, labels, without
from merlin_site.gate.findings import Finding, quoted
from merlin_site.gate.slos.definition import Blame, Reading, Slo, Unit, each_provider


def _measure(case: Case, provider: str, evidence: Evidence) -> Reading:
    items, findings = without(case, provider, evidence, "had no sandbox to grade", lambda row: row.status == "ungraded")
    if changed := list(filter(_has_other_checks, items)):
        problem = f"{quoted(provider)} was graded by earlier checks on {labels(changed)}"
        findings.append(Finding("WARN", "doubt", problem, "Run `merlin regrade`"))
    rates = [fmean(seen.row.status == "pass" for seen in item.rows) for item in items]
    return Reading(provider=provider, value=fmean(rates) if rates else None, items=items, findings=findings)


def _has_other_checks(item: Item) -> bool:
    return any(seen.row.ask_hash == item.test.ask_hash and seen.row.hash != item.test.hash for seen in item.rows)


SLO = Slo(
    id="pass_rate",
    name="Pass rate",
    key="min_pass_rate",
    tests="all",
    measure=each_provider(_measure),
    unit=Unit("{}%", scale=100),
    is_floor=True,
    blame=Blame("Not passed", lambda row, _: row.status != "pass"),
)
