"""`merlin init`."""

from pathlib import Path

import click

from merlin_site.errors import UserError
from merlin_site.project.install_source import installed_from
from merlin_site.project.repository import FIRST_MODEL, LAUNCHER, contents, lay_out, render
from merlin_site.providers.ollama_models import installed_chat_models
from merlin_site.system.files import bundled, shown
from merlin_site.text import units
from merlin_site.text.terminal import note, say


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--source", metavar="REQUIREMENT", help="What the workflows give pip. Default: where this merlin came from."
)
def command(folder: Path | None, source: str | None) -> None:
    """Lay out a new benchmark repository.

    Writes fledge.toml with the models of a running Ollama, an example suite, the site's sources and the GitHub
    workflows, then prints the remaining steps. A file that exists is never changed.

    \b
    merlin init benchmarks
    merlin init --source 'merlin-site @ git+https://github.com/OWNER/merlin-site@COMMIT'
    """
    root = folder or click.get_current_context().find_root().params["project"] or Path()
    models, source = _models(), source or installed_from()
    files = contents(models, source)
    kept = lay_out(root, files)
    for path in kept:
        if not (root / path).is_file() or (root / path).read_bytes() != files[path]:
            lines = f"; see that it has {', '.join(files[path].decode().split())}" if path == ".gitignore" else ""
            note(f"Kept your {root / path}{lines}")
    say(f"Wrote {units.plural(len(files) - len(kept), 'file')} in {root.resolve()}.")
    if "fledge.toml" not in kept:
        say(f"Models: {', '.join(models)}" if models else f"Found no Ollama model, so fledge.toml names {FIRST_MODEL}.")
    if LAUNCHER not in kept and "file:" in source:
        note(f"{LAUNCHER} installs {source}, which only this machine has; for GitHub, set `source` there to a git URL")
    say("\n" + render("steps.txt.j2", folder=str(root), guide=shown(bundled("docs") / "setup.md")).rstrip())


def _models() -> list[str]:
    try:
        return installed_chat_models()
    except UserError as error:
        note(f"Ollama: {error}")
        return []
