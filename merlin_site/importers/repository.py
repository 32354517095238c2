"""Makes tasks from a git repository: from its commits, or by breaking its functions."""

import functools
import hashlib
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec.structs import replace

from merlin_site.checks.proof import runners
from merlin_site.checks.restoring import is_among
from merlin_site.errors import UserError
from merlin_site.importers import breaks
from merlin_site.importers.breaks import Function, Splice
from merlin_site.importers.draft import Draft
from merlin_site.importers.proving import HUNG, TESTS, Prover
from merlin_site.suites.git_workspaces import MAX_SHOWN_CHARS, ONLY_READ
from merlin_site.suites.named_files import quotes_a_file
from merlin_site.suites.records import GitWorkspace
from merlin_site.system.files import shown
from merlin_site.system.git import Git, GitError
from merlin_site.system.trees import Tree
from merlin_site.text.escaping import visible
from merlin_site.text.progress import progress_bar
from merlin_site.text.terminal import note

_MOST_COMMITS = 1000
_MOST_FILES = 3
_MOST_LINES = 100
_SMALL_CHARS = 8000
_MOST_ALIKE = 5
_STEADY_EVERY = 10
_MOST_THREADS = 8
_MOST_CONTEXT = 32_768
_NOT_THE_PRODUCT = (*TESTS, "examples", "benches", "docs", "vendor", "setup.py", "build.rs", "*.min.js")
_MANIFESTS = ("Cargo.toml", "*.lock", "package.json", "package-lock.json", "go.mod", "go.sum", "pyproject.toml")
_NOT_COMPILED = r"could not compile|\[(?:build|setup) failed\]|\b(?:Syntax|Indentation)Error\b"

Task = dict[str, Any]
Attempt = Callable[[], Task | str]
"""Gives a proved task, or why there is none."""


def import_git(
    draft: Draft,
    repository: Path,
    run: str,
    *,
    pattern: str | None,
    levels: Collection[int],
    only: Sequence[str],
    limit: int,
) -> None:
    """With `levels` it makes breaks. It fills `draft` as it goes, so an interruption loses no task."""
    git = Git(repository.resolve(), ONLY_READ)
    try:
        commit = git.run("rev-parse", "--verify", "HEAD")
    except GitError as error:
        raise UserError(f"{shown(repository)}: {error}; name a git repository that has a commit") from error
    note(f"Running the tests on today's code, which is the commit {commit[:12]}.")
    prover = Prover(git.folder, commit, draft.path.parent.resolve(), run, pattern)
    source = _Source(git, prover, only)
    attempts = list(source.broken_functions(levels) if levels else source.commits())
    draft.suite = {"description": "Imported from a git repository.", "default": False, "private": True}
    workspace, check = msgspec.to_builtins(prover.today), msgspec.to_builtins(prover.check)
    draft.defaults = {"workspace": workspace, "max_steps": 6, "max_tokens": 2048, "checks": [check]}
    # Its threads are daemons, so Ctrl-C does not wait for the tests that are running.
    with ThreadPool(min(os.cpu_count() or 1, _MOST_THREADS)) as pool, progress_bar("Proving") as bar:
        for tried, task in enumerate(pool.imap(lambda attempt: attempt(), attempts), 1):
            if isinstance(task, str):
                draft.drop(task)
            else:
                context = max(task.pop("context_tokens"), draft.defaults.get("context_tokens", 0))
                draft.defaults["context_tokens"] = context  # One size for all, or Ollama would reload the model.
                draft.add(task)
                if len(draft) % _STEADY_EVERY == 0:
                    prover.require_steady()
            if len(draft) == limit:
                break
            expected = min(len(attempts), tried * limit // max(len(draft), 1))
            bar.update(tried, expected, f"Proving, {len(draft)} kept")
    prover.require_steady()


class _Source:
    def __init__(self, git: Git, prover: Prover, only: Sequence[str]) -> None:
        self._git, self._prover, self._only = git, prover, [os.path.normpath(path) for path in only]
        self._files = prover.tree(prover.today)
        self._failure = functools.cache(prover.failure)
        if unknown := next((o for o in self._only if not any(is_among(path, [o]) for path in self._files)), None):
            raise UserError(f"--only: the repository has no {unknown}; give a path from {shown(git.folder)}")

    def commits(self) -> Iterator[Attempt]:
        """The newest first."""
        log = self._git.run("rev-list", "--no-merges", "--min-parents=1", f"-{_MOST_COMMITS}", "HEAD", "--", ".")
        return (functools.partial(self._commit, commit) for commit in log.split())

    def broken_functions(self, levels: Collection[int]) -> Iterator[Attempt]:
        """Breaks of one function resemble each other, so they are spread out. Small files suit a small model best."""
        ordered = []
        for path in filter(self._is_code, self._files):
            text, language = self._files[path].text or "", breaks.LANGUAGES[PurePosixPath(path).suffix]
            found = list(breaks.functions(path, text, language))
            bodies = [function.body for function in found]
            for function in found:
                luck = hashlib.sha256(f"{path} {function.name}".encode()).digest()
                possible = sorted((n for n in levels if function.splices[n]), key=lambda level: luck[level])
                for turn, level in enumerate(possible):
                    for rank, splice in enumerate(function.splices[level][:_MOST_ALIKE]):
                        attempt = functools.partial(self._break, function, level, splice, bodies)
                        ordered.append(((rank, len(text) // _SMALL_CHARS, turn, luck), attempt))
        return (attempt for _, attempt in sorted(ordered, key=lambda pair: pair[0]))

    def _is_code(self, path: str) -> bool:
        language, used = breaks.LANGUAGES.get(PurePosixPath(path).suffix), runners(self._prover.check.run)
        is_wanted = is_among(path, self._only) if self._only else not is_among(path, _NOT_THE_PRODUCT)
        return bool(language and is_wanted and (not used or language.runner in used) and not is_among(path, TESTS))

    def _commit(self, commit: str) -> Task | str:
        changed = sorted(self._git.names("diff-tree", "-r", "--name-only", "--relative", f"{commit}~", commit))
        if not (code := list(filter(self._is_code, changed))):
            return "the commit changes no code that --only names" if self._only else "the commit changes no code"
        tests = [path for path in changed if is_among(path, TESTS)]
        diff = self._git.run("diff-tree", "-p", "-U0", f"{commit}~", commit, "--", *(f":(literal){p}" for p in code))
        lines = re.findall(r"(?m)^([-+])(?![-+]{2} )(.*)", diff)
        if len(code) > _MOST_FILES or len(lines) > _MOST_LINES:
            return f"the commit changes more than {_MOST_FILES} files or {_MOST_LINES} lines of code"
        # Its notes and its changelog are undone too, since they may describe the fix.
        undone = tuple(path for path in changed if not is_among(path, (*TESTS, *_MANIFESTS)))
        source = replace(self._prover.today, commit=commit, revert=undone)
        # The files that the model is told to change must be enough, though the commit may have changed others too.
        solved = replace(source, revert=tuple(path for path in undone if path not in code))
        try:
            files = self._prover.tree(source)
            show = [path for path in code if path in files]
        except UserError as error:
            return str(error)
        if _size(files, show) > MAX_SHOWN_CHARS:
            return "the files are too long to show"
        # The commit's tests may be all that says what is wanted, so long code must not crowd them out.
        room = min(max(_size(files, show), _SMALL_CHARS) + _SMALL_CHARS, MAX_SHOWN_CHARS)
        for path in filter(files.__contains__, tests):
            if files[path].text and _size(files, [*show, path]) <= room:
                show.append(path)
        if (output := self._prover.failure(source)) is None:
            return "the tests pass without the commit's change"
        if output == HUNG:
            return "the tests hang without the commit's change"
        if not self._prover.verdict(solved).passed:
            return "the tests fail even with the commit's change to the code"
        if self._prover.verdict(source).passed or not self._prover.verdict(solved).passed:
            return "the tests are flaky"
        old = "\n".join(files[path].text or "" for path in (*code, *tests) if path in files)
        added = [line for sign, line in lines if sign == "+"]
        message = _without_the_fix(
            self._git.run("show", "-s", "--no-show-signature", "--format=%B", commit), added, old
        )
        wish = (
            f"Make this change to the project:\n\n{message}" if message else "Change the code so that the tests pass."
        )
        return self._task(commit[:12], replace(source, show=tuple(show)), wish, output)

    def _break(self, function: Function, level: int, splice: Splice, bodies: list[Splice]) -> Task | str:
        """`bodies` empties all the functions of the file, so that one run can rule them all out."""
        path = function.path
        if len(self._files[path].text or "") > MAX_SHOWN_CHARS:
            return "the file is too long to show"
        if any(self._failure(self._broken(path, *emptied)) is None for emptied in (bodies, [function.body])):
            return "no test reaches the function"
        source = self._broken(path, splice)
        if (output := self._failure(source)) is None:
            return "no test catches the break"
        if output == HUNG:
            return "the break makes the tests hang"
        if re.search(_NOT_COMPILED, output):
            return "the break does not compile"
        if "--doc`" in output:
            return "only a documentation test catches the break, and a model could delete that"
        # The check fails wherever the bare tests do, and its guards can cost more than the tests themselves.
        if self._prover.failure(source) in (None, HUNG):
            return "the tests are flaky"
        fault = "has lost its body. Write it" if level == breaks.MISSING_BODY else "has a mistake. Mend it"
        name = f"level{level}-{self._prover.tree(source).digest[:8]}"
        return self._task(name, source, f"The function {function.name} in {path} {fault}.", output)

    def _broken(self, path: str, *splices: Splice) -> GitWorkspace:
        edit = breaks.as_edit(path, self._files[path].text or "", *splices)
        return replace(self._prover.today, edit=edit, show=(path,))

    def _task(self, name: str, source: GitWorkspace, wish: str, output: str) -> Task | str:
        prompt = f"{wish}\n\nDo not change the tests. `{self._prover.check.run}` now prints:\n\n{output}\n"
        usual = msgspec.to_builtins(self._prover.today)
        own = {key: value for key, value in msgspec.to_builtins(source).items() if value != usual.get(key)}
        if quotes_a_file([prompt, own]) or re.search("[\b\f]", source.edit.old if source.edit else ""):
            return "its text cannot stand in a suite as it is"
        # There is room to show the files and to write them out twice, at three characters to a token.
        needed = _size(self._prover.tree(source), source.show) + 4096
        context = min(2 ** needed.bit_length(), _MOST_CONTEXT)
        return {"name": name, "prompt": prompt, "workspace": own, "context_tokens": context}


def _size(files: Tree, paths: Sequence[str]) -> int:
    return sum(len(files[path].data) for path in paths)


def _without_the_fix(message: str, added: Sequence[str], old: str) -> str:
    """A commit's message without its trailers. It is empty if it quotes code that the commit added."""
    message = visible(re.sub(r"(?im)^(?:[\w-]+-by|change-id|cc): .*", "", message)).strip()
    new = "\n".join(added)
    quotes = [quote for quote in re.findall(r"`([^`\n]+)`", message) if quote in new]
    quotes += [line.strip() for line in added if len(line.strip()) >= 8 and line.strip() in message]
    return "" if any(quote not in old for quote in quotes) else message[:2000]
