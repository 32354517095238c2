"""A bare remote and its clones, in temporary folders."""

import subprocess

from tests.projects import Project

# Besides a user, they spare git the housekeeping that no short-lived repository needs.
GIT_SETTINGS = """
[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
[core]
fsync = none
[maintenance]
auto = false
[receive]
autogc = false
"""


def git(folder, *args):
    done = subprocess.run(["git", *map(str, args)], cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.removesuffix("\n")


def isolate_git(monkeypatch, folder):
    """Replaces the user's git configuration."""
    settings = folder / "gitconfig"
    settings.write_text(GIT_SETTINGS)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


class Clone(Project):
    def git(self, *args):
        return git(self.root, *args)

    def commit(self, message="Change something"):
        self.git("add", "--all")
        self.git("commit", "--message", message)

    def push(self, message="Change something"):
        self.commit(message)
        self.git("push", "--set-upstream", "origin", "HEAD")


class Origin:
    def __init__(self, folder):
        self.root = folder / "origin.git"
        git(folder, "init", "--bare", self.root)

    def git(self, *args):
        return git(self.root, *args)

    def clone(self, name, *options):
        git(self.root.parent, "clone", *options, self.root.as_uri(), name)
        return Clone(self.root.parent / name)

    def files(self, branch="main", folder="results"):
        return self.git("ls-tree", "-r", "--name-only", branch, "--", folder).splitlines()

    def subjects(self, branch="main"):
        """Of the commits that touch results, oldest first."""
        return self.git("log", "--reverse", "--format=%s", branch, "--", "results").splitlines()

    def hook(self, name, script):
        path = self.root / "hooks" / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path
