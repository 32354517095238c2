"""Asks one test of one model, and measures it."""

from collections.abc import Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from merlin_site.chat.messages import Message
from merlin_site.checks.code_runner import Sandbox
from merlin_site.grading.dialogue import converse
from merlin_site.grading.editors import BlockEditor, ToolEditor
from merlin_site.providers.faults import (
    ContextFullError,
    GarbledCallError,
    NoToolsError,
    RequestError,
    TransientError,
    UnavailableError,
)
from merlin_site.providers.kind import Connection, Reply
from merlin_site.providers.prompt_cache import is_mostly_cached
from merlin_site.providers.protocol import Request
from merlin_site.results.records import LIMIT_OPTIONS, Row, Settings, now
from merlin_site.results.signs import UNCOUNTED_TOKENS
from merlin_site.runner.pacing import Pacer
from merlin_site.suites.records import Test
from merlin_site.suites.workspace import CannotRunError, Workspace, edits_in_blocks, needs_visible_calls
from merlin_site.system.gpu import Gpus
from merlin_site.text.units import total

COMMAND_NOT_RUN = "the model's command was not run"
NOT_GRADED_YET = 'the run stopped before this reply was graded; run "merlin regrade"'


class Conversation:
    """`meter` is given only where the GPUs' energy can be put down to this request."""

    def __init__(
        self, test: Test, client: Connection, pacer: Pacer, meter: Gpus | None, sandbox: Sandbox | None = None
    ) -> None:
        test = as_shown(test, client)
        self._workspace = Workspace.of(test, sandbox or Sandbox())
        self._editor: ToolEditor | None = None
        if self._workspace and edits_in_blocks(test, client.settings.edits):
            self._editor, test = BlockEditor(self._workspace), replace(test, tools=())
        elif self._workspace and not client.has_own_tools:
            self._editor = ToolEditor(self._workspace)
        self._test, self._client, self._pacer, self._meter = test, client, pacer, meter
        self._max_tokens = self._limit()
        self.context_full_at: int | None = None
        """Set if the context ran out before a reply reached its limit: the tokens that it then held."""
        self._replies: list[Reply] = []
        self._joules: list[float | None] = []
        self._steps = self._attempts = 0
        """The replies that it has set out to get, and the requests that this took."""
        self._sandbox = sandbox
        self._sent_before = False
        """The server has seen most of the first request."""

    def hold(self, repeat: int) -> Row:
        """The row, `ungraded` if the replies were complete. Raises UnavailableError and StoppedError."""
        if self._client.has_own_tools and self._sandbox and (reason := self._sandbox.hiding_fault()):
            raise UnavailableError(reason)
        transcript: list[Message] = []
        try:
            if self._client.has_own_tools and needs_visible_calls(self._test):
                raise NoToolsError("the test offers tools or checks their calls, and an agent uses only its own")
            converse(self._test, partial(self._ask, repeat), transcript, self._workspace, self._editor)
        except UnavailableError:
            raise
        except CannotRunError as fault:
            return self._row(repeat, transcript, RequestError(f"{COMMAND_NOT_RUN}: {fault}"))
        except RequestError as fault:
            if isinstance(fault, NoToolsError | GarbledCallError) and edits_in_blocks(self._test, "blocks"):
                fault.args = (f'{fault}; with edits = "blocks" it needs none for this test',)
            if isinstance(fault, ContextFullError) and self._workspace and self._replies:
                fault.status = "fail"  # As an error it would be left out, and a model that flails would gain by it.
            return self._row(repeat, transcript, fault)
        return self._row(repeat, transcript, None)

    def _ask(self, repeat: int, messages: Sequence[Message]) -> Message:
        self._max_tokens, self._steps = self._limit(), self._steps + 1
        request = self._request(repeat, messages)
        if not self._replies:
            self._sent_before = self._client.sent.add(request)
        reply, joules = self._pacer.retried(partial(self._attempt, request))
        if _shows_thinking(reply, self._test):
            self._client.allow_thinking()
            if reply.message.truncated and self._limit() > self._max_tokens:
                self._max_tokens, cut_short = self._limit(), reply
                reply, joules = self._pacer.retried(partial(self._attempt, self._request(repeat, messages)))
                reply = _as_if_asked_once(reply, cut_short)
        self._replies.append(reply)
        self._joules.append(joules)
        read, wrote = reply.input_tokens, reply.output_tokens
        if reply.message.truncated and read and wrote and wrote < self._max_tokens - UNCOUNTED_TOKENS:
            self.context_full_at = read + wrote
        return reply.message

    def _limit(self) -> int:
        settings = self._client.settings
        extra = settings.thinking_tokens + (self._editor.extra_tokens if self._editor else 0)
        return int(_option(settings, LIMIT_OPTIONS, self._test.max_tokens + extra))

    def _request(self, repeat: int, messages: Sequence[Message]) -> Request:
        return Request(
            messages=messages,
            tools=self._test.tools,
            max_tokens=self._max_tokens,
            temperature=self._test.temperature,
            signed=[reply.signed for reply in self._replies],
            repeat=repeat,
            format=self._test.format,
            context_tokens=self._test.context_tokens,
            workspace=self._workspace,
            pictures=self._test.pictures,
        )

    def _attempt(self, request: Request) -> tuple[Reply, float | None]:
        """The reply, and the joules that it took."""
        self._pacer.wait_turn()
        self._attempts += 1
        before = self._meter.energy_j() if self._meter else None
        try:
            reply = self._client.chat(request)
        except TransientError as error:
            if error.ttft_ms is not None and not self._replies:  # The failed attempt filled the cache.
                self._sent_before = True
            raise
        after = self._meter.energy_j() if self._meter else None
        if before is None or after is None or after < before:  # The counter starts again with the driver.
            return reply, None
        return reply, after - before  # It moves every 20 to 100 ms, so a quick request may show 0 and the next more.

    def _start(self) -> tuple[bool, float | None]:
        """Whether the first request was warm, and how many of its tokens the server read in a second."""
        if not self._replies:
            return self._sent_before, None
        first = self._replies[0]
        if first.input_tokens and first.cached_tokens is not None:
            return is_mostly_cached(first.input_tokens, first.cached_tokens), first.prompt_tokens_per_second
        # Ollama counts the tokens that it found in its cache as read, which would give a speed that it never had.
        return self._sent_before, None if self._sent_before else first.prompt_tokens_per_second

    def _row(self, repeat: int, transcript: list[Message], fault: RequestError | None) -> Row:
        test, replies, settings = self._test, self._replies, self._client.settings
        whole = replies if fault is None else []  # A part of a conversation would understate its figures.
        latency_ms = total(reply.latency_ms for reply in whole)
        ttft_ms = replies[0].ttft_ms if replies else None
        if fault and fault.status in ("timeout", "fail"):  # The model spent this time too.
            latency_ms = fault.latency_ms + sum(reply.latency_ms for reply in replies)
            ttft_ms = ttft_ms if replies else fault.ttft_ms
        tokens_in, tokens_out = _count(r.input_tokens for r in whole), _count(r.output_tokens for r in whole)
        timed = [(r.output_tokens, r.tokens_per_second) for r in whole if r.output_tokens and r.tokens_per_second]
        generating_s = sum(tokens / speed for tokens, speed in timed)
        temperature = _option(settings, ("temperature",), test.temperature)
        warm, reading = self._start()
        row = Row(
            name=test.name,
            repeat=repeat,
            ask_hash=test.ask_hash,
            hash=test.hash,
            status=fault.status if fault else "ungraded",
            score=0,
            points=test.points,
            truncated=any(reply.message.truncated for reply in replies),
            error=str(fault) if fault else NOT_GRADED_YET,
            finished_at=now(),
            latency_ms=_rounded(latency_ms),
            ttft_ms=_rounded(ttft_ms),
            warm=warm,
            prompt_tokens_per_second=_rounded(reading),
            attempts=1 + self._attempts - self._steps,
            input_tokens=tokens_in,
            output_tokens=tokens_out,
            tokens_per_second=_rounded(sum(tokens for tokens, _ in timed) / generating_s) if timed else None,
            cached_tokens=_count(reply.cached_tokens for reply in whole),
            cache_write_tokens=_count(reply.cache_write_tokens for reply in whole),
            energy_j=_rounded(total(self._joules)) if whole else None,
            tool_calls=sum(len(reply.message.tool_calls) for reply in replies),
            expected_tool_calls=test.expected_tool_calls,
            partial=test.partial,
            context_tokens=larger_context(test, self._client),
            max_tokens=self._max_tokens,
            temperature=None if "temperature" in settings.refused else temperature,
            reply=whole[-1].message.content if whole else "",
            transcript=tuple(transcript),
        )
        return replace(row, cost_usd=row.cost_at(self._client.provider))


def as_shown(test: Test, client: Connection) -> Test:
    """With the provider's own system prompt before the test's."""
    if not (ours := client.settings.system):
        return test
    return replace(test, system=f"{ours}\n\n{test.system}" if test.system else ours)


def larger_context(test: Test, client: Connection) -> int | None:
    """The context that the test is asked with, if that is not the provider's usual one."""
    context = test.context_tokens and client.settings_for(test.context_tokens).context_tokens
    return None if context == client.settings.context_tokens else context


def _shows_thinking(reply: Reply, test: Test) -> bool:
    message = reply.message
    # Tokens that never arrived went on hidden thinking, unless they could be a tool call that was cut off.
    vanished = message.truncated and not message.content.strip() and not test.tools
    return reply.thought or bool(message.thinking.strip()) or vanished


def _as_if_asked_once(reply: Reply, cut_short: Reply) -> Reply:
    """The request that was cut short left its prompt in the server's cache, so its start is the true one."""
    reply = replace(
        reply,
        cached_tokens=cut_short.cached_tokens,
        cache_write_tokens=cut_short.cache_write_tokens,
        prompt_tokens_per_second=cut_short.prompt_tokens_per_second,
    )
    if reply.ttft_ms is None or cut_short.ttft_ms is None:
        return reply
    return replace(reply, ttft_ms=cut_short.ttft_ms, latency_ms=reply.latency_ms - reply.ttft_ms + cut_short.ttft_ms)


def _option(settings: Settings, keys: Iterable[str], ours: float) -> float:
    """The provider's options win over what the test asks for."""
    return next((value for key in keys if type(value := settings.options.get(key, "")) in (int, float)), ours)


def _count(parts: Iterable[int | None]) -> int | None:
    count = total(parts)
    return None if count is None else int(count)


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)
