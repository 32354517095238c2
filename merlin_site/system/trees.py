"""A folder's files, held in memory. Such a tree has no links, so no path in it can lead anywhere else."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

MAX_PATH_BYTES = 250
_LONG_AGO_NS = 1_600_000_000 * 10**9
# Tools make these, and no one writes them. So it is with any folder that is tagged as a cache, such as Cargo's target.
_MADE_BY_TOOLS = (".git", ".venv", "__pycache__", "node_modules", ".DS_Store")
_CACHE_TAG = "CACHEDIR.TAG"


class File(NamedTuple):
    data: bytes
    executable: bool = False
    modified_ns: int = _LONG_AGO_NS
    """Cargo and make go by it."""

    @classmethod
    def of(cls, text: str) -> "File":
        return cls(text.encode(errors="replace"), executable=text.startswith("#!"))

    @property
    def text(self) -> str | None:
        """None for a binary file."""
        try:
            return None if b"\0" in self.data else self.data.decode()
        except UnicodeDecodeError:
            return None

    @property
    def lines(self) -> list[str]:
        """With their ends. Unlike `splitlines`, it takes only a line feed for one."""
        return re.findall(r".*\n|.+", self.text or "")

    def is_like(self, other: "File | None") -> bool:
        return other is not None and (self.data, self.executable) == (other.data, other.executable)


Tree = Mapping[str, File]
"""By paths such as "src/lib.rs". A path that ends in a slash is an empty folder."""


class Reading(NamedTuple):
    files: Tree
    passed_over: tuple[str, ...] = ()
    """Links, pipes and sockets, and whatever has a name that `inner_path` refuses."""


class TooLargeError(Exception):
    """The message gives the limit."""


def inner_path(path: str) -> str:
    """The path as a tree spells it. Raises ValueError unless it names something inside the folder."""
    if not path.isprintable() or len(path.encode()) > MAX_PATH_BYTES:
        raise ValueError(f"a path is limited to {MAX_PATH_BYTES} bytes, with no control characters")
    plain = posixpath.normpath(path)
    if plain.partition("/")[0] in ("", ".", ".."):
        raise ValueError(f'"{path}" is not a file inside the folder; write a path such as src/main.py')
    return plain


def folders_above(path: str) -> list[str]:
    return [path[:index] for index, character in enumerate(path) if character == "/"]


def laid_over(tree: Tree, files: Tree) -> dict[str, File]:
    """`files` replace whatever is in their way, be it a folder where they have a file or the reverse."""
    if outside := [path for path in files if not is_plain(path.removesuffix("/"))]:
        raise ValueError(f"the path {outside[0]!r} is not a plain one inside the folder")
    folders = {folder for path in files for folder in folders_above(path)}
    kept = (path for path in tree if path not in folders and files.keys().isdisjoint(folders_above(path)))
    return {path: tree[path] for path in kept} | dict(files)


def sources(tree: Tree) -> dict[str, File]:
    """Without caches and the folders of package managers and git."""
    caches = {posixpath.dirname(path) for path in tree if posixpath.basename(path) == _CACHE_TAG}
    written = (path for path in tree if not any(part in _MADE_BY_TOOLS for part in path.split("/")))
    return {path: tree[path] for path in written if caches.isdisjoint(folders_above(path))}


def write_tree(tree: Tree, folder: Path, owner: int | None = None) -> None:
    """`folder` is empty, and nothing else writes to it meanwhile."""
    folders = sorted({above for path in tree for above in folders_above(path)})
    files = [path for path in tree if not path.endswith("/")]
    # A repository is written for every command, and making a Path of each name takes longer than writing its file.
    for path in folders:
        os.mkdir(f"{folder}/{path}")
    for path in files:
        with open(f"{folder}/{path}", "wb") as file:
            file.write(tree[path].data)
        os.chmod(file.name, 0o755 if tree[path].executable else 0o644)
        os.utime(file.name, ns=(tree[path].modified_ns,) * 2)
    if owner is not None:
        for path in ("", *folders, *files):
            os.chown(f"{folder}/{path}", owner, owner)


def read_tree(folder: Path, *, max_bytes: int, max_files: int, only_sources: bool = False) -> Reading:
    """It follows no link, provided that nothing writes to the folder meanwhile. Raises TooLargeError and OSError."""
    files, passed_over, size = dict[str, File](), [], 0
    for count, (path, entry) in enumerate(_walk(folder, "", _MADE_BY_TOOLS if only_sources else ()), 1):
        facts = entry.stat(follow_symlinks=False)
        is_file = entry.is_file(follow_symlinks=False)
        size += facts.st_size if is_file else 0
        if count > max_files or size > max_bytes:
            raise TooLargeError(f"more than {max_bytes / 2**20:g} MiB or {max_files:,} files")
        if not is_plain(path) or not (is_file or entry.is_dir(follow_symlinks=False)):
            passed_over.append(path)
        elif is_file:
            files[path] = File(Path(entry).read_bytes(), bool(facts.st_mode & 0o100), facts.st_mtime_ns)
        elif not os.listdir(entry):
            files[f"{path}/"] = File(b"")
    return Reading(files, tuple(passed_over))


def _walk(folder: Path, prefix: str, unwanted: Collection[str]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    with os.scandir(folder / prefix) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        if entry.name in unwanted or (unwanted and is_folder and os.path.lexists(Path(entry, _CACHE_TAG))):
            continue
        yield prefix + entry.name, entry
        if is_folder and is_plain(prefix + entry.name):
            yield from _walk(folder, f"{prefix}{entry.name}/", unwanted)


def is_plain(path: str) -> bool:
    try:
        return inner_path(path) == path
    except ValueError:
        return False
