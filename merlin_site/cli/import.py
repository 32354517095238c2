"""`merlin import`: makes a suite from the user's own work. Each importer is loaded only when its command runs."""

import shlex
from pathlib import Path

import click

from merlin_site.cli.options import names_option, pass_config
from merlin_site.config.settings import Config
from merlin_site.errors import RunError, refuse_unknown
from merlin_site.importers.draft import Draft
from merlin_site.text.terminal import say

_USUAL_TASKS = 200
_USUAL_TESTS = 1000
_name_option = click.option("--name", required=True, metavar="SUITE", help="The name of the new suite.")
_file_argument = click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))


@click.group()
def command() -> None:
    """Make a suite from your own work. It is a plain file that you can edit, and nothing is overwritten."""


@command.command("git")
@click.argument("repository", metavar="REPO", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--run", required=True, metavar="COMMAND", help="What runs the tests, from the folder REPO.")
@_name_option
@click.option("--breaks", is_flag=True, help="Break functions of today's code, in place of undoing commits.")
@click.option(
    "--level",
    "levels",
    type=click.IntRange(1, 4),
    multiple=True,
    metavar="N",
    help="Only these breaks: 1 a wrong operator, 2 a wrong value, 3 a missing statement, 4 a missing body.",
)
@names_option("--only", metavar="PATH", help="Take the code from these files or folders of REPO.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=_USUAL_TASKS,
    metavar="N",
    help=f"The most tasks. Default: {_USUAL_TASKS}.",
)
@click.option("--pattern", metavar="REGEX", help="For any other test runner, a line that shows that all tests passed.")
@pass_config
def from_git(
    config: Config,
    repository: Path,
    run: str,
    name: str,
    breaks: bool,
    levels: tuple[int, ...],
    only: tuple[str, ...],
    limit: int,
    pattern: str | None,
) -> None:
    """Make tasks from a repository that has tests, and prove each in the sandbox.

    It knows cargo test, pytest, python -m unittest, node --test and go test. The repository is only read, and Ctrl-C
    keeps the tasks proved so far.

    \b
    merlin import git ../app --run "pytest -q" --name app --breaks  mend a broken function
    merlin import git ../app --run "cargo test" --name history      redo a real commit
    """
    from merlin_site.importers.breaks import LEVELS
    from merlin_site.importers.repository import import_git

    if levels and not breaks:
        raise click.UsageError("--level chooses among breaks; add --breaks")
    draft, next_command = Draft(config, name), f"merlin trial MODEL --against OTHER --suite {shlex.quote(name)}"
    wanted = set(levels or LEVELS) if breaks else set()
    try:
        import_git(draft, repository, run, pattern=pattern, levels=wanted, only=only, limit=limit)
    except (KeyboardInterrupt, RunError):  # A sandbox that fails says nothing against the tasks proved so far.
        if len(draft):
            draft.save(next_command)
        raise
    draft.save(next_command)


@command.command("chats")
@_file_argument
@_name_option
@click.option("--judge", metavar="PROVIDER", help="Keep the replies in prose too, for this provider to grade.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=_USUAL_TESTS,
    metavar="N",
    help=f"The most tests, as an even sample of the log. Default: {_USUAL_TESTS}.",
)
@pass_config
def from_chats(config: Config, file: Path, name: str, judge: str | None, limit: int) -> None:
    """Make tests from a log of conversations, in OpenAI's or Anthropic's form, as JSON or JSON Lines.

    Each reply that calls a tool or is JSON becomes a test. What the log's own model did is the key.
    """
    from merlin_site.importers.chats import ChatImport

    refuse_unknown("provider", [judge] if judge else [], config.providers, "--judge: ")
    draft = Draft(config, name)
    # Unless it is named, no provider is sent the log.
    draft.suite = {"description": "Imported from a log of conversations.", "private": True, "default": False}
    draft.defaults = {"next_call": True}
    ChatImport(draft, judge).run(file, limit)
    if len(draft):
        say("The log's own model is the key: a test passes if a model does what that one did, right or wrong.")
    draft.save(f"merlin bench --suite {shlex.quote(name)} --model MODEL")


@command.command("promptfoo")
@_file_argument
@_name_option
@pass_config
def from_promptfoo(config: Config, file: Path, name: str) -> None:
    """Make a suite from a promptfoo configuration, and print its providers as TOML.

    A test with an assertion that merlin has no check for is left out, and named.
    """
    from merlin_site.importers.promptfoo import import_promptfoo

    draft = Draft(config, name)
    providers = import_promptfoo(file, config.root, draft)
    if providers and len(draft):
        say(f"Add the providers to fledge.toml:\n\n{providers}")
    draft.save(f"merlin bench --suite {shlex.quote(name)}")
