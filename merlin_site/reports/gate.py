"""The gate's report, for the terminal and as Markdown, and the tables that the site shares with it."""

from merlin_site.gate.inputs import WAIVER_FILE
from merlin_site.gate.outcome import LIMIT_KEYS, Metric, Outcome
from merlin_site.reports.table import Cell, Table, Text
from merlin_site.reports.templating import render_markdown
from merlin_site.text import units
from merlin_site.text.escaping import one_line
from merlin_site.text.terminal import note, say


def render(outcome: Outcome) -> str:
    words = {"headline": headline(outcome), "next_steps": next_steps(outcome)}
    return render_markdown("reports", "gate.md.j2", outcome=outcome, verdict_cells=verdict_cells, **words)


def render_error(problem: str) -> str:
    """The report of a gate that could not be evaluated."""
    return render_markdown("reports", "gate_error.md.j2", problem=problem)


def print_summary(outcome: Outcome) -> None:
    say(f"Performance gate: {outcome.status}. {headline(outcome)}\n")
    Table(map(verdict_cells, outcome.metrics)).print()
    for metric in (*outcome.failures, *outcome.warnings, *outcome.remarks):
        say(f"\n{metric.status} {one_line(metric.title)}")
        for reason in metric.reasons:
            say(f"  {one_line(reason.text)}")
    for step in next_steps(outcome):
        say(f"\n{step}")
    if outcome.waiver:
        say(f"\nWaiver {one_line(outcome.waiver.path)}")
        for remark in outcome.waiver.remarks:
            say(f"  {one_line(remark)}.")
    for notice in outcome.notices:
        note(notice)


def headline(outcome: Outcome) -> str:
    failures, warnings = len(outcome.failures), len(outcome.warnings)
    counts = f"{units.plural(failures, 'failure')}, {units.plural(warnings, 'warning')}"
    consequence = {"FAIL": "The release is stopped", "WAIVED": "A waiver lets the release go ahead"}
    return f"{consequence.get(outcome.status, 'The release may go ahead')}: {counts}."


def next_steps(outcome: Outcome) -> list[str]:
    """What mends several failures at once, and how to release in spite of them."""
    stopping = [metric for metric in outcome.failures if not outcome.is_waived(metric)]
    failures = [metric for metric in stopping if metric.id in LIMIT_KEYS]
    steps = []
    if sum(any(reason.needs_run for reason in metric.reasons) for metric in failures) > 1:
        steps.append("Evidence is missing: `merlin bench --gate` runs every test that the gate needs.")
    if failures and outcome.change:
        steps.append(
            "The gate judges recorded results, so a failure stops a change that did not cause it, too."
            " If this change is the cure, commit new results or a waiver with it."
            " To raise a limit or drop a provider instead, it needs a waiver with `Scope: Gate settings`."
        )
    if stopping and not outcome.waiver:
        scope = ", ".join(dict.fromkeys(metric.name for metric in stopping))
        steps.append(
            f"To release anyway, write `{WAIVER_FILE}` with the lines `Release manager: NAME` and `Scope: {scope}`,"
            " and give it a last day with `Expires: YYYY-MM-DD`."
        )
    return steps


def verdict_cells(metric: Metric) -> list[Cell]:
    return [
        Text("SLO", metric.name),
        Text("Provider", names=[metric.provider] if metric.provider else []),
        Text("Status", metric.status, badge=metric.status.lower()),
        Cell("Value", metric.value_text),
        Cell("Limit", metric.limit_text),
    ]
