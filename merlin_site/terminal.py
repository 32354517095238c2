"""Everything that merlin prints. Text from a model, a server or a file stays text."""

import contextlib
import json
import sys
from collections.abc import Iterable, Sequence

import click

from merlin_site.escaping import one_line, plain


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


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> None:
    """The first `text_columns` are aligned left and the figures right. A narrow terminal folds cells."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        table.add_column(Text(one_line(header)), justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)
