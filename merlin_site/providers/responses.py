"""OpenAI's Responses protocol, for models that refuse Chat Completions."""

from collections.abc import Sequence
from typing import Any

import httpx
import msgspec
from msgspec import Struct

from merlin_site.chat.messages import Message
from merlin_site.providers.faults import stream_error
from merlin_site.providers.protocol import Draft, Json, Request, Tally, TokenDetails, as_text, events, schema_of
from merlin_site.providers.structured import responses_format
from merlin_site.results.records import Settings

_LEAST_OUTPUT_TOKENS = 16
# Where this protocol keeps the options that a provider sets for Chat Completions.
_RENAMED = {"max_tokens": "max_output_tokens", "max_completion_tokens": "max_output_tokens"}
_NESTED = {"reasoning_effort": ("reasoning", "effort"), "verbosity": ("text", "verbosity")}


class _Usage(Struct):
    input_tokens: Tally | None = None
    output_tokens: Tally | None = None
    input_tokens_details: TokenDetails | None = None
    output_tokens_details: TokenDetails | None = None


class _Incomplete(Struct):
    reason: str | None = None


class _Response(Struct):
    model: str | None = None
    error: Any = None
    status: str | None = None
    output: list[Json] | None = None
    incomplete_details: _Incomplete | None = None
    usage: _Usage | None = None


class _Call(Struct):
    call_id: str | None = None
    name: str | None = None
    arguments: str = ""


class _Text(Struct):
    text: str | None = None
    refusal: str | None = None


class _Written(Struct):
    """A message or a piece of reasoning, whole."""

    content: list[_Text] | None = None
    summary: list[_Text] | None = None


class _Event(Struct):
    type: str = ""
    delta: str | None = None
    output_index: int = 0
    item: Json | None = None
    response: _Response | None = None


_decoder = msgspec.json.Decoder(_Event)


def chat_path(url: str) -> str:
    return "/responses"


def body(model: str, request: Request, settings: Settings) -> Json:
    ours = {
        "max_output_tokens": max(request.max_tokens, _LEAST_OUTPUT_TOKENS),
        "temperature": request.temperature,
        # The vendor keeps nothing, so the model's reasoning comes to us encrypted, and we send it back.
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    # Left to itself, this protocol holds arguments to the schema, and the model could not get them wrong.
    tools = [
        {"type": "function", "name": t.name, "description": t.description, "parameters": schema_of(t), "strict": False}
        for t in request.tools
    ]
    options = _options(settings.options)
    if request.format:
        options["text"] = options.get("text", {}) | {"format": responses_format(request.format)}
    return {
        **{key: value for key, value in ours.items() if key not in settings.refused},
        **options,
        **({"tools": tools} if tools else {}),
        "model": model,
        "input": [item for message, signed in request.with_signed() for item in _items(message, signed, request)],
        "stream": True,
    }


def _options(given: Json) -> Json:
    options = {_RENAMED.get(key, key): value for key, value in given.items() if key != "seed"}
    for key, (table, inner) in _NESTED.items():
        if key in options:
            options.setdefault(table, {inner: options.pop(key)})
    return options


def _items(message: Message, signed: Sequence[Json], request: Request) -> Sequence[Json]:
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}]
    if images := [{"type": "input_image", "image_url": request.pictures[image]} for image in message.images]:
        return [{"role": message.role, "content": [*images, {"type": "input_text", "text": message.content}]}]
    if signed and signed[-1].get("type") != "reasoning":  # Reasoning that nothing follows would be refused.
        return signed
    calls = [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": as_text(call.arguments)}
        for call in message.tool_calls
    ]
    return [{"role": message.role, "content": message.content}, *calls]


def read(response: httpx.Response, draft: Draft) -> None:
    for data in events(response):
        if data == "[DONE]":  # OpenAI sends none, but gateways do.
            continue
        event = _decoder.decode(data)
        match event.type:
            case "error":
                raise stream_error(msgspec.json.decode(data))
            case "response.output_text.delta" | "response.refusal.delta":
                draft.add(content=event.delta)
            case "response.reasoning_text.delta" | "response.reasoning_summary_text.delta":
                draft.add(thinking=event.delta)
            case "response.output_item.added" | "response.output_item.done" if event.item:
                _read_item(event.output_index, event.item, draft, is_done=event.type == "response.output_item.done")
            case "response.failed":
                raise stream_error(event.response and event.response.error)
            case "response.completed" | "response.incomplete" if event.response:
                _read_ending(event.response, draft)


def read_whole(data: bytes, draft: Draft) -> None:
    whole = msgspec.json.decode(data, type=_Response)
    if whole.error or whole.status not in ("completed", "incomplete"):
        raise stream_error(whole.error or f"it gave the status {whole.status}")
    for index, item in enumerate(whole.output or ()):
        if item.get("type") in ("message", "reasoning"):
            written = msgspec.convert(item, _Written)
            text = "".join(part.text or part.refusal or "" for part in written.content or written.summary or ())
            if item["type"] == "message":
                draft.add(content=text)
            else:
                draft.add(thinking=text)
        _read_item(index, item, draft, is_done=True)
    _read_ending(whole, draft)


def _read_item(index: int, whole: Json, draft: Draft, *, is_done: bool) -> None:
    if whole.get("type") == "function_call":
        item = msgspec.convert(whole, _Call)
        draft.add_call(index, item.call_id, item.name, item.arguments if is_done else None)
    if is_done:
        draft.signed.append(whole)


def _read_ending(response: _Response, draft: Draft) -> None:
    draft.end()
    draft.model = response.model
    reason = response.incomplete_details.reason if response.incomplete_details else None
    draft.truncated = reason == "max_output_tokens"
    draft.filtered = reason == "content_filter"
    if usage := response.usage:
        draft.count(usage.input_tokens, usage.output_tokens, usage.input_tokens_details, usage.output_tokens_details)
