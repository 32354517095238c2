"""What a check is shown, and what it concludes."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from merlin_site.chat.messages import Message, ToolCall
from merlin_site.checks.code_runner import Sandbox
from merlin_site.system.trees import Tree


class Case(Struct, frozen=True):
    """What a judge is asked about one answer."""

    provider: str
    instructions: str
    prompt: str

    @property
    def id(self) -> str:
        return hashlib.sha256(json.dumps([self.provider, self.instructions, self.prompt]).encode()).hexdigest()[:12]


class Judgement(Struct, frozen=True, kw_only=True):
    """The set-up of the judge that gave a verdict, and what the verdict took. No figure of the row holds that."""

    provider: str
    model: str
    digest: str | None = None
    server: str | None = None
    settings: dict[str, Any] = {}
    setup: str
    """A hash of the judge's model and settings. Verdicts with different ones are not compared."""
    case: str
    """A hash of what the judge was asked."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    latency_ms: float | None = None
    cost_usd: float | None = None


class Answer(Struct, frozen=True, kw_only=True):
    """A reply without its thinking, and the tool calls that led to it."""

    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    refusal: Callable[[ToolCall], str | None] = lambda _: None
    """The error that a call gets in place of its tool's result, if it does not fit the tool."""
    next_call: bool = False
    """The test ends at the first reply, so a refused call gets no second try."""
    prompt: str = ""
    """The user's message that it answers."""
    row: dict[str, Any] = {}
    """The row that filled the test's templates."""
    transcript: tuple[Message, ...] = ()
    """The conversation, up to and with this reply."""
    checks: tuple[Struct, ...] = ()
    """All of the test's checks."""
    sandbox: Sandbox = Sandbox()
    partial: bool = False
    """The test gives credit for a part of an answer."""
    system: str = ""
    """The test's own system prompt, without the provider's."""
    ask_judge: "Callable[[Case], Finding] | None" = None
    """None where no judge may be called."""
    fixture: Tree = {}
    """The files of the test's workspace, as the model found them."""
    workspace: Tree = {}
    """The same, as the model left them."""


class Verdict(Struct, frozen=True, kw_only=True, omit_defaults=True):
    type: str
    passed: bool | None
    """None when the check could not be run."""
    reason: str
    extracted: str | None = None
    minor: bool = False
    turn: int | None = None
    """The turn that was checked, from 1; None for the test's own checks."""
    description: str = ""
    """The check's, when it was applied."""
    weight: float = 1.0
    share: float = 0.0
    """How much of a failed check was met, in a test that gives partial credit."""
    judge: Judgement | None = None
    """Set if a model gave this verdict."""

    @property
    def summary(self) -> str:
        """What a reader is shown."""
        reason = f"Judged by {self.judge.model}: {self.reason}" if self.judge else self.reason
        return f"{self.description.rstrip('.')}. {reason}" if self.description else reason


class Finding(Struct, frozen=True):
    """A verdict before it is labelled with its check."""

    passed: bool | None
    reason: str
    extracted: str | None = None
    share: float = 0.0
    judge: Judgement | None = None


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def without_middle(text: str, limit: int) -> str:
    """Both ends, since a compiler's first error and a test run's last lines say most."""
    cut, half = len(text) - limit, limit // 2
    return text if cut <= 0 else f"{text[:half]}\n[{cut:,} characters left out]\n{text[half + cut :]}"


def quoted(value: object) -> str:
    """A value as it appears in a reason: short, and on one line."""
    return clipped(json.dumps(value, ensure_ascii=False, default=str), 80)
