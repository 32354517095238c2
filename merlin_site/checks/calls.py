"""The checks on a model's tool calls."""

from typing import Any

from msgspec import field

from merlin_site.checks.base import BaseCheck, Text
from merlin_site.checks.matching import arguments_match
from merlin_site.checks.verdict import Answer, Finding, quoted


class ToolCheck(BaseCheck, frozen=True, kw_only=True):
    name: Text | None = None
    """The tool. Without it, any tool."""
    arguments: dict[str, Any] = field(default_factory=dict)
    """Arguments that the call has; it may have more."""

    @property
    def allows_silence(self) -> bool:
        return True

    def judge(self, answer: Answer) -> Finding:
        named = [call for call in answer.tool_calls if self.name in (None, call.name)]
        matching = [call for call in named if arguments_match(self.arguments, call.arguments)]
        tool = quoted(self.name) if self.name else "a tool"
        wanted = f"{tool} with {quoted(self.arguments)}" if self.arguments else tool
        nearest = next((f"{call.name} {quoted(call.arguments)}" for call in matching or named), None)
        reason = f"The model {'called' if matching else 'did not call'} {wanted}."
        return Finding(bool(matching) != self.forbids, reason, nearest)


class ToolCalled(ToolCheck, frozen=True, kw_only=True, tag="tool_called"):
    """Such a call was made."""


class ToolNotCalled(ToolCheck, frozen=True, kw_only=True, tag="tool_not_called"):
    """No such call was made."""

    forbids = True
