"""The git plumbing that publishing needs: commits built beside the user's index, and pushes that never force."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from merlin_site.errors import UserError
from merlin_site.files import shown
from merlin_site.git import GitError, run_git
from merlin_site.results.origin import machine_name

TRAILER = "Merlin-Run"
"""Ends the message of every commit that publishing makes."""


class Git:
    """A working tree. Paths run from its top, with forward slashes; the commit "" is the one before the first."""

    def __init__(self, top: Path, env: Mapping[str, str] | None = None) -> None:
        self.top = top
        self._env = dict(env or {})

    @classmethod
    def holding(cls, folder: Path) -> "Git":
        try:
            return cls(Path(cls(folder).run("rev-parse", "--show-toplevel")))
        except GitError as error:
            raise UserError(f"{shown(folder)}: {error.reason}; keep results in a repository (git init)") from error

    def run(self, *args: str, stdin: str = "") -> str:
        output = run_git(self.top, *args, stdin=stdin.encode(errors="surrogateescape"), env=self._env)
        return output.decode(errors="surrogateescape").removesuffix("\n")

    def ask(self, *args: str, stdin: str = "") -> str:
        """For a question that git answers with a failure when there is no such thing."""
        try:
            return self.run(*args, stdin=stdin)
        except GitError:
            return ""

    def commit_at(self, ref: str) -> str:
        return self.ask("rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}")

    def files(self, commit: str, folder: str) -> set[str]:
        return _split(self.run("ls-tree", "-rz", "--name-only", commit, "--", folder or ".")) if commit else set()

    def ignored(self, paths: Iterable[str]) -> set[str]:
        return _split(self.ask("check-ignore", "-z", "--stdin", stdin=_join(paths)))

    def stage(self, paths: Iterable[str]) -> None:
        self.run("update-index", "--add", "-z", "--stdin", stdin=_join(paths))

    def export(self, paths: Collection[str]) -> None:
        self.run("checkout-index", "-z", "--stdin", stdin=_join(paths))

    @contextmanager
    def draft(self, parent: str) -> Iterator["Git"]:
        """An empty working tree, with an index of its own that holds `parent`."""
        env = {"GIT_DIR": self.run("rev-parse", "--absolute-git-dir")}
        with tempfile.TemporaryDirectory(prefix="merlin-publish-") as folder:
            tree = Path(folder, "tree")
            tree.mkdir()
            draft = Git(tree, env | {"GIT_WORK_TREE": str(tree), "GIT_INDEX_FILE": f"{folder}/index"})
            draft.run("read-tree", parent or "--empty")
            yield draft

    def commit(self, parent: str, message: str) -> str:
        """Commits the index, and moves no branch."""
        options = ["-p", parent] if parent else []
        if self.ask("config", "--bool", "commit.gpgSign") == "true":
            options.append("-S")
        identity: dict[str, str] = {}
        for role in ("AUTHOR", "COMMITTER"):
            if not self.ask("var", f"GIT_{role}_IDENT"):
                identity |= {f"GIT_{role}_NAME": "merlin", f"GIT_{role}_EMAIL": f"merlin@{machine_name()}"}
        author = Git(self.top, self._env | identity)
        return author.run("commit-tree", self.run("write-tree"), *options, stdin=message)

    def move(self, head: str, commit: str) -> None:
        """Moves the current branch as a fast-forward would: other changes stay, staged or not, or else it fails."""
        self.ask("update-index", "-q", "--refresh")
        self.run("read-tree", "-m", "-u", head or self.run("mktree"), commit)
        self.run("update-ref", "-m", "merlin publish", "HEAD", commit, head)


def _join(paths: Iterable[str]) -> str:
    return "".join(f"{path}\0" for path in paths)


def _split(listing: str) -> set[str]:
    return set(listing.split("\0")) - {""}
