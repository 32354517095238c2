"""Every place on this machine from which an agent could learn what a project's tests expect."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from merlin_site import generators
from merlin_site.config.settings import Config
from merlin_site.errors import RunError, UserError
from merlin_site.suites.catalog import suite_folders, suite_paths
from merlin_site.suites.git_workspaces import GitTree, git_tree
from merlin_site.suites.loading import load_suite
from merlin_site.system.files import SITE_MANIFEST, built_sites, bundled, cache_dir, state_dir
from merlin_site.system.git import Git


def answer_keys(config: Config) -> set[Path]:
    """Files and folders, with every link followed. Some may not exist."""
    sites = [manifest.parent for manifest in config.root.glob(f"*/{SITE_MANIFEST}")]
    places = {place.resolve() for place in (*_suites(config), *_built_in(), config.results_dir, *sites, *built_sites())}
    copies = set()
    for folder in (config.root, *suite_folders(config), bundled("suites")):
        copies.update(_copies_in_git(folder, places))
    # The cache holds downloaded datasets and scratch runs, and the state folder holds journals.
    return {path.resolve() for path in (*places, *copies, cache_dir(), state_dir())}


def _suites(config: Config) -> Iterator[Path]:
    yield from suite_folders(config)
    for path in suite_paths(config).values():
        yield path
        if path.parent != bundled("suites") or path.is_relative_to(config.root):
            with suppress(UserError):  # A suite that cannot be loaded grades nobody.
                suite = load_suite(path, root=config.root)
                yield from suite.graded_by
                trees = (tree for test in suite.tests if (tree := git_tree(test)) is not None)
                for tree in {(tree.repository, tree.source.dependencies): tree for tree in trees}.values():
                    yield from _repository(tree, config.root.resolve())


def _repository(tree: GitTree, project: Path) -> Iterator[Path]:
    """The repository that a workspace comes from, its other working trees and the installed copies of its code."""
    yield from _copies_in_git(tree.repository, set())
    listing = Git(tree.repository).ask("worktree", "list", "--porcelain") if tree.repository.is_dir() else ""
    for top in {tree.repository, *(Path(path) for path in re.findall("(?m)^worktree (.*)", listing))}:
        # The agent itself, and the Python that starts it, may lie there. Then only what git tracks is hidden.
        if top.is_dir() and any(path.is_relative_to(top) for path in (project, Path(sys.executable))):
            yield from (top / name for name in Git(top).ask("ls-tree", "-z", "--name-only", "HEAD").split("\0") if name)
        else:
            yield top
    with suppress(UserError):
        yield from tree.loan.copies


def _built_in() -> set[Path]:
    """A checkout of merlin has more than the wheel: tests that solve the suites, and sample results."""
    in_a_checkout = ("tests/builtin", "tests/generators", "tests/release", "results", "site")
    return {Path(generators.__file__).parent, *map(bundled, ("suites", *in_a_checkout))}


def _copies_in_git(folder: Path, places: set[Path]) -> list[Path]:
    """The history of the repository that holds `folder`, and the same places in its other working trees."""
    if not folder.is_dir():
        return []
    try:
        top, history = Git(folder).run("rev-parse", "--show-toplevel", "--git-common-dir").splitlines()
        listing = Git(folder).run("worktree", "list", "--porcelain").splitlines()
    except (UserError, RunError):  # There is no repository, no git, or one that git does not trust.
        return [above / ".git" for above in (folder, *folder.parents)]
    trees = [Path(line.removeprefix("worktree ")) for line in listing if line.startswith("worktree ")]
    inside = [place.relative_to(top) for place in places if place.is_relative_to(top)]
    return [folder / history, *(tree / place for tree in trees for place in inside)]
