"""Ollama's native chat protocol."""

from typing import Any

import httpx
import msgspec
from msgspec import Struct

from merlin_site.config.ollama_options import TOP_LEVEL
from merlin_site.config.settings import Provider
from merlin_site.providers.client import HttpKind
from merlin_site.providers.endpoint import Endpoint
from merlin_site.providers.faults import stream_error
from merlin_site.providers.kind import Facts
from merlin_site.providers.probe import probe_ollama
from merlin_site.providers.protocol import Draft, Json, Request, Tally, function_tools, json_lines, ollama_messages
from merlin_site.results.records import Settings


class _Function(Struct):
    name: str = ""
    arguments: Json | str | None = None


class _Call(Struct):
    function: _Function
    id: str | None = None


class _Delta(Struct):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[_Call] | None = None


class _Chunk(Struct):
    error: Any = None
    model: str | None = None
    message: _Delta | None = None
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: Tally | None = None
    prompt_eval_cached_count: Tally | None = None
    prompt_eval_duration: Tally | None = None
    eval_count: Tally | None = None
    eval_duration: Tally | None = None
    load_duration: Tally | None = None


_decoder = msgspec.json.Decoder(_Chunk)


class Ollama(HttpKind):
    vendor_url: str | None = None
    how_to_start = 'start it with "ollama serve"'
    can_drop_parameters = False
    chooses_context = True

    def chat_path(self, url: str) -> str:
        return "/api/chat"

    def load_body(self, model: str, settings: Settings) -> Json:
        """A request with no messages loads the model. Later ones must match its options, or Ollama loads it again."""
        context = {"num_ctx": settings.context_tokens} if settings.context_tokens else {}
        options = context | {key: value for key, value in settings.options.items() if key not in TOP_LEVEL}
        # Left to itself, Ollama cuts a prompt that is too long and answers as if nothing had happened.
        return {"model": model, "messages": [], "stream": False, "truncate": False, "shift": False, "options": options}

    def body(self, model: str, request: Request, settings: Settings) -> Json:
        base = self.load_body(model, settings)
        sampling = {
            "temperature": request.temperature,
            "num_predict": request.max_tokens,
            "seed": request.seed(settings),
        }
        return {
            **base,
            **{key: value for key, value in settings.options.items() if key in TOP_LEVEL},
            **({"format": request.format} if request.format else {}),
            **function_tools(request.tools),
            "messages": ollama_messages(request),
            "stream": True,
            "options": sampling | base["options"],
        }

    def read(self, response: httpx.Response, draft: Draft) -> None:
        for line in json_lines(response):
            self.read_whole(line, draft)

    def read_whole(self, data: bytes, draft: Draft) -> None:
        """A reply that is not streamed has the form of one line of a stream."""
        chunk = _decoder.decode(data)
        if chunk.error:
            raise stream_error(chunk.error)
        draft.model = chunk.model or draft.model
        if chunk.message:
            draft.add(chunk.message.content, chunk.message.thinking)
            for call in chunk.message.tool_calls or ():
                draft.add_call(len(draft.calls), call.id, call.function.name, call.function.arguments)
        if chunk.done:
            draft.end()
            draft.truncated = chunk.done_reason == "length"
            draft.input_tokens, draft.output_tokens = chunk.prompt_eval_count, chunk.eval_count
            draft.cached_tokens = chunk.prompt_eval_cached_count
            draft.generating_s = chunk.eval_duration / 1e9 if chunk.eval_duration else None
            draft.reading_s = chunk.prompt_eval_duration / 1e9 if chunk.prompt_eval_duration else None
            draft.loading_s = (chunk.load_duration or 0) / 1e9

    def probe(self, provider: Provider, endpoint: Endpoint, tag: str, *, pull: bool) -> Facts:
        return probe_ollama(provider, endpoint, tag, pull=pull, url=endpoint.url)


KIND = Ollama()
