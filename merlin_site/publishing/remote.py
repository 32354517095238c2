"""Where the current branch publishes, and what is known to be there."""

import re

from msgspec import Struct

from merlin_site.errors import UserError
from merlin_site.system.git import Git, GitError

SIDE_BRANCHES = "merlin-results"


class Overtaken(GitError):
    """Another machine pushed first."""


class Refused(GitError):
    """The remote's rules forbid the push."""


class Remote(Struct, frozen=True):
    git: Git
    name: str
    branch: str

    @classmethod
    def of(cls, git: Git) -> "Remote | None":
        """The current branch's upstream, else the branch of the same name on origin or on the only remote."""
        branch = git.ask("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")
        if not branch or git.commit_at("MERGE_HEAD"):
            raise UserError(f"{git.folder}: not on a branch, or in a merge; finish that, or git switch to a branch")
        remotes = git.run("remote").splitlines()
        upstream = git.ask("config", f"branch.{branch}.remote")
        if upstream in remotes:
            return cls(git, upstream, git.ask("config", f"branch.{branch}.merge").removeprefix("refs/heads/") or branch)
        if len(remotes) > 1 and "origin" not in remotes:
            problem = f"several remotes, and {branch} follows none"
            raise UserError(f"{git.folder}: {problem}; run git push -u REMOTE {branch}")
        return cls(git, "origin" if "origin" in remotes else remotes[0], branch) if remotes else None

    def tip(self, branch: str = "") -> str:
        """As last fetched or pushed."""
        return self.git.commit_at(f"refs/remotes/{self.name}/{branch or self.branch}")

    def side_tips(self) -> list[str]:
        refs = f"refs/remotes/{self.name}/{SIDE_BRANCHES}/"
        return self.git.run("for-each-ref", "--format=%(objectname)", refs).split()

    def is_empty(self) -> bool:
        return not self.git.run("ls-remote", "--heads", self.name)

    def fetch(self) -> None:
        # A pattern, unlike a name, may match nothing.
        patterns = (f"{self.branch}*", f"{SIDE_BRANCHES}/*")
        specs = [f"+refs/heads/{pattern}:refs/remotes/{self.name}/{pattern}" for pattern in patterns]
        self.git.run("fetch", "--quiet", "--prune", "--no-tags", self.name, *specs)

    def push(self, commit: str, branch: str) -> None:
        try:
            self.git.run("push", "--porcelain", "--no-follow-tags", self.name, f"{commit}:refs/heads/{branch}")
        except GitError as error:
            verdict = re.search(r"(?m)^!\t.*\t(.*)", error.output)
            if verdict is None:
                raise
            lost_race = re.search(r"^\[rejected|cannot lock|failed to (lock|update)|incorrect old value", verdict[1])
            reasons = [*re.findall(r"(?m)^remote: (.*)", error.output), verdict[1]]
            raise (Overtaken if lost_race else Refused)("push", "\n".join(reasons)) from error
        self.git.run("update-ref", f"refs/remotes/{self.name}/{branch}", commit)
