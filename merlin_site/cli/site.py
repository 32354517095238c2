"""`merlin site`: build or serve the site."""

from pathlib import Path

import click

from merlin_site.cli.options import pass_config
from merlin_site.config.settings import Config
from merlin_site.system.files import shown
from merlin_site.text.terminal import say


@click.group()
def command() -> None:
    """Build or serve the site: scorecard, answers, gate report and blog. It needs no model, key or network."""


@command.command()
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Default: site, in the project.")
@pass_config
def build(config: Config, out: Path | None) -> None:
    """Write the site as static files, and print the path of its first page.

    DIR must be new, empty or an earlier build. A build that fails leaves it as it was.

    \b
    merlin site build               then open site/index.html
    merlin site build --out public  for a host that publishes that folder
    """
    from merlin_site.site.build import build_site

    say(shown(build_site(config, out) / "index.html"))


@command.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes a free one.")
@pass_config
def serve(config: Config, port: int) -> None:
    """Preview the site on this machine only. Reloading a page shows new results and edits.

    \b
    merlin site serve               then open http://127.0.0.1:8000/
    """
    from merlin_site.site.serve import serve as serve_site

    serve_site(config, port)
