"""The SLO on the share of the gate's tests that a provider passes."""

from collections import defaultdict
from statistics import fmean

from merlin_site.gate.reasons import Reason, quoted
from merlin_site.gate.slos.definition import Blame, Reading, Slo, Unit, each_provider
from merlin_site.gate.usable_rows import Case, Evidence, Item, having, labels, missing, outdated, without
from merlin_site.results.questions import question
from merlin_site.results.records import judges_text


def _measure(case: Case, provider: str, evidence: Evidence) -> Reading | None:
    if case.config.gate.min_pass_rate:
        return _rate(case, provider, evidence)
    # With a floor of 0, one pass is enough, so it is left to the other SLOs to say what evidence is missing.
    if not evidence.items:
        return None
    reading = _rate(case, provider, Evidence(evidence.items, []))
    passed = having((item for item in evidence.items if not _has_other_checks(item)), lambda row: row.status == "pass")
    if passed and any(reason.cause == "missing" for reason in (*evidence.reasons, *reading.reasons)):
        return Reading(provider=provider, text="some passed", items=passed)
    return reading


def _rate(case: Case, provider: str, evidence: Evidence) -> Reading:
    evidence = _after_judges(provider, evidence)
    items, reasons = without(case, provider, evidence, "had no sandbox to grade", lambda row: row.status == "ungraded")
    if changed := list(filter(_has_other_checks, items)):
        problem = f"{quoted(provider)} was graded by earlier checks on {labels(changed)}"
        reasons.append(outdated(case, problem, "Run `merlin regrade`", provider, changed))
    passes: dict[object, list[bool]] = defaultdict(list)
    for item in items:
        passes[question(item.rows[-1].row)] += [seen.row.status == "pass" for seen in item.rows]
    rates = [fmean(of_one_question) for of_one_question in passes.values()]
    return Reading(provider=provider, value=fmean(rates) if rates else None, items=items, reasons=reasons)


def _after_judges(provider: str, evidence: Evidence) -> Evidence:
    """The gate reads a judge's stored verdicts, and says so. It never asks for one that is missing."""
    unjudged = having(evidence.items, lambda row: row.status == "ungraded" and row.judged is not None)
    items, reasons = [item for item in evidence.items if not unjudged or item not in unjudged], [*evidence.reasons]
    if unjudged:
        problem = f"{quoted(provider)} has no judge's verdict on {labels(unjudged)}"
        reasons.append(missing(problem, "Run `merlin regrade --judge`", provider=provider))
    if judged := having(items, lambda row: row.judged is not None):
        marks = [seen.row.judged for item in judged for seen in item.rows if seen.row.judged]
        reasons.append(Reason("PASS", "doubt", f"This counts {labels(judged)} as {quoted(judges_text(marks))}"))
    return Evidence(items, reasons)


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
