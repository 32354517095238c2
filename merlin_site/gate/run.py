"""Runs the gate for a person: writes the report and prints the verdict with its reasons."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from merlin_site.config import Config
from merlin_site.errors import UserError
from merlin_site.escaping import one_line
from merlin_site.files import shown
from merlin_site.gate import report
from merlin_site.gate.evaluate import evaluate
from merlin_site.gate.inputs import Inputs
from merlin_site.gate.outcome import Outcome
from merlin_site.gate.scope import load_gate_suites
from merlin_site.results.archive import Archive
from merlin_site.terminal import note, print_json, print_table, say

REPORT_FILE = "performance-report.md"


def run_gate(config: Config, inputs: Inputs, report_path: Path, *, as_json: bool = False) -> Outcome:
    inputs = inputs.with_project_waiver(config.root)
    with reporting_errors(report_path):
        outcome = evaluate(config, load_gate_suites(config), Archive(config.results_dir), inputs)
        _write(report_path, report.render(outcome))
    (_print_json if as_json else _print_summary)(outcome)
    note(f"Report: {shown(report_path)}")
    return outcome


@contextmanager
def reporting_errors(report_path: Path) -> Iterator[None]:
    """If the gate stops with an error, replaces the earlier report, which might still say PASS."""
    try:
        yield
    except BaseException as error:
        with suppress(UserError):
            _write(report_path, report.render_error(str(error) or "Interrupted."))
        raise


def _write(path: Path, text: str) -> None:
    # In place, since the path may be a link or a device such as /dev/stdout.
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        raise UserError(f"{shown(path)}: {error.strerror}; give --report a file that can be written") from error


def _print_json(outcome: Outcome) -> None:
    metrics = [
        {key: getattr(metric, key) for key in ("id", "provider", "status", "value", "limit")}
        for metric in outcome.metrics
    ]
    keys = ("provider", "worse", "better", "p", "before", "after", "changes", "earlier_run", "run")
    regressions = [{key: getattr(m.regression, key) for key in keys} for m in outcome.metrics if m.regression]
    print_json({"status": outcome.status, "metrics": metrics, "regressions": regressions})


def _print_summary(outcome: Outcome) -> None:
    say(f"Performance gate: {outcome.status}. {report.headline(outcome)}\n")
    rows = [(m.name, m.provider or "—", m.status, m.value_text, m.limit_text) for m in outcome.metrics]
    print_table(("SLO", "Provider", "Status", "Value", "Limit"), rows, text_columns=3)
    for metric in (*outcome.failures, *outcome.warnings, *outcome.remarks):
        say(f"\n{metric.status} {one_line(metric.title)}")
        for finding in metric.findings:
            say(f"  {one_line(finding.text)}")
    for step in report.next_steps(outcome):
        say(f"\n{step}")
    if outcome.waiver:
        say(f"\nWaiver {one_line(outcome.waiver.path)}")
        for remark in outcome.waiver.remarks:
            say(f"  {one_line(remark)}.")
    for notice in outcome.notices:
        note(notice)
