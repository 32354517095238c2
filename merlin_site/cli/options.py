"""The options that several commands share."""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from merlin_site.cli import project_option
from merlin_site.config.loading import load_config
from merlin_site.config.settings import Config, split_names

if TYPE_CHECKING:
    from merlin_site.runner.judges import Panel

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
full_option = click.option("--full", is_flag=True, help="Print long prompts whole.")
scratch_option = click.option("--scratch", is_flag=True, help="Read the experiments of bench --scratch instead.")
judge_option = click.option(
    "--judge", is_flag=True, help="Call the judges of tests that have one, which may cost money."
)
unsafe_exec_option = click.option(
    "--unsafe-exec", is_flag=True, help="Where there is no sandbox, run model-written code unconfined."
)


def pass_config(function: Callable[..., None]) -> Callable[..., None]:
    """Adds `--project`, and passes the configuration first.

    Among the `providers` that a command is given, a sweep stands for its variants.
    """

    @project_option
    @functools.wraps(function)
    def with_config(project: Path | None, **options: Any) -> None:
        config = load_config(project)
        if "providers" in options:
            options["providers"] = config.expanded(options["providers"])
        if selectors := options.get("selectors"):
            options["selectors"] = replace(selectors, providers=config.expanded(selectors.providers))
        function(config, **options)

    return with_config


def resume_option(run: str) -> Callable[[Any], Any]:
    """Without a value it gives "", which stands for the newest unfinished run."""
    help = f"What is missing from {run}. Default: the newest that is unfinished."
    return click.option("--resume", is_flag=False, flag_value="", metavar="[RUN]", help=help)


def deadline_after(max_minutes: float | None) -> float | None:
    """The reading of `time.monotonic` at which `--max-minutes` is up."""
    if max_minutes and math.isnan(max_minutes):
        raise click.UsageError("--max-minutes takes a number above 0")
    return time.monotonic() + max_minutes * 60 if max_minutes else None


@contextlib.contextmanager
def judges_if(asked: bool, config: Config, unsafe_exec: bool, *, stores: bool) -> Iterator["Panel | None"]:
    """For `--judge`. Without it, nothing that could contact a provider is even imported."""
    if not asked:
        yield None
        return
    from merlin_site.runner.judges import Panel
    from merlin_site.runner.session import Options, Session

    with Session(config, Options(unsafe_exec=unsafe_exec)) as session, Panel(session, stores=stores) as panel:
        yield panel


def names_option(*flags: str, help: str, metavar: str = "NAME") -> Callable[[Any], Any]:
    """An option that may be repeated or comma-separated."""
    return click.option(*flags, multiple=True, metavar=metavar, help=help, callback=_names)


def _names(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    names = split_names(values)
    if values and not names:
        raise click.BadParameter("give at least one name, or leave the option out")
    return names
