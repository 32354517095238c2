"""Runs a program of the user's with everything that they have, but for some files and folders."""

import functools
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from merlin_site.sandbox import bubblewrap, policy


@functools.cache
def unavailable_reason() -> str | None:
    """Why nothing can be hidden here, found by trying."""
    try:
        line = [*arguments([], Path("/"), kept=[]), shutil.which("true", path=os.defpath) or "true"]
    except policy.UnavailableError as error:
        return str(error)
    done = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True)
    return bubblewrap.refusal(done.stderr) if done.returncode else None


def arguments(hidden: Iterable[Path], folder: Path, *, kept: Iterable[Path]) -> list[str]:
    """They end where the command begins, which starts in `folder`. The `kept` folders show even inside hidden ones.

    The paths in `hidden` must hold no links.
    """
    line = [bubblewrap.program(), "--die-with-parent", "--dev-bind", "/", "/", "--cap-drop", "ALL"]
    if os.geteuid() == 0:  # Root keeps its way with files, and loses the right to unmount what hides them.
        line += ["--cap-add", "CAP_DAC_OVERRIDE"]
    # The /proc entry of any process outside leads to the files as that process sees them.
    line += ["--unshare-pid", "--proc", "/proc"]
    folders: list[Path] = []
    for path in sorted(set(hidden)):
        if any(path.is_relative_to(above) for above in folders):
            continue
        if path.is_dir():
            folders.append(path)
            line += ["--tmpfs", str(path)]
        elif path.exists():
            line += ["--ro-bind", os.devnull, str(path)]
    for path in kept:
        line += ["--bind", str(path), str(path)]
    for path in folders:
        line += ["--remount-ro", str(path)]
    return [*line, "--chdir", str(folder), "--"]
