"""What a check is shown, and what it concludes."""

import json
from typing import Any

from msgspec import Struct

from merlin_site.checks.running import Sandbox
from merlin_site.messages import Message, ToolCall


class Answer(Struct, frozen=True, kw_only=True):
    """A reply without its thinking, and the tool calls that led to it."""

    text: str
    tool_calls: tuple[ToolCall, ...] = ()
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

    @property
    def summary(self) -> str:
        """What a reader is shown."""
        return f"{self.description.rstrip('.')}. {self.reason}" if self.description else self.reason


class Finding(Struct, frozen=True):
    """A verdict before it is labelled with its check."""

    passed: bool | None
    reason: str
    extracted: str | None = None
    share: float = 0.0


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quoted(value: object) -> str:
    """A value as it appears in a reason: short, and on one line."""
    return clipped(json.dumps(value, ensure_ascii=False, default=str), 80)
