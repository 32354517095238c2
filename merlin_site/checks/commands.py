"""The check that runs a shell command on an answer, in any language that the machine has."""

import re
from pathlib import PurePosixPath
from typing import Annotated

from msgspec import Meta, Struct, field

from merlin_site.checks import patterns, restoring, rust_tests
from merlin_site.checks.base import BaseCheck, Text
from merlin_site.checks.code_runner import MAX_COMMAND_CHARS
from merlin_site.checks.markup import fenced_blocks
from merlin_site.checks.programs import Seconds
from merlin_site.checks.proof import Proof, runners
from merlin_site.checks.verdict import Answer, Finding, clipped, without_middle
from merlin_site.sandbox import Outcome
from merlin_site.sandbox.commands import SHELL_NAME
from merlin_site.sandbox.toolchains import TRIALS
from merlin_site.system.trees import File, folders_above, inner_path, laid_over
from merlin_site.text.units import listed

Program = Annotated[str, Meta(pattern=r"^\w[\w.+-]*$")]

VISIBLE_TESTS = ("test", "tests", "test_*", "test.*", "*_test.*", "*.test.*", "*.spec.*")
# The names that a fence gives to a language, besides its files' own ending.
_LANGUAGES = {
    **dict.fromkeys(("js", "mjs", "cjs"), ("javascript", "js", "node")),
    **{"rs": ("rust",), "py": ("python", "python3"), "sh": ("bash", "shell"), "ts": ("typescript",)},
    **{"rb": ("ruby",), "pl": ("perl",), "cpp": ("c++",), "go": ("golang",), "yml": ("yaml",)},
}
_DEFINED = re.compile(r"\b(?:fn|def|func|function|class|struct|enum|trait) +(\w+)|^(?:export )?const (\w+)", re.M)
# From the most telling: a failed assertion or an exception, a compiler's error, and a test's name.
_COMPLAINTS = (
    r"^(?:\w+\.)*\w*(?:Error|Exception)\b(?: \[\w+\])?:.*|^assertion .*failed.*(?:\n +(?:left|right): .*)*",
    r"^(?:\S+ )?error(?:\[\w+\])?:(?! test failed).*|panicked at .*\n.*",
    r"^\s*(?:FAIL|not ok).*",
)


class FileSource(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Where a suite keeps the text. The suite's loader puts that text in its place."""

    file: Text | None = None
    """A path from the suite's folder."""
    folder: Text | None = None
    """A folder, all of whose files are taken."""


class Command(BaseCheck, frozen=True, kw_only=True, tag="command"):
    """A shell command, run on the answer's code or its workspace, ends with status 0 and prints a match."""

    run: Annotated[str, Meta(min_length=1, max_length=MAX_COMMAND_CHARS)]
    """The command, for `bash`, or for `sh` on a machine without it."""
    answer_file: Text | None = None
    """Where the reply's code is saved. A test with a workspace needs none."""
    files: dict[str, str | FileSource] = field(default_factory=dict)
    """Files that the model never sees, by path. Each is its text, `{ file = "path" }` or `{ folder = "path" }`."""
    pattern: Text | None = None
    """A regular expression for the line that the tests print at their end. A known test runner needs none."""
    restore: tuple[Text, ...] = VISIBLE_TESTS
    """The workspace's files and folders that are first put back as they were, or removed if new, by name or path."""
    restore_rust_tests: bool = False
    """The tests inside the workspace's Rust source files are put back too."""
    may_change: tuple[Text, ...] = ()
    """Files that are left as the model wrote them, though they are tests or set up the tests' runner."""
    toolchains: tuple[Program, ...] = ()
    """Programs that it needs besides Rust, Node and Python, such as "go"."""
    timeout_s: Seconds = 30.0
    """The limit on CPU time, of all its processes together."""

    runs_code = True

    def __post_init__(self) -> None:
        if not self.run.strip() or "\0" in self.run:
            raise ValueError('"run" is blank or holds a NUL character; write the command')
        if self.pattern is not None:
            patterns.validate(self.pattern)
        paths = [inner_path(path) for path in (*self.files, *filter(None, [self.answer_file]))]
        folders = {folder for path in paths for folder in folders_above(path)}
        if clash := next((path for path in paths if path in folders or paths.count(path) > 1), None):
            raise ValueError(f'"{clash}" is the path of two things in "files" and "answer_file"; rename one')

    @property
    def reads_reply(self) -> bool:
        return self.answer_file is not None

    @property
    def programs(self) -> tuple[str, ...]:
        """Those that it is known to need."""
        return (*(word for word in self._words if word in TRIALS), *self.toolchains)

    @property
    def shows_its_end(self) -> bool:
        return bool(self.pattern or runners(self.run))

    @property
    def _words(self) -> list[str]:
        return re.findall(r"[\w./+-]+", self.run)

    def judge(self, answer: Answer) -> Finding:
        texts = {inner_path(path): text for path, text in self.files.items() if isinstance(text, str)}
        hidden, fixture, left = {path: File.of(text) for path, text in texts.items()}, answer.fixture, answer.workspace
        script = restoring.script(self.run, laid_over(fixture, hidden), hidden)
        tests = (*self.restore, *restoring.launchers(self.run, fixture)) if self.restore else ()
        task = next((message.content for message in answer.transcript if message.role == "user"), answer.prompt)
        files = restoring.restored(
            fixture, left, script=script, tests=tests, hidden=hidden, spared=self.may_change, task=f"{task} {self.run}"
        )
        if self.restore_rust_tests:
            edited = (path for path in fixture.keys() & files.keys() if not files[path].is_like(fixture[path]))
            rust = [path for path in edited if path.endswith(".rs")]
            files = laid_over(files, {path: rust_tests.with_tests_of(fixture[path], files[path]) for path in rust})
        undone = [path for path in sorted({*files, *left}) if files.get(path) != left.get(path) and path not in hidden]
        if self.answer_file:
            code = _code(answer.text, self.answer_file, "\n".join([self.run, *texts.values()]))
            files = laid_over(files, {inner_path(self.answer_file): File.of(code)})
        files = laid_over(files, hidden)
        changed = {path for path, file in files.items() if path not in hidden and not file.is_like(fixture.get(path))}
        visible = [path for path in sorted(files.keys() - changed - hidden.keys()) if restoring.is_among(path, tests)]
        proof = Proof(self.run, script, files, pattern=self.pattern, hidden=hidden, visible=visible, changed=changed)
        ran = answer.sandbox.run_command(proof.command, proof.files, cpu_s=self.timeout_s, programs=self.toolchains)
        outcome = ran.outcome._replace(output=proof.cleaned(ran.outcome.output))
        output, shortfall = without_middle(outcome.output, 3900) or None, proof.shortfall(ran.outcome.output)
        if outcome.ending == "finished" and self.pattern and patterns.search(self.pattern, outcome.output) is None:
            shortfall = f"its output does not match {self.named(self.pattern)}"
        if outcome.ending == "finished" and not shortfall:
            return Finding(True, "The command succeeded.", output)
        if fault := self._machine_fault(outcome, answer):
            return Finding(None, f"The command was not run: {fault}.", output)
        remark = f" The change to {listed(undone, 2)} was undone first." if undone else ""
        return Finding(False, self._failure(outcome, shortfall) + remark, output)

    def _machine_fault(self, outcome: Outcome, answer: Answer) -> str | None:
        if outcome.ending == "unavailable":
            return f"{outcome.detail}; --unsafe-exec runs it anyway"
        if outcome.ending == "interrupted":
            return outcome.detail
        if fault := answer.sandbox.toolchain_fault(self.programs):
            return fault
        if "pytest" in self._words and ": No module named pytest\n" in outcome.output:
            return 'its Python has no pytest; run pytest itself, and name it in the check\'s "toolchains"'
        not_found = rf"(?m)^{SHELL_NAME}: (?:line )?\d+: (\w[\w.+-]*): (?:command )?not found$"
        for name in re.findall(not_found, outcome.output):
            if name in self._words:
                return f'the sandbox has no {name}; install it, and name it in the check\'s "toolchains"'
        return None

    def _failure(self, outcome: Outcome, shortfall: str | None) -> str:
        if outcome.ending == "limit":
            return f"The command {outcome.detail}."
        if outcome.ending == "finished":
            return f"The command ended with status 0, but {shortfall}."
        output = without_middle(outcome.output, 20_000)
        complaints = (found[0] for pattern in _COMPLAINTS if (found := re.search(pattern, output, re.MULTILINE)))
        complaint = clipped(" ".join(next(complaints, output.strip().rpartition("\n")[2]).split()), 180)
        ended = f"The command ended with status {outcome.detail}"
        return f"{ended}: {complaint.rstrip('.')}." if complaint else f"{ended}."


def _code(reply: str, path: str, tests: str) -> str:
    """Of the blocks in the file's language, the last that defines most of what the tests use, or else the longest."""
    ending = PurePosixPath(path).suffix.removeprefix(".").lower()
    blocks = [block for block in fenced_blocks(reply) if block.text.strip()]
    labelled = [block for block in blocks if block.language in (ending, *_LANGUAGES.get(ending, ()))]
    candidates = [block.text for block in labelled or [block for block in blocks if not block.language] or blocks]
    wanted = set(re.findall(r"\w+", tests)) - _definitions(tests)

    def merit(code: str) -> tuple[int, int]:
        defined = len(wanted & _definitions(code))
        return defined, 0 if defined else len(code)

    return max(reversed(candidates), key=merit, default=reply.strip().removesuffix("```").rstrip()) + "\n"


def _definitions(code: str) -> set[str]:
    return {name or constant for name, constant in _DEFINED.findall(code)}
