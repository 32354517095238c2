"""`merlin import promptfoo`: makes a suite from a promptfoo configuration."""

import shlex
from pathlib import Path

import click

from merlin_site.cli.options import pass_config
from merlin_site.config.settings import Config
from merlin_site.text.terminal import say


@click.command("promptfoo")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--name", required=True, metavar="SUITE", help="The name of the new suite.")
@pass_config
def command(config: Config, file: Path, name: str) -> None:
    """Make a suite from a promptfoo configuration, and print its providers as TOML.

    A test with an assertion that merlin has no check for is left out, and named.
    """
    from merlin_site.importers.draft import Draft
    from merlin_site.importers.promptfoo import import_promptfoo

    draft = Draft(config, name)
    providers = import_promptfoo(file, config.root, draft)
    if providers and len(draft):
        say(f"Add the providers to fledge.toml:\n\n{providers}")
    draft.save(f"merlin bench --suite {shlex.quote(name)}")
