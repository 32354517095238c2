"""Keeps finished tests safe, outside the checkout, until they are sealed into the archive."""

import contextlib
import os
import secrets
import threading
import time
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from merlin_site.results.journals import HOME_FILE, abandoned, journal_folder, lock_of
from merlin_site.results.layout import PLAN_FILE, new_path
from merlin_site.results.plans import Plan
from merlin_site.results.records import Result, ResultHead, Row
from merlin_site.results.splitting import split_if_large
from merlin_site.results.storing import store
from merlin_site.system.files import remove_drafts, shown
from merlin_site.text import units
from merlin_site.text.terminal import note

_SYNC_EVERY_S = 1.0


class _Line(Struct, omit_defaults=True, gc=False):
    """A head or a row of the result that will be stored at `path`. A later line replaces an earlier one."""

    path: str
    head: ResultHead | None = None
    row: Row | None = None


class Journal:
    """One provider's rows in one run. Its first line is the plan, and its lock says that the writer is alive."""

    def __init__(self, results_dir: Path, plan: Plan) -> None:
        self._results_dir, self._plan = results_dir, plan
        self._file = journal_folder(results_dir) / f"{plan.run}.{secrets.token_hex(4)}.jsonl"
        self._owner = lock_of(self._file)
        self._output: BinaryIO | None = None
        self._is_sealed = False
        self._guard = threading.Lock()
        self._heads: dict[str, tuple[str, ResultHead]] = {}
        self._lines: list[_Line] = []
        self._synced = 0.0

    def add(self, head: ResultHead, row: Row, path: str | None = None) -> str | None:
        """The path that the row will have; passing that back replaces the row. None once the journal is sealed."""
        with self._guard:
            if self._is_sealed:
                return None
            lines = [] if path else self._head_lines(head)
            lines.append(_Line(path or self._heads[head.suite][0], row=row))
            self._lines += lines
            self._write(_encoder.encode_lines(lines))
            return lines[-1].path

    def seal(self) -> None:
        """If the archive cannot be written, the journal stays for the next start."""
        with self._guard:
            output, self._output, self._is_sealed = self._output, None, True
            if output is None:
                return
            output.close()
            try:
                _store_results(self._results_dir, self._plan, self._lines)
                _remove(self._file)
            finally:
                self._owner.release()
                self._lines = []

    def _head_lines(self, head: ResultHead) -> list[_Line]:
        path, known = self._heads.get(head.suite, ("", None))
        if known and known.model.is_like(head.model):
            head = replace(head, started_at=known.started_at)
        else:  # The first row of a suite, or the server has begun to answer with another model.
            path = new_path(_result(head, []))
        self._heads[head.suite] = (path, head)
        return [] if head == known else [_Line(path, head=head)]

    def _write(self, data: bytes) -> None:
        """The write outlives a killed process. The sync, against a power cut, is too slow for every row."""
        try:
            if self._output is None:
                self._file.parent.mkdir(parents=True, exist_ok=True)
                self._file.with_name(HOME_FILE).write_bytes(os.fsencode(self._results_dir.resolve()))
                self._owner.acquire()
                self._output = self._file.open("ab", buffering=0)
                data = msgspec.json.encode(self._plan) + b"\n" + data
            while data:
                data = data[self._output.write(data) :]
            if time.monotonic() - self._synced > _SYNC_EVERY_S:
                os.fsync(self._output.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._file)) from error


_encoder = msgspec.json.Encoder()


def seal_abandoned(results_dir: Path, run: str | None = None) -> None:
    """Stores what crashed runs, or just `run`, left in their journals, and removes their half-written files."""
    remove_drafts(results_dir / run if run else results_dir)
    for file in abandoned(results_dir, run):
        _recover(results_dir, file)


def _recover(results_dir: Path, file: Path) -> None:
    first, *rest = file.read_bytes().split(b"\n")
    lines = []
    for line in rest:
        with contextlib.suppress(ValueError):  # A crash can tear a line.
            lines.append(msgspec.json.decode(line, type=_Line))
    if rows := len({(line.path, line.row.name, line.row.repeat) for line in lines if line.row}):
        plan = msgspec.json.decode(first, type=Plan)
        _store_results(results_dir, plan, lines)
        note(f"Recovered {units.plural(rows, 'finished test')} into {shown(results_dir / plan.run)}.")
    _remove(file)


def _store_results(results_dir: Path, plan: Plan, lines: list[_Line]) -> None:
    if lines and not (results_dir / plan.run / PLAN_FILE).exists():  # The checkout was cleaned.
        store(results_dir, plan)
    heads = {line.path: line.head for line in lines if line.head}
    rows: dict[str, dict[tuple[str, int], Row]] = {}
    for line in lines:
        if line.row and line.path in heads:
            rows.setdefault(line.path, {})[line.row.name, line.row.repeat] = line.row
    for path, by_test in rows.items():
        if not (results_dir / path).exists():
            store(results_dir, _result(heads[path], list(by_test.values())), path)
        split_if_large(results_dir, path)


def _result(head: ResultHead, rows: list[Row]) -> Result:
    return Result(**asdict(head), tests=tuple(rows))


def _remove(file: Path) -> None:
    file.unlink(missing_ok=True)
    file.with_suffix(".lock").unlink(missing_ok=True)
