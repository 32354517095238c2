"""One answer's copy of a test's folder, and the tools with which a model works on it."""

import difflib
import re
import shlex
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from merlin_site.chat.changes import WorkspaceChange
from merlin_site.checks.calls import NoOtherCalls, ToolCheck
from merlin_site.checks.code_runner import MAX_COMMAND_CHARS, Sandbox
from merlin_site.checks.commands import Command
from merlin_site.checks.verdict import without_middle
from merlin_site.config.secret_masking import Secrets
from merlin_site.suites.git_workspaces import git_tree, sandbox_for
from merlin_site.suites.records import Test, TestTable
from merlin_site.system.trees import File, Tree, folders_above, inner_path, laid_over, sources
from merlin_site.text.units import listed

MAX_RESULT_CHARS = 3000
MAX_STEPS = 20
_RUN_CPU_S = 30.0
# How visible tests are run for a model with no tools, by their paths. Python's status is 5 if it finds only asserts.
_TEST_RUNNERS = {
    r"tests/\w+\.rs": "cargo test --offline --quiet",
    r"(?:.*/)?(?:test_\w*|\w+_test)\.py": "python -m unittest {} || [ $? = 5 ]",
    r".*\.test\.[cm]?js|test/.*\.[cm]?js": "node --test",
    r".*_test\.go": "go test ./...",
    r"test\.sh": "sh test.sh",
}


def _tool(name: str, description: str, *texts: str, **optional: str) -> dict[str, Any]:
    types = dict.fromkeys(texts, "string") | optional
    properties = {key: {"type": kind} for key, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(texts)}
    return {"name": name, "description": description, "parameters": parameters, "result": ""}


TOOLS = (
    _tool("list_files", "List the project's files."),
    _tool("read_file", "Read a file.", "path", start_line="integer"),
    _tool("write_file", "Create or replace a whole file.", "path", "content"),
    _tool("edit_file", "Replace the exact text old with new, once, in a file.", "path", "old", "new"),
    _tool("run", "Run a shell command in the project's folder.", "command"),
)
"""As a suite would write them. They are part of the question, so a change here changes every such test's hashes."""


def needs_visible_calls(test: TestTable) -> bool:
    """Whether it has tools besides a workspace's, or checks the calls. An agent with its own tools cannot take it."""
    has_others = len(test.tools) > (len(TOOLS) if test.workspace else 0)
    return has_others or any(isinstance(check, ToolCheck | NoOtherCalls) for check in test.all_checks)


def edits_in_blocks(test: TestTable, edits: str) -> bool:
    """A test that is about tool calls is asked with tools, whatever a provider's `edits` says."""
    return edits == "blocks" and bool(test.workspace) and not needs_visible_calls(test)


def named_in(text: str, paths: Iterable[str]) -> list[str]:
    """The paths that a text names, whole or by their last part."""
    words = {word.removeprefix("./").rstrip(".") for word in re.findall(r"[\w./@+-]+", text)}
    return sorted(path for path in paths if words & {path, path.rpartition("/")[2]} or (" " in path and path in text))


def all_text(files: Tree) -> str:
    return "\n".join(file.text or "" for file in files.values())


class CannotRunError(Exception):
    """This machine cannot run the model's command, so the answer would say nothing of the model."""


class _MistakeError(Exception):
    """The model is told this, and may try again."""


class Workspace:
    """The files are held in memory. Each command gets a confined copy, and what it leaves there is read back."""

    def __init__(self, test: Test, sandbox: Sandbox) -> None:
        self.fixture, self._sandbox = dict(test.fixture), sandbox_for(test, sandbox)
        self.files: Tree = self.fixture
        checks = [check for check in test.all_checks if isinstance(check, Command)]
        commit = git_tree(test)
        self.to_show = commit.source.show if commit else ()
        # A real repository's tests have their own way of running, which a check with no hidden files can share.
        self._test_command = next((check.run for check in checks if commit and not check.files), None)
        self._programs = [program for check in checks for program in check.programs]
        self._cpu_s = max([_RUN_CPU_S, *(check.timeout_s for check in checks)])
        self._tools: dict[str, Callable[..., str]] = {
            "list_files": self._list,
            "read_file": self._read,
            "write_file": self._write,
            "edit_file": self._edit,
            "run": self._run,
        }

    @classmethod
    def of(cls, test: TestTable, sandbox: Sandbox) -> "Workspace | None":
        return cls(test, sandbox) if test.workspace and isinstance(test, Test) else None

    def change(self) -> WorkspaceChange:
        return WorkspaceChange.between(self.fixture, self.files)

    def use(self, name: str, arguments: dict[str, Any]) -> str | None:
        """None for a tool that is not the workspace's. Raises CannotRunError."""
        if name not in self._tools:
            return None
        known = next(tool for tool in TOOLS if tool["name"] == name)["parameters"]["properties"]
        try:
            return self._tools[name](**{key: value for key, value in arguments.items() if key in known})
        except _MistakeError as error:
            return without_middle(f"Error: {error}", MAX_RESULT_CHARS)

    def failing_tests(self) -> str | None:
        """The output of the visible tests, if there are any and they fail. Raises CannotRunError."""
        for command in [self._test_command] if self._test_command else self._usual_test_commands():
            files = self.files
            output = self._run(command)
            self.files = files  # What the tests leave behind is not the model's work.
            if "Exit status 0." not in output.split("\n")[-2:]:
                return output
        return None

    def _usual_test_commands(self) -> Iterator[str]:
        for pattern, command in _TEST_RUNNERS.items():
            if tests := [path for path in self.fixture if re.fullmatch(pattern, path)]:
                by_pytest = "pytest" in self._programs and tests[0].endswith(".py")
                yield "pytest -q" if by_pytest else command.format(shlex.join(tests[:100]))

    def _list(self) -> str:
        return without_middle("\n".join(sorted(sources(self.files))), MAX_RESULT_CHARS) or "There are no files."

    def _read(self, path: str, start_line: float = 1) -> str:
        lines, first = self._text_file(path).lines, max(1, int(start_line))
        if not lines:
            return "The file is empty."
        if first > len(lines):  # Small models make up a start_line, and never try another.
            return f"[The file has no line {first}, so this is from line 1.]\n{self._read(path)}"
        rest = "".join(lines[first - 1 :])
        if len(rest) <= MAX_RESULT_CHARS:
            return rest
        shown = rest[: rest.rfind("\n", 0, MAX_RESULT_CHARS) + 1] or f"{rest[:MAX_RESULT_CHARS]}[line cut]\n"
        following = first + shown.count("\n")
        return f"{shown}[The file has {len(lines)} lines. Read on with start_line={following}.]"

    def _write(self, path: str, content: str) -> str:
        path = _inside(path)
        if any(other.startswith(f"{path}/") for other in self.files):
            raise _MistakeError(f"{path} is a folder. Give the path of a file.")
        if blocker := next((folder for folder in folders_above(path) if folder in self.files), None):
            raise _MistakeError(f"{blocker} is a file, so it cannot hold {path}.")
        new, old = File.of(content), self.files.get(path)
        executable = old.executable if old else new.executable
        self.files = laid_over(self.files, {path: File(new.data, executable, time.time_ns())})
        return f"Saved {path}."

    def _edit(self, path: str, old: str, new: str) -> str:
        text = self._text_file(path).text or ""
        if not old:
            raise _MistakeError("old is empty. Give the text to replace, or use write_file.")
        if old not in text:
            old, new = (re.sub(r"\r?\n", "\r\n" if "\r\n" in text else "\n", part) for part in (old, new))
        if (count := text.count(old)) == 0:
            problem = f"old is not in {path}. Copy it exactly."
        elif count > 1:
            problem = f"old is in {path} {count} times. Include more of the text around it."
        elif old == new:
            problem = "old and new are the same, so nothing changed."
        else:
            return self._write(path, text.replace(old, new))
        start = _line_before(old, text) if len(text) > MAX_RESULT_CHARS else 1
        return f"Error: {problem} This is the file, from line {start}:\n{self._read(path, start)}"

    def _run(self, command: str) -> str:
        if len(command) > MAX_COMMAND_CHARS or "\0" in command:
            raise _MistakeError(f"a command is limited to {MAX_COMMAND_CHARS:,} characters, none of them NUL.")
        sandbox, command = self._sandbox, command.encode(errors="replace").decode()
        if fault := sandbox.toolchain_fault(self._programs):
            raise CannotRunError(fault)
        outcome, left = sandbox.run_command(
            command, self.files, cpu_s=self._cpu_s, programs=self._programs, read_back=True
        )
        if outcome.ending in ("unavailable", "interrupted"):
            raise CannotRunError(outcome.detail)
        output = Secrets().out_of_answer(outcome.output, given=command + all_text(self.files))
        parts = [without_middle(output.rstrip("\n"), MAX_RESULT_CHARS)]
        if left is None:
            parts.append(f"Error: the command {outcome.detail}. It was stopped, and no file was changed.")
        else:
            self.files = left.files
            parts.append(f"Exit status {outcome.detail or 0}.")
            if left.passed_over:
                names = listed((ascii(path[:100]) for path in left.passed_over), 3)
                parts.append(f"Only plain files and folders are kept, so these are gone: {names}.")
        return "\n".join(filter(None, parts))

    def _text_file(self, path: str) -> File:
        if (file := self.files.get(_inside(path))) is None:
            raise _MistakeError(f"there is no file {path}. The files are: {listed(sorted(sources(self.files)), 30)}.")
        if file.text is None:
            raise _MistakeError(f"{path} is not a text file.")
        return file


def _line_before(old: str, text: str) -> int:
    """A little above the line that is most like the first of `old`."""
    lines = [line.strip()[:200] for line in text.split("\n")[:5000]]
    nearest = difflib.get_close_matches(old.strip().partition("\n")[0][:200], lines, n=1)
    return max(1, lines.index(nearest[0]) - 4) if nearest else 1


def _inside(path: str) -> str:
    """A model that has run pwd may write the whole path."""
    try:
        return inner_path(path.removeprefix("/workspace/"))
    except ValueError as error:
        raise _MistakeError(f"{error}.") from error
