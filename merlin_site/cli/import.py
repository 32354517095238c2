"""`merlin import`: makes a suite from the user's own work. Each source is imported only when its command runs."""

import click

from merlin_site.cli import import_chats, import_git, import_promptfoo


@click.group()
def command() -> None:
    """Make a suite from your own work. It is a plain file that you can edit, and nothing is overwritten."""


command.add_command(import_git.command)
command.add_command(import_chats.command)
command.add_command(import_promptfoo.command)
