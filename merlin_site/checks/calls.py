"""The checks on a model's tool calls."""

from typing import Any

from msgspec import field

from merlin_site.chat.messages import ToolCall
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

    def matches(self, call: ToolCall) -> bool:
        return self.name in (None, call.name) and arguments_match(self.arguments, call.arguments)

    def calls_to_tool(self, answer: Answer) -> list[ToolCall]:
        """A forbidden call counts even if it was refused, since the model meant to make it."""
        named = [call for call in answer.tool_calls if self.name in (None, call.name)]
        return named if self.forbids else [call for call in named if not answer.refusal(call)]

    def judge(self, answer: Answer) -> Finding:
        named = self.calls_to_tool(answer)
        matching = list(filter(self.matches, named))
        tool = quoted(self.name) if self.name else "a tool"
        wanted = f"{tool} with {quoted(self.arguments)}" if self.arguments else tool
        nearest = next(map(_shown, matching or named), None)
        reason = f"The model {'called' if matching else 'did not call'} {wanted}."
        if not matching and (refused := next(filter(self.matches, answer.tool_calls), None)):
            return Finding(False, f"The model called {_shown(refused)}, but the call was refused.", _shown(refused))
        return Finding(bool(matching) != self.forbids, reason, nearest)


class ToolCalled(ToolCheck, frozen=True, kw_only=True, tag="tool_called"):
    """Such a call was made, and was not refused for its arguments."""

    last: bool = False
    """The last call to that tool must be such a call."""
    only: bool = False
    """Every call to that tool must be such a call."""

    def judge(self, answer: Answer) -> Finding:
        found, calls = super().judge(answer), self.calls_to_tool(answer)
        if not found.passed:
            return found
        if self.last and not self.matches(calls[-1]):
            last = _shown(calls[-1])
            return Finding(False, f"The model made the right call, but then called {last}.", last)
        if self.only and (other := next((call for call in calls if not self.matches(call)), None)):
            return Finding(False, f"The model made the right call, but also called {_shown(other)}.", _shown(other))
        return found


class ToolNotCalled(ToolCheck, frozen=True, kw_only=True, tag="tool_not_called"):
    """No such call was made."""

    forbids = True


class NoOtherCalls(BaseCheck, frozen=True, kw_only=True, tag="no_other_calls"):
    """Every call matches the name and arguments of one of the test's `tool_called` checks."""

    allow: tuple[Text, ...] = ()
    """Tools that may be called freely, such as those that only read."""

    forbids = True

    def judge(self, answer: Answer) -> Finding:
        wanted = [check for check in answer.checks if isinstance(check, ToolCalled)]
        for call in answer.tool_calls:
            is_wanted = call.name in self.allow or any(check.matches(call) for check in wanted)
            if not is_wanted and (answer.next_call or not answer.refusal(call)):
                return Finding(False, f"The model called {_shown(call)}, which was not wanted.", _shown(call))
        return Finding(True, "The model made no other call.")


def _shown(call: ToolCall) -> str:
    return f"{call.name} {quoted(call.arguments)}"
