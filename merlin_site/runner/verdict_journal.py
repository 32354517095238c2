"""Keeps the judges' verdicts safe, outside the checkout, until they are stored with the replies that they grade."""

import contextlib
from pathlib import Path

import msgspec

from merlin_site.checks.verdict import Case, Finding
from merlin_site.results.journals import journal_folder
from merlin_site.system.files import write_atomically


class VerdictJournal:
    """A file for each verdict, named for the judge's set-up and the case, so that it serves only the same question."""

    def __init__(self, results_dir: Path, *, stores: bool) -> None:
        """A command that `stores` nothing, such as a dry run, leaves what it recovers for one that does."""
        self._folder, self._stores = journal_folder(results_dir) / "verdicts", stores
        self._used: list[Path] = []

    def add(self, setup: str, case: Case, finding: Finding) -> None:
        write_atomically(path := self._path(setup, case), msgspec.json.encode(finding))
        self._used.append(path)

    def recover(self, setup: str, case: Case) -> Finding | None:
        """The verdict that a killed command paid for, if there is one."""
        path = self._path(setup, case)
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
            finding = msgspec.json.decode(path.read_bytes(), type=Finding)
            if self._stores:
                self._used.append(path)
            return finding
        return None

    def clear(self) -> None:
        """Call it once the verdicts that were added or recovered have been stored."""
        for path in self._used:
            path.unlink(missing_ok=True)

    def _path(self, setup: str, case: Case) -> Path:
        return self._folder / f"{setup}-{case.id}.json"
