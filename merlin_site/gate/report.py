"""The gate's report, as Markdown that reads the same on GitHub and in MkDocs."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from merlin_site import units
from merlin_site.escaping import markdown_code, markdown_text
from merlin_site.gate.inputs import WAIVER_FILE
from merlin_site.gate.outcome import LIMIT_KEYS, Outcome


def render(outcome: Outcome) -> str:
    template = _templates().get_template("report.md.j2")
    return template.render(outcome=outcome, headline=headline(outcome), next_steps=next_steps(outcome))


def render_error(problem: str) -> str:
    """The report of a gate that could not be evaluated."""
    return _templates().get_template("error.md.j2").render(problem=problem)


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
    if sum(any(finding.needs_run for finding in metric.findings) for metric in failures) > 1:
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


def _prose(sentence: str) -> str:
    """One of the gate's own sentences."""
    parts = enumerate(sentence.split("`"))
    return "".join(markdown_code(part) if index % 2 else markdown_text(part) for index, part in parts)


@cache
def _templates() -> Environment:
    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    environment = Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters.update(code=markdown_code, prose=_prose, dollars=units.dollars, percent=units.percent)
    return environment
