"""`merlin gate`: evaluate the performance gate."""

from pathlib import Path

import click
from msgspec.structs import replace

from merlin_site.cli import project_option
from merlin_site.cli.options import json_option
from merlin_site.config import FILE, load_config
from merlin_site.errors import UserError
from merlin_site.gate import actions
from merlin_site.gate.inputs import FLAGS, PROVIDERS, REPORT, TTFT, VERIFY, WAIVER, WAIVER_FILE, Inputs, setting
from merlin_site.gate.run import REPORT_FILE, reporting_errors, run_gate


@click.command("gate")
@click.option(FLAGS[PROVIDERS], PROVIDERS, multiple=True, metavar="A,B", help=f"Evaluate just these. [{PROVIDERS}]")
@click.option(FLAGS[VERIFY], VERIFY, multiple=True, metavar="MS,MS", help=f"Verify timings. [{VERIFY}]")
@click.option(FLAGS[TTFT], TTFT, multiple=True, metavar="MS,MS", help=f"Times to first token. [{TTFT}]")
@click.option(FLAGS[REPORT], REPORT, metavar="FILE", help=f"Default: {REPORT_FILE} in the project. [{REPORT}]")
@click.option(FLAGS[WAIVER], WAIVER, metavar="FILE", help=f"Default: {WAIVER_FILE} in the project. [{WAIVER}]")
@click.option("--strict-waivers", is_flag=True, help="Hold a waiver to its scope and its expiry date.")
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
    report_path = Path(setting(REPORT, flags) or _root(project) / REPORT_FILE)
    try:
        with reporting_errors(report_path):
            config = load_config(project)
            inputs = replace(Inputs.from_environment(flags), strict_waivers=strict_waivers, base=base.strip() or None)
        outcome = run_gate(config, inputs, report_path, as_json=as_json)
    except UserError as error:
        actions.announce_error(str(error))
        raise
    actions.announce(outcome, err=as_json)
    ctx.exit(1 if outcome.status == "FAIL" else 0)


def _root(project: Path | None) -> Path:
    here = Path.cwd()
    return project or next((folder for folder in (here, *here.parents) if (folder / FILE).exists()), here)
