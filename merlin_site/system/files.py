"""Where merlin keeps its own files, and how it writes one safely."""

import hashlib
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path

import platformdirs

MAX_FILE_BYTES = 16 * 2**20
"""The largest file of a project that a suite may name."""
SITE_MANIFEST = ".merlin-site"
"""In the folder of a built site, it lists the files that merlin wrote."""

_PACKAGE = Path(__file__).parent.parent
_DRAFT = re.compile(r"\..+\.[0-9a-f]{8}\.tmp")


def cache_dir() -> Path:
    """Downloads and the index of each archive: safe to delete."""
    return platformdirs.user_cache_path("merlin")


def state_dir() -> Path:
    """Journals of runs in progress: outside the checkout, so that cleaning it loses nothing."""
    return platformdirs.user_state_path("merlin")


def remember_site(folder: Path) -> None:
    link = state_dir() / "sites" / path_id(folder)
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):  # It is there already, or the system has no links and so runs no agent.
        link.symlink_to(folder.resolve())


def built_sites() -> list[Path]:
    """The remembered folders that still hold a site."""
    return [link.resolve() for link in state_dir().glob("sites/*") if os.path.exists(link / SITE_MANIFEST)]


def bundled(name: str) -> Path:
    """A top-level folder of this repository that the wheel ships too, such as `suites`."""
    shipped = _PACKAGE / "_bundled"
    return (shipped if shipped.is_dir() else _PACKAGE.parent) / name


def shown(path: Path) -> str:
    """A path as a message gives it: relative to the current folder if it lies inside."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def slug(name: str) -> str:
    """A name made safe for any file system and URL. Two names can share a slug, so add an id."""
    safe = re.sub(r"[^a-z0-9._]+", "-", name.lower())[:60].strip("-.")
    # Windows reserves device names, whatever follows the dot.
    return re.sub(r"^(aux|con|nul|prn|com\d|lpt\d)\.", r"\1-", safe) or "x"


def path_id(path: Path) -> str:
    """A short name for what merlin keeps elsewhere about a file or a folder."""
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]


def write_atomically(path: Path, data: bytes) -> None:
    """After a crash or a full disk, `path` is either whole or as it was."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        while True:
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):  # Another merlin's `remove_drafts` took it, so write it again.
                draft.replace(path)
                return
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def remove_drafts(folder: Path) -> None:
    """Removes what a killed `write_atomically` left under `folder`. A write that is under way loses nothing."""
    for parent, _, names in os.walk(folder):
        for name in filter(_DRAFT.fullmatch, names):
            with suppress(OSError):
                Path(parent, name).unlink()
