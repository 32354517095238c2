"""What a model did to its workspace, as it is stored, graded and shown."""

import difflib
import re
from collections import Counter

from msgspec import Struct

from merlin_site.system.trees import File, Tree, laid_over, sources

MAX_BYTES = 512 * 2**10
MAX_FILES = 200
TOO_LARGE = f"The changed files hold more than the limit of {MAX_BYTES // 2**10} KiB or {MAX_FILES} files."
_MAX_DIFF_LINES = 2000
_MAX_LEFT_OUT = 20


class ChangedFile(Struct, frozen=True, kw_only=True, omit_defaults=True):
    path: str
    """From the workspace's folder. One that ends in a slash is an empty folder."""
    text: str | None
    """All that it now holds; null if it was removed."""
    executable: bool = False
    diff: str = ""
    """A unified diff, for a reader."""


class WorkspaceChange(Struct, frozen=True, kw_only=True, omit_defaults=True):
    files: tuple[ChangedFile, ...] = ()
    left_out: tuple[str, ...] = ()
    """Some of the files that were made or changed, but are binary or past the limit. They are not stored or graded."""
    too_large: bool = False
    """An earlier release stored nothing of a change that was over the limit. Such a change fails."""

    @classmethod
    def between(cls, before: Tree, after: Tree) -> "WorkspaceChange":
        after = sources(after)
        written = {path: file for path, file in after.items() if not file.is_like(before.get(path))}
        texts = _within_limits({path: file for path, file in written.items() if file.text is not None}, before)
        paths = sorted({*texts, *(before.keys() - after.keys())})
        files = tuple(_changed(path, before.get(path), texts.get(path)) for path in paths)
        return cls(files=files, left_out=tuple(sorted(written.keys() - texts.keys())[:_MAX_LEFT_OUT]))

    def applied_to(self, tree: Tree) -> Tree:
        """Raises ValueError for a path that leads outside, which only an edited result can hold."""
        removed = {file.path for file in self.files if file.text is None}
        written = {f.path: File(f.text.encode(), f.executable) for f in self.files if f.text is not None}
        return laid_over({path: file for path, file in tree.items() if path not in removed}, written)

    @property
    def diff(self) -> str:
        if self.too_large:
            return TOO_LARGE
        left_out = "".join(f"{path} is not kept, since it is binary or past the limit\n" for path in self.left_out)
        return "".join(file.diff for file in self.files) + left_out or "No file was changed."


def _within_limits(written: Tree, before: Tree) -> Tree:
    """The work goes before the litter: edits, then new files that those name, then new files with few of their like."""
    kinds = {path: re.sub(r"\d+|(?<=/)[^/.]+(?=\.\w+$)", "", path) for path in written}
    alike = Counter(kinds.values())
    edits = b" ".join(file.data[:MAX_BYTES] for path, file in written.items() if path in before)
    named = set(re.findall(r"[\w-]+", edits.decode(errors="replace")))

    def rank(path: str) -> tuple[bool, bool, int, int]:
        stem = path.rpartition("/")[2].partition(".")[0]
        return path not in before, stem not in named, alike[kinds[path]], len(written[path].data)

    kept, room = dict[str, File](), MAX_BYTES
    for path in sorted(written, key=rank):
        growth = len(written[path].data) - (len(before[path].data) if path in before else 0)
        if growth <= room and (path in before or len(kept) < MAX_FILES):
            kept[path], room = written[path], room - max(growth, 0)
    return kept


def _changed(path: str, old: File | None, new: File | None) -> ChangedFile:
    names = [f"--- {f'a/{path}' if old else '/dev/null'}\n", f"+++ {f'b/{path}' if new else '/dev/null'}\n"]
    if old and new and old.executable != new.executable:
        names.append(f"It is {'now' if new.executable else 'no longer'} executable\n")
    hunks = list(difflib.unified_diff(old.lines if old else [], new.lines if new else []))[2:]
    if len(hunks) > _MAX_DIFF_LINES:
        hunks[_MAX_DIFF_LINES:] = [f"[{len(hunks) - _MAX_DIFF_LINES:,} lines left out]\n"]
    diff = "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in names + hunks)
    return ChangedFile(path=path, text=new.text if new else None, executable=bool(new and new.executable), diff=diff)
