"""`merlin plan`."""

import click

from merlin_site.cli.options import json_option, pass_config
from merlin_site.cli.selectors import selector_options
from merlin_site.config.settings import Config
from merlin_site.providers.address import key_variable
from merlin_site.reports.work import last_times, work_table
from merlin_site.results.status import Item, suites_of
from merlin_site.runner.benchmark import Pending, Request, write_plan
from merlin_site.runner.selection import Selectors
from merlin_site.runner.session import Options
from merlin_site.text import units
from merlin_site.text.terminal import print_json, say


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
    request = Request(selectors=selectors, options=Options(pull=pull), resume=resume)
    print_work(config, write_plan(config, request), as_json)


def print_work(config: Config, pending: Pending, as_json: bool) -> None:
    work = pending.work
    times = last_times(config, work) if work else {}
    if as_json:
        providers = [_as_json(config, name, items, times[name]) for name, items in work.items()]
        print_json({"run": pending.run if work else None, "providers": providers})
    elif not work:
        say("Nothing to run.")
    else:
        if pending.run:
            say(f"Run {pending.run}")
        work_table(work, times).print()


def _as_json(config: Config, name: str, items: list[Item], times: list[float | None]) -> dict[str, object]:
    provider = config.providers.get(name)
    return {
        "name": name,
        "runner": provider.runner_labels if provider else (),
        "api_key_env": key_variable(provider) if provider else None,
        "suites": suites_of(items),
        "tests": len(items),
        "last_time_ms": units.total(times),
    }
