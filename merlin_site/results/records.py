"""The stored records of what a run found. Fields may be added, with defaults; none may change its meaning."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from merlin_site.chat.messages import Message
from merlin_site.chat.replies import read_reply
from merlin_site.checks.verdict import Verdict
from merlin_site.config.settings import Prices

FORMAT = 1

Time = Annotated[datetime, Meta(tz=True)]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Amount = Annotated[float, Meta(ge=0, le=1e30)]
"""The limit is beyond anything that a run stores, and low enough that no sum or product of amounts overflows."""
Status = Literal["pass", "fail", "timeout", "unsupported", "error", "ungraded"]
GRADED: frozenset[Status] = frozenset({"pass", "fail", "timeout", "unsupported"})
"""The statuses that count toward a pass rate."""
NO_FORMAT = "the server cannot hold a reply to the test's format"
NO_IMAGES = "the model cannot see images"
FEATURES = {NO_FORMAT: "structured output", NO_IMAGES: "image input"}
"""How the `error` of an `unsupported` row opens, and what is then missing. In any other it is tool calling."""
ANSWERED: frozenset[Status] = frozenset({"pass", "fail", "ungraded"})
"""The statuses of a complete reply."""
GENERATION_KEYS = (
    "type",
    "seed",
    "max_context_tokens",
    "thinking_tokens",
    "extra_context_tokens",
    "options",
    "server_options",
    "system",
    "edits",
)
"""The fields of `Settings` that can change an answer, and so belong to a set-up."""
LIMIT_OPTIONS = ("num_predict", "max_tokens", "max_completion_tokens", "max_output_tokens")
"""Any of these among a provider's `options` replaces each test's limit."""
MINOR = "minor"


def failed_checks(verdicts: Iterable[Verdict]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(MINOR if v.minor else v.type for v in verdicts if v.passed is False))


def now() -> datetime:
    return datetime.now(UTC)


class Model(Struct, frozen=True, kw_only=True):
    name: str
    """As the server gave it if `confirmed`, else as requested."""
    requested: str
    """As configured."""
    confirmed: bool = False
    digest: str | None = None
    other_digests: tuple[str, ...] = ()
    """Those of the files that Ollama held under the same name, for its other engines."""
    engine: str | None = None
    """The engine that Ollama packed these files for, if it says."""
    quantisation: str | None = None
    parameters: str | None = None
    size_bytes: Count | None = None
    """On disk."""
    vram_bytes: Count | None = None
    """The part of the loaded model that is on the GPU: 0 when it runs on the CPU."""
    spill_bytes: Count | None = None
    """The part of the loaded model that is in system memory."""
    bytes_by_device: dict[str, Count] = {}
    """The buffers of the llama-server that merlin started, by device, such as "CUDA0". "CPU" is system memory."""
    too_large: bool = False
    """It could not be loaded, for lack of memory."""
    peak_vram_bytes: Count | None = None
    """The most that the GPUs held while this suite ran, whoever was using it."""
    load_ms: Amount | None = None
    other_residents: tuple[str, ...] = ()
    """Other models that the server had loaded."""
    tools: bool | None = None
    """Whether it can call tools, if its server says."""
    longest_context: Count | None = None
    """The most tokens that it can hold, if its server says."""
    bytes_at: tuple[tuple[Count, Count | None], ...] = ()
    """Each context that a role needs, with all the memory that the model then takes, or null if it cannot hold it."""

    @property
    def loaded_bytes(self) -> int | None:
        """All the memory that the loaded model takes. What spilled, or ran on the CPU, would need VRAM too."""
        if self.bytes_by_device and self.vram_bytes:  # Its flags chose what stays in system memory.
            return self.vram_bytes
        return None if self.vram_bytes is None else self.vram_bytes + (self.spill_bytes or 0)

    def is_like(self, other: "Model") -> bool:
        same_name = self.name == other.name or not (self.confirmed and other.confirmed)
        # llama-server gives no digest, and serves any file under any alias.
        weighed = self.parameters and other.parameters and not self.digest
        same_size = self.size_bytes == other.size_bytes or not weighed
        return same_name and same_size and self.requested == other.requested and self._has_weights_of(other)

    def is_repack_of(self, other: "Model") -> bool:
        """Ollama rewrites the files of some older models for llama.cpp, which gives the same weights a new digest."""
        same_shape = (self.quantisation, self.parameters) == (other.quantisation, other.parameters)
        return same_shape and (other.engine, self.engine) == ("ggml", "llamacpp")

    def _has_weights_of(self, other: "Model") -> bool:
        if self.digest == other.digest or self.digest in other.other_digests or other.digest in self.other_digests:
            return True
        return self.is_repack_of(other) or other.is_repack_of(self)


class Settings(Struct, frozen=True, kw_only=True):
    """What was sent with every request. Each row adds its test's `max_tokens` and `temperature`."""

    type: str
    seed: int | None = None
    """Of the first repeat. Each further repeat adds 1."""
    max_context_tokens: int | None = None
    thinking_tokens: int = 0
    extra_context_tokens: int = 0
    """Added to `max_context_tokens` to hold the thinking."""
    learns_thinking: bool = False
    """Nothing said beforehand that the model thinks, so those two are 0 until one of its replies shows it."""
    options: dict[str, Any] = {}
    server_options: dict[str, Any] = {}
    """The flags of the llama-server that merlin started."""
    concurrency: int = 1
    timeout_s: Amount | None = None
    refused: tuple[str, ...] = ()
    """Parameters that the server rejects or ignores, and parts of a `format` that it does not enforce."""
    system: str = ""
    """The provider's own system prompt, which went before each test's."""
    edits: str = "tools"
    """How the model changed the files of a workspace: with "tools", or by writing them out in "blocks"."""

    def is_like(self, other: "Settings") -> bool:
        """Whether the two generate alike."""
        return not self.differences(other)

    def differences(self, other: "Settings") -> list[str]:
        """The generation keys that differ. Learning that a model thinks changes none, since it gives the same reply."""
        both_learn = self.learns_thinking and other.learns_thinking
        learnt = ("thinking_tokens", "extra_context_tokens") if both_learn else ()
        return [key for key in GENERATION_KEYS if getattr(self, key) != getattr(other, key) and key not in learnt]

    @property
    def context_tokens(self) -> int | None:
        """The context that the model ran with, if it is known."""
        if isinstance(num_ctx := self.options.get("num_ctx"), int):
            return num_ctx
        return self.max_context_tokens and self.max_context_tokens + self.extra_context_tokens


class Machine(Struct, frozen=True, kw_only=True):
    name: str
    os: str | None = None
    cpu: str | None = None
    cores: Count | None = None
    memory_bytes: Count | None = None
    gpu: str | None = None
    vram_bytes: Count | None = None
    server: str | None = None
    """The model server and its version."""
    hosted: bool = False
    """The model ran elsewhere, so the hardware here is only the client's."""


class Tool(Struct, frozen=True, kw_only=True):
    version: str
    commit: str | None = None
    """Of the benchmark repository."""


class Judged(Struct, frozen=True, kw_only=True):
    """Marks a row whose grade rests on a model's verdict. The row's `checks` hold the reasons and the set-ups."""

    setups: dict[str, str]
    """The hash of each judge's set-up, by provider. It is empty until the judge has been asked."""
    models: tuple[str, ...] = ()
    by_itself: bool = False
    """The model that wrote the reply also judged it."""
    cost_usd: Amount | None = None
    """Of judging this reply. It is no part of the row's `cost_usd`."""

    @property
    def text(self) -> str:
        return judges_text([self]) or "not judged yet"


def judged_alike(*marks: Judged | None) -> bool:
    """Whether one set-up gave all the judged verdicts. Otherwise a difference between the rows may be the judges'."""
    setups = [mark.setups for mark in marks if mark]
    return all(other == setups[0] for other in setups)


def judges_text(marks: Iterable[Judged]) -> str:
    """As in "judged by qwen2.5:32b", or empty if no judge has given a verdict."""
    heard = [mark for mark in marks if mark.models]
    models = dict.fromkeys(model for mark in heard for model in mark.models)
    own = " (judging its own replies)" if any(mark.by_itself for mark in heard) else ""
    return f"judged by {' and '.join(models)}{own}" if models else ""


class Measurement(Struct, frozen=True, kw_only=True, gc=False):
    """A row without its text: all that scoring needs."""

    name: str
    repeat: Count = 1
    ask_hash: str
    hash: str
    status: Status
    score: Amount
    points: Amount
    truncated: bool = False
    error: str | None = None
    finished_at: Time | None = None
    latency_ms: Amount | None = None
    ttft_ms: Amount | None = None
    attempts: Count = 1
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    """With those spent on thinking, whether or not the server shows it."""
    cached_tokens: Count | None = None
    """Those of `input_tokens` that the server read from its prompt cache."""
    cache_write_tokens: Count | None = None
    """Those of `input_tokens` that a vendor bills for writing to that cache."""
    tokens_per_second: Amount | None = None
    """While generating: after the first token."""
    cost_usd: Amount | None = None
    energy_j: Amount | None = None
    tool_calls: Count = 0
    expected_tool_calls: Count | None = None
    quirks: tuple[str, ...] = ()
    """What was odd in how the replies came, such as `leaked_token`, `call_as_text` or `swallowed`."""
    partial: bool = False
    """Its test gives partial credit, so a failure can earn any share of the points."""
    warm: bool = False
    """The server's prompt cache held most of the first request, or could have, so `ttft_ms` is not a cold time."""
    prompt_tokens_per_second: Amount | None = None
    """How fast the server read the first request, by its own clock."""
    judged: Judged | None = None
    question: str = ""
    """A hash of what the model was shown. Tests that share it count once."""
    recurred: bool = False
    """In a trial, this timeout or error came again while the model answered other tests, so it is the model's own."""
    failed_checks: tuple[str, ...] = ()
    """Their types, with `minor` for any check of form."""
    signs: tuple[str, ...] = ()
    """What the text of a row that did not pass shows: `looped`, `context_full` or `blocks_would_do`."""

    @property
    def may_be_outage(self) -> bool:
        """No answer came, and nothing has shown that the model, and not its server, was the cause."""
        return self.status in ("timeout", "error") and not self.recurred

    @property
    def awaits_judge(self) -> bool:
        return self.judged is not None and not self.judged.models

    def cost_at(self, prices: Prices) -> float | None:
        return prices.cost(
            self.input_tokens, self.output_tokens, self.latency_ms, self.cached_tokens, self.cache_write_tokens
        )

    @property
    def missing_feature(self) -> str:
        """Empty unless the row is `unsupported`."""
        named = (feature for opening, feature in FEATURES.items() if (self.error or "").startswith(opening))
        return next(named, "tool calling") if self.status == "unsupported" else ""

    @property
    def lacks_tools(self) -> bool:
        return self.missing_feature == "tool calling"

    @property
    def awaits_grading(self) -> bool:
        """Its checks were never applied, and `error` says why. A check that could not run leaves no error."""
        return self.status == "ungraded" and self.error is not None


class Row(Measurement, frozen=True, kw_only=True):
    max_tokens: int | None = None
    temperature: float | None = None
    context_tokens: int | None = None
    """The context that it was asked with, where the test needed more than the provider's usual one."""
    reply: str = ""
    checks: tuple[Verdict, ...] = ()
    transcript: tuple[Message, ...] = ()


M = TypeVar("M", bound=Measurement)


class Stored(Struct, frozen=True, kw_only=True, tag_field="kind"):
    """One file of the archive."""

    format: int = FORMAT
    run: str
    started_at: Time


class ResultHead(Stored, frozen=True, kw_only=True, tag="result"):
    provider: str
    suite: str
    model: Model
    settings: Settings
    prices: Prices = Prices()
    machine: Machine
    tool: Tool
    private: bool = False
    """Its suite is private, so the archive's file holds none of the rows' text."""


class Result(ResultHead, frozen=True, kw_only=True, tag="result"):
    """Rows of one provider on one suite."""

    tests: tuple[Row, ...]


class RegradedRow(Struct, frozen=True, kw_only=True):
    name: str
    repeat: Count = 1
    hash: str
    status: Status
    score: Amount
    points: Amount
    expected_tool_calls: Count | None = None
    checks: tuple[Verdict, ...] = ()
    quirks: tuple[str, ...] = ()
    partial: bool = False
    judged: Judged | None = None

    def applied_to(self, row: M) -> M:
        """The row with this grade, whether it is its first or a later one."""
        graded = replace(
            row,
            hash=self.hash,
            status=self.status,
            score=self.score,
            points=self.points,
            expected_tool_calls=self.expected_tool_calls,
            quirks=self.quirks,
            failed_checks=failed_checks(self.checks),
            partial=self.partial,
            judged=self.judged,
            error=None if row.awaits_grading else row.error,
        )
        if not isinstance(graded, Row):
            return graded
        transcript = tuple(map(read_reply, graded.transcript))
        reply = transcript[-1].content if graded.reply and transcript else graded.reply
        return replace(graded, checks=self.checks, transcript=transcript, reply=reply)


class Regrade(Stored, frozen=True, kw_only=True, tag="regrade"):
    """New verdicts for rows of `original`, whose `run` and `started_at` it keeps."""

    provider: str
    suite: str
    original: str
    """The result's path, from the archive's folder."""
    regraded_at: Time
    tool: Tool
    private: bool = False
    """As in a result."""
    tests: tuple[RegradedRow, ...]


class Skip(Stored, frozen=True, kw_only=True, tag="skip"):
    """Why a provider's work, or that on some of its suites, was not done."""

    provider: str
    reason: str
    suites: tuple[str, ...] = ()
    machine: Machine
    private: bool = False
    """The server had been sent a private test, which its complaint may quote, so the archive lacks the reason."""
    too_large: bool = False
    """A sweep's variant did not fit in memory. That is its result, so none of its tests is outstanding."""

    @property
    def public_reason(self) -> str:
        """Without the list of the machine's other models, which is stored when the wanted one is not installed."""
        return re.sub(r" \(installed: [^)]*\)", "", self.reason)


class Verification(Stored, frozen=True, kw_only=True, tag="verify"):
    """Timings of the verify command. It has a run folder of its own, with no plan."""

    command: str
    samples_ms: tuple[Amount, ...]
    machine: Machine
    tool: Tool


SpeedStatus = Literal["measured", "too_large", "timeout", "error"]


class SpeedSample(Stored, frozen=True, kw_only=True, tag="speed"):
    """One request of `merlin speed`, or why it could not be made. Its figures mean what they do in a row."""

    provider: str
    model: Model
    """With its load time and its memory at this size."""
    settings: Settings
    """The provider's usual ones, so that a size is no new set-up."""
    machine: Machine
    tool: Tool
    context_tokens: Annotated[int, Meta(ge=1, le=2**40)]
    repeat: Count = 1
    status: SpeedStatus
    error: str | None = None
    input_tokens: Count | None = None
    cached_tokens: Count | None = None
    output_tokens: Count | None = None
    latency_ms: Amount | None = None
    ttft_ms: Amount | None = None
    prompt_tokens_per_second: Amount | None = None
    """By the server's own clock where it tells, and otherwise over `ttft_ms`."""
    tokens_per_second: Amount | None = None
    energy_j: Amount | None = None
    cost_usd: Amount | None = None
    codes: tuple[str, ...] = ()
    """Those that the prompt hid, in its order."""
    recalled: tuple[bool, ...] = ()
    """Whether the reply holds each. Empty if the model did not get as far as a reply."""
    reply: str = ""
