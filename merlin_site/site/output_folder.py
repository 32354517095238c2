"""Puts a finished site into its folder, replacing only files that an earlier build wrote."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from merlin_site.errors import UserError
from merlin_site.system.files import SITE_MANIFEST, path_id, remember_site, shown, state_dir, write_atomically

_DRAFT = ".merlin-site-draft"


def check_folder(out: Path, inputs: list[Path]) -> None:
    """Refuses a folder that holds someone else's files, or that the next build would read."""
    for folder in inputs:
        if out.is_relative_to(folder.resolve()):
            raise UserError(f"{shown(out)}: the site is built from {shown(folder)}; give --out a folder outside it")
    if out.exists() and not out.is_dir():
        raise UserError(f"{shown(out)}: is a file; give --out a new or empty folder")
    if out.exists() and not (out / SITE_MANIFEST).is_file() and any(out.iterdir()):
        raise UserError(f"{shown(out)}: holds files that merlin did not write; give --out a new or empty folder")


def install(site: Path, out: Path) -> None:
    """Moves `site` to `out`. All that needs room is done before the first old file is replaced."""
    with FileLock(state_dir() / f"site-{path_id(out)}.lock"):
        manifest, draft, new = out / SITE_MANIFEST, out / _DRAFT, _files(site)
        old = set(manifest.read_text(encoding="utf-8").splitlines()) if manifest.exists() else set()
        _write_manifest(manifest, old | new)
        remember_site(out)  # It shows the right answers, so it is hidden from agents.
        try:
            shutil.rmtree(draft, ignore_errors=True)
            shutil.move(site, draft)
            for name in new:
                (out / name).parent.mkdir(parents=True, exist_ok=True)
            for name in new:
                (draft / name).replace(out / name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        for name in (old - new) & _files(out):
            (out / name).unlink()
            with suppress(OSError):  # Stops at the first folder that still holds something.
                os.removedirs((out / name).parent)
        _write_manifest(manifest, new)


def _files(folder: Path) -> set[str]:
    return {Path(parent, name).relative_to(folder).as_posix() for parent, _, names in os.walk(folder) for name in names}


def _write_manifest(path: Path, names: set[str]) -> None:
    write_atomically(path, "".join(f"{name}\n" for name in sorted(names)).encode())
