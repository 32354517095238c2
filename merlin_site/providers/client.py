"""Providers that stream their replies over HTTP."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from merlin_site.chat.messages import Message
from merlin_site.chat.replies import read_reply
from merlin_site.config.settings import Provider
from merlin_site.errors import RunError
from merlin_site.providers.address import base_url, server_id
from merlin_site.providers.endpoint import Endpoint
from merlin_site.providers.faults import (
    JSON_OBJECT,
    GarbledCallError,
    NoFormatError,
    NoImagesError,
    NoToolsError,
    RefusedParameterError,
    RejectedError,
    RepetitionError,
    RequestError,
    TimedOutError,
    TransientError,
    UnavailableError,
    UnparsedReplyError,
    refuses_format,
)
from merlin_site.providers.kind import Connection, Facts, Kind, Reply, kind_of
from merlin_site.providers.ollama_models import OllamaModels, find
from merlin_site.providers.ollama_replies import forget_partial_counts, refuse_cut_prompt
from merlin_site.providers.probe import probe_any_server
from merlin_site.providers.protocol import Draft, Json, Request, Wire
from merlin_site.providers.structured import breaks
from merlin_site.results.records import NO_FORMAT, Settings
from merlin_site.suites.records import Format
from merlin_site.system.hosts import is_this_machine
from merlin_site.text.terminal import note

# Ollama reports tens of milliseconds of "loading" for a model that is in memory. Above this, it really loaded.
_RELOAD_S = 0.5
_TICK_S = 1e-6
# Pieces that all come within this time were sent together, and show our speed of reading.
_BURST_S = 0.02


class HttpKind(Kind, Wire):
    """A subclass gives the methods of a `Wire`, and overrides whatever else its servers do differently."""

    can_drop_parameters = True

    def load_body(self, model: str, settings: Settings) -> Json:
        """What makes an Ollama behind this protocol load the model."""
        return {"model": model, "messages": []}

    def wire(self, provider: Provider, request: Request, settings: Settings) -> Wire:
        """The protocol that this request goes in."""
        return self

    def unenforced(self, format: Format) -> set[str]:
        """The parts of a test's `format` that this protocol cannot hold a reply to."""
        return set()

    def probe(self, provider: Provider, endpoint: Endpoint, tag: str, *, pull: bool) -> Facts:
        return probe_any_server(provider, endpoint, tag, pull=pull)

    def connect(self, provider: Provider, root: Path, *, pull: bool) -> contextlib.AbstractContextManager["Client"]:
        return self.connect_at(base_url(provider), provider, provider.model, pull=pull)

    @contextlib.contextmanager
    def connect_at(self, url: str, provider: Provider, tag: str, *, pull: bool) -> Iterator["Client"]:
        """`tag` is the model's name on the server."""
        with contextlib.closing(Endpoint(provider, url)) as endpoint:
            yield Client(self, provider, endpoint, tag, self.probe(provider, endpoint, tag, pull=pull))


class Client(Connection):
    def __init__(self, kind: HttpKind, provider: Provider, endpoint: Endpoint, tag: str, facts: Facts) -> None:
        super().__init__(provider, facts, place=server_id(endpoint.url), is_here=is_this_machine(endpoint.url))
        self.url, self._endpoint, self._tag, self._kind = endpoint.url, endpoint, tag, kind
        self._said_format_is_free = False

    def load(self) -> None:
        if self.facts.ollama:
            self._load_into(self.facts.ollama)
            return
        if self.facts.loader:
            self.model = replace(self.model, load_ms=self.facts.loader.load())
        if self.facts.server:
            with contextlib.suppress(RequestError):  # The first test will meet the same fault, and record it.
                self.chat(Request(messages=[Message(role="user", content="Warm up.")], max_tokens=1, temperature=0))

    def _load_into(self, ollama: OllamaModels) -> None:
        if (
            self.model.vram_bytes is None
            and self.vram_in_use() is not None
            and find(self._tag, ollama.resident() or [])
        ):
            self.unload(wait=True)  # Only a fresh load shows all that the model takes from the card.
        known, before = self.model.vram_bytes or 0, self.vram_in_use()
        self.model = ollama.load(self._kind.load_body(self._tag, self.settings), self.model)
        if self.model.vram_bytes and before is not None:
            taken = known if self.model.load_ms is None else self.vram_taken_since(before)
            self.model = replace(self.model, vram_bytes=max(self.model.vram_bytes, taken))

    def make_room(self, context_tokens: int | None) -> None:
        if self.facts.ollama:
            self.sent.forget()
            with contextlib.suppress(RequestError):  # The first test will meet the same fault, and record it.
                self.facts.ollama.load(self._kind.load_body(self._tag, self.settings_for(context_tokens)), self.model)

    def unload(self, *, wait: bool) -> None:
        if self.facts.ollama:
            self.facts.ollama.unload(self._tag, wait=wait)
            self.sent.forget()
        elif self.facts.loader:
            self.facts.loader.unload(wait=wait)
            self.sent.forget()

    def chat(self, request: Request) -> Reply:
        """One attempt. A parameter that the model refuses is dropped, recorded, and costs no attempt."""
        if self.facts.tools is False and request.needs_tools:
            raise NoToolsError(self.facts.why_no_tools)
        if self.facts.sees is False and request.has_images:  # Ollama may drop them, and answer blindly.
            raise NoImagesError("its server says so")
        settings = self.settings_for(request.context_tokens)
        if request.format == "json" and JSON_OBJECT in settings.refused:
            request = replace(request, format={"type": "object"})
        wire = self._kind.wire(self.provider, request, settings)
        try:
            reply = self._ask(wire, request, settings)
        except RefusedParameterError as error:
            if error.parameter in settings.refused or not self._kind.can_drop_parameters:
                raise
            self._record_refused({error.parameter})
            return self.chat(request)
        except RejectedError as error:
            if request.format == "json" and refuses_format(error) and "json_schema" in str(error):
                self._record_refused({JSON_OBJECT})
                return self.chat(request)
            if request.format and refuses_format(error):
                raise NoFormatError(f"{NO_FORMAT} ({error})") from error
            if not request.holds_bad_call():
                raise
            raise GarbledCallError(f"the server refused the model's own bad tool call ({error})") from error
        except UnparsedReplyError as error:
            if not request.tools:
                raise
            garbled = GarbledCallError(str(error))
            garbled.latency_ms, garbled.ttft_ms = error.latency_ms, error.ttft_ms
            raise garbled from error
        if request.format:
            self._check_format(request.format, reply.message)
        return reply

    def _record_refused(self, parameters: set[str]) -> None:
        self.settings = replace(self.settings, refused=tuple(sorted({*self.settings.refused, *parameters})))

    def _check_format(self, format: Format, message: Message) -> None:
        """Records what the server does not enforce of a test's `format`, and says so once."""
        unenforced = {"format"} if self.facts.ignores_format else self._kind.unenforced(format)
        if unenforced:
            self._record_refused(unenforced)
        if self._said_format_is_free:
            return
        is_whole = not (message.truncated or message.filtered or message.tool_calls)
        if self.facts.ignores_format or (is_whole and breaks(format, message.content)):
            self._said_format_is_free = True
            harder = "so tests with one are harder for it than on a server that does"
            note(f"{self.provider.model}: its server does not hold replies to a test's format, {harder}")

    def _chat_url(self, wire: Wire) -> str:
        path, usual = self.provider.chat_path, wire.chat_path(self.url)
        # A path that was set for the kind's own protocol keeps its prefix in another.
        path = path.replace(self._kind.chat_path(self.url).lstrip("/"), usual.lstrip("/")) if path else usual
        return f"{self.url}/{path.lstrip('/')}"

    def _ask(self, wire: Wire, request: Request, settings: Settings) -> Reply:
        body = wire.body(self._tag, request, settings)
        draft, started = Draft(), time.perf_counter()
        try:
            if self.provider.stream:
                with self._endpoint.stream(self._chat_url(wire), body) as (response, started):
                    wire.read(response, draft)
            else:
                started = self._ask_whole(wire, body, draft)
            if draft.ended_at is None and draft.is_stuck():
                draft.cut_short()
        except RepetitionError:
            draft.cut_short()
        except RequestError as error:
            if draft.ended_at is None or not isinstance(error, TimedOutError | TransientError):
                error.latency_ms = (time.perf_counter() - started) * 1000
                error.ttft_ms = draft.ttft_ms(started)
                raise
        if draft.ended_at is None:
            raise TransientError("the stream stopped before the reply was complete; the server may have crashed")
        if draft.output_tokens == request.max_tokens:  # Some servers say "stop" at the limit too.
            draft.truncated = True
        if draft.model and not self.model.digest and (draft.model != self.model.name or not self.model.confirmed):
            self.model = replace(self.model, name=self._endpoint.mask(draft.model)[:200], confirmed=True)
        if self.facts.ollama:
            refuse_cut_prompt(self.facts.ollama, self._tag, request, settings, draft.input_tokens)
            forget_partial_counts(self.facts.ollama, request, draft)
        may_count_cache = draft.reading_s and draft.cached_tokens is None
        if may_count_cache and not self.sent.was_read_afresh(request, draft.input_tokens or 0):
            draft.reading_s = None  # The server counts what it found in its cache as read, so the speed is unknown.
        return self._reply(draft, started, draft.ended_at)

    def _ask_whole(self, wire: Wire, body: Json, draft: Draft) -> float:
        """Returns when it asked. Silence is no stall here, since nothing comes until the reply is complete."""
        body = {key: value for key, value in body.items() if key != "stream_options"} | {"stream": False}
        with self._endpoint.stream(self._chat_url(wire), body, wait_s=self.provider.timeout_s) as (response, started):
            try:
                wire.read_whole(response.read(), draft)
            finally:
                draft.first_token_at = None
        return started

    def _reply(self, draft: Draft, started: float, ended: float) -> Reply:
        if _RELOAD_S < draft.loading_s < (draft.first_token_at or ended) - started:
            started += draft.loading_s
        mask = self._endpoint.mask
        thinking, content = mask("".join(draft.thinking)), mask("".join(draft.content))
        is_explained = draft.size or draft.thought or draft.filtered
        unseen = 0 if is_explained else draft.output_tokens or 0
        for call in draft.calls.values():
            call.id, call.name, call.arguments = mask(call.id), mask(call.name), mask(call.arguments)
        calls = tuple(call.finish(number) for number, call in enumerate(draft.calls.values(), 1))
        message = Message(
            role="assistant",
            content=content,
            thinking=thinking,
            tool_calls=() if draft.filtered else calls,
            truncated=draft.truncated,
            filtered=draft.filtered,
            unseen_tokens=unseen,
        )
        return Reply(
            message=read_reply(message),
            signed=draft.signed,
            latency_ms=(ended - started) * 1000,
            ttft_ms=draft.ttft_ms(started),
            # No request is without tokens, so a count of 0 is a server's way of not counting.
            input_tokens=draft.input_tokens or None,
            output_tokens=draft.output_tokens if draft.input_tokens or draft.output_tokens else None,
            tokens_per_second=_speed(draft, ended),
            prompt_tokens_per_second=_reading_speed(draft),
            cached_tokens=draft.cached_tokens,
            cache_write_tokens=draft.cache_write_tokens,
            thought=draft.thought,
        )


def _reading_speed(draft: Draft) -> float | None:
    tokens = (draft.input_tokens or 0) - (draft.cached_tokens or 0)
    return tokens / draft.reading_s if tokens > 0 and draft.reading_s and draft.reading_s > _TICK_S else None


def _speed(draft: Draft, ended: float) -> float | None:
    tokens = draft.output_tokens or 0
    if tokens < 2:
        return None
    if draft.generating_s and draft.generating_s > _TICK_S:
        return tokens / draft.generating_s
    # Our own clock can only time tokens that we saw arrive: not hidden thinking, nor a reply sent in one piece.
    hidden = draft.size < tokens or (draft.thought and not draft.thinking)
    if hidden or draft.calls or draft.first_token_at is None or ended - draft.first_token_at <= _BURST_S:
        return None
    # What came at once at the start was written before the clock began. Its share is told from its length.
    early = [at for at, _ in draft.pieces if at - draft.first_token_at <= _BURST_S]
    later = [size for _, size in draft.pieces[len(early) :]]
    timed = tokens * sum(later) / draft.size
    # Each piece holds a token at least, so a stream of single tokens is counted exactly.
    if len(draft.pieces) <= tokens:
        timed = min(max(timed, len(later)), tokens - len(early))
    seen_s = ended - early[-1]
    return timed / seen_s if later and seen_s > _BURST_S else None


@contextlib.contextmanager
def connect(provider: Provider, root: Path, *, pull: bool = False) -> Iterator[Connection]:
    """Raises UnavailableError, with the fix, for a missing key, an absent model or a dead server."""
    with contextlib.ExitStack() as stack:
        try:
            connection = stack.enter_context(kind_of(provider).connect(provider, root, pull=pull))
        except UnavailableError:
            raise
        except RequestError as error:
            raise UnavailableError(f"{error}; check the server, and the provider's type and base_url") from error
        except (RunError, OSError) as error:
            raise UnavailableError(str(error)) from error
        yield connection
