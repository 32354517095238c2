"""Everything that merlin prints. Text from a model, a server or a file stays text."""

import contextlib
import json
import sys

import click

from merlin_site.text.escaping import one_line, plain


def say(text: str = "") -> None:
    """Data, on standard output."""
    click.echo(plain(text))


def note(text: str) -> None:
    """One line of progress, warning or error, on standard error. A log that nobody reads any more ends no run."""
    with contextlib.suppress(OSError):
        print(f"{one_line(text)}\n", end="", file=sys.stderr, flush=True)


def print_json(data: object) -> None:
    import msgspec

    click.echo(json.dumps(msgspec.to_builtins(data), indent=2, allow_nan=False).replace("##[", "##\\u005b"))
