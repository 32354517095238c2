"""The git plumbing that publishing needs: commits built beside the user's index, and pushes that never force."""

import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from merlin_site.errors import UserError
from merlin_site.results.origin import machine_name
from merlin_site.system.files import shown
from merlin_site.system.git import Git, GitError, join_paths, split_paths

TRAILER = "Merlin-Run"
"""Ends the message of every commit that publishing makes."""


class WorkTree(Git):
    """Paths run from its top, with forward slashes. The commit "" is the one before the first."""

    @classmethod
    def holding(cls, folder: Path) -> "WorkTree":
        try:
            return cls(Git(folder).top())
        except GitError as error:
            raise UserError(f"{shown(folder)}: {error.reason}; keep results in a repository (git init)") from error

    def files(self, commit: str, folder: str) -> set[str]:
        return self.names("ls-tree", "-r", "--name-only", commit, "--", folder or ".") if commit else set()

    def ignored(self, paths: Iterable[str]) -> set[str]:
        return split_paths(self.ask("check-ignore", "-z", "--stdin", stdin=join_paths(paths)))

    def stage(self, paths: Iterable[str]) -> None:
        self.run("update-index", "--add", "-z", "--stdin", stdin=join_paths(paths))

    def export(self, paths: Collection[str]) -> None:
        self.run("checkout-index", "-z", "--stdin", stdin=join_paths(paths))

    @contextmanager
    def draft(self, parent: str) -> Iterator["WorkTree"]:
        """An empty working tree, with an index of its own that holds `parent`."""
        env = {"GIT_DIR": self.run("rev-parse", "--absolute-git-dir")}
        with tempfile.TemporaryDirectory(prefix="merlin-publish-") as folder:
            tree = Path(folder, "tree")
            tree.mkdir()
            draft = WorkTree(tree, env | {"GIT_WORK_TREE": str(tree), "GIT_INDEX_FILE": f"{folder}/index"})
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
        author = Git(self.folder, self.env | identity)
        return author.run("commit-tree", self.run("write-tree"), *options, stdin=message)

    def move(self, head: str, commit: str) -> None:
        """Moves the current branch as a fast-forward would: other changes stay, staged or not, or else it fails."""
        self.ask("update-index", "-q", "--refresh")
        self.run("read-tree", "-m", "-u", head or self.run("mktree"), commit)
        self.run("update-ref", "-m", "merlin publish", "HEAD", commit, head)
