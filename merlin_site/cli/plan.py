"""`merlin plan`."""

import click

from merlin_site.cli.options import json_option, pass_config
from merlin_site.cli.selectors import selector_options
from merlin_site.cli.work_table import print_work
from merlin_site.config import Config
from merlin_site.runner.benchmark import Request, write_plan
from merlin_site.runner.selection import Selectors


@click.command("plan")
@selector_options
@json_option
@pass_config
def command(config: Config, selectors: Selectors, pull: bool, resume: str | None, as_json: bool) -> None:
    """Write a run's plan without running it.

    Any number of machines can then fill the one run. With --resume, nothing is written and no provider is
    contacted: it lists what the run still lacks.

    \b
    merlin plan --campaign hercules
    merlin bench --resume RUN --provider llama3.2:3b
    """
    pending = write_plan(config, Request(selectors=selectors, pull=pull, resume=resume))
    print_work(config, pending.run, pending.work, as_json)
