"""`fledge.toml` as typed records."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct
from msgspec.structs import replace

from merlin_site.config.decoding import require_json
from merlin_site.config.server_options import check_server_options
from merlin_site.config.sweeps import JOINT
from merlin_site.errors import UserError, suggest
from merlin_site.system.hosts import is_private
from merlin_site.text.units import listed

FILE = "fledge.toml"
LOCAL_FILE = "fledge.local.toml"
MARGIN_POINTS = 10.0
MAX_TRIAL_TESTS = 10_000

# The upper bounds keep out TOML's inf and nan.
Amount = Annotated[float, Meta(ge=0, le=1e12)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]
Seconds = Annotated[float, Meta(gt=0, le=1_000_000)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Text = Annotated[str, Meta(min_length=1)]
ProviderType = Literal["ollama", "openai", "anthropic", "embedded", "llama", "command"]
"""Each is the name of a module in `merlin_site.providers`."""
OLLAMA_TYPES: tuple[ProviderType, ...] = ("ollama", "embedded")
"""Those that Ollama serves."""
MANAGED_TYPES: tuple[ProviderType, ...] = (*OLLAMA_TYPES, "llama")
"""Those whose server is told a context size, and says where a model sits in memory."""
_ONLY_FOR = {"command": "command", "server": "llama", "server_options": "llama"}
_NO_EFFECT_ON = {
    "command": ("base_url", "chat_path", "options", "thinking_tokens", "input_cost_per_mtok"),
    "llama": ("base_url", "api_key_env"),
}


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One of our tables, in which an unknown key is an error."""


class Bench(Table, frozen=True, kw_only=True):
    suites_dir: Text = "suites"
    builtin_suites: bool = True
    results_dir: Text = "results"
    cost_per_hour: Amount | None = None

    def priced(self, provider: "Provider") -> "Provider":
        """A local model that sets no price of its own takes the project's."""
        is_local = is_private(provider.base_url) if provider.base_url else provider.type in MANAGED_TYPES
        is_cloud_link = re.search(r"[:-]cloud$", provider.model)  # A local Ollama hands these on to its cloud.
        if is_local and not is_cloud_link and not provider.api_key_env and provider.prices == Prices():
            return replace(provider, cost_per_hour=self.cost_per_hour)
        return provider


class Prices(Struct, frozen=True, kw_only=True):
    """US dollars."""

    input_cost_per_mtok: Amount | None = None
    output_cost_per_mtok: Amount | None = None
    cost_per_hour: Amount | None = None
    cached_input_cost_per_mtok: Amount | None = None
    cache_write_cost_per_mtok: Amount | None = None

    def cost(
        self,
        input_tokens: int | None,
        output_tokens: int | None,
        latency_ms: float | None,
        cached_tokens: int | None = None,
        cache_write_tokens: int | None = None,
    ) -> float | None:
        """None unless there is a price, and everything that has a price was measured.

        The last two counts are part of `input_tokens`, and cost the same as the rest unless they have their own price.
        """
        costs: list[float] = []
        if self.input_cost_per_mtok is not None:
            if input_tokens is None:
                return None
            read = 0 if self.cached_input_cost_per_mtok is None else cached_tokens or 0
            written = 0 if self.cache_write_cost_per_mtok is None else cache_write_tokens or 0
            costs.append(self.input_cost_per_mtok * max(0, input_tokens - read - written) / 1e6)
        if self.cached_input_cost_per_mtok is not None:
            costs.append(self.cached_input_cost_per_mtok * (cached_tokens or 0) / 1e6)
        if self.cache_write_cost_per_mtok is not None:
            costs.append(self.cache_write_cost_per_mtok * (cache_write_tokens or 0) / 1e6)
        if self.output_cost_per_mtok is not None:
            if output_tokens is None:
                return None
            costs.append(self.output_cost_per_mtok * output_tokens / 1e6)
        if self.cost_per_hour is not None:
            if latency_ms is None:
                return None
            costs.append(self.cost_per_hour * latency_ms / 3.6e6)
        return sum(costs) if costs else None


class Provider(Prices, frozen=True, kw_only=True, forbid_unknown_fields=True):
    type: ProviderType
    model: Text
    label: str = ""
    notes: str = ""
    base_url: Text | None = None
    chat_path: Text | None = None
    api_key_env: Text | None = None
    runner: tuple[Text, ...] | Text = ()
    concurrency: Annotated[int, Meta(ge=1, le=256)] = 1
    timeout_s: Seconds = 1800
    stall_timeout_s: Seconds = 300
    retries: Annotated[int, Meta(ge=0, le=20)] = 2
    max_requests_per_minute: Positive | None = None
    max_context_tokens: Annotated[int, Meta(ge=1)] = 8192
    grow_context: bool = True
    thinking_tokens: Annotated[int, Meta(ge=0)] | None = None
    options: dict[str, Any] = {}
    system: str = ""
    """Goes before each test's system prompt."""
    system_file: Text | None = None
    """A file that holds that text, as a path from the project's folder."""
    edits: Literal["tools", "blocks"] = "tools"
    """How the model changes a workspace's files: by calling tools, or by writing each out whole in a fenced block."""
    stream: bool = True
    default: bool = True
    suites: tuple[str, ...] | None = None
    size_gb: Positive | None = None
    baseline: Text | None = None
    command: tuple[str, ...] = ()
    """For the type "command": the program and its arguments."""
    server: Text | None = None
    """For the type "llama": the path of llama-server. Without it, the one on PATH is taken, or else conda-forge's."""
    server_options: dict[str, Any] = {}
    """For the type "llama": llama-server's own long flags, without their dashes. `true` is a flag with no value."""
    sweep: dict[str, Any] = {}
    """A list of values for any keys of the set-up. Each combination becomes a provider, in place of this one."""
    tier: Any = None  # Another tool's key.

    def __post_init__(self) -> None:
        self._check_keys_of_type()
        check_server_options(self.server_options)
        # Neither value is quoted back: either may hold a key.
        if self.base_url is not None and not _is_address(self.base_url):
            raise ValueError('"base_url" must look like "http://host:port/path", with no password or query in it')
        if self.api_key_env is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_]+", self.api_key_env):
            raise ValueError('"api_key_env" must name a variable, such as "MY_API_KEY"; put the key in that variable')
        if (self.input_cost_per_mtok is None) != (self.output_cost_per_mtok is None):
            raise ValueError('one token price is missing; give both "input_cost_per_mtok" and "output_cost_per_mtok"')
        cache_prices = (self.cached_input_cost_per_mtok, self.cache_write_cost_per_mtok)
        if self.input_cost_per_mtok is None and cache_prices != (None, None):
            raise ValueError('a price for cached tokens needs "input_cost_per_mtok" and "output_cost_per_mtok" too')
        require_json(self.options, '"options"')

    def _check_keys_of_type(self) -> None:
        for key, type in _ONLY_FOR.items():
            if self.type != type and getattr(self, key):
                raise ValueError(f'"{key}" is only for a provider with type = "{type}"; remove it')
        for key in _NO_EFFECT_ON.get(self.type, ()):
            if getattr(self, key):
                raise ValueError(f'"{key}" has no effect on a provider with type = "{self.type}"; remove it')
        if self.type == "command" and (not self.command or any("\0" in word for word in self.command)):
            raise ValueError('"command" is missing or holds a NUL; write it like ["my-agent", "--yes"]')
        if self.type == "command" and self.edits == "blocks":
            raise ValueError('"edits" has no effect on a command, which changes the files itself; remove it')

    @property
    def model_path(self) -> str:
        """`model` as it was written."""
        return self.model

    @property
    def prices(self) -> Prices:
        return Prices(**{key: getattr(self, key) for key in Prices.__struct_fields__})

    @property
    def runner_labels(self) -> tuple[str, ...]:
        return (self.runner,) if isinstance(self.runner, str) else self.runner


class OutsideProvider(Provider, frozen=True, kw_only=True):
    """Its file lies outside the project, so `model`, which is stored and published, holds only the file's name."""

    path: str

    @property
    def model_path(self) -> str:
        return self.path


class Campaign(Table, frozen=True, kw_only=True):
    title: str = ""
    brief: str = ""
    providers: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()
    machine: str = ""
    vram_gb: Positive | None = None


class Role(Table, frozen=True, kw_only=True):
    provider: str
    suites: tuple[str, ...] = ()
    max_vram_gb: Positive | None = None
    max_latency_ms: Positive | None = None
    needs: tuple[Literal["tools"], ...] = ()
    margin_points: Annotated[float, Meta(gt=0, le=100)] = MARGIN_POINTS
    tolerate_points: Annotated[float, Meta(ge=0, le=100)] | None = None
    context_tokens: Annotated[int, Meta(ge=1, le=100_000_000)] | None = None


class Team(Table, frozen=True, kw_only=True):
    candidates: tuple[Text, ...] = ()
    """The providers or Ollama tags that `merlin trial` tries when it is given no model."""
    vram_gb: Positive | None = None
    """The most memory that the models of the roles in `together` may take between them."""
    together: tuple[Text, ...] = ()
    """The roles whose models are loaded at once. Without it, all of them are."""


class Gate(Table, frozen=True, kw_only=True):
    """A limit of `false` turns its objective off."""

    required_providers: tuple[str, ...] = ()
    latency_p95_ms: Positive | bool = 8000
    adversarial_cost_usd: Positive | bool = 0.10
    tool_call_ratio: Positive | bool = 1.5
    verify_median_ms: Positive | bool = 90000
    ttft_p50_ms: Positive | bool = 1500
    max_age_days: Positive | bool = False
    min_pass_rate: Fraction | bool = 0
    regression: Literal["warn", "fail"] | bool = "fail"
    warn_fraction: Fraction = 0.9
    latency_suites: Annotated[tuple[str, ...], Meta(min_length=1)] = ("basic", "reasoning")
    cost_suites: Annotated[tuple[str, ...], Meta(min_length=1)] = ("engineering", "roleplaying", "refusal")
    verify_command: Text | None = None
    strict_waivers: bool = False

    def __post_init__(self) -> None:
        if self.regression is True:
            raise ValueError('"regression" cannot be true; give "warn" or "fail", or false to turn it off')
        for key in self.__struct_fields__:
            if key != "strict_waivers" and getattr(self, key) is True:
                raise ValueError(f'"{key}" cannot be true; give a number, or false to turn it off')


class Site(Table, frozen=True, kw_only=True):
    title: str = "Merlin benchmarks"
    url: str = ""
    repo_url: str = ""
    hide_providers: tuple[str, ...] = ()


class Config(Struct, frozen=True, kw_only=True):
    root: Path
    bench: Bench = Bench()
    providers: dict[str, Provider] = {}
    parents: dict[str, str] = {}
    """For each provider that is a variant, the name of the table whose `sweep` made it."""
    campaigns: dict[str, Campaign] = {}
    roster: dict[str, Role] = {}
    team: Team = Team()
    gate: Gate = Gate()
    site: Site = Site()

    @property
    def results_dir(self) -> Path:
        return self.root / self.bench.results_dir

    def role(self, name: str) -> Role:
        if name not in self.roster:
            raise UserError(f'{FILE}: unknown role "{name}"; {suggest(name, self.roster)}')
        return self.roster[name]

    def variants(self, name: str) -> list[str]:
        """Empty unless `name` is a sweep."""
        return [variant for variant, parent in self.parents.items() if parent == name]

    def expanded(self, names: Iterable[str]) -> tuple[str, ...]:
        """`names`, with each sweep's variants in its place."""
        return tuple(dict.fromkeys(each for name in names for each in self.variants(name) or [name]))

    def ambiguity(self, name: str) -> str | None:
        """What is wrong with `name` where just one provider is wanted."""
        variants = self.variants(name)
        return f'"{name}" is a sweep; name one of its variants: {listed(variants, 4)}' if variants else None

    def table_of(self, provider: str) -> str:
        """The header of the table that holds a provider's keys. For a variant, that is its parent's."""
        return f'[merlin.providers."{self.parents.get(provider, provider)}"]'

    def values_of(self, variant: str) -> str:
        """The part of a variant's name that tells it from the others."""
        return variant.removeprefix(self.parents[variant] + JOINT)

    def ollama_provider(self, tag: str) -> Provider:
        """For a model that has no table of its own."""
        return self.bench.priced(Provider(type="ollama", model=tag))


def split_names(values: Iterable[str]) -> tuple[str, ...]:
    """Comma-separated names, trimmed, in order, each once."""
    return tuple(dict.fromkeys(name for value in values for part in value.split(",") if (name := part.strip())))


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        plain = url.isprintable() and " " not in url and not parts.query and "@" not in parts.netloc
        return plain and parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
