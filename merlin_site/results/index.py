"""Remembers what was read from each of the archive's files, in the cache folder, so that it need not be read again.

The index is never trusted. Each value is stored with a seal, made of its checksum, the file's identity, size and
times, and a hash of the code that made it. A value whose seal does not match is made again from the file.
"""

import hashlib
import os
import sqlite3
import time
import weakref
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, get_args

from merlin_site import __version__
from merlin_site.system.files import cache_dir, path_id

Part = Literal["entry", "content"]

SETTLING_S = 2
"""A file this fresh is not remembered, since some file systems would give a second write the same time."""
PATHS_PER_READ = 500
"""The most to give `get`, since an old SQLite takes only 999 parameters."""
_ROWS_PER_WRITE = 1000
_PACKAGE = Path(__file__).parent.parent
_SOURCES = (
    "config/settings.py",
    "results/archive.py",
    "results/plans.py",
    "results/questions.py",
    "results/records.py",
    "results/signs.py",
    "results/validation.py",
    "suites/hashing.py",
)


class Index:
    """Call `write` after putting values. If it is damaged, busy or cannot be written, it only remembers less."""

    def __init__(self, root: Path) -> None:
        self._root = str(root)
        self._file = cache_dir() / "index" / f"{path_id(root)}.sqlite"
        self._database: sqlite3.Connection | None = None
        self._usable = True
        self._stamps: dict[str, str | None] = {}
        self._unwritten: list[tuple[Part, bytes, str, bytes]] = []

    def stamp(self, path: str) -> str | None:
        """Of the file as it was when first asked about, so ask before reading. None if it is not to be remembered."""
        if path not in self._stamps:
            self._stamps[path] = _stamp(f"{self._root}/{path}")
        return self._stamps[path]

    def get(self, part: Part, stamps: Mapping[str, str | None]) -> dict[str, bytes]:
        """By path, the values that are remembered under these stamps."""
        paths = {os.fsencode(path): path for path, stamp in stamps.items() if stamp}
        if not paths or not self._usable:
            return {}
        query = f"SELECT path, seal, value FROM {part} WHERE path IN ({','.join('?' * len(paths))})"
        try:
            found = self._open().execute(query, list(paths)).fetchall()
        except _FAILURES as error:
            self._give_up(error)
            return {}
        return {
            paths[key]: value
            for key, seal, value in found
            if key in paths and isinstance(value, bytes) and seal == _seal(part, key, stamps[paths[key]], value)
        }

    def put(self, path: str, stamp: str, values: Mapping[Part, bytes]) -> None:
        key = os.fsencode(path)
        self._unwritten += [(part, key, _seal(part, key, stamp, value), value) for part, value in values.items()]
        if len(self._unwritten) >= _ROWS_PER_WRITE:
            self.write()

    def write(self) -> None:
        rows, self._unwritten = self._unwritten, []
        if not rows or not self._usable:
            return
        try:
            with self._open() as database:
                for part, *row in rows:
                    database.execute(f"INSERT OR REPLACE INTO {part} VALUES (?, ?, ?)", row)
        except _FAILURES as error:
            self._give_up(error)

    def _open(self) -> sqlite3.Connection:
        if self._database is None:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._file, timeout=1, check_same_thread=False)
            weakref.finalize(self, self._database.close)
            # Large pages take fewer reads, and a write that a power cut tears is found like any other damage.
            self._database.executescript("PRAGMA page_size = 32768; PRAGMA synchronous = OFF")
            for part in get_args(Part):
                self._database.execute(f"CREATE TABLE IF NOT EXISTS {part} (path BLOB PRIMARY KEY, seal, value)")
        return self._database

    def _give_up(self, error: Exception) -> None:
        """Unless another merlin is merely using the index, it is removed, so that the next reader starts afresh."""
        self._usable = False
        if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
            with suppress(OSError):
                self._file.unlink()


# A damaged database can also give text that is not UTF-8, or the length of a value that fits in no memory.
_FAILURES = (sqlite3.Error, OSError, UnicodeDecodeError, MemoryError)


def _stamp(file: str) -> str | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    if status.st_ctime_ns > time.time_ns() - SETTLING_S * 10**9:
        return None
    return f"{_code_id()} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _seal(part: Part, key: bytes, stamp: str | None, value: bytes) -> str:
    return f"{stamp} {part} {zlib.crc32(value, zlib.crc32(key))}"


@cache
def _code_id() -> str:
    """Covers the modules that define and validate the records, so that an upgrade never sees a stale value."""
    return _hash_of(_PACKAGE / name for name in _SOURCES)


@cache
def package_id() -> str:
    """Covers every module and template, for a value that any of them may have had a part in."""
    return _hash_of(sorted(path for path in _PACKAGE.rglob("*") if path.suffix in (".py", ".j2")))


def _hash_of(files: Iterable[Path]) -> str:
    source = b"".join(file.read_bytes() for file in files)
    return hashlib.sha256(__version__.encode() + source).hexdigest()[:12]
