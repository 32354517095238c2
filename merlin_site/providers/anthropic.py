"""Anthropic's messages protocol."""

from collections.abc import Iterable, Sequence
from typing import Any

import httpx
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from merlin_site.chat.messages import Message
from merlin_site.config.settings import Provider
from merlin_site.providers.client import HttpKind
from merlin_site.providers.faults import stream_error
from merlin_site.providers.kind import Facts, told_to_think
from merlin_site.providers.protocol import (
    Draft,
    Json,
    Request,
    Tally,
    as_object,
    as_text,
    events,
    schema_of,
    type_and_base64,
)
from merlin_site.providers.structured import ONLY_JSON, anthropic_schema
from merlin_site.results.records import Settings
from merlin_site.suites.records import Format


class _Usage(Struct):
    input_tokens: Tally | None = None
    cache_read_input_tokens: Tally | None = None
    cache_creation_input_tokens: Tally | None = None
    output_tokens: Tally | None = None


class _Start(Struct):
    model: str | None = None
    usage: _Usage | None = None


class _Part(Struct):
    """The start of a content block, or a delta."""

    type: str = ""
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    partial_json: str | None = None
    stop_reason: str | None = None


class _Event(Struct):
    type: str = ""
    error: Any = None
    message: _Start | None = None
    index: int = 0
    content_block: _Part | None = None
    delta: _Part | None = None
    usage: _Usage | None = None


class _Whole(_Start):
    """A reply that is not streamed."""

    error: Any = None
    content: list[_Part] | None = None
    stop_reason: str | None = None


_decoder = msgspec.json.Decoder(_Event)


def _blocks(message: Message, signed: Sequence[Json], request: Request) -> list[Json] | str:
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.content}]
    # The API refuses blank text.
    if not message.tool_calls and not message.images:
        return message.content if message.content.strip() else "(no reply)"
    text = [{"type": "text", "text": message.content}] if message.content.strip() else []
    calls = [
        {"type": "tool_use", "id": c.id, "name": c.name, "input": as_object(c.arguments)} for c in message.tool_calls
    ]
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}
        for media_type, data in (type_and_base64(request.pictures[image]) for image in message.images)
    ]
    return [*signed, *images, *text, *calls]


def _read_events(stream: Iterable[_Event], draft: Draft) -> None:
    counts: dict[str, int] = {}
    thoughts: dict[int, Json] = {}
    for event in stream:
        if event.error:
            raise stream_error(event.error)
        if event.message:
            draft.model = event.message.model
        if usage := event.message.usage if event.message else event.usage:  # Later counts correct earlier ones.
            counts |= {key: count for key, count in msgspec.structs.asdict(usage).items() if count is not None}
        if part := event.content_block or event.delta:
            _read_part(event.index, part, draft, thoughts)
        if event.type == "message_stop":
            draft.end()
    draft.output_tokens = counts.pop("output_tokens", None)
    draft.input_tokens = sum(counts.values()) if counts else None
    draft.cached_tokens = counts.get("cache_read_input_tokens")
    draft.cache_write_tokens = counts.get("cache_creation_input_tokens")
    draft.signed = [block for block in thoughts.values() if block.get("signature") or block.get("data")]
    draft.thought = bool(thoughts)


def _read_part(index: int, part: _Part, draft: Draft, thoughts: dict[int, Json]) -> None:
    draft.add(part.text, part.thinking)
    if part.type == "tool_use" or index in draft.calls:
        draft.add_call(index, part.id, part.name, part.partial_json)
    if part.type == "redacted_thinking":
        thoughts[index] = {"type": part.type, "data": part.data}
    elif part.type == "thinking" or part.thinking or part.signature:
        block = thoughts.setdefault(index, {"type": "thinking", "thinking": "", "signature": ""})
        block["thinking"] += part.thinking or ""
        block["signature"] += part.signature or ""
    if part.stop_reason:
        draft.truncated = part.stop_reason in ("max_tokens", "model_context_window_exceeded")
        draft.filtered = part.stop_reason == "refusal"


class _Anthropic(HttpKind):
    vendor_url = "https://api.anthropic.com"

    def chat_path(self, url: str) -> str:
        return "/messages" if url.endswith("/v1") else "/v1/messages"

    def body(self, model: str, request: Request, settings: Settings) -> Json:
        turns: list[Json] = []
        for message, signed in request.with_signed():
            role = "assistant" if message.role == "assistant" else "user"
            if message.role == "tool" and turns[-1]["role"] == "user":  # Results of parallel calls share one turn.
                turns[-1]["content"] += _blocks(message, signed, request)
            elif message.role != "system":
                turns.append({"role": role, "content": _blocks(message, signed, request)})
        tools = [{"name": t.name, "description": t.description, "input_schema": schema_of(t)} for t in request.tools]
        system = "\n\n".join(message.content for message in request.messages if message.role == "system")
        options = dict(settings.options)
        if isinstance(request.format, dict):
            format = {"type": "json_schema", "schema": anthropic_schema(request.format)[0]}
            options["output_config"] = options.get("output_config", {}) | {"format": format}
        elif request.format:
            system = f"{system}\n\n{ONLY_JSON}" if system else ONLY_JSON
        return {
            "max_tokens": request.max_tokens,
            **({} if "temperature" in settings.refused else {"temperature": request.temperature}),
            **options,
            **({"system": system} if system else {}),
            **({"tools": tools} if tools else {}),
            "model": model,
            "messages": turns,
            "stream": True,
        }

    def read(self, response: httpx.Response, draft: Draft) -> None:
        _read_events(map(_decoder.decode, events(response)), draft)

    def read_whole(self, data: bytes, draft: Draft) -> None:
        """Reads it as the events that a stream would have held."""
        whole = msgspec.json.decode(data, type=_Whole)
        parts = [replace(block, partial_json=as_text(block.input or {})) for block in whole.content or ()]
        blocks = [_Event(index=index, content_block=part) for index, part in enumerate(parts)]
        ending = _Event(type="message_stop", index=len(blocks), delta=_Part(stop_reason=whole.stop_reason))
        start = _Event(message=whole, error=whole.error)
        _read_events([start] if whole.content is None else [start, *blocks, ending], draft)

    def unenforced(self, format: Format) -> set[str]:
        return {f"format.{keyword}" for keyword in anthropic_schema(format)[1]} if isinstance(format, dict) else set()

    def headers(self, url: str, key: str | None) -> dict[str, str]:
        headers = {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})
        # Other servers of this protocol, Ollama Cloud among them, want a bearer token.
        return headers if url.startswith(self.vendor_url) else headers | super().headers(url, key)

    def settings(self, provider: Provider, facts: Facts | None) -> Settings:
        refused = ("temperature",) if told_to_think(provider) else ()
        return replace(super().settings(provider, facts), seed=None, refused=refused)


KIND = _Anthropic()
