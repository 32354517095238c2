"""The `merlin` command. Each subcommand is the `command` of a module here, imported only when it runs."""

import atexit
import gc
import importlib
import io
import sys
from pathlib import Path
from typing import Any

import click

from merlin_site import __version__
from merlin_site.errors import UserError
from merlin_site.text.terminal import note

COMMANDS = {
    "demo": "Hold a short night of trials on small real models.",
    "init": "Lay out a new benchmark repository.",
    "doctor": "Say what is ready and what is not, each with its fix.",
    "suites": "List the suites.",
    "import": "Make a suite from your own work.",
    "check": "Validate configuration, suites and results.",
    "plan": "Write a run's plan without running it.",
    "bench": "Run suites against models, or show their history.",
    "trial": "Try a model against each role's holder, until the verdict is known.",
    "speed": "Measure speed, memory and recall at several sizes of context.",
    "show": "Show the newest prompts, replies and verdicts.",
    "why": "Sort a model's failures by cause, and name the settings that would cure them.",
    "compare": "Compare two providers on the tests that both ran.",
    "roster": "Say for each role whether to swap its model.",
    "regrade": "Apply today's checks to stored replies.",
    "verify": "Time the verify command and record the samples.",
    "gate": "Evaluate the performance gate and write its report.",
    "site": "Build or serve the site.",
    "publish": "Commit new results and push them.",
    "actions": "Do one step of the GitHub workflows.",
}
_OBJECTS_PER_COLLECTION = 200_000


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        # Modules and rows live until the end, so looking for garbage among them often, and at exit, only takes time.
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        atexit.register(gc.freeze)
        # httpx would import its own command line, and much of rich and pygments with it. It does without, if it must.
        sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
        try:
            return super().invoke(ctx)
        except UserError as error:
            note(str(error))
            ctx.exit(error.exit_status)
        except BrokenPipeError:
            raise
        except OSError as error:
            note(f"{error.filename or 'merlin'}: {error.strerror or error}; check the path, permissions and free space")
            ctx.exit(1)
        except KeyboardInterrupt:
            note("Interrupted.")
            ctx.exit(130)


project_option = click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    callback=lambda ctx, _, folder: folder or ctx.find_root().params.get("project"),  # It may precede the command.
    help="The folder that holds fledge.toml. Default: the current folder, or the nearest above it that has one.",
)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="merlin")
@project_option
def main(project: Path | None) -> None:
    """Which model is worth using, and is this release good enough?

    \b
    merlin demo                       see a night of trials on small models
    merlin bench --model llama3.2:3b  benchmark a model that Ollama holds
    merlin trial qwen3:4b --pull      decide whether a new model should take a role
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
