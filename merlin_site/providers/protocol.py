"""What a wire protocol is: a request body going out, and a stream read into a draft of the reply."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, Protocol

import httpx
import msgspec
from httpx_sse import EventSource
from msgspec import Meta, Struct

from merlin_site.chat.messages import Message, ToolCall
from merlin_site.providers.faults import RequestError, UnavailableError, complaint_in
from merlin_site.results.records import Settings
from merlin_site.suites.records import Format, Tool
from merlin_site.suites.workspace import Workspace

MAX_REPLY_CHARS = 1_000_000
_MAX_NESTING = 100
_OLLAMA_REPEAT_LIMIT = 30
Json = dict[str, Any]
Tally = Annotated[int, Meta(ge=0, le=10**15)]
"""A server's count of tokens or nanoseconds."""


class TokenDetails(Struct):
    """How both of OpenAI's protocols break a count down."""

    cached_tokens: Tally | None = None
    cache_write_tokens: Tally | None = None
    reasoning_tokens: Tally | None = None


class Request(Struct, frozen=True, kw_only=True):
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()
    max_tokens: int
    temperature: float
    signed: Sequence[Sequence[Json]] = ()
    """For each earlier reply, what its vendor wants back untouched, such as signed thinking. Its wire reads it."""
    repeat: int = 1
    format: Format | None = None
    """Asks for structured output: "json", or a JSON Schema."""
    context_tokens: int | None = None
    """The context that the test needs, without the model's thinking."""
    workspace: Workspace | None = None
    """For a provider that has its own tools to work on."""
    pictures: Mapping[str, str] = {}
    """The data URL of each image that a message names."""

    @property
    def has_images(self) -> bool:
        return any(message.images for message in self.messages)

    @property
    def needs_tools(self) -> bool:
        return bool(self.tools) or any(message.written and message.tool_calls for message in self.messages)

    def seed(self, settings: Settings) -> int | None:
        """Each repeat has its own, or a server that honours seeds would give the same sample every time."""
        return None if settings.seed is None else settings.seed + self.repeat - 1

    def with_signed(self) -> Iterator[tuple[Message, Sequence[Json]]]:
        signed = iter(self.signed)
        for message in self.messages:
            yield message, next(signed, ()) if message.role == "assistant" and not message.written else ()

    def holds_bad_call(self) -> bool:
        """Whether the last reply called a tool that does not exist, or with arguments that are no JSON object."""
        calls = next((m.tool_calls for m in reversed(self.messages) if m.role == "assistant" and not m.written), ())
        names = {tool.name for tool in self.tools}
        return any(call.name not in names or isinstance(call.arguments, str) for call in calls)


@dataclass
class DraftCall:
    id: str = ""
    name: str = ""
    arguments: str = ""
    extra_content: Json | None = None
    """Gemini's signature of the thinking that led to the call."""

    def finish(self, number: int) -> ToolCall:
        arguments: Json | str = self.arguments
        with suppress(msgspec.DecodeError, RecursionError):
            arguments = msgspec.json.decode(self.arguments or "{}", type=Json)
        if _nests_too_deeply(arguments):  # A result that held them could not be read again.
            arguments = self.arguments
        return ToolCall(id=self.id or f"call_{number}", name=self.name, arguments=arguments)


def _nests_too_deeply(value: object, depth: int = 0) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth > _MAX_NESTING or any(_nests_too_deeply(item, depth + 1) for item in inner)


@dataclass
class Draft:
    """A reply as it arrives. Times are `time.perf_counter` readings."""

    content: list[str] = field(default_factory=list)
    thinking: list[str] = field(default_factory=list)
    calls: dict[int, DraftCall] = field(default_factory=dict)
    signed: list[Json] = field(default_factory=list)
    thought: bool = False
    """The model spent tokens on thinking, whether or not the server shows it."""
    model: str | None = None
    truncated: bool = False
    input_tokens: int | None = None
    output_tokens: int | None = None
    generating_s: float | None = None
    """By the server's own clock, where it tells."""
    loading_s: float = 0.0
    first_token_at: float | None = None
    ended_at: float | None = None
    """When the terminal marker came. A stream without one was cut off."""
    size: int = 0
    pieces: list[tuple[float, int]] = field(default_factory=list)
    """When each came, and its number of characters."""
    filtered: bool = False
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reading_s: float | None = None
    """The time that the prompt took, by the server's own clock."""

    def add(self, content: str | None = None, thinking: str | None = None) -> None:
        for parts, text in ((self.content, content), (self.thinking, thinking)):
            if text:
                self._grow(len(text))
                parts.append(text)

    def add_call(self, index: int, id: str | None, name: str | None, arguments: str | Json | None) -> None:
        """A whole call, or the next fragment of one."""
        fragment = as_text(arguments) if arguments else ""
        if id or name or fragment:
            self._grow(len(id or "") + len(name or "") + len(fragment))
            call = self.calls.setdefault(index, DraftCall())
            call.id, call.name, call.arguments = id or call.id, name or call.name, call.arguments + fragment

    def count(
        self, read: int | None, wrote: int | None, of_read: TokenDetails | None, of_wrote: TokenDetails | None
    ) -> None:
        self.input_tokens, self.output_tokens = read, wrote
        if of_read:
            self.cached_tokens, self.cache_write_tokens = of_read.cached_tokens, of_read.cache_write_tokens
        if of_wrote and of_wrote.reasoning_tokens:
            self.thought = True

    def ttft_ms(self, started: float) -> float | None:
        return None if self.first_token_at is None else (self.first_token_at - started) * 1000

    def end(self) -> None:
        self.ended_at = time.perf_counter()

    def cut_short(self) -> None:
        self.end()
        self.truncated = True

    def is_stuck(self) -> bool:
        """Whether it ends in so long a run of one token that Ollama stops the model, with no terminal marker."""
        last = (self.content or self.thinking)[-_OLLAMA_REPEAT_LIMIT:]
        return len(last) == _OLLAMA_REPEAT_LIMIT and len({piece.strip() for piece in last}) == 1

    def _grow(self, characters: int) -> None:
        self.pieces.append((time.perf_counter(), characters))
        self.first_token_at = self.pieces[0][0]
        if self.ended_at is not None:
            self.end()
        self.size += characters
        if self.size > MAX_REPLY_CHARS:
            raise RequestError(f"the reply is longer than the limit of {MAX_REPLY_CHARS:,} characters")


class Wire(Protocol):
    """How a protocol writes a request, and reads the reply."""

    @abstractmethod
    def chat_path(self, url: str) -> str: ...

    @abstractmethod
    def body(self, model: str, request: Request, settings: Settings) -> Json: ...

    @abstractmethod
    def read(self, response: httpx.Response, draft: Draft) -> None:
        """Reads to the very end, so that the connection can be used again."""

    def read_whole(self, data: bytes, draft: Draft) -> None:
        """Reads a reply that was not streamed."""
        raise UnavailableError("this type of provider always streams; remove stream = false")


def as_text(arguments: Json | str) -> str:
    return arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()


def as_object(arguments: Json | str) -> Json:
    """For a protocol that refuses arguments which are not an object."""
    return {} if isinstance(arguments, str) else arguments


def schema_of(tool: Tool) -> Json:
    return {"type": "object", "properties": {}} | tool.parameters


def function_tools(tools: Sequence[Tool]) -> Json:
    """The `tools` key that Ollama and OpenAI share."""
    functions = [{"name": tool.name, "description": tool.description, "parameters": schema_of(tool)} for tool in tools]
    return {"tools": [{"type": "function", "function": function} for function in functions]} if tools else {}


def chat_message(message: Message, arguments_as: Callable[[Json | str], Json | str], **extras: object) -> Json:
    """The form that OpenAI, Ollama and chat templates share. Keys with nothing in them are left out."""
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments_as(call.arguments)}}
        for call in message.tool_calls
    ]
    extras |= {"tool_calls": calls, "tool_call_id": message.tool_call_id}
    return {"role": message.role, "content": message.content} | {key: value for key, value in extras.items() if value}


def openai_message(message: Message, pictures: Mapping[str, str], **extras: object) -> Json:
    """In every protocol the images go before the text, which is where models do best with them."""
    images = [{"type": "image_url", "image_url": {"url": pictures[image]}} for image in message.images]
    text = [{"type": "text", "text": message.content}] if message.content else []
    return chat_message(message, as_text, **extras) | ({"content": [*images, *text]} if images else {})


def type_and_base64(data_url: str) -> tuple[str, str]:
    media_type, _, data = data_url.removeprefix("data:").partition(";base64,")
    return media_type, data


def thinking_before_calls(message: Message) -> str:
    """A model gets its thinking back only where it led to a tool call."""
    return message.thinking if message.tool_calls else ""


def ollama_messages(request: Request) -> list[Json]:
    return [
        chat_message(
            message,
            as_object,
            thinking=thinking_before_calls(message),
            tool_name=message.tool_name,
            images=[type_and_base64(request.pictures[image])[1] for image in message.images],
        )
        for message in request.messages
    ]


def events(response: httpx.Response) -> Iterator[str]:
    """The data of each server-sent event."""
    if "text/event-stream" not in response.headers.get("content-type", ""):
        fix = "set stream = false if it cannot"
        raise RequestError(f"the server did not stream its reply ({fix}), but said: {complaint_in(response.read())}")
    return (event.data for event in EventSource(response).iter_sse() if event.data)


def json_lines(response: httpx.Response) -> Iterator[bytes]:
    """Split at newlines only: `iter_lines` also splits at characters that JSON strings may hold raw."""
    pending = bytearray()
    for chunk in response.iter_bytes():
        pending += chunk
        if b"\n" in chunk:
            *lines, rest = bytes(pending).split(b"\n")
            pending = bytearray(rest)
            yield from filter(bytes.strip, lines)
    if pending.strip():
        yield bytes(pending)
