"""Finds the journals that killed runs left in the state folder. `runner.journal` writes them and reads them."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from merlin_site.results.layout import PLAN_FILE
from merlin_site.system.files import path_id, state_dir

if TYPE_CHECKING:
    from filelock import BaseFileLock

HOME_FILE = "archive"
"""Beside the journals, it holds the path that their archive had when they were written."""


def journal_folder(results_dir: Path) -> Path:
    return state_dir() / "journals" / path_id(results_dir)


def run_of(journal: Path) -> str:
    return journal.name.rsplit(".", 2)[0]


def lock_of(journal: Path) -> "BaseFileLock":
    """Its writer holds this for as long as it lives."""
    from filelock import FileLock  # It is slow to import, and most commands find no journal.

    return FileLock(journal.with_suffix(".lock"), thread_local=False)


def abandoned(results_dir: Path, run: str | None = None) -> Iterator[Path]:
    """The journals of this archive, or of one run, whose writers are dead. Each is locked until the next is taken."""
    own = journal_folder(results_dir)
    for journal in sorted(own.parent.glob("*/*.jsonl")):
        if run in (None, run_of(journal)) and (journal.parent == own or _has_moved_to(results_dir, journal)):
            try:
                held = lock_of(journal).acquire(timeout=0)
            except OSError:  # Its writer is alive, or the state folder is read-only.
                continue
            with held:
                if journal.exists():
                    yield journal


def _has_moved_to(results_dir: Path, journal: Path) -> bool:
    """Whether the journal's run is in this archive, and no longer in the one where it began."""
    run = run_of(journal)
    with contextlib.suppress(OSError):
        if Path(os.fsdecode(journal.with_name(HOME_FILE).read_bytes()), run).exists():
            return False
    return (results_dir / run / PLAN_FILE).exists()
