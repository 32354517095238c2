"""`merlin import git`: makes tasks from a repository."""

import shlex
from pathlib import Path

import click

from merlin_site.cli.options import names_option, pass_config
from merlin_site.config.settings import Config
from merlin_site.errors import RunError

_USUAL_LIMIT = 200


@click.command("git")
@click.argument("repository", metavar="REPO", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--run", required=True, metavar="COMMAND", help="What runs the tests, from the folder REPO.")
@click.option("--name", required=True, metavar="SUITE", help="The name of the new suite.")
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
    default=_USUAL_LIMIT,
    metavar="N",
    help=f"The most tasks. Default: {_USUAL_LIMIT}.",
)
@click.option("--pattern", metavar="REGEX", help="For any other test runner, a line that shows that all tests passed.")
@pass_config
def command(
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
    from merlin_site.importers.draft import Draft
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
