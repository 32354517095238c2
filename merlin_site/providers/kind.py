"""What a kind of provider must offer the runner. Nothing here assumes HTTP."""

import contextlib
import importlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.chat.messages import Message
from merlin_site.config.settings import Provider
from merlin_site.providers.faults import RequestError
from merlin_site.providers.prompt_cache import SentPrompts
from merlin_site.providers.protocol import Json, Request
from merlin_site.results.records import Model, Settings
from merlin_site.system.gpu import find_gpus

if TYPE_CHECKING:
    from merlin_site.providers.loaders import Loader
    from merlin_site.providers.ollama_models import OllamaModels

OWN_SERVER = "http://127.0.0.1"
SEED = 42
THINKING_TOKENS = 4096
_NO_REASONING = ("none", {"effort": "none"}, {"enabled": False})


class Facts(Struct, frozen=True, kw_only=True):
    model: Model
    hosted: bool
    """The hardware is someone else's, so nothing of ours has to take turns on it."""
    server: str | None = None
    """Set for a model server that we know, which runs one model at a time on our own hardware."""
    tools: bool | None = None
    why_no_tools: str = "the model has no tool calling"
    sees: bool | None = None
    """Whether it takes images, if its server tells."""
    thinks: bool = False
    context_tokens: int | None = None
    ollama: "OllamaModels | None" = None
    """Set where we load and unload the model."""
    loader: "Loader | None" = None
    """The same, for another server that holds several models."""
    once_loaded: "Callable[[], Facts] | None" = None
    """Set where the server describes only a loaded model. It loads the model briefly, and gives the whole facts."""
    ignores_format: bool = False
    """The server takes a test's `format`, and does nothing with it."""
    warning: str | None = None
    """Something about the server that can make a score untrue, with its fix."""


class Reply(Struct, frozen=True, kw_only=True):
    message: Message
    signed: Sequence[Json] = ()
    latency_ms: float
    ttft_ms: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    tokens_per_second: float | None = None
    prompt_tokens_per_second: float | None = None
    """By the server's own clock, over the tokens that it does not report as cached."""
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    thought: bool = False
    """The model thought before it answered, whether or not the server shows the thinking."""


class Connection(ABC):
    """A provider, ready to be asked. `model` and `settings` are kept up to date with what its replies reveal."""

    has_own_tools = False
    """It is a whole agent: it works on a request's `workspace` itself, takes no tools and shows no calls."""

    def __init__(self, provider: Provider, facts: Facts, *, place: str, is_here: bool) -> None:
        self.provider = provider
        self.learn(facts)
        self.place = place
        """What the model runs on, such as a server's address. Unless it is hosted, runs take turns on it."""
        self.is_here = is_here and not facts.hosted
        """The model runs on this machine's processors."""
        self.sent = SentPrompts()
        self._learning = threading.Lock()

    def learn(self, facts: Facts) -> None:
        self.facts, self.model = facts, replace(facts.model, tools=facts.tools)
        self.settings = kind_of(self.provider).settings(self.provider, facts)

    def shares_load_with(self, other: "Connection") -> bool:
        """Whether one load of the model serves both, as it does for two providers that differ in their prompts."""
        ours, theirs = (
            (c.place, c.provider.type, c.provider.model, c.settings.context_tokens, c.settings.options)
            for c in (self, other)
        )
        return ours == theirs

    def vram_in_use(self) -> int | None:
        """The bytes that the model's GPUs hold, if they are this machine's."""
        gpus = find_gpus() if self.is_here else None
        return gpus.vram_in_use() if gpus else None

    def vram_taken_since(self, reading: int | None) -> int:
        """0 if it is unknown. A server's own figure leaves out the driver's share, so the larger of the two counts."""
        now = self.vram_in_use()
        return 0 if reading is None or now is None else now - reading

    def allow_thinking(self) -> None:
        """Called when a reply shows that the model thinks. Later requests get the allowance, unless the user set it."""
        with self._learning:
            if not self.settings.learns_thinking or self.settings.thinking_tokens:
                return
            told = replace(self.provider, thinking_tokens=THINKING_TOKENS)
            extra = kind_of(told).settings(told, self.facts).extra_context_tokens
            self.settings = replace(self.settings, thinking_tokens=THINKING_TOKENS, extra_context_tokens=extra)
            if extra:  # A larger context means loading again, which no test should pay for.
                with contextlib.suppress(RequestError):  # The next request will meet the same fault, and record it.
                    self.load()

    @abstractmethod
    def chat(self, request: Request) -> Reply:
        """One attempt, from any thread. A failure is one of the errors in `faults`."""

    def load(self) -> None:  # noqa: B027
        """Gets the model into memory, so that no test pays for that, and never with a test's prompt."""

    def settings_for(self, context_tokens: int | None) -> Settings:
        """What is sent with a test that needs this much context. It is no new set-up, so it is not stored."""
        return kind_of(self.provider).enlarged(self.settings, context_tokens) if context_tokens else self.settings

    def make_room(self, context_tokens: int | None) -> None:  # noqa: B027
        """Loads the model again with that context. `model` keeps the memory that it takes with its usual one."""

    def unload(self, *, wait: bool) -> None:  # noqa: B027
        """Frees the model's memory."""


class Kind(ABC):
    """One value of a provider's `type`."""

    vendor_url: str | None = OWN_SERVER
    """Where a provider with no `base_url` is. None stands for OLLAMA_HOST."""
    how_to_start = "start it"
    chooses_context = False
    """It tells its server how large a context to give the model."""

    @abstractmethod
    def connect(self, provider: Provider, root: Path, *, pull: bool) -> AbstractContextManager[Connection]:
        """Raises UnavailableError, with the fix, if the provider cannot be used."""

    def settings(self, provider: Provider, facts: Facts | None) -> Settings:
        """What will be sent. Without `facts`, as far as the configuration tells."""
        allowance = _allowance(provider, facts)
        settings = Settings(
            type=provider.type,
            seed=SEED,
            max_context_tokens=facts.context_tokens if facts else None,
            thinking_tokens=allowance,
            learns_thinking=not allowance and provider.thinking_tokens is None,
            options=provider.options,
            concurrency=provider.concurrency,
            timeout_s=provider.timeout_s,
            system=provider.system,
            edits=provider.edits,
        )
        if not self.chooses_context:
            return settings
        extra = allowance if provider.grow_context and "num_ctx" not in provider.options else 0
        return replace(settings, max_context_tokens=provider.max_context_tokens, extra_context_tokens=extra)

    def enlarged(self, settings: Settings, context_tokens: int) -> Settings:
        """`settings` with at least that context, where a request can choose its context."""
        needed = context_tokens + settings.thinking_tokens
        if not self.chooses_context or needed <= (settings.context_tokens or 0):
            return settings
        return replace(settings, max_context_tokens=needed, extra_context_tokens=0)

    def sized(self, settings: Settings, context_tokens: int) -> Settings:
        """The same with just that context, even if the usual one is larger."""
        options = {key: value for key, value in settings.options.items() if key != "num_ctx"}
        return self.enlarged(replace(settings, max_context_tokens=None, options=options), context_tokens)

    def headers(self, url: str, key: str | None) -> dict[str, str]:
        """For a kind with a server: what every request to it carries."""
        return {"authorization": f"Bearer {key}"} if key else {}

    def is_prepared(self, provider: Provider, root: Path) -> bool:
        """False if connecting would first download or convert something."""
        return True

    def forewarning(self, provider: Provider) -> str | None:
        """What the user should know before a provider is prepared."""
        return None


def kind_of(provider: Provider) -> Kind:
    """Each name in `ProviderType` is a module of this package, which defines `KIND`."""
    kind: Kind = importlib.import_module(f"merlin_site.providers.{provider.type}").KIND
    return kind


def template_thinks(template: str) -> bool:
    """Granite's only speaks of "<think></think>", in instructions that it gives on request."""
    return "<think>" in template.replace("<think></think>", "")


def told_to_think(provider: Provider) -> bool | None:
    """What the provider's options say, if anything."""
    options = provider.options
    if (told := options.get("think", options.get("thinking"))) is not None:
        return told not in (False, {"type": "disabled"})
    effort = options.get("reasoning_effort", options.get("reasoning", "none"))
    return None if effort in _NO_REASONING else True


def _allowance(provider: Provider, facts: Facts | None) -> int:
    if provider.thinking_tokens is not None:
        return provider.thinking_tokens
    thinking = provider.options.get("thinking")
    if isinstance(thinking, dict) and isinstance(budget := thinking.get("budget_tokens"), int):
        return budget  # Anthropic refuses a limit below it.
    thinks = told_to_think(provider)
    if thinks is None:
        thinks = bool(facts and facts.thinks)
    return THINKING_TOKENS if thinks else 0
