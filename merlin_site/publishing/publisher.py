"""Publishes the archive's new files.

Commits are built on the remote's tip, away from the user's index and unpushed commits, so there is never
anything to rebase: after losing a race they are simply built again. The local branch follows afterwards.
"""

import random
import time
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from filelock import FileLock

from merlin_site.config.settings import Config
from merlin_site.errors import RunError, UserError
from merlin_site.publishing.git import TRAILER, WorkTree
from merlin_site.publishing.remote import SIDE_BRANCHES, Overtaken, Refused, Remote
from merlin_site.publishing.validation import read_valid
from merlin_site.results.archive import Archive
from merlin_site.results.public_archive import PublicArchive
from merlin_site.results.splitting import split_if_large
from merlin_site.runner.journal import seal_abandoned
from merlin_site.suites.catalog import maybe_private_suites
from merlin_site.system.files import write_atomically
from merlin_site.system.git import Git, GitError, split_paths
from merlin_site.text import units
from merlin_site.text.terminal import note, say

README = "README.md"
ATTEMPTS = 30
_TRY_AGAIN = "the results are kept, so mend that and publish again"


def publish(config: Config, *, push: bool = True) -> list[UserError]:
    """Publishes what it can of the archive, and returns what went wrong with the rest."""
    root = config.results_dir
    seal_abandoned(root)
    if not Archive(root).paths:
        return []
    git = WorkTree.holding(root)
    with FileLock(git.folder / git.run("rev-parse", "--git-path", "merlin-publish.lock")):
        remote = Remote.of(git)
        publisher = _Publisher(git, config)
        try:
            publisher.publish(remote if push else None)
        except GitError as error:
            publisher.faults.append(RunError(f"{error}; {_TRY_AGAIN}"))
        except RunError as error:
            publisher.faults.append(error)
        publisher.restore_readmes()
        return publisher.faults


class _Publisher:
    """Its paths run from the archive's folder, and it holds the bytes that it validated."""

    def __init__(self, git: WorkTree, config: Config) -> None:
        self.git = git
        self.config = config
        self.root = config.results_dir
        self.prefix = Git(self.root).run("rev-parse", "--show-prefix")
        self.head = git.commit_at("HEAD")
        self.new: dict[str, bytes] = {}
        self.started_at: dict[str, datetime] = {}
        self.faults: list[UserError] = []

    def publish(self, remote: Remote | None) -> None:
        committed = self.held(self.head)
        settled = committed
        if remote and (remote.tip() or not self.git.run("branch", "--remotes")):
            settled = committed & self.held(*self.shared(remote), *remote.side_tips())
        if fresh := [path for path in Archive(self.root).paths if path not in committed]:
            self.withhold_private_text(fresh)
        for path in fresh:
            split_if_large(self.root, path)
        self.validate([path for path in Archive(self.root).paths if path not in settled])
        if not self.new:
            return
        if remote:
            remote.fetch()
        if remote and (remote.tip() or remote.is_empty()):
            self.push_all(remote)
            if self.new:
                self.follow(remote)
            return
        paths = self.new.keys() - committed
        self.advance(self.commit(self.head, paths))
        if paths:
            hint = f"; {remote.name} has no branch {remote.branch}, so push it yourself" if remote else ""
            say(f"Committed {units.plural(len(paths), 'file')} without pushing{hint}.")

    def withhold_private_text(self, paths: list[str]) -> None:
        """A suite may have become private since its answers were stored."""
        names = {name for entry in Archive(self.root).index(paths) for name in (entry.suite, *entry.outlined)}
        PublicArchive(self.root, maybe_private_suites(self.config, names)).rewrite(paths)

    def held(self, *commits: str) -> set[str]:
        return {path.removeprefix(self.prefix) for commit in commits for path in self.git.files(commit, self.prefix)}

    def shared(self, remote: Remote) -> tuple[str, str]:
        """The remote's tip, and where we left it: a file that it has deleted since is not new."""
        tip = remote.tip()
        return tip, self.git.ask("merge-base", self.head, tip)

    def validate(self, paths: list[str]) -> None:
        ignored = self.git.ignored(self.prefix + path for path in paths)
        if ignored:
            self.faults.append(UserError(f"{min(ignored)}: git ignores it; take the results out of .gitignore"))
        for path in paths:
            try:
                if self.prefix + path not in ignored:
                    record, self.new[path] = read_valid(self.root, path)
                    self.started_at[path] = record.started_at
            except UserError as fault:
                self.faults.append(fault)

    def by_run(self, paths: Iterable[str]) -> dict[str, list[str]]:
        """Oldest first. The names of two runs that began in the same second do not show which came first."""
        runs = defaultdict(list)
        for path in sorted(paths, key=lambda path: (self.started_at[path], path)):
            runs[path.partition("/")[0]].append(path)
        return runs

    def push_all(self, remote: Remote) -> None:
        try:
            self.push(remote, remote.branch, self.new)
        except Refused:
            # The remote may object to one run only, and that must not hold up the others.
            for run, paths in self.by_run(self.new.keys() - self.held(*self.shared(remote))).items():
                try:
                    self.push(remote, remote.branch, paths)
                except Refused as refusal:
                    self.push_aside(remote, run, paths, refusal)

    def push_aside(self, remote: Remote, run: str, paths: list[str], refusal: Refused) -> None:
        """A run that the remote takes on no branch stays uncommitted, so that the user's own pushes still work."""
        branch = f"{SIDE_BRANCHES}/{run.replace('.', '-')}"
        try:
            self.push(remote, branch, paths)
        except Refused as second_refusal:
            self.faults.append(RunError(f"{remote.name} refused {run} ({second_refusal.reason}); {_TRY_AGAIN}"))
            for path in paths:
                del self.new[path]
        else:
            problem = f"{remote.name} refused the push to {remote.branch} ({refusal.reason})"
            self.faults.append(RunError(f"{problem}; the results are on the branch {branch}, so merge that"))

    def push(self, remote: Remote, branch: str, candidates: Iterable[str]) -> None:
        for attempt in range(ATTEMPTS):
            tip = remote.tip(branch)
            parent = tip or remote.tip() or self.head
            paths = set(candidates) - self.held(parent, *self.shared(remote))
            if tip and not paths:
                return
            try:
                remote.push(self.commit(parent, paths), branch)
            except Overtaken:
                time.sleep(random.uniform(0, min(3, 0.1 * 2**attempt)))
                remote.fetch()
                continue
            say(f"Published {units.plural(len(paths), 'file')} to {remote.name}/{branch}.")
            return
        raise RunError(f"{remote.name}/{branch} was busy {ATTEMPTS} times; the results are kept, so publish again")

    def commit(self, parent: str, paths: Iterable[str], *, with_readme: bool = True) -> str:
        """Adds `paths` to `parent`, a commit for each run. Returns the last."""
        for run, added in self.by_run(paths).items():
            with self.git.draft(parent) as draft:
                draft.export(self.git.files(parent, f"{self.prefix}{run}/"))
                parent = draft.commit(parent, self.fill(draft, run, added, with_readme))
        return parent

    def fill(self, draft: WorkTree, run: str, paths: list[str], with_readme: bool) -> str:
        """Stages a run's new files in the draft, and returns the commit's message."""
        from merlin_site.publishing import summary  # Not before there is work: a cron job mostly finds none.

        root = draft.folder / self.prefix
        for path in paths:
            write_atomically(root / path, self.new[path])
        whole = summary.summarise(Archive(root), run, Archive(self.root))
        if with_readme:
            write_atomically(root / run / README, summary.readme(whole).encode())
            paths = [*paths, f"{run}/{README}"]
        draft.stage(self.prefix + path for path in paths)
        return summary.commit_message(whole, set(paths))

    def follow(self, remote: Remote) -> None:
        """Moves the local branch to the remote's tip if that loses nothing, or else commits the records on it too."""
        tip = remote.tip()
        if self.is_superseded(tip):
            try:
                self.advance(tip)
            except GitError:
                upstream = f"{remote.name}/{remote.branch}"
                note(f"Your changes keep this branch from following {upstream}; git pull when ready.")
        # Without the README, which others rewrite, a later pull cannot conflict.
        self.advance(self.commit(self.head, self.new.keys() - self.held(self.head), with_readme=False))

    def is_superseded(self, tip: str) -> bool:
        """Whether `tip` has all that the local branch has: commits that it lacks are ours, of records that it has."""
        if not self.head:
            return True
        trailer = f"--format=%(trailers:key={TRAILER},keyonly,separator=)."
        if "." in self.git.run("log", trailer, f"{tip}..{self.head}").split():
            return False
        base = self.git.ask("merge-base", self.head, tip)
        return bool(base) and self.held(self.head) - self.held(base) <= self.held(tip)

    def advance(self, commit: str) -> None:
        if commit == self.head:
            return
        arriving = self.held(commit) - self.held(self.head)
        self.git.stage(self.prefix + path for path in arriving & self.new.keys())
        for path in arriving & set(map(_readme_beside, self.new)):
            (self.root / path).unlink(missing_ok=True)
        self.git.move(self.head, commit)
        self.head = commit

    def restore_readmes(self) -> None:
        """`advance` removes a README to make way for the committed one, and may be killed before that arrives."""
        if deleted := split_paths(self.git.ask("ls-files", "--deleted", "-z", "--", self.prefix or ".")):
            readmes = {self.prefix + _readme_beside(path) for path in Archive(self.root).paths}
            self.git.export(readmes & deleted)


def _readme_beside(path: str) -> str:
    return f"{path.partition('/')[0]}/{README}"
