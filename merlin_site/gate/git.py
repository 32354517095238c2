"""Reads a git revision without touching the working tree."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from merlin_site.errors import UserError
from merlin_site.git import GitError, run_git
from merlin_site.project_files import MAX_FILE_BYTES

K = TypeVar("K")
_LINK = "120000"
UNSHALLOW = 'run "git fetch --unshallow" (in a workflow, check out with "fetch-depth: 0")'


class Revision:
    """Where HEAD left `ref`, so that what `ref` gained since does not look deleted. Paths are absolute."""

    def __init__(self, folder: Path, ref: str) -> None:
        self.top = folder
        self.top = Path(os.fsdecode(self._git("rev-parse", "--show-toplevel")).removesuffix("\n")).resolve()
        named = self._git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}", check=False)
        shallow = self._git("rev-parse", "--is-shallow-repository").strip() == b"true"
        if not named:
            fix = f"this is a shallow clone, so {UNSHALLOW}" if shallow else "fetch it"
            raise UserError(f'--base: git has no revision "{ref}"; {fix}, or name a branch, a tag or a commit')
        ancestor = self._git("merge-base", named.decode().strip(), "HEAD", check=False)
        self.commit = (ancestor or named).decode().strip()
        self.lacks_ancestor = shallow and not ancestor
        """The clone is too shallow to show where HEAD left `ref`, so `commit` is the tip of `ref`."""

    def holds(self, path: Path) -> bool:
        """Whether `path` lies in the repository."""
        return path.is_relative_to(self.top)

    def files(self, path: Path) -> dict[Path, str]:
        """The ids of the revision's files at or under `path`."""
        return {self.top / name: blob for name, blob in self._blobs(path).items()}

    def tree(self, folder: Path) -> dict[str, str]:
        """The same, by path from `folder`: an archive has too many files to make a Path of each."""
        prefix = self._prefix(folder)
        return {name.removeprefix(prefix): blob for name, blob in self._blobs(folder).items()}

    def read(self, files: dict[K, str]) -> dict[K, bytes]:
        stream = io.BytesIO(self._git("cat-file", "--batch", lines=files.values()) if files else b"")
        return {path: stream.read(int(stream.readline().split()[2]) + 1)[:-1] for path in files}

    def content(self, path: Path) -> bytes | None:
        return self.read({file: blob for file, blob in self.files(path).items() if file == path}).get(path)

    def export(self, folder: Path, into: Path, without: Path) -> None:
        """Writes the files and links under `folder` that are not yet in `into`, but none under `without`."""
        files: dict[Path, str] = {}
        links: dict[Path, str] = {}
        prefix, left_out = self._prefix(folder), self._prefix(without) if self.holds(without) else "/"
        for details, _, name in (
            line.partition("\t") for line in self._list("ls-tree", "-rlz", self.commit, path=folder)
        ):
            mode, kind, blob, size = details.split()
            if kind == "blob" and int(size) <= MAX_FILE_BYTES and not name.startswith(left_out) and "../" not in name:
                (links if mode == _LINK else files)[into / name.removeprefix(prefix)] = blob
        for path, data in (self.read(files) | self.read(links)).items():
            if not os.path.lexists(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                if path in links:
                    path.symlink_to(os.fsdecode(data))
                else:
                    path.write_bytes(data)

    def altered(self, folder: Path) -> set[str]:
        """The files that may differ in the working tree, by path from `folder`."""
        prefix = self._prefix(folder)
        names = self._list("diff-index", "--name-only", "-z", self.commit, path=folder)
        return {name.removeprefix(prefix) for name in names}

    def is_tracked(self, path: Path) -> bool:
        return bool(self._list("ls-files", "-z", path=path))

    def _blobs(self, path: Path) -> dict[str, str]:
        listing = self._list("ls-tree", "-r", "-z", self.commit, path=path)
        lines = [(*details.split(), name) for details, _, name in (line.partition("\t") for line in listing)]
        return {name: blob for _, kind, blob, name in lines if kind == "blob"}

    def _prefix(self, folder: Path) -> str:
        return "".join(f"{part}/" for part in folder.parts[len(self.top.parts) :])

    def _list(self, *arguments: str, path: Path) -> list[str]:
        if not self.holds(path):
            return []
        return os.fsdecode(self._git(*arguments, "--", path.relative_to(self.top).as_posix())).split("\0")[:-1]

    def _git(self, *arguments: str, lines: Iterable[str] = (), check: bool = True) -> bytes:
        feed = "".join(f"{line}\n" for line in lines).encode()
        try:
            return run_git(self.top, *arguments, stdin=feed, env={"GIT_LITERAL_PATHSPECS": "1"})
        except GitError as error:
            if check:
                raise UserError(f"--base: {error}; run this in a git checkout, or leave --base out") from error
            return b""
