"""Shows the gate's outcome in GitHub Actions: the step summary, and an annotation for each failure."""

import os

import click

from merlin_site.gate.outcome import Outcome
from merlin_site.text.escaping import one_line
from merlin_site.text.terminal import note

_SUMMARY_BYTES = 1_000_000
"""GitHub drops a summary over 1 MiB whole."""


def announce(outcome: Outcome, report: str, *, err: bool) -> None:
    """With `err`, annotations go to standard error, which GitHub also reads, so that `--json` stays valid."""
    _summarise(report)
    for metric in outcome.failures:
        message = " ".join(reason.text for reason in metric.reasons if reason.status == "FAIL")
        _annotate("warning" if outcome.is_waived(metric) else "error", metric.title, message, err=err)


def announce_error(problem: str, report: str) -> None:
    _summarise(report)
    _annotate("error", "Performance gate", problem, err=True)


def shortened(report: bytes, max_bytes: int, remark: str) -> bytes:
    """The whole lines that fit, and the `remark` if any do not."""
    if len(report) <= max_bytes:
        return report
    return report[:max_bytes].rpartition(b"\n")[0] + f"\n\n{remark}".encode()


def _summarise(markdown: str) -> None:
    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with open(path, "ab") as file:
            file.write(shortened(markdown.encode(), _SUMMARY_BYTES, "Cut short here; the report file is whole.\n"))
    except OSError as error:
        note(f"GITHUB_STEP_SUMMARY: {error.strerror}; the report file has the same text")


def _annotate(level: str, title: str, message: str, *, err: bool) -> None:
    if os.environ.get("GITHUB_ACTIONS") == "true":
        title = _escaped(title.replace("`", "")).replace(":", "%3A").replace(",", "%2C")
        click.echo(f"::{level} title={title}::{_escaped(message)}", err=err)


def _escaped(text: str) -> str:
    return one_line(text).replace("%", "%25")
