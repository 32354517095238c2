"""Everything that merlin prints. Text from a model, a server or a file stays text."""

import contextlib
import json
import os
import sys

import click

from merlin_site.text.escaping import one_line, plain

WITHHELD = "The suite is private, so this text stays on the machine that asked."


def log_is_shared() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def printable(text: str, *, private: bool) -> str:
    """A private suite's text may be printed for its owner, and not into a log that GitHub keeps."""
    return WITHHELD if private and log_is_shared() else text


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
