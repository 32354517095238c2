"""`merlin gate`: evaluate the performance gate."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click
from msgspec.structs import replace

from merlin_site.cli import project_option
from merlin_site.cli.options import json_option
from merlin_site.config.loading import load_config, project_root
from merlin_site.config.settings import Config
from merlin_site.errors import UserError
from merlin_site.gate.evaluate import evaluate
from merlin_site.gate.inputs import FLAGS, PROVIDERS, REPORT, TTFT, VERIFY, WAIVER, WAIVER_FILE, Inputs, setting
from merlin_site.gate.outcome import Outcome
from merlin_site.gate.scope import load_gate_suites
from merlin_site.github import gate_summary
from merlin_site.reports import gate as report
from merlin_site.results.public_archive import PublicArchive
from merlin_site.system.files import shown
from merlin_site.text.terminal import note, print_json

REPORT_FILE = "performance-report.md"


@click.command("gate")
@click.option(FLAGS[PROVIDERS], PROVIDERS, multiple=True, metavar="A,B", help=f"Evaluate just these. [{PROVIDERS}]")
@click.option(FLAGS[VERIFY], VERIFY, multiple=True, metavar="MS,MS", help=f"Verify timings. [{VERIFY}]")
@click.option(FLAGS[TTFT], TTFT, multiple=True, metavar="MS,MS", help=f"Times to first token. [{TTFT}]")
@click.option(FLAGS[REPORT], REPORT, metavar="FILE", help=f"Default: {REPORT_FILE} in the project. [{REPORT}]")
@click.option(FLAGS[WAIVER], WAIVER, metavar="FILE", help=f"Default: {WAIVER_FILE} in the project. [{WAIVER}]")
@click.option("--strict-waivers", is_flag=True, help="A waiver that states no scope waives nothing.")
@click.option("--base", metavar="REF", default="", help="Judge the working tree as a change to this git revision.")
@json_option
@project_option
@click.pass_context
def command(
    ctx: click.Context,
    /,
    project: Path | None,
    strict_waivers: bool,
    base: str,
    as_json: bool,
    **given: str | tuple[str, ...] | None,
) -> None:
    """Evaluate the SLOs on the stored results, and write a Markdown report.

    Exits 1 when anything fails without a waiver. Needs no key, model or network.
    A flag wins over its variable, shown in brackets.

    \b
    merlin bench --gate && merlin verify  measure what the gate needs
    merlin gate                           is this release good enough?
    merlin gate --base origin/main        the same, for a pull request
    """
    flags = {variable: ",".join(value) if isinstance(value, tuple) else value for variable, value in given.items()}
    project = project or ctx.find_root().params["project"]
    # Not `pass_config`: a faulty configuration, too, must replace the last report.
    report_path = Path(setting(REPORT, flags) or project_root(project) / REPORT_FILE)
    try:
        with _reporting_errors(report_path):
            config = load_config(project)
            inputs = replace(Inputs.from_environment(flags), strict_waivers=strict_waivers, base=base.strip() or None)
        outcome = run_gate(config, inputs, report_path, as_json=as_json)
    except UserError as error:
        gate_summary.announce_error(str(error), report.render_error(str(error)))
        raise
    gate_summary.announce(outcome, report.render(outcome), err=as_json)
    ctx.exit(1 if outcome.status == "FAIL" else 0)


def run_gate(config: Config, inputs: Inputs, report_path: Path, *, as_json: bool = False) -> Outcome:
    inputs = inputs.with_project_waiver(config.root)
    with _reporting_errors(report_path):
        suites = load_gate_suites(config)
        outcome = evaluate(config, suites, PublicArchive(config.results_dir, suites), inputs)
        _write(report_path, report.render(outcome))
    if as_json:
        _print_json(outcome)
    else:
        report.print_summary(outcome)
    note(f"Report: {shown(report_path)}")
    return outcome


@contextmanager
def _reporting_errors(report_path: Path) -> Iterator[None]:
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
