"""OpenAI's chat completions protocol, which llama-server, vLLM, OpenRouter and Groq speak too."""

from collections.abc import Sequence
from typing import Any

import httpx
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from merlin_site.chat.messages import Message
from merlin_site.config.settings import Provider
from merlin_site.providers import responses
from merlin_site.providers.address import base_url
from merlin_site.providers.client import HttpKind
from merlin_site.providers.faults import CHAT_COMPLETIONS, TOOLS_IN_CHAT_COMPLETIONS, TransientError, stream_error
from merlin_site.providers.kind import Facts
from merlin_site.providers.protocol import (
    Draft,
    Json,
    Request,
    Tally,
    TokenDetails,
    Wire,
    events,
    function_tools,
    openai_message,
)
from merlin_site.providers.structured import chat_format
from merlin_site.results.records import Amount, Settings


class _Function(Struct):
    name: str | None = None
    arguments: Json | str | None = None


class _Call(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Json | None = None


class _Text(Struct):
    text: str | None = None


class _Part(_Text):
    """Mistral streams `content` as a list of these."""

    thinking: list[_Text] | str | None = None


class _Delta(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[Json] | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    index: int = 0
    delta: _Delta | None = None
    message: _Delta | None = None
    """In place of `delta`, in a reply that is not streamed."""
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: Tally | None = None
    completion_tokens: Tally | None = None
    total_tokens: Tally | None = None
    prompt_tokens_details: TokenDetails | None = None
    completion_tokens_details: TokenDetails | None = None
    prompt_cache_hit_tokens: Tally | None = None
    """DeepSeek's name for the cached tokens."""


class _Groq(Struct):
    usage: _Usage | None = None
    error: Any = None


class _Timings(Struct):
    predicted_ms: Amount | None = None
    prompt_ms: Amount | None = None
    cache_n: Tally | None = None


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


def _message(message: Message, signed: Sequence[Json], request: Request) -> Json:
    """`signed` is what `read` kept: the extra keys of the message, and then those of each of its calls."""
    kept, *kept_by_call = signed or [{}]
    details = kept.get("reasoning_details") if message.tool_calls else None
    sent = openai_message(message, request.pictures, reasoning_details=details)
    for call, extra in zip(sent.get("tool_calls", ()), kept_by_call, strict=False):
        call.update(extra)
    if request.tools and "reasoning_content" in kept:  # DeepSeek and Kimi want it even when it is empty.
        sent["reasoning_content"] = kept["reasoning_content"]
    return sent


def _read_chunk(chunk: _Chunk, draft: Draft, kept: Json) -> None:
    if error := chunk.error or (chunk.x_groq and chunk.x_groq.error):
        raise stream_error(error)
    draft.model = chunk.model or draft.model
    for choice in chunk.choices or ():
        if choice.index == 0:
            _read_choice(choice, draft, kept)
    if usage := chunk.usage or (chunk.x_groq.usage if chunk.x_groq else None):
        _read_usage(usage, draft)
    if chunk.timings:
        _read_timings(chunk.timings, draft)


def _finish(draft: Draft) -> None:
    """A reply may lack its finish reason, or its text. With neither, the model never answered."""
    if draft.ended_at is None:
        if not draft.size:
            raise TransientError("the server sent no text and no finish reason; see its log")
        draft.end()


def _sign(draft: Draft, kept: Json) -> None:
    by_call = [{"extra_content": call.extra_content} if call.extra_content else {} for call in draft.calls.values()]
    draft.signed = [kept, *by_call]


def _read_timings(timings: _Timings, draft: Draft) -> None:
    """llama-server's own clock and count."""
    if timings.predicted_ms:
        draft.generating_s = timings.predicted_ms / 1000
    if timings.prompt_ms:
        draft.reading_s = timings.prompt_ms / 1000
    if draft.cached_tokens is None:
        draft.cached_tokens = timings.cache_n


def _read_usage(usage: _Usage, draft: Draft) -> None:
    read, wrote = usage.prompt_tokens, usage.completion_tokens
    draft.cached_tokens = usage.prompt_cache_hit_tokens
    draft.count(read, wrote, usage.prompt_tokens_details, usage.completion_tokens_details)
    # xAI and Gemini bill for thinking, but leave it out of `completion_tokens`.
    reasoning = (usage.completion_tokens_details or TokenDetails()).reasoning_tokens or 0
    if read and usage.total_tokens and usage.total_tokens > read + (wrote or 0):
        draft.output_tokens, draft.thought = usage.total_tokens - read, True
    elif wrote is not None and reasoning > wrote and not usage.total_tokens:
        draft.output_tokens = wrote + reasoning


def _read_delta(delta: _Delta, draft: Draft, kept: Json) -> None:
    if isinstance(delta.content, list):
        for part in delta.content:
            thinking = part.thinking
            draft.add(part.text, "".join(t.text or "" for t in thinking) if isinstance(thinking, list) else thinking)
    else:
        draft.add(delta.content or delta.refusal, delta.reasoning_content or delta.reasoning)
    if delta.reasoning_content is not None:
        kept["reasoning_content"] = kept.get("reasoning_content", "") + delta.reasoning_content
    for detail in delta.reasoning_details or ():
        _add_detail(detail, kept.setdefault("reasoning_details", []))
    for call in delta.tool_calls or ():
        function, position = call.function or _Function(), _position(call, draft)
        draft.add_call(position, call.id, function.name, function.arguments)
        if call.extra_content and position in draft.calls:
            draft.calls[position].extra_content = call.extra_content


def _read_choice(choice: _Choice, draft: Draft, kept: Json) -> None:
    if choice.delta:
        _read_delta(choice.delta, draft, kept)
    if choice.finish_reason in _BROKEN_OFF:
        raise stream_error(f"it gave the finish reason {choice.finish_reason}")
    if choice.finish_reason:
        draft.end()
        draft.truncated = choice.finish_reason == "length"
        draft.filtered = choice.finish_reason == "content_filter"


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


class OpenAI(HttpKind):
    vendor_url = "https://api.openai.com/v1"

    def chat_path(self, url: str) -> str:
        return "/chat/completions"

    def body(self, model: str, request: Request, settings: Settings) -> Json:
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
            **({"response_format": chat_format(request.format)} if request.format else {}),
            **function_tools(request.tools),
            "model": model,
            "messages": [_message(message, signed, request) for message, signed in request.with_signed()],
            "stream": True,
        }

    def read(self, response: httpx.Response, draft: Draft) -> None:
        kept: Json = {}
        for data in events(response):
            if data != "[DONE]":
                _read_chunk(_decoder.decode(data), draft, kept)
            else:
                _finish(draft)
        _sign(draft, kept)

    def read_whole(self, data: bytes, draft: Draft) -> None:
        chunk = _decoder.decode(data)
        for choice in chunk.choices or ():
            if choice.message:
                choice.delta = choice.message
                for index, call in enumerate(choice.message.tool_calls or ()):
                    call.index = index
        kept: Json = {}
        _read_chunk(chunk, draft, kept)
        _finish(draft)
        _sign(draft, kept)

    def wire(self, provider: Provider, request: Request, settings: Settings) -> Wire:
        """Only what was refused moves, so that a test is asked the same way wherever it comes in a run."""
        refused = settings.refused
        was_refused = CHAT_COMPLETIONS in refused or (request.tools and TOOLS_IN_CHAT_COMPLETIONS in refused)
        return responses if was_refused or (provider.chat_path or "").endswith("responses") else self

    def settings(self, provider: Provider, facts: Facts | None) -> Settings:
        at_vendor = base_url(provider).startswith("https://api.openai.com")
        return replace(super().settings(provider, facts), refused=("max_tokens",) if at_vendor else ())


KIND = OpenAI()
