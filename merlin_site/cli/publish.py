"""`merlin publish`."""

import click

from merlin_site.cli.options import pass_config
from merlin_site.config.settings import Config
from merlin_site.publishing.publisher import publish
from merlin_site.text.terminal import note


@click.command()
@click.option("--no-push", is_flag=True, help="Only commit. A later publish pushes these results too.")
@pass_config
def command(config: Config, no_push: bool) -> None:
    """Commit new results and push them.

    Each run gets a commit with its new files, its README.md and its scores. Your other changes and unpushed
    commits stay where they are. A file that is not a valid record is left out (exit 2). If the push is refused,
    the results go to the branch merlin-results/RUN (exit 1). With nothing new it prints nothing.

    \b
    merlin bench --campaign hercules; merlin publish
    git log -- results                the history of the benchmark
    """
    faults = publish(config, push=not no_push)
    for fault in faults:
        note(str(fault))
    raise SystemExit(max((fault.exit_status for fault in faults), default=0))
