"""Reads a git revision without touching the working tree."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from merlin_site.errors import UserError
from merlin_site.system.git import Git

_LINK = "120000"
UNSHALLOW = 'run "git fetch --unshallow" (in a workflow, check out with "fetch-depth: 0")'


class _Blob(NamedTuple):
    name: str
    id: str
    is_link: bool
    size: int


class Revision:
    """Where HEAD left `ref`, so that what `ref` gained since does not look deleted. Paths are absolute."""

    def __init__(self, folder: Path, ref: str) -> None:
        self.top = Git(folder).top().resolve()
        self.git = Git(self.top, {"GIT_LITERAL_PATHSPECS": "1"})
        named = self.git.commit_at(ref)
        shallow = self.git.run("rev-parse", "--is-shallow-repository") == "true"
        if not named:
            fix = f"this is a shallow clone, so {UNSHALLOW}" if shallow else "fetch it"
            raise UserError(f'git has no revision "{ref}"; {fix}, or name a branch, a tag or a commit')
        ancestor = self.git.ask("merge-base", named, "HEAD")
        self.commit = ancestor or named
        self.lacks_ancestor = shallow and not ancestor
        """The clone is too shallow to show where HEAD left `ref`, so `commit` is the tip of `ref`."""

    def holds(self, path: Path) -> bool:
        """Whether `path` lies in the repository."""
        return path.is_relative_to(self.top)

    def tree(self, folder: Path) -> dict[str, str]:
        """The ids of the revision's files under `folder`, by their paths from it."""
        prefix = self._prefix(folder)
        return {blob.name.removeprefix(prefix): blob.id for blob in self._blobs(folder)}

    def content(self, path: Path) -> bytes | None:
        return self.git.read_blobs({self.top / blob.name: blob.id for blob in self._blobs(path)}).get(path)

    def export(self, folder: Path, into: Path, max_bytes: int, without: Path | None = None) -> None:
        """Adds the files and links under `folder`, but none under `without`, to a copy of the repository in `into`."""
        left_out = self._prefix(without) if without and self.holds(without) else "/"
        small = [blob for blob in self._blobs(folder, sized=True) if blob.size <= max_bytes]
        blobs = [blob for blob in small if not blob.name.startswith(left_out) and "../" not in blob.name]
        # Links come last, so that no file is written through one.
        blobs.sort(key=lambda blob: blob.is_link)
        for blob, data in self.git.read_blobs({blob: blob.id for blob in blobs}).items():
            path = into / blob.name
            if not os.path.lexists(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                if blob.is_link:
                    path.symlink_to(os.fsdecode(data))
                else:
                    path.write_bytes(data)

    def altered(self, folder: Path) -> set[str]:
        """The files that may differ in the working tree, by path from `folder`."""
        prefix = self._prefix(folder)
        return {name.removeprefix(prefix) for name in self._list("diff-index", "--name-only", self.commit, path=folder)}

    def is_tracked(self, path: Path) -> bool:
        return bool(self._list("ls-files", path=path))

    def _blobs(self, path: Path, *, sized: bool = False) -> Iterator[_Blob]:
        """Sizes are 0 unless `sized`, since git has to open each file for its size."""
        for line in self._list("ls-tree", "-rl" if sized else "-r", self.commit, path=path):
            details, _, name = line.partition("\t")
            mode, kind, blob, *size = details.split()
            if kind == "blob":
                yield _Blob(name, blob, mode == _LINK, int(size[0]) if sized else 0)

    def _prefix(self, folder: Path) -> str:
        return "".join(f"{part}/" for part in folder.parts[len(self.top.parts) :])

    def _list(self, *arguments: str, path: Path) -> set[str]:
        return self.git.names(*arguments, "--", path.relative_to(self.top).as_posix()) if self.holds(path) else set()
