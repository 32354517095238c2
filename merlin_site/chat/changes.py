"""What a model did to its workspace, as it is stored, graded and shown."""

import difflib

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
    """Some of the binary files that were made or changed. They are neither stored nor graded."""
    too_large: bool = False
    """The change was over the limit, so it is not stored, and it fails."""

    @classmethod
    def between(cls, before: Tree, after: Tree) -> "WorkspaceChange":
        after = sources(after)
        written = {path: file for path, file in after.items() if not file.is_like(before.get(path))}
        binary = sorted(path for path, file in written.items() if file.text is None)
        texts = {path: file for path, file in written.items() if file.text is not None}
        if len(texts) > MAX_FILES or sum(len(file.data) for file in texts.values()) > MAX_BYTES:
            return cls(too_large=True)
        paths = sorted({*texts, *(before.keys() - after.keys())})
        files = tuple(_changed(path, before.get(path), texts.get(path)) for path in paths)
        return cls(files=files, left_out=tuple(binary[:_MAX_LEFT_OUT]))

    def applied_to(self, tree: Tree) -> Tree:
        """Raises ValueError for a path that leads outside, which only an edited result can hold."""
        removed = {file.path for file in self.files if file.text is None}
        written = {f.path: File(f.text.encode(), f.executable) for f in self.files if f.text is not None}
        return laid_over({path: file for path, file in tree.items() if path not in removed}, written)

    @property
    def diff(self) -> str:
        if self.too_large:
            return TOO_LARGE
        binary = "".join(f"Binary file {path} is not kept\n" for path in self.left_out)
        return "".join(file.diff for file in self.files) + binary or "No file was changed."


def _changed(path: str, old: File | None, new: File | None) -> ChangedFile:
    names = [f"--- {f'a/{path}' if old else '/dev/null'}\n", f"+++ {f'b/{path}' if new else '/dev/null'}\n"]
    if old and new and old.executable != new.executable:
        names.append(f"It is {'now' if new.executable else 'no longer'} executable\n")
    hunks = list(difflib.unified_diff(old.lines if old else [], new.lines if new else []))[2:]
    if len(hunks) > _MAX_DIFF_LINES:
        hunks[_MAX_DIFF_LINES:] = [f"[{len(hunks) - _MAX_DIFF_LINES:,} lines left out]\n"]
    diff = "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in names + hunks)
    return ChangedFile(path=path, text=new.text if new else None, executable=bool(new and new.executable), diff=diff)
