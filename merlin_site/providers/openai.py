"""OpenAI's chat completions protocol, which llama-server, vLLM, OpenRouter and Groq speak too."""

from collections.abc import Sequence
from typing import Any

import httpx
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config import Provider
from merlin_site.messages import Message
from merlin_site.providers.address import base_url
from merlin_site.providers.client import HttpKind
from merlin_site.providers.faults import stream_error
from merlin_site.providers.kind import Facts
from merlin_site.providers.protocol import Draft, Json, Request, Tally, as_text, events, function_tools
from merlin_site.results.records import Amount, Settings


class _Function(Struct):
    name: str | None = None
    arguments: Json | str | None = None


class _Call(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Delta(Struct):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[Json] | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    index: int = 0
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Spending(Struct):
    reasoning_tokens: Tally | None = None


class _Usage(Struct):
    prompt_tokens: Tally | None = None
    completion_tokens: Tally | None = None
    completion_tokens_details: _Spending | None = None


class _Groq(Struct):
    usage: _Usage | None = None
    error: Any = None


class _Timings(Struct):
    predicted_ms: Amount | None = None


class _Chunk(Struct):
    error: Any = None
    model: str | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    x_groq: _Groq | None = None
    timings: _Timings | None = None


_decoder = msgspec.json.Decoder(_Chunk)
# Finish reasons that say that the server gave up, not the model.
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")


def chat_path(url: str) -> str:
    return "/chat/completions"


def body(model: str, request: Request, settings: Settings) -> Json:
    # Ollama ignores the newer name, and OpenAI's reasoning models refuse the older.
    limit = "max_completion_tokens" if "max_tokens" in settings.refused else "max_tokens"
    ours = {
        limit: request.max_tokens,
        "temperature": request.temperature,
        "seed": request.seed(settings),
        "stream_options": {"include_usage": True},
    }
    return {
        **{key: value for key, value in ours.items() if key not in settings.refused},
        **settings.options,
        **function_tools(request.tools),
        "model": model,
        "messages": [_message(message, signed) for message, signed in request.with_signed()],
        "stream": True,
    }


def _message(message: Message, signed: Sequence[Json]) -> Json:
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": as_text(call.arguments)}}
        for call in message.tool_calls
    ]
    extras = {"tool_calls": calls, "tool_call_id": message.tool_call_id, "reasoning_details": signed if calls else ()}
    return {"role": message.role, "content": message.content} | {key: value for key, value in extras.items() if value}


def read(response: httpx.Response, draft: Draft) -> None:
    for data in events(response):
        if data == "[DONE]":
            if draft.ended_at is None:
                draft.end()
            continue
        chunk = _decoder.decode(data)
        if error := chunk.error or (chunk.x_groq and chunk.x_groq.error):
            raise stream_error(error)
        draft.model = chunk.model or draft.model
        for choice in chunk.choices or ():
            if choice.index == 0:
                _read_choice(choice, draft)
        if usage := chunk.usage or (chunk.x_groq.usage if chunk.x_groq else None):
            draft.input_tokens, draft.output_tokens = usage.prompt_tokens, usage.completion_tokens
            draft.thought = bool((usage.completion_tokens_details or _Spending()).reasoning_tokens)
        if chunk.timings and chunk.timings.predicted_ms:
            draft.generating_s = chunk.timings.predicted_ms / 1000


def _read_choice(choice: _Choice, draft: Draft) -> None:
    if delta := choice.delta:
        draft.add(delta.content or delta.refusal, delta.reasoning_content or delta.reasoning)
        for detail in delta.reasoning_details or ():
            _add_detail(detail, draft.signed)
        for call in delta.tool_calls or ():
            function = call.function or _Function()
            draft.add_call(_position(call, draft), call.id, function.name, function.arguments)
    if choice.finish_reason in _BROKEN_OFF:
        raise stream_error(f"it gave the finish reason {choice.finish_reason}")
    if choice.finish_reason:
        draft.end()
        draft.truncated = choice.finish_reason == "length"


def _add_detail(detail: Json, blocks: list[Json]) -> None:
    """OpenRouter streams a block of thinking in pieces. Its signature holds only for the whole."""
    field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(str(detail.get("type")))
    last = blocks[-1] if blocks else {}
    if field and all(last.get(key) == detail.get(key) for key in ("type", "index")):
        text = f"{last.get(field) or ''}{detail.get(field) or ''}"
        last |= {key: value for key, value in detail.items() if value} | {field: text}
    else:
        blocks.append(detail)


def _position(call: _Call, draft: Draft) -> int:
    """Some servers number every call 0, or not at all; then a new id starts a new call."""
    last = max(draft.calls, default=0)
    index = last if call.index is None else call.index
    if not call.id or index not in draft.calls:
        return index
    return next((known for known, drafted in draft.calls.items() if drafted.id in ("", call.id)), last + 1)


class _OpenAI(HttpKind):
    chat_path = staticmethod(chat_path)
    body = staticmethod(body)
    read = staticmethod(read)
    vendor_url = "https://api.openai.com/v1"

    def settings(self, provider: Provider, facts: Facts | None) -> Settings:
        at_vendor = base_url(provider).startswith("https://api.openai.com")
        return replace(super().settings(provider, facts), refused=("max_tokens",) if at_vendor else ())


KIND = _OpenAI()
