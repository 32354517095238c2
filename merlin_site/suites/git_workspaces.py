"""A workspace that is a commit of a repository. The repository is opened only when the files are needed."""

import functools
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from merlin_site.checks.code_runner import Sandbox
from merlin_site.checks.rust_tests import with_tests_of
from merlin_site.errors import UserError
from merlin_site.sandbox import dependencies
from merlin_site.suites.records import GitWorkspace, Test, TestTable
from merlin_site.system.files import shown
from merlin_site.system.git import Git, GitError
from merlin_site.system.trees import File, Tree, is_plain, laid_over, sources

MAX_BYTES = 64 * 2**20
MAX_FILES = 5000
"""A command may leave four times the bytes and twice the files, so these leave room for a build."""
MAX_SHOWN_CHARS = 40_000
ONLY_READ = {"GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
_IMPORTED_SUITE = re.compile(rb"(?m)^workspace = \{ git = ")


class GitTree(Mapping[str, File]):
    """Reading it raises UserError where the repository, the commit or a dependency is absent."""

    def __init__(self, source: GitWorkspace, suite_folder: Path) -> None:
        self.source = source
        self.repository, *self._lent = (_found(path, suite_folder) for path in (source.git, *source.dependencies))

    def __getitem__(self, path: str) -> File:
        return _files(self.repository, self.source)[path]

    def __iter__(self) -> Iterator[str]:
        return iter(_files(self.repository, self.source))

    def __len__(self) -> int:
        return len(_files(self.repository, self.source))

    @property
    def digest(self) -> str:
        """It does not depend on where things lie on this machine."""
        return hashlib.sha256(msgspec.json.encode(replace(self.source, git=".", dependencies=()))).hexdigest()

    @property
    def loan(self) -> dependencies.Loan:
        return _loan(self.repository, self.source.commit, *self._lent)


def git_tree(test: TestTable) -> GitTree | None:
    return test.fixture if isinstance(test, Test) and isinstance(test.fixture, GitTree) else None


def sandbox_for(test: TestTable, sandbox: Sandbox) -> Sandbox:
    """With the test's dependencies, if it has any."""
    return sandbox if (tree := git_tree(test)) is None else replace(sandbox, loan=tree.loan)


def workspace_fault(test: TestTable) -> str | None:
    """Why this machine cannot give the test its workspace, with the fix."""
    if (tree := git_tree(test)) is not None:
        try:
            sandbox_for(test, Sandbox())
            len(tree)
        except UserError as error:
            return str(error)
    return None


@functools.lru_cache(maxsize=4)
def commit_files(repository: Path, commit: str) -> Tree:
    """Without links, submodules, .env files, and the imported suites that would give a task's answer away."""
    git, blobs, size = Git(repository, ONLY_READ), {}, 0
    if not repository.is_dir() or not git.commit_at(commit):
        raise UserError(f'{shown(repository)} is no repository with the commit {commit[:12]}; fetch it, or mend "git"')
    try:
        for entry in sorted(git.names("ls-tree", "-rl", commit)):
            details, _, path = entry.partition("\t")
            mode, _, blob, length = details.split()
            if mode.startswith("100") and is_plain(path) and ".env" not in path.lower().split("/"):
                blobs[path, mode == "100755"] = blob
                size += int(length)
        if size > MAX_BYTES or len(blobs) > MAX_FILES:
            limit = f"more than {MAX_BYTES // 2**20} MiB or {MAX_FILES:,} files"
            raise UserError(f"{shown(repository)} holds {limit}; name one folder of the repository in its place")
        files = {path: File(data, executable) for (path, executable), data in git.read_blobs(blobs).items()}
    except (GitError, ValueError) as error:
        raise UserError(f"{shown(repository)} lacks files of the commit {commit[:12]}; clone it in full") from error
    suites = {path for path in files if path.endswith(".toml") and _IMPORTED_SUITE.search(files[path].data)}
    return sources({path: files[path] for path in sorted(files.keys() - suites)})


@functools.lru_cache(maxsize=8)
def _files(repository: Path, source: GitWorkspace) -> Tree:
    files = commit_files(repository, source.commit)
    if source.revert:
        before = commit_files(repository, f"{source.commit}~")
        old = {path: before[path] for path in source.revert if path in before}
        old |= {path: with_tests_of(files[path], old[path]) for path in old if path.endswith(".rs") and path in files}
        files = laid_over({path: file for path, file in files.items() if path not in source.revert}, old)
    if edit := source.edit:
        file = files.get(edit.path, File(b""))
        above, rest = "".join(file.lines[: edit.line - 1]), "".join(file.lines[edit.line - 1 :])
        if not rest.startswith(edit.old):
            raise UserError(f'line {edit.line} of {edit.path} does not begin with the text of "old"; mend the "edit"')
        files = {**files, edit.path: file._replace(data=(above + edit.new + rest.removeprefix(edit.old)).encode())}
    if absent := next((path for path in source.show if path not in files), None):
        raise UserError(f'the workspace has no file {absent}; mend "show"')
    return files


@functools.cache
def _loan(repository: Path, commit: str, *folders: Path) -> dependencies.Loan:
    try:
        return dependencies.loan(folders, commit_files(repository, commit))
    except ValueError as error:
        raise UserError(f'{error}; install the packages there, or mend "dependencies"') from error


def _found(path: str, suite_folder: Path) -> Path:
    return Path(os.path.realpath(suite_folder / os.path.expanduser(path)))
