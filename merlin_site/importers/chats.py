"""Makes tests from a log of conversations. Each asks for a reply that the log's own model gave."""

import hashlib
import heapq
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from merlin_site.chat.messages import Message
from merlin_site.config.decoding import RecordError
from merlin_site.config.secret_masking import MASK
from merlin_site.config.stored_secrets import VENDORS_KEY, written_secrets
from merlin_site.grading.dialogue import refusal
from merlin_site.importers.chat_logs import TOO_LARGE, requests_in
from merlin_site.importers.draft import Draft
from merlin_site.importers.logged_replies import call_checks, json_check, json_type
from merlin_site.providers.protocol import function_tools, openai_message
from merlin_site.suites.given_messages import Conversation, MessageError, Pictures, read_conversation
from merlin_site.suites.loading import imported_test
from merlin_site.suites.named_files import with_texts
from merlin_site.suites.records import Tool
from merlin_site.system.files import MAX_FILE_BYTES

MAX_CONTEXT_TOKENS = 131_072
_USUAL_CONTEXT_TOKENS = 8192
_USUAL_REPLY_TOKENS = 1024
_BYTES_PER_TOKEN = 3
_IMAGE_BYTES = 1500 * _BYTES_PER_TOKEN
_RUBRIC = "On every point that matters, and in any words, the answer agrees with this one:\n\n"
_ONLY_FREE_TEXT = "only free text, so nothing could be held to the log"


class _Logged(NamedTuple):
    number: int
    place: str
    conversation: Conversation
    pictures: Pictures
    format: object


class _Reply(NamedTuple):
    name: str
    """A hash of all that came before it."""
    source: _Logged
    at: int
    keys: dict[str, Any]


class ChatImport:
    def __init__(self, draft: Draft, judge: str | None) -> None:
        self._draft, self._judge = draft, judge
        self._seen: set[str] = set()
        self._found = 0
        self._arguments: dict[str, dict[str, set[str]]] = {}
        """For the tools that the log calls but does not describe, the types that each argument has had."""
        self._required: dict[str, set[str]] = {}
        self._other_prose = "I don't know."

    def run(self, path: Path, limit: int) -> None:
        """Past the limit it keeps the lowest hashes, which is an even sample that a growing log changes little."""
        chosen = heapq.nsmallest(limit, self._all_replies(path), key=lambda reply: reply.name)
        for _ in range(self._found - len(chosen)):
            self._draft.drop(f"outside an even sample of {limit:,}; raise --limit for more")
        chosen.sort(key=lambda reply: (reply.source.number, reply.at))
        inferred = tuple(self._inferred_tools())
        for _, replies in groupby(chosen, lambda reply: reply.source.number):
            self._add(list(replies), inferred)

    def _all_replies(self, path: Path) -> Iterator[_Reply]:
        for number, (place, request) in enumerate(requests_in(path, self._draft.drop)):
            pictures: Pictures = {}
            try:
                source = _Logged(number, place, self._read(place, request, pictures), pictures, _format(request))
                replies = list(self._replies(source))
            except (ValueError, RecursionError) as error:
                self._draft.drop("not readable as a conversation", f"{place}, {error}")
                continue
            self._found += len(replies)
            yield from replies

    def _read(self, place: str, request: dict[str, Any], pictures: Pictures) -> Conversation:
        """A whole session may be one conversation, so a message that cannot be read spoils only what follows it."""
        try:
            return read_conversation(request, pictures)
        except MessageError as error:
            if error.index < 1:
                raise
            self._draft.drop("the rest of a conversation, from a message that cannot be read", f"{place}, {error}")
            return self._read(place, request | {"messages": request["messages"][: error.index]}, pictures)

    def _replies(self, source: _Logged) -> Iterator[_Reply]:
        messages, hashes, tools = source.conversation
        offered = msgspec.json.encode([tools, source.format])
        setting, size = hashlib.sha256(offered).hexdigest(), len(offered)
        for at, message in enumerate(messages):
            own = len(msgspec.json.encode(message)) + _IMAGE_BYTES * len(message.images)
            size += own
            if message.role != "assistant" or not at or messages[at - 1].role not in ("user", "tool"):
                continue
            self._learn_tools(message, tools)
            name = hashlib.sha256(f"{setting}{hashes[at - 1]}".encode()).hexdigest()[:12]
            room = _rounded_up(2 * own // _BYTES_PER_TOKEN, _USUAL_REPLY_TOKENS)
            context = _rounded_up((size - own) // _BYTES_PER_TOKEN + room, _USUAL_CONTEXT_TOKENS)
            if name in self._seen:
                self._draft.drop("the log has already answered the same conversation")
            elif context > MAX_CONTEXT_TOKENS:
                self._draft.drop(f"the conversation before it needs a context of over {MAX_CONTEXT_TOKENS:,} tokens")
            elif isinstance(keys := self._graded_by(message, tools), str):
                self._draft.drop(keys)
            else:
                self._seen.add(name)
                if room > _USUAL_REPLY_TOKENS:
                    keys["max_tokens"] = room
                if context > _USUAL_CONTEXT_TOKENS:
                    keys["context_tokens"] = context
                yield _Reply(name, source, at, keys)

    def _graded_by(self, reply: Message, tools: Sequence[Tool]) -> dict[str, Any] | str:
        """The keys that grade the test of a reply, or why there is no such test."""
        if reply.tool_calls:
            return {"checks": call_checks(reply.tool_calls, tools)}
        if (check := json_check(reply.content)) is not None and (check or not self._judge):
            return {"checks": [check]} if check else _ONLY_FREE_TEXT
        if not reply.content.strip():
            return "an empty reply"
        if not self._judge:
            return "a reply in prose, which only a model can grade; name one with --judge"
        # Another reply of the log is the wrong answer that proves the judge.
        wrong = self._other_prose if self._other_prose != reply.content else "I cannot say."
        self._other_prose = reply.content
        check = {"type": "judge", "provider": self._judge, "rubric": _RUBRIC + reply.content}
        return {"checks": [check], "examples": {"pass": [reply.content], "fail": [wrong]}}

    def _learn_tools(self, reply: Message, described: Sequence[Tool]) -> None:
        for call in reply.tool_calls if not described else ():
            if isinstance(call.arguments, dict) and re.fullmatch(r"[A-Za-z0-9_-]{1,64}", call.name):
                types = self._arguments.setdefault(call.name, {})
                self._required.setdefault(call.name, set(call.arguments)).intersection_update(call.arguments)
                for name, value in call.arguments.items():
                    types.setdefault(name, set()).add(json_type(value))

    def _inferred_tools(self) -> Iterator[Tool]:
        for tool, arguments in sorted(self._arguments.items()):
            properties = {name: _schema_of(sorted(types)) for name, types in arguments.items()}
            required = sorted(self._required[tool])
            yield Tool(name=tool, parameters={"type": "object", "properties": properties, "required": required})

    def _add(self, replies: list[_Reply], inferred: tuple[Tool, ...]) -> None:
        """The tests of one conversation share its file, so that the suite grows no faster than the log."""
        source = replies[0].source
        messages, _, tools = source.conversation
        tools = tools or (inferred if any(message.tool_calls for message in messages) else ())
        given = [openai_message(_masked_message(m), source.pictures) for m in messages[: replies[-1].at]]
        data = msgspec.json.format(msgspec.json.encode({"messages": given} | _masked(function_tools(tools))), indent=1)
        file = f"{replies[0].name}.json"
        for reply in replies:
            calls = messages[reply.at].tool_calls
            test: dict[str, Any] = {
                "name": reply.name,
                "messages_file": f"{self._draft.name}/{file}",
                "messages_count": reply.at,
            }
            test |= _masked(reply.keys | {"format": source.format})
            if tools and not calls:
                test["checks"].append({"type": "tool_not_called"})
            try:
                loaded = imported_test(test | {"next_call": True, "tools": tools})
                if len(data) > MAX_FILE_BYTES:
                    self._draft.drop(TOO_LARGE, source.place)
                elif any(refusal(loaded, call) for call in calls):
                    self._draft.drop("the logged call does not fit the tools that were offered", source.place)
                elif calls and len(tools) == 1 and tools[0].parameters.get("properties") and not _holds_any(test):
                    self._draft.drop(_ONLY_FREE_TEXT)
                else:
                    self._draft.add(test, {file: data})
            except (RecordError, ValueError, RecursionError) as error:
                self._draft.drop("it makes no valid test", f"{source.place}, {error}")


def _schema_of(types: list[str]) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": types if len(types) > 1 else types[0]}
    return schema | {"items": {}} if "array" in types else schema  # OpenAI refuses a list without it.


def _format(request: dict[str, Any]) -> object:
    match request:
        case (
            {"response_format": {"json_schema": {"schema": schema}}}
            | {"output_config": {"format": {"schema": schema}}}
            | {"text": {"format": {"schema": schema}}}
            | {"format": "json" | dict() as schema}
        ):
            return schema
        case {"response_format": {"type": "json_object"}} | {"text": {"format": {"type": "json_object"}}}:
            return "json"
    return None


def _rounded_up(tokens: int, least: int) -> int:
    """To a power of two, since a model is loaded again for each size of context."""
    return max(least, 1 << (tokens - 1).bit_length())


def _holds_any(test: dict[str, Any]) -> bool:
    return any(check.get("arguments") for check in test["checks"])


def _masked(value: Any) -> Any:
    return with_texts(value, lambda _, text: _without_keys(text))


def _without_keys(text: str) -> str:
    """A password is masked only where it is one, since it may be a word such as "postgres"."""
    for secret in written_secrets(text, is_prose=True):
        text = text.replace(f":{secret}@", f":{MASK}@").replace(f"Bearer {secret}", f"Bearer {MASK}")
    return VENDORS_KEY.sub(MASK, text)


def _masked_message(message: Message) -> Message:
    calls = tuple(replace(call, arguments=_masked(call.arguments)) for call in message.tool_calls)
    return replace(message, content=_masked(message.content), tool_calls=calls)
