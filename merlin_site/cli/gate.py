"""`merlin gate`: evaluate the performance gate."""

from contextlib import suppress
from pathlib import Path
from typing import Any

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
def command(project: Path | None, strict_waivers: bool, base: str, as_json: bool, **given: Any) -> None:
    """Evaluate the SLOs on the stored results, and write a Markdown report.

    Exits 1 when anything fails without a waiver. Needs no key, model or network.
    A flag wins over its variable, shown in brackets.

    \b
    merlin bench --gate && merlin verify  measure what the gate needs
    merlin gate                           is this release good enough?
    merlin gate --base origin/main        the same, for a pull request
    """
    flags = {name: ",".join(value) if isinstance(value, tuple) else value for name, value in given.items() if value}
    report_path = Path(setting(REPORT, flags) or project_root(project) / REPORT_FILE)
    try:
        config = load_config(project)  # Not `pass_config`: a faulty configuration, too, must replace the last report.
        inputs = replace(Inputs.from_environment(flags), strict_waivers=strict_waivers, base=base.strip() or None)
        outcome = write_report(config, inputs, report_path)
    except BaseException as error:
        failed = report.render_error(str(error) or "Interrupted.")
        with suppress(UserError):
            _write(report_path, failed)  # The earlier report might still say PASS.
        if isinstance(error, UserError):
            gate_summary.announce_error(str(error), failed)
        raise
    if as_json:
        _print_json(outcome)
    else:
        report.print_summary(outcome)
    note(f"Report: {shown(report_path)}")
    gate_summary.announce(outcome, report.render(outcome), err=as_json)
    raise SystemExit(1 if outcome.status == "FAIL" else 0)


def write_report(config: Config, inputs: Inputs, path: Path) -> Outcome:
    suites = load_gate_suites(config)
    archive = PublicArchive(config.results_dir, suites)
    outcome = evaluate(config, suites, archive, inputs.with_project_waiver(config.root))
    _write(path, report.render(outcome))
    return outcome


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
