"""Reads the archive: an index of its files, and their rows merged and regraded."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from merlin_site.results.index import PATHS_PER_READ, Index, Part, package_id
from merlin_site.results.journals import abandoned, run_of
from merlin_site.results.layout import is_in_run
from merlin_site.results.plans import Plan
from merlin_site.results.privacy import bare, whole_copy
from merlin_site.results.questions import question_in_transcript
from merlin_site.results.records import (
    Measurement,
    Regrade,
    RegradedRow,
    Result,
    ResultHead,
    Row,
    Skip,
    SpeedSample,
    Time,
    Verification,
)
from merlin_site.results.signs import with_signs
from merlin_site.results.validation import NewerFormatError, Record, UnreadableError, decode_record
from merlin_site.system.files import shown
from merlin_site.text.terminal import note
from merlin_site.text.units import listed

Kind = Literal["plan", "result", "regrade", "skip", "verify", "speed"]
T = TypeVar("T")
R = TypeVar("R", Result, Regrade)


class Entry(Struct, kw_only=True, gc=False):
    """What a file is, without its content."""

    format: int
    kind: Kind
    run: str
    started_at: Time
    provider: str = ""
    suite: str = ""
    challenger: str = ""
    """Set on the plan of a trial."""
    outlined: tuple[str, ...] = ()
    """The suites that a plan outlines."""
    contexts: tuple[int, ...] = ()
    """Set on the plan of a speed run."""
    private: bool = False
    private_suites: tuple[str, ...] = ()
    path: str = ""
    """From the archive's folder, with forward slashes."""


class Observation(Struct, frozen=True, gc=False):
    """One row, with its newest verdict, and the result that holds it."""

    path: str
    result: ResultHead
    row: Measurement
    regrade: str | None = None
    """The path of the regrade that gave the verdict."""

    @property
    def at(self) -> datetime:
        """What "newest" goes by."""
        return self.result.started_at

    @property
    def key(self) -> tuple[str, str, str]:
        """Its provider, suite and test."""
        return self.result.provider, self.result.suite, self.row.name

    @property
    def text_is_elsewhere(self) -> bool:
        """Its suite is private, and this machine does not have the text."""
        return self.result.private and not whole_copy(self.result).exists()


class _Content(Struct, gc=False):
    """A record without its text. The head is JSON, since msgpack would lose its time zone and huge options."""

    head: bytes
    rows: tuple[Measurement, ...] = ()


class _Sparse(Measurement, frozen=True, kw_only=True, omit_defaults=True):
    """Written without the fields that are unset, which makes it quicker to read back as a Measurement."""


_entries = msgspec.json.Decoder(Entry)
_contents = msgspec.msgpack.Decoder(_Content)


class Archive:
    """The archive in `root`, as it was when first looked at.

    Reading passes over a file that cannot be read and adds it to `faults`. A caller either deals with those
    itself or calls `report_faults`, so that no figure silently lacks a file.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.faults: dict[str, UnreadableError] = {}
        self.strays: list[str] = []
        self._name = shown(root)
        self._folder = str(root)
        self._index = Index(root)
        self._fresh: dict[str, dict[Part, bytes]] = {}
        """What was read of the files that are too new for the index, such as those of a run that has just ended."""

    @cached_property
    def paths(self) -> list[str]:
        """Every JSON file in a run folder, in order. Nothing is opened."""
        found = sorted(self._walk("")) if self.root.is_dir() else []
        self.strays = [path for path in found if not is_in_run(path)]
        return list(filter(is_in_run, found))

    @cached_property
    def entries(self) -> list[Entry]:
        return self.index(self.paths)

    def index(self, paths: Iterable[str]) -> list[Entry]:
        """The entries of just these files, oldest first."""
        entries = [replace(_entries.decode(value), path=path) for path, value in self._indexed(paths, "entry")]
        return sorted(entries, key=attrgetter("started_at", "path"))

    def of_run(self, run: str) -> list[Entry]:
        return self.index(path for path in self.paths if path.startswith(f"{run}/"))

    def read(self, path: str, record: type[T]) -> T:
        """One file, whole. Raises UnreadableError."""
        found = self.record(path)
        if not isinstance(found, record):
            raise UnreadableError(f"{self._name}/{path}: not a {record.__name__.lower()}; restore it from git")
        return found

    def record(self, path: str) -> Record:
        """One file, whole, whatever its kind. Raises UnreadableError."""
        name = f"{self._name}/{path}"
        try:
            with open(f"{self._folder}/{path}", "rb", buffering=0) as file:
                return decode_record(file.readall(), name)
        except OSError as error:
            raise UnreadableError(f"{name}: {error.strerror}; check its permissions, or restore it") from error

    def stored_bytes(self, path: str) -> bytes:
        return (self.root / path).read_bytes()

    def plans(self, entries: Iterable[Entry] | None = None) -> list[Plan]:
        return [plan for _, plan, _ in self._contents("plan", entries, Plan)]

    def skips(self, entries: Iterable[Entry] | None = None) -> list[Skip]:
        return [skip for _, skip, _ in self._contents("skip", entries, Skip)]

    def verifications(self, entries: Iterable[Entry] | None = None) -> list[Verification]:
        return [found for _, found, _ in self._contents("verify", entries, Verification)]

    def speed_samples(self, entries: Iterable[Entry] | None = None) -> list[SpeedSample]:
        return [sample for _, sample, _ in self._contents("speed", entries, SpeedSample)]

    def observations(self, entries: Iterable[Entry] | None = None) -> list[Observation]:
        """The rows of `entries` (by default, all), oldest first: one per run, provider, suite, test and repeat.

        A later row replaces a timeout or an error. Otherwise the first stands, so asking again cannot improve a score.
        The regrades among `entries` are applied.
        """
        entries = self.entries if entries is None else list(entries)
        verdicts: dict[str, dict[tuple[str, int], tuple[str, RegradedRow]]] = defaultdict(dict)
        regrades = self._contents("regrade", entries, Regrade)
        for path, regrade, _ in sorted(regrades, key=lambda found: (found[1].regraded_at, found[0])):
            verdicts[regrade.original].update({(row.name, row.repeat): (path, row) for row in regrade.tests})
        found: list[Observation | None] = []
        places: dict[tuple[str, str, str], dict[tuple[str, int], int]] = defaultdict(dict)
        files = Counter((entry.run, entry.provider, entry.suite) for entry in entries if entry.kind == "result")
        for path, result, rows in self._contents("result", entries, ResultHead):
            share, regraded = (result.run, result.provider, result.suite), verdicts.get(path, {})
            if files[share] == 1 and not regraded and "error" not in [row.status for row in rows]:
                found += [Observation(path, result, row) for row in rows]  # Most files have nothing to merge.
                continue
            placed = places[share]
            for row in rows:
                key = (row.name, row.repeat)
                if key in placed:
                    if (earlier := found[placed[key]]) and not earlier.row.may_be_outage:
                        continue
                    found[placed[key]] = None
                placed[key] = len(found)
                if key in regraded:
                    source, verdict = regraded[key]
                    found.append(Observation(path, result, verdict.applied_to(row), source))
                else:
                    found.append(Observation(path, result, row))
        return list(filter(None, found))

    def rows(self, observations: Iterable[Observation], *, private_text: bool = False) -> Iterator[Row]:
        """Each observation's whole row. A private one has its text only on request, and if this machine holds it.

        Neighbours from one file share one read.
        """

        def read(path: str, kind: type[R]) -> R:
            found = self.read(path, kind)
            if private_text and found.private and (copy := whole_copy(found)).exists():
                return Archive(copy.parent).read(copy.name, kind)
            return found

        source, rows = None, {}
        for seen in observations:
            if source != (seen.path, seen.regrade):
                source = (seen.path, seen.regrade)
                rows = {(row.name, row.repeat): row for row in read(seen.path, Result).tests}
                for new in read(seen.regrade, Regrade).tests if seen.regrade else ():
                    if old := rows.get((new.name, new.repeat)):
                        rows[new.name, new.repeat] = new.applied_to(old)
            yield rows[seen.row.name, seen.row.repeat]

    def remembered(self, name: str, entries: Iterable[Entry], basis: bytes, make: Callable[[], bytes]) -> bytes:
        """What `make` gives. It is kept in the index until one of the files, the `basis` or merlin itself changes.

        `basis` must cover everything else that `make` reads.
        """
        stamps = {entry.path: self._index.stamp(entry.path) for entry in entries}
        if not all(stamps.values()):
            return make()
        stamp = hashlib.sha256(f"{package_id()} {stamps!a}".encode() + basis).hexdigest()
        if (value := self._index.get("content", {name: stamp}).get(name)) is None:
            value = make()
            self._index.put(name, stamp, {"content": value})
            self._index.write()
        return value

    def report_faults(self) -> None:
        """Refuses a newer format, and says on standard error what was passed over."""
        for fault in self.faults.values():
            if isinstance(fault, NewerFormatError):
                raise fault
        for fault in self.faults.values():
            note(f"Left out: {fault}")
        if self.strays:
            note(f"{self._name}: passed over JSON outside run folders: {listed(self.strays, 1)}")
        if waiting := dict.fromkeys(map(run_of, abandoned(self.root))):
            fix = 'run "merlin bench --resume" or "merlin publish" to store them'
            note(f"Left out: the finished tests of {listed(waiting, 3)} wait in the journal of a killed run; {fix}")

    def _walk(self, prefix: str) -> Iterator[str]:
        with os.scandir(f"{self._folder}/{prefix}") as listing:
            children = [child for child in listing if not child.name.startswith(".")]
        for child in children:
            if child.is_dir(follow_symlinks=False):
                yield from self._walk(f"{prefix}{child.name}/")
            elif child.name.endswith(".json"):
                yield prefix + child.name

    def _contents(
        self, kind: Kind, entries: Iterable[Entry] | None, record: type[T]
    ) -> Iterator[tuple[str, T, tuple[Measurement, ...]]]:
        """The path, the head and the rows of each file of one kind."""
        paths = [entry.path for entry in (self.entries if entries is None else entries) if entry.kind == kind]
        for path, value in self._indexed(paths, "content"):
            content = _contents.decode(value)
            yield path, msgspec.json.decode(content.head, type=record), content.rows

    def _indexed(self, paths: Iterable[str], part: Part) -> Iterator[tuple[str, bytes]]:
        """From the index, or else from the file. A fault is never remembered, so it is found every time."""
        paths = list(paths)
        for start in range(0, len(paths), PATHS_PER_READ):
            stamps = {path: self._index.stamp(path) for path in paths[start : start + PATHS_PER_READ]}
            known = self._index.get(part, stamps)
            for path, stamp in stamps.items():
                if (value := known.get(path)) is None:
                    try:
                        parts = self._fresh.get(path) or _parts(self.record(path))
                    except UnreadableError as error:
                        self.faults[path] = error
                        continue
                    if stamp:
                        self._index.put(path, stamp, parts)
                    else:
                        self._fresh[path] = parts
                    value = parts[part]
                yield path, value
        self._index.write()


def _parts(record: Record) -> dict[Part, bytes]:
    """What the index keeps of a file."""
    rows: tuple[Measurement, ...] = ()
    if isinstance(record, Result):
        asked = [row if row.question else replace(row, question=question_in_transcript(row)) for row in record.tests]
        rows = msgspec.convert(list(map(with_signs, asked)), tuple[_Sparse, ...], from_attributes=True)
        record = replace(record, tests=())
    elif isinstance(record, Regrade):
        failures = ((row, [v for v in row.checks if v.passed is False]) for row in record.tests)
        record = replace(record, tests=tuple(replace(row, checks=bare(failed)) for row, failed in failures))
    head = msgspec.json.encode(record)
    entry = replace(_entries.decode(head), outlined=tuple(record.suites) if isinstance(record, Plan) else ())
    return {"entry": msgspec.json.encode(entry), "content": msgspec.msgpack.encode(_Content(head, rows))}
