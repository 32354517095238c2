"""`merlin doctor`."""

import click

from merlin_site.cli.options import json_option, names_option, pass_config
from merlin_site.config.settings import Config
from merlin_site.project.diagnosis import diagnose
from merlin_site.reports.table import Table, Text
from merlin_site.text.terminal import print_json


@click.command("doctor")
@names_option("-p", "--provider", "providers", help="Only these providers.")
@json_option
@pass_config
def command(config: Config, providers: tuple[str, ...], as_json: bool) -> None:
    """Say what is ready and what is not, each with its fix.

    It asks no model anything and downloads nothing. The exit status is 1 if something that a plain "merlin bench"
    needs is not ready.
    """
    findings = diagnose(config, providers)
    if as_json:
        print_json(findings)
    else:
        Table([Text("What", f.subject), Text("State", f.state), Text("Detail", f.detail)] for f in findings).print()
    if any(finding.state == "not ready" for finding in findings):
        raise SystemExit(1)
