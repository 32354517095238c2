"""`merlin verify`: time the verify command."""

from statistics import median

import click

from merlin_site.cli.options import json_option, pass_config
from merlin_site.config.settings import Config
from merlin_site.gate.verification import verify
from merlin_site.system.files import shown
from merlin_site.text import units
from merlin_site.text.terminal import print_json, say


@click.command("verify")
@click.option("--runs", type=click.IntRange(1, 1000), default=3, show_default=True, help="How many samples to take.")
@json_option
@pass_config
def command(config: Config, runs: int, as_json: bool) -> None:
    """Time the verify command, and record the samples for the gate.

    The command is verify_command in [merlin.gate]: by default `merlin check`, then `merlin site build`.
    If it fails, nothing is recorded.

    \b
    merlin verify           three samples
    merlin verify --runs 5  a steadier median
    """
    record, file = verify(config, runs)
    middle = median(record.samples_ms)
    if as_json:
        print_json(
            {"command": record.command, "samples_ms": record.samples_ms, "median_ms": middle, "file": shown(file)}
        )
    else:
        say(f"Median of {units.plural(runs, 'run')}: {units.duration(middle)}. Recorded in {shown(file)}")
