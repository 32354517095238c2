"""Runs MkDocs over a copy of `site_src` that holds the generated pages."""

import html
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from merlin_site.errors import UserError
from merlin_site.site.content import Content
from merlin_site.system.files import bundled
from merlin_site.text.escaping import visible
from merlin_site.text.terminal import note

SOURCE = "site_src"
_COMMENTARY, _POSTS = "docs/blog/commentary", "docs/blog/posts"


def stage(project: Path, folder: Path) -> None:
    """The bundled sources, with the project's own laid over them file by file."""
    files = _files(bundled(SOURCE)) | _files(project / SOURCE)
    # A commentary becomes part of a post, so its pictures must lie beside the posts.
    for name in [name for name in files if name.is_relative_to(_COMMENTARY) and name.suffix != ".md"]:
        beside = _POSTS / name.relative_to(_COMMENTARY)
        if files.setdefault(beside, files[name]).read_bytes() != files[name].read_bytes():
            raise UserError(f"{SOURCE}/{name}: {SOURCE}/{beside} would be published at the same address; rename one")
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)


def _files(source: Path) -> dict[Path, Path]:
    return {path.relative_to(source): path for path in source.rglob("*") if path.is_file()}


def run(content: Content, folder: Path, site: Path) -> None:
    """In a process of its own, since MkDocs keeps global state and takes its date from the environment."""
    settings = content.config.site
    own = {
        "INHERIT": "mkdocs.yml",
        "site_name": html.escape(visible(settings.title)),  # The theme writes it as it is.
        "site_url": settings.url or None,
        "use_directory_urls": False,
        "extra": {"repository": content.repository},
    }
    (folder / "merlin.yml").write_text(yaml.safe_dump(own), encoding="utf-8")
    newest = max((entry.started_at.timestamp() for entry in content.history.entries), default=0)
    environment = {
        "SOURCE_DATE_EPOCH": str(int(newest)),
        "NO_MKDOCS_2_WARNING": "1",
        "PYTHONUTF8": "1",
        "NO_COLOR": "1",
    }
    done = subprocess.run(
        [sys.executable, "-P", "-m", "mkdocs", "build", "-f", "merlin.yml", "-d", site],
        cwd=folder,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    log = done.stderr.replace(str(folder), SOURCE)
    if done.returncode:
        raise UserError(f"{SOURCE}: MkDocs failed: {_cause(log)}; mend or remove that file, and build again")
    for warning in re.findall(r"(?m)^WARNING +- +(.*)", log):
        note(f"{SOURCE}: {warning}")


def _cause(log: str) -> str:
    """MkDocs' own errors, and the last line of a traceback, without what only informs."""
    head, crashed, traceback = log.partition("Traceback (most recent call last)")
    lines = [line for line in head.splitlines() if not line.startswith(("INFO", "WARNING", "Aborted"))]
    lines += traceback.strip().splitlines()[-1:] if crashed else []
    return " ".join(re.sub(r"\b(ERROR +-|Error:) ", "", " ".join(lines)).split()).rstrip(".")
