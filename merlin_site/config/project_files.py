"""Reads the files that a suite or the configuration names, and refuses those that must not be published."""

import os
from pathlib import Path

from merlin_site.config.decoding import read_text
from merlin_site.errors import UserError, suggest
from merlin_site.system.files import MAX_FILE_BYTES, shown

# Git's folder can hold the token of a workflow, and .env holds keys by custom.
_PRIVATE = (".git", ".env")


def inside_project(path: Path, root: Path) -> Path:
    """Where `path` really is, with every link followed. It need not exist."""
    if not str(path).isprintable():
        raise UserError(f"the path {str(path)!r} holds a control character; write it with forward slashes")
    real, top = Path(os.path.realpath(path)), Path(os.path.realpath(root))
    if not real.is_relative_to(top):
        raise UserError(f"{shown(path)} leads outside the project, and its text would be published; copy it inside")
    if private := next((part for part in real.relative_to(top).parts if part.lower() in _PRIVATE), None):
        raise UserError(f"{shown(path)}: {private} can hold keys, and its text would be published; name another file")
    return real


def project_text(path: Path, root: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    """The text of a file inside the project, with LF line ends, so that it has the same hash in every checkout."""
    real = inside_project(path, root)
    if not os.path.isfile(real):
        beside = sorted(file.name for file in real.parent.glob("*") if file.is_file()) if real.parent.is_dir() else []
        hint = suggest(real.name, beside)
        raise UserError(f"there is no file {shown(path)}; {hint if hint.endswith('?') else 'check the path'}")
    return read_text(real, max_bytes).replace("\r\n", "\n")
