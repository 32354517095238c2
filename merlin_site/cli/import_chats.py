"""`merlin import chats`: makes tests from a log of conversations."""

import shlex
from pathlib import Path

import click

from merlin_site.cli.options import pass_config
from merlin_site.config.settings import Config
from merlin_site.errors import refuse_unknown
from merlin_site.text.terminal import say

_USUAL_LIMIT = 1000


@click.command("chats")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--name", required=True, metavar="SUITE", help="The name of the new suite.")
@click.option("--judge", metavar="PROVIDER", help="Keep the replies in prose too, for this provider to grade.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=_USUAL_LIMIT,
    metavar="N",
    help=f"The most tests, as an even sample of the log. Default: {_USUAL_LIMIT}.",
)
@pass_config
def command(config: Config, file: Path, name: str, judge: str | None, limit: int) -> None:
    """Make tests from a log of conversations, in OpenAI's or Anthropic's form, as JSON or JSON Lines.

    Each reply that calls a tool or is JSON becomes a test. What the log's own model did is the key.
    """
    from merlin_site.importers.chats import ChatImport
    from merlin_site.importers.draft import Draft

    refuse_unknown("provider", [judge] if judge else [], config.providers, "--judge: ")
    draft = Draft(config, name)
    # Unless it is named, no provider is sent the log.
    draft.suite = {"description": "Imported from a log of conversations.", "private": True, "default": False}
    draft.defaults = {"next_call": True}
    ChatImport(draft, judge).run(file, limit)
    if len(draft):
        say("The log's own model is the key: a test passes if a model does what that one did, right or wrong.")
    draft.save(f"merlin bench --suite {shlex.quote(name)} --model MODEL")
