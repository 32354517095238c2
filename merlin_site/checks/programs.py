"""The checks that run an answer's Python code in the sandbox."""

import functools
import re
from pathlib import Path
from types import CodeType
from typing import Annotated

from msgspec import Meta

from merlin_site.checks import guards, patterns, python_source
from merlin_site.checks.base import BaseCheck, Text
from merlin_site.checks.extraction import final_text
from merlin_site.checks.markup import Block, fenced_blocks
from merlin_site.checks.verdict import Answer, Finding, quoted
from merlin_site.sandbox import Outcome

_HARNESS = Path(__file__).with_name("harness.py").read_text(encoding="utf-8")
_PYTHON = ("", "python", "python3", "py", "py3")
_DEFINITION = re.compile(r"^(?:def|class) ", re.MULTILINE)
_MAX_QUERY_CHARS = 10_000
_QUERY = re.compile(
    r"(?:\A|\A[A-Z][a-z' ].*?(?:^|[:.] ))[ \t]*(`?)"  # Any sentences before it.
    r"((?:SELECT\b|select\b|(?i:WITH (?:RECURSIVE )?\w+(?: ?\([\w, ]*\))? AS ?\())\s*\S.*?)"
    r"\1(?:\.?\Z|\n[A-Z][a-z']+,? (?:[a-z]|SQL))",
    re.MULTILINE | re.DOTALL,
)

Seconds = Annotated[float, Meta(gt=0, le=600)]


class Python(BaseCheck, frozen=True, kw_only=True, tag="python"):
    """The answer's code loads, and `tests` runs to its end."""

    tests: str = ""
    """Python source that raises, usually by `assert`, when the answer is wrong."""
    tests_file: Text | None = None
    """A file that holds `tests`, as a path from the suite's folder. It is not a template."""
    preamble: str = ""
    """Python source that runs before the answer's code. A bare indented body continues its last function."""
    load: bool = True
    """With `false` the answer is not run, and `tests` only reads it."""
    timeout_s: Seconds = 10.0
    """The limit on CPU time."""

    runs_code = True

    def __post_init__(self) -> None:
        if not self.tests.strip():
            raise ValueError('"tests" is missing or empty; add it, or name a file that holds it in "tests_file"')
        python_source.validate(self.tests, self.preamble)

    @property
    def reads_row(self) -> bool:
        return self._expects("ROW")

    @property
    def allows_silence(self) -> bool:
        return self._expects("CALLS")

    def _expects(self, name: str) -> bool:
        return python_source.expects(name, self.tests, self.preamble)

    def judge(self, answer: Answer) -> Finding:
        text, blocks = answer.text, fenced_blocks(answer.text)
        final, block = final_text(text, answer.prompt), blocks[-1].text if blocks else _bare(text)
        names = {"ANSWER": text, "FINAL": final or "", "BLOCK": block}
        code = _code(text) if self.load else []
        calls = [{"name": call.name, "arguments": call.arguments} for call in answer.tool_calls]
        context = {"PROMPT": answer.prompt, "ROW": answer.row, "CALLS": calls}
        given: dict[str, object] = {name: value for name, value in context.items() if self._expects(name)}
        job = {"blocks": code, "preamble": self.preamble, "tests": self.tests, "names": names | given}
        job["prompt"] = answer.prompt
        shielding = "kept = shield()" if guards.can_be_shielded(self.preamble + self.tests) else ""
        source = _compiled(guards.PYTHON_GUARD + shielding)
        guard = {"guard": source, "guarded": guards.with_genuine_operands(self.tests)} if code else {}
        outcome = answer.sandbox.run_python(_compiled(_HARNESS), {"JOB": job | guard}, cpu_s=self.timeout_s)
        extracted = "\n\n".join(code) if self.load else names["FINAL"] or names["BLOCK"]
        if outcome.ending == "finished":
            return Finding(True, "The tests passed.", extracted)
        return _failure(outcome, extracted)


class Executes(BaseCheck, frozen=True, kw_only=True, tag="executes"):
    """The answer's code, run as a Python program, ends without an error and prints a match."""

    stdin: str = ""
    """The program's input."""
    pattern: Text | None = None
    """A regular expression to find in its output. Without it, the program must print something."""
    timeout_s: Seconds = 10.0
    """The limit on CPU time."""

    runs_code = True

    def __post_init__(self) -> None:
        if self.pattern is not None:
            patterns.validate(self.pattern)

    def judge(self, answer: Answer) -> Finding:
        code = _code(answer.text)
        job = {"blocks": code, "has_input": bool(self.stdin)}
        outcome = answer.sandbox.run_python(_compiled(_HARNESS), {"JOB": job}, cpu_s=self.timeout_s, stdin=self.stdin)
        if outcome.ending != "finished" and (outcome.ending, outcome.detail) != ("exited", "0"):
            return _failure(outcome, "\n\n".join(code))
        if self.pattern is None and not outcome.output.strip():
            return Finding(False, "The program printed nothing.")
        if self.pattern is not None and patterns.search(self.pattern, outcome.output) is None:
            reason = f"The program printed {quoted(outcome.output)}, which does not match {self.named(self.pattern)}."
            return Finding(False, reason, outcome.output)
        return Finding(True, f"The program ran and printed {quoted(outcome.output)}.", outcome.output)


@functools.cache
def _compiled(source: str) -> CodeType:
    """One of merlin's own programs. It is compiled once here, so that no check waits for it in the sandbox."""
    return compile(source, "<program>", "exec", optimize=0)


def _code(text: str) -> list[str]:
    """The blocks that may hold Python; else the text up to any fence, which may be a stray closing one."""
    blocks = [block for block in fenced_blocks(text) if block.text.strip()]
    python = [block.text for block in blocks if block.language in _PYTHON or _is_mislabelled(block)]
    before = "\n".join(text.split("\n")[: blocks[0].lines.start]) if blocks else text.rstrip().removesuffix("```")
    if _DEFINITION.search(before):
        return [before, *python]
    inline = re.fullmatch(r"`([^`]+)`", before.strip())
    return python or [block.text for block in blocks] or [inline[1] if inline else before]


def _bare(text: str) -> str:
    """A reply with no fence. Of a query among sentences it is only the query, since sentences cannot be run."""
    query = _QUERY.match(text.strip()) if len(text) <= _MAX_QUERY_CHARS else None
    return query[2].rstrip() if query else text.strip()


def _is_mislabelled(block: Block) -> bool:
    return block.language in ("text", "plaintext") and _DEFINITION.search(block.text) is not None


def _failure(outcome: Outcome, extracted: str) -> Finding:
    error, _, message = outcome.detail.partition(": ")
    if outcome.ending == "raised" and error in ("WrongAnswerError", "BrokenCheckError"):
        return Finding(None if error == "BrokenCheckError" else False, f"{message.rstrip('.')}.", extracted)
    passed, reason = {
        "unavailable": (None, "The code was not run, because there is no sandbox: {}; --unsafe-exec runs it anyway."),
        "interrupted": (None, "The code was not graded: {}."),
        "limit": (False, "The code {}."),
        "exited": (False, "The code exited early, with status {}."),
        "crashed": (False, "The code crashed: {}."),
        "raised": (False, "The code raised {}."),
    }[outcome.ending]
    return Finding(passed, reason.format(outcome.detail), extracted)
