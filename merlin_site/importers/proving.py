"""Runs a repository's tests in the sandbox, as a task's check will."""

import math
import os
import re
import resource
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from merlin_site.checks.code_runner import Sandbox
from merlin_site.checks.commands import VISIBLE_TESTS, Command
from merlin_site.checks.proof import runners
from merlin_site.checks.verdict import Answer, Finding, without_middle
from merlin_site.errors import RunError, UserError
from merlin_site.sandbox.commands import Ran
from merlin_site.sandbox.toolchains import TRIALS
from merlin_site.suites.git_workspaces import GitTree
from merlin_site.suites.records import GitWorkspace
from merlin_site.system.trees import Tree
from merlin_site.text.escaping import visible
from merlin_site.text.terminal import note

TESTS = (*VISIBLE_TESTS, "conftest.py", "tests.*", "testdata", "__tests__", "__snapshots__")
"""What counts as a repository's tests. They are never broken, and the check puts them back."""
HUNG = "The tests hang."
_MOST_CPU_S = 600
_OUTPUT_CHARS = 1600
_KEEP_BUILD = 'export GOCACHE="$PWD/.go-cache"; unset PYTHONDONTWRITEBYTECODE'
_BUILD = re.compile(r"(?:target|\.go-cache|(?:.*/)?__pycache__)/")
_FIRST_FAILURE = r"(?m)^(?:=+ (?:FAILURES|ERRORS) |(?:FAIL|ERROR): |failures:|\s*not ok |--- FAIL|✖ failing tests)"
# What the tests' output says when something is not installed, and the fix.
_MISSING = {
    r"No module named '?([\w.]+)": "install it in the repository's .venv, or activate an environment that has it",
    r"Cannot find (?:module|package) '([^']+)": "run npm install in the repository",
    r"no matching package named `([\w-]+)|failed to download `([\w-]+)": "run cargo fetch in the repository",
    r"(\S+): module lookup disabled": "run go mod download in the repository",
}
_WHERE = "They run offline, on the committed files alone"


class _Built(Sandbox, frozen=True, kw_only=True):
    """Starts each command from a build of today's code, so that little has to be compiled again."""

    today: Tree
    build: Tree

    def run_command(self, command: str, files: Tree, **options: Any) -> Ran:
        """Python trusts its bytecode while a file keeps its time. A crate is always compiled, as each break will be."""
        now = time.time_ns()
        stale = (path for path, file in files.items() if not (path.endswith(".py") and file == self.today.get(path)))
        touched = {path: files[path]._replace(modified_ns=now) for path in stale}
        return super().run_command(f"{_KEEP_BUILD}; {command}", {**self.build, **files, **touched}, **options)


class Prover:
    """Making one shows that the tests pass on today's code, and measures them. Threads can share it."""

    def __init__(self, repository: Path, commit: str, suite_folder: Path, run: str, pattern: str | None) -> None:
        def written(path: Path) -> str:
            is_of_home = path.is_relative_to(Path.home()) and not path.is_relative_to(repository)
            return f"~/{path.relative_to(Path.home())}" if is_of_home else os.path.relpath(path, suite_folder)

        run, folders = _plain_command(run, repository)
        self.check = _check(run, pattern, folders)
        self.today = GitWorkspace(git=written(repository), commit=commit, dependencies=tuple(map(written, folders)))
        self._suite_folder = suite_folder
        self._built = _Built(today=dict(self.tree(self.today)), build={})
        cold_s = _cost_s(self._require_passing)
        self.check = replace(self.check, timeout_s=min(max(30, math.ceil(5 * cold_s)), _MOST_CPU_S))
        if left := self._run(self.today, read_back=True).left:
            build = {path: file for path, file in left.files.items() if _BUILD.match(path)}
            self._built = replace(self._built, build=build)
        # A break that hangs is stopped at this, so it costs little more than one that fails.
        self._break_s = min(3 * _cost_s(self.require_steady) + 0.5, _MOST_CPU_S)

    def tree(self, source: GitWorkspace) -> GitTree:
        return GitTree(source, self._suite_folder)

    def verdict(self, source: GitWorkspace) -> Finding:
        """Of the task's own check, on these files as they are."""
        files = dict(self.tree(source))
        answer = Answer(text="", sandbox=self._sandbox(source), fixture=files, workspace=files)
        finding = replace(self.check, timeout_s=self._limit(source)).judge(answer)
        if finding.passed is None:
            raise RunError(finding.reason)
        return finding

    def failure(self, source: GitWorkspace) -> str | None:
        """What the tests print from their first failure on. It is None if they pass, and `HUNG` if they hang."""
        outcome = self._run(source).outcome
        if outcome.ending == "finished":
            return None
        if outcome.ending == "limit":
            return HUNG
        if outcome.ending != "exited":
            raise RunError(f"The tests could not be run: {outcome.detail}")
        first = re.search(_FIRST_FAILURE, outcome.output)
        output = visible(outcome.output[first.start() if first else 0 :]).replace("/workspace/", "")
        return without_middle(re.sub(r"([-=_])\1{9,}", r"\1\1\1", output).strip(), _OUTPUT_CHARS)

    def require_steady(self) -> None:
        """Every task runs all the tests, so one that fails now and then would spoil them all."""
        if not (finding := self.verdict(self.today)).passed:
            fix = "Mend that test, or leave it out of --run"
            raise UserError(f"The tests are flaky: they passed on today's code, and now fail. {finding.reason} {fix}.")

    def _require_passing(self) -> None:
        if not (finding := self.verdict(self.today)).passed:
            raise UserError(_why_failing(finding))

    def _limit(self, source: GitWorkspace) -> float:
        """Only a break gets the short one. One slow run of today's code must not end the import as flaky."""
        return self._break_s if source.edit else self.check.timeout_s

    def _sandbox(self, source: GitWorkspace) -> Sandbox:
        return replace(self._built, loan=self.tree(source).loan)

    def _run(self, source: GitWorkspace, *, read_back: bool = False) -> Ran:
        check, files = self.check, dict(self.tree(source))
        return self._sandbox(source).run_command(
            check.run, files, cpu_s=self._limit(source), programs=check.toolchains, read_back=read_back
        )


def _cost_s(run_tests: Callable[[], None]) -> float:
    """The CPU seconds of the run, or a share of its time if it mostly sleeps."""
    began, before = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run_tests()
    return max(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, (time.monotonic() - began) / 4)


def _plain_command(run: str, repository: Path) -> tuple[str, list[Path]]:
    """The command without the path of a virtual environment, and the folders of the packages that it needs."""
    run, named = re.sub(r"^(?:uv|poetry|pdm) run ", "", run.strip()), []
    for folder in re.findall(r"(\S+)/bin/", run):
        if (environment := (repository / os.path.expanduser(folder)).resolve()).joinpath("pyvenv.cfg").is_file():
            run = run.replace(f"{folder}/bin/", "")
            named.append(environment)
    return run, list(_dependencies(runners(run) or ["py", "js"], repository, named))


def _dependencies(languages: list[str], repository: Path, named: list[Path]) -> Iterator[Path]:
    if "py" in languages or named:
        environments = (*named, repository / ".venv", repository / "venv", Path(os.environ.get("VIRTUAL_ENV", "/")))
        yield from [folder for folder in environments if (folder / "pyvenv.cfg").is_file()][:1]
    if "js" in languages and (repository / "node_modules").is_dir():
        yield repository / "node_modules"
    if "rs" in languages:
        home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
        yield from (sign.parent for sign in (home / "registry/index", home / "git/checkouts") if sign.is_dir())
    if "go" in languages:
        with suppress(OSError):
            said = subprocess.run(["go", "env", "GOMODCACHE"], cwd="/", capture_output=True, text=True).stdout
            if Path(said.strip(), "cache/download").is_dir():
                yield Path(said.strip())


def _check(run: str, pattern: str | None, folders: list[Path]) -> Command:
    """Its toolchains are the programs of the command that the sandbox would not have otherwise."""
    words = dict.fromkeys(re.findall(r"(?:^|[;&|]) *(?:\w+=\S* +)*(\w[\w.+-]*)(?= |$)", run))
    lent = {path.name for folder in folders for bin in ("bin", ".bin") for path in folder.glob(f"{bin}/*")}
    found = {word: shutil.which(word) for word in words if word not in (*TRIALS, *lent)}
    toolchains = [word for word, path in found.items() if path and not path.startswith(("/usr/bin/", "/bin/"))]
    table = {"run": run, "pattern": pattern, "toolchains": toolchains, "restore_rust_tests": "rs" in runners(run)}
    try:
        check = msgspec.convert(table | {"restore": TESTS, "timeout_s": _MOST_CPU_S}, Command)
    except msgspec.ValidationError as error:
        raise UserError(f"--run or --pattern: {error}") from error
    if not check.shows_its_end:
        known = "pytest, python -m unittest, cargo test, node --test or go test"
        raise UserError(f"--run: use {known}, or give --pattern a line that the tests print only when all have passed")
    return check


def _why_failing(finding: Finding) -> str:
    output = finding.extracted or ""
    # Under a traceback's heading, the tests' failure would look like merlin's own.
    for line in re.findall(r"(?m)^(?!Traceback ).*\w.*", output)[-12:]:
        note(f"  {line}")
    for pattern, fix in _MISSING.items():
        if found := re.search(pattern, output):
            return f"The tests need {found[found.lastindex or 0]}, which the sandbox lacks; {fix}. {_WHERE}."
    fix = "commit what they need, or leave out of --run the tests that need more"
    return f"The tests do not pass on today's code in the sandbox. {finding.reason} {_WHERE}, so {fix}."
