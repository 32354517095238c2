"""The messages of a conversation, as they are sent, graded and stored."""

import re
from typing import Any, Literal

from msgspec import Struct

from merlin_site.chat.changes import WorkspaceChange

# How model families open and close their thinking.
_THINKING_MARKS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "reasoning", "thought", "mm:think", "seed:think")},
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|start_thinking|>": "<|end_thinking|>",
    "<|channel>thought": "<channel|>",
    "here is my thought process:": "here is my response:",
}
_OPENING = re.compile(rf"\s*+({'|'.join(map(re.escape, _THINKING_MARKS))})", re.IGNORECASE | re.ASCII)
# Chat templates that write the opening mark themselves leave only these in the reply.
_LONE_CLOSING = r"</(?:\w{1,10}:)?think>|\[/THINK\]|◁/think▷|<channel\|>|<\|(?:end_of_thought|END_THINKING)\|>"


class ToolCall(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    arguments: dict[str, Any] | str
    """The raw text, when the model did not write a JSON object."""
    id: str = ""


class Delivered(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A reply's text as the server sent it."""

    content: str
    thinking: str = ""


class Message(Struct, frozen=True, kw_only=True, omit_defaults=True):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    thinking: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    truncated: bool = False
    """The token limit cut this reply short."""
    filtered: bool = False
    """The vendor's safety filter stopped this reply."""
    tool_call_id: str = ""
    tool_name: str = ""
    raw: Delivered | None = None
    """Kept where `content` differs from it, so that it can be read again."""
    leaked_token: str = ""
    """The end token that the server should have kept back, and that was removed from `content`."""
    unseen_tokens: int = 0
    """Output that the server counted for a reply in which it delivered nothing."""
    written: bool = False
    """The test gave this reply, and the model did not write it."""
    feedback: bool = False
    """merlin said this in a workspace, in answer to the reply before it. The turn goes on."""
    change: WorkspaceChange | None = None
    """On the last reply of a turn in a workspace: how its files then differed from the test's."""
    images: tuple[str, ...] = ()
    """The SHA-256 of each image that came with it. The images themselves are not stored."""


def split_thinking(text: str, *, may_be_open: bool = True) -> tuple[str, str]:
    """The thinking that a model wrote inline, and its answer. `may_be_open` lets the thinking lack its opening mark."""
    thoughts, start = [], 0
    closing = _unquoted(_LONE_CLOSING, text, 0) if may_be_open and not _OPENING.match(text) else None
    if closing and _opening_of(closing[0]) not in text[: closing.start()].lower():
        thoughts, start = [text[: closing.start()]], closing.end()
    while opening := _OPENING.match(text, start):
        mark = re.escape(_THINKING_MARKS[opening[1].lower()])
        closing = _unquoted(f"(?i:{mark})", text, opening.end())
        thoughts.append(text[opening.end() : closing.start() if closing else None])
        start = closing.end() if closing else len(text)
    if not thoughts:
        return "", text
    return "\n".join(thought.strip() for thought in thoughts), text[start:].lstrip("\r\n")


def _unquoted(mark: str, text: str, start: int) -> re.Match[str] | None:
    """The next such mark. One in quotes or backticks is being spoken of, and closes nothing."""
    if not re.compile(mark).search(text, start):  # Most replies have none, and this search is far quicker.
        return None
    marks = re.compile(rf"""(?<![\w`.!?])(["'`])(?:{mark})\1|{mark}""").finditer(text, start)
    return next((found for found in marks if not found[1]), None)


def _opening_of(closing: str) -> str:
    mark = closing.lower()
    return next((opening for opening, known in _THINKING_MARKS.items() if known == mark), mark.replace("/", ""))
