"""Reads a conversation in OpenAI's or Anthropic's form, as a test's `messages` or a log gives it, and its images."""

import base64
import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from merlin_site.chat.messages import Message, ToolCall
from merlin_site.config.decoding import RecordError, convert
from merlin_site.suites.records import Tool

Pictures = dict[str, str]
"""Each image's data URL, by its hash."""
_IMAGE_TYPES = {"png": rb"\x89PNG", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8", "webp": rb"(?s)RIFF....WEBP"}
_Text = Literal["text", "input_text", "output_text"]
_Picture = Literal["image", "image_url", "input_image"]
_Thinking = Literal["thinking", "redacted_thinking"]


class MessageError(ValueError):
    """One message cannot be read, though those before it may be."""

    def __init__(self, index: int, problem: object) -> None:
        super().__init__(f"message {index + 1}: {problem}")
        self.index = index


class _Function(Struct):
    name: str
    arguments: dict[str, Any] | str = ""


class _Call(Struct):
    function: _Function
    id: str | None = None


class _Image(Struct):
    url: str = ""
    data: str = ""


class _Part(Struct):
    type: Literal[_Text, _Picture, _Thinking, "tool_use", "tool_result"]
    text: str = ""
    image_url: _Image | str | None = None
    source: _Image | None = None
    id: str = ""
    name: str = ""
    input: dict[str, Any] | str = {}
    tool_use_id: str = ""
    content: "str | list[_Part] | None" = None


class _Given(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Part] | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None
    images: list[str] | None = None
    """In base64, as Ollama takes them."""


class _Offered(Struct):
    name: str = ""
    description: str | None = None
    parameters: dict[str, Any] | None = None
    input_schema: dict[str, Any] | None = None
    function: "_Offered | None" = None


class _Body(Struct, kw_only=True):
    messages: list[_Given]
    system: str | list[_Part] | None = None
    tools: list[_Offered] | None = None


class Conversation(NamedTuple):
    messages: tuple[Message, ...]
    hashes: list[str]
    """Of the conversation up to each message, so that a long one is hashed only once for all its tests."""
    tools: tuple[Tool, ...]


def read_conversation(request: object, pictures: Pictures) -> Conversation:
    """Raises ValueError. Calls get new ids, since each vendor refuses some of the others'."""
    try:
        body = convert(request, _Body)
    except RecordError as error:
        match error.place:
            case ("messages", int(index), *_):
                raise MessageError(index, error.problem) from error
            case ("tools", int(index), *_):
                raise ValueError(f"tool {index + 1}: {error.problem}") from error
        raise ValueError(error.problem) from error
    system = [_Given("system", body.system)] if body.system else []
    messages: list[Message] = []
    waiting: list[tuple[str, ToolCall]] = []
    running, hashes = hashlib.sha256(), []
    for index, given in enumerate([*system, *body.messages], -len(system)):
        try:
            for role, content, answered in _split(given):
                messages.append(_message(role, content, answered, waiting, pictures, len(messages)))
                running.update(msgspec.json.encode(messages[-1]))
                hashes.append(running.hexdigest())
        except ValueError as error:
            raise MessageError(index, error) from error
    return Conversation(tuple(messages), hashes, _tools(msgspec.json.encode(body.tools or [])))


def added_image(data: bytes, pictures: Pictures) -> str:
    """Its hash, under which it is put in `pictures`."""
    kind = next((kind for kind, start in _IMAGE_TYPES.items() if re.match(start, data)), None)
    if kind is None:
        raise ValueError("the image is not PNG, JPEG, GIF or WebP; save it as one")
    digest = hashlib.sha256(data).hexdigest()
    pictures[digest] = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return digest


@lru_cache(maxsize=256)  # Checking a schema is slow, and the conversations of a log share their tools.
def _tools(encoded: bytes) -> tuple[Tool, ...]:
    offered = (tool.function or tool for tool in msgspec.json.decode(encoded, type=list[_Offered]))
    return tuple(
        Tool(name=tool.name, description=tool.description or "", parameters=tool.parameters or tool.input_schema or {})
        for tool in offered
    )


def _parts(content: str | list[_Part] | None) -> list[_Part]:
    return [_Part("text", content)] if isinstance(content, str) else content or []


def _split(given: _Given) -> Iterator[tuple[Any, list[_Part], str]]:
    """Each message's role, parts and the call that it answers. Anthropic puts tools' results in a user's message."""
    if given.content is None and given.role != "assistant":
        raise ValueError('"content" is missing; add it')
    parts = _parts(given.content)
    rest = [part for part in parts if part.type != "tool_result"]
    yield from (("tool", _parts(part.content), part.tool_use_id) for part in parts if part.type == "tool_result")
    if rest or not parts:
        for call in given.tool_calls or ():
            rest.append(_Part("tool_use", id=call.id or "", name=call.function.name, input=call.function.arguments))
        rest += (_Part("image", source=_Image(data=data)) for data in given.images or ())
        yield given.role.replace("developer", "system"), rest, given.tool_call_id or ""


def _arguments(given: dict[str, Any] | str) -> dict[str, Any] | str:
    """Those that are no JSON object stay as text."""
    text = given if isinstance(given, str) else msgspec.json.encode(given)  # TOML's dates become text.
    try:
        return msgspec.json.decode(text or "{}", type=dict[str, Any])
    except msgspec.DecodeError:
        return given


def _message(
    role: Any, parts: list[_Part], answered: str, waiting: list[tuple[str, ToolCall]], pictures: Pictures, at: int
) -> Message:
    """`waiting` holds the calls that have no result yet, each with the id that it came with."""
    text = "\n".join(part.text for part in parts if part.type.endswith("text"))
    images = tuple(_image(image, pictures) for part in parts if (image := part.image_url or part.source))
    uses = [part for part in parts if part.type == "tool_use"]
    if (images and role != "user") or (uses and role != "assistant"):
        raise ValueError("only a user can send an image, and only the assistant can call a tool; move it")
    if role == "tool":
        index = next((index for index, (id, _) in enumerate(waiting) if not id or answered in ("", id)), None)
        if index is None:
            raise ValueError('this result follows no call that awaits one; check its "tool_call_id"')
        _, call = waiting.pop(index)
        return Message(role="tool", content=text, tool_call_id=call.id, tool_name=call.name)
    if waiting:
        raise ValueError(f'the call to "{waiting[0][1].name}" has no result before this message; add one')
    # Mistral wants an id of nine letters and digits.
    calls = [ToolCall(name=u.name, arguments=_arguments(u.input), id=f"c{at:05}{n:03}") for n, u in enumerate(uses)]
    waiting += zip((use.id for use in uses), calls, strict=True)
    return Message(role=role, content=text, tool_calls=tuple(calls), images=images, written=role == "assistant")


def _image(given: _Image | str, pictures: Pictures) -> str:
    image = _Image(url=given) if isinstance(given, str) else given
    if not image.data and not image.url.startswith("data:"):
        raise ValueError("an image at an address could change unseen; give it as a data URL")
    return added_image(base64.b64decode(image.data or image.url.partition(",")[2]), pictures)
