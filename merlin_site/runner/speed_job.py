"""One provider's share of a speed run: for each size, load the model, size a prompt, and time fresh copies of it."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.providers.faults import RequestError, TimedOutError, is_too_large
from merlin_site.providers.kind import kind_of
from merlin_site.results.records import LIMIT_OPTIONS, Row, SpeedSample, SpeedStatus, now
from merlin_site.results.storing import store
from merlin_site.runner.conversation import Conversation
from merlin_site.runner.planning import machine_for
from merlin_site.runner.run import Run
from merlin_site.runner.speed_prompts import PARAGRAPH, USUAL_SENTENCE_TOKENS, Prompt, fresh_prompt
from merlin_site.suites.records import Test
from merlin_site.text import units
from merlin_site.text.progress import progress_bar
from merlin_site.text.terminal import note

REPLY_TOKENS = 64
_SHORTEST_REPLY = 16  # OpenAI's Responses protocol refuses a lower limit.
_FILL = 0.99
"""The share of the context that the prompt and the reply are meant to take, since a count can be a little off."""
_WHOLE = 0.95
"""A server that counts less than this share of the tokens that we expect has cut the prompt."""
_USUAL_FRAME_TOKENS = 150
_FRESH_TRIES = 3


class _Ruler(Struct, frozen=True):
    """The tokens in a prompt with no filler, and in each sentence of filler."""

    frame: int = _USUAL_FRAME_TOKENS
    sentence: float = USUAL_SENTENCE_TOKENS
    by_server: bool = False

    def sentences_for(self, context_tokens: int) -> int:
        return max(0, int((context_tokens * _FILL - REPLY_TOKENS - self.frame) / self.sentence))

    def shows_cut(self, sentences: int, counted: int | None) -> bool:
        return self.by_server and counted is not None and counted < _WHOLE * (self.frame + sentences * self.sentence)


class SpeedJob:
    """It changes the connection's settings, so that serves nothing else afterwards."""

    def __init__(self, run: Run, name: str) -> None:
        client = run.session.clients[name]
        self._run, self._name, self._client = run, name, client
        self._machine, self._gpus = machine_for(client)
        self._usual, self._pacer = client.settings, run.session.pacers[name]
        self._frame: int | None = None
        # A system prompt would be the same in every request, and a limit of the user's would change the reply's length.
        options = {key: value for key, value in client.settings.options.items() if key not in LIMIT_OPTIONS}
        client.settings = replace(client.settings, system="", options=options)

    def do(self, left: Mapping[int, list[int]]) -> None:
        """Takes and stores the repeats that are `left` of each size. The deadline cuts no request short."""
        if self._client.facts.warning:
            note(f"{self._name}: {self._client.facts.warning}")
        done, total = 0, sum(map(len, left.values()))
        with progress_bar(self._name) as bar:
            for size, repeats in left.items():
                self._run.session.raise_if_stopped()
                doing = f"{self._name} at {units.context(size)}"
                bar.update(done, total, doing)
                for count, sample in enumerate(self._measure(size, repeats), 1):
                    store(self._run.results_dir, sample)
                    bar.update(done + count, total, doing)
                done += len(repeats)

    def _measure(self, size: int, repeats: Sequence[int]) -> Iterator[SpeedSample]:
        """A sample for each of `repeats`, as far as the first that fails."""
        client, repeat = self._client, repeats[0]
        client.model = replace(client.model, vram_bytes=None, spill_bytes=None, bytes_by_device={}, load_ms=None)
        if (longest := client.model.longest_context) and size > longest:
            yield self._sample(size, repeat, "too_large", f"its context holds at most {longest:,} tokens")
            return
        try:
            client.settings = kind_of(client.provider).sized(client.settings, size)
            client.unload(wait=True)
            self._run.session.load(self._name)
            ruler = self._ruler(size)
            for repeat in repeats:
                yield (sample := self._timed(size, repeat, ruler))
                if sample.status != "measured":
                    return
        except RequestError as fault:
            if is_too_large(fault):  # We chose the context, so the usual advice does not apply.
                yield self._sample(size, repeat, "too_large", str(fault).partition("; raise max_context_tokens")[0])
            else:
                yield self._sample(size, repeat, "timeout" if fault.status == "timeout" else "error", str(fault))

    def _ruler(self, size: int) -> _Ruler:
        """From the server's counts of two short prompts, which also warm up the freshly loaded model."""
        sentences = PARAGRAPH * min(8, max(1, size // 1024))
        self._frame = self._frame or self._ask(fresh_prompt(0), _SHORTEST_REPLY).input_tokens
        filled = self._ask(fresh_prompt(sentences), _SHORTEST_REPLY).input_tokens
        if self._frame and filled and filled - self._frame >= sentences:
            return _Ruler(self._frame, (filled - self._frame) / sentences, by_server=True)
        return _Ruler()

    def _timed(self, size: int, repeat: int, ruler: _Ruler) -> SpeedSample:
        sentences = ruler.sentences_for(size)
        with self._gpus.watched() if self._gpus else contextlib.nullcontext():
            prompt, row = self._ask_cold(sentences)
        sample = replace(
            self._sample(size, repeat, "measured"),
            input_tokens=row.input_tokens,
            codes=prompt.codes,
            # A model that was stopped while it was thinking has not said what it recalls.
            recalled=() if row.truncated and not row.reply.strip() else prompt.recalled(row.reply),
            reply=row.reply,
            cost_usd=row.cost_usd,
        )
        if ruler.shows_cut(sentences, row.input_tokens):
            reason = f"the server cut the prompt to {row.input_tokens:,} tokens; raise its context size"
            return replace(sample, status="too_large", error=reason)
        return replace(
            sample,
            model=replace(sample.model, peak_vram_bytes=self._gpus.take_peak() if self._gpus else None),
            output_tokens=row.output_tokens,
            cached_tokens=row.cached_tokens,
            latency_ms=row.latency_ms,
            ttft_ms=row.ttft_ms,
            prompt_tokens_per_second=row.prompt_tokens_per_second or self._reading_speed(row),
            tokens_per_second=row.tokens_per_second,
            energy_j=row.energy_j,
        )

    def _ask_cold(self, sentences: int) -> tuple[Prompt, Row]:
        """A request that was sent twice may have found itself in the cache, so a new prompt takes its place."""
        for _ in range(_FRESH_TRIES):
            row = self._ask(prompt := fresh_prompt(sentences), REPLY_TOKENS)
            if not row.warm and (row.attempts == 1 or row.cached_tokens is not None):
                return prompt, row
        raise RequestError(f"{units.plural(_FRESH_TRIES, 'new prompt')} needed a retry or came from the server's cache")

    def _ask(self, prompt: Prompt, max_tokens: int) -> Row:
        """Raises RequestError."""
        client = self._client
        # Ollama would put the model's own system prompt first, find it in the cache, and count it as read.
        system = prompt.stamp if client.facts.ollama else ""
        test = Test(name="speed", system=system, prompt=prompt.text, max_tokens=max_tokens, ask_hash="", hash="")
        row = Conversation(test, client, self._pacer, self._gpus if client.model.vram_bytes != 0 else None).hold(1)
        if row.status != "ungraded":
            raise (TimedOutError if row.status == "timeout" else RequestError)(row.error or "")
        return row

    def _reading_speed(self, row: Row) -> float | None:
        """By our own clock, which cannot tell reading from thinking that the server hides."""
        hidden = self._client.settings.thinking_tokens and not row.transcript[-1].thinking
        if hidden or not row.input_tokens or not row.ttft_ms:
            return None
        return round(max(0, row.input_tokens - (row.cached_tokens or 0)) / row.ttft_ms * 1000, 3)

    def _sample(self, size: int, repeat: int, status: SpeedStatus, error: str | None = None) -> SpeedSample:
        return SpeedSample(
            run=self._run.plan.run,
            started_at=now(),
            provider=self._name,
            model=self._client.model,
            settings=self._usual,
            machine=self._machine,
            tool=self._run.tool,
            context_tokens=size,
            repeat=repeat,
            status=status,
            error=error,
        )
