"""The models that an Ollama server holds: listing, pulling, deleting, loading and unloading them."""

import contextlib
import functools
import re
import time
from collections.abc import Callable, Iterator

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config.settings import Provider
from merlin_site.providers.address import base_url
from merlin_site.providers.endpoint import Endpoint
from merlin_site.providers.faults import ContextFullError, DiskFullError, RequestError, UnavailableError, is_disk_full
from merlin_site.providers.protocol import Json, Request, function_tools, json_lines, ollama_messages
from merlin_site.results.records import Count, Model
from merlin_site.text.progress import progress_bar
from merlin_site.text.terminal import note

_UNLOAD_S = 10


class _Details(Struct, frozen=True):
    parameter_size: str | None = None
    quantization_level: str | None = None
    runner: str | None = None


class Listed(Struct, frozen=True):
    name: str
    digest: str | None = None
    size: Count | None = None
    size_vram: Count | None = None
    context_length: int | None = None
    remote_host: str | None = None
    details: _Details | None = None


class _Listing(Struct):
    models: list[Listed] | None = None


class _Shown(Struct):
    capabilities: list[str] | None = None
    template: str | None = None
    modelfile: str | None = None
    model_info: Json | None = None

    @property
    def abilities(self) -> list[str] | None:
        if self.capabilities and self.hides_tools():
            return [capability for capability in self.capabilities if capability != "tools"]
        return self.capabilities

    @property
    def longest_context(self) -> int | None:
        """The one that the model was trained for. Ollama lowers a larger one to it."""
        info = self.model_info or {}
        length = info.get(f"{info.get('general.architecture')}.context_length")
        return length if isinstance(length, int) and 0 < length < 2**63 else None

    def hides_tools(self) -> bool:
        """A template that writes out the conversation but never the tools, as deepseek-r1's does."""
        template = (self.template or "").lower()
        is_used = not re.search(r"^RENDERER ", self.modelfile or "", re.M)
        return is_used and "messages" in template and not re.search(r"tools\b", template)


class _Version(Struct):
    version: str


class _Pulling(Struct):
    status: str = ""
    error: str | None = None
    digest: str = ""
    total: int = 0
    completed: int = 0


class OllamaModels:
    def __init__(self, endpoint: Endpoint, url: str) -> None:
        self._endpoint = endpoint
        self._api = f"{url}/api"
        self.has_key = bool(endpoint.key)
        self.loaded_context: int | None = None
        """The context that it gave our model at the last load."""

    @functools.cached_property
    def version(self) -> str:
        answer = self._endpoint.try_ask(f"{self._api}/version", _Version)
        return answer.version if answer else ""

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(int(number) for number in re.findall(r"\d{1,9}", self.version)[:3])

    def installed(self) -> list[Listed]:
        return self._endpoint.ask(f"{self._api}/tags", _Listing).models or []

    def resident(self) -> list[Listed] | None:
        """None where the server does not load models for us, as in Ollama's cloud."""
        listing = self._endpoint.try_ask(f"{self._api}/ps", _Listing)
        return (listing.models or []) if listing else None

    def show(self, tag: str) -> _Shown:
        return self._endpoint.try_ask(f"{self._api}/show", _Shown, {"model": tag}) or _Shown()

    def require(self, tag: str, *, pull: bool) -> list[Listed]:
        """The tag's rows: one for each engine that it has files for."""
        installed = self.installed()
        if pull and not find(tag, installed):
            self.pull(tag)
            installed = self.installed()
        if rows := _rows_of(tag, installed):
            return rows
        names = [listed.name for listed in installed]
        family = [name for name in names if name.partition(":")[0] == tag.partition(":")[0]]
        held = ", ".join((family or names)[:20]) or "none"
        raise UnavailableError(f'"{tag}" is not installed (installed: {held}); add --pull, or run "ollama pull {tag}"')

    def load(self, body: Json, model: Model) -> Model:
        """`model` with its load time, and where in memory it went."""
        tag = body["model"]
        rows = _rows_of(tag, self.installed())
        # Its turn can come hours after the run began.
        if rows and model.digest and not described(model, rows).is_like(model):
            raise UnavailableError("it was replaced after the run began; start a new run")
        before = find(tag, self.resident() or [])
        started = time.perf_counter()
        self._endpoint.tell(f"{self._api}/chat", body)
        load_ms = round((time.perf_counter() - started) * 1000, 1)
        residents = self.resident() or []
        ours = find(tag, residents)
        self.loaded_context = ours.context_length if ours else None
        if rows and model.digest:
            model = _as_loaded(model, rows, ours)
        model = replace(model, other_residents=tuple(other.name for other in residents if other is not ours))
        if ours and ours.size is not None and ours.size_vram is not None:
            model = replace(model, vram_bytes=ours.size_vram, spill_bytes=max(0, ours.size - ours.size_vram))
        was_loaded = before and before.context_length and before.context_length == self.loaded_context
        return replace(model, load_ms=None if was_loaded else load_ms)

    def holds(self, tag: str, request: Request) -> bool:
        """Whether the conversation fits the context that the server gives the model by default."""
        body = {"model": tag, "messages": ollama_messages(request), **function_tools(request.tools)}
        whole = {"stream": False, "truncate": False, "shift": False, "options": {"num_predict": 1}}
        try:
            self._endpoint.tell(f"{self._api}/chat", body | whole)
        except ContextFullError:
            return False
        return True

    def unload(self, tag: str, *, wait: bool) -> None:
        """Ollama answers before the memory is free, and the next model would be fitted into what is left."""
        with contextlib.suppress(RequestError):
            body = {"model": tag, "messages": [], "stream": False, "keep_alive": 0}
            self._endpoint.tell(f"{self._api}/chat", body, _UNLOAD_S if wait else 1)
            deadline = time.monotonic() + _UNLOAD_S
            while wait and find(tag, self.resident() or []) and time.monotonic() < deadline:
                time.sleep(0.02)

    def delete(self, tag: str) -> None:
        self._endpoint.tell(f"{self._api}/delete", {"model": tag}, method="DELETE")

    def pull(self, tag: str, watch: Callable[[int], None] = lambda _: None) -> None:
        """`watch` is told the size of the files that have begun to come, and can stop the download by raising."""
        layers: dict[str, _Pulling] = {}
        stream = self._endpoint.stream(f"{self._api}/pull", {"model": tag, "stream": True}, endless=True)
        with progress_bar(f"Pulling {tag}", in_bytes=True) as bar, stream as (response, _):
            for line in json_lines(response):
                step = msgspec.json.decode(line, type=_Pulling)
                if step.error and is_disk_full(step.error):
                    fix = 'delete a model with "ollama rm", or free some space'
                    raise DiskFullError(f'cannot pull "{tag}", because Ollama\'s disk is full; {fix}')
                if step.error:
                    raise UnavailableError(f'cannot pull "{tag}" ({step.error}); check the tag and the network')
                if step.total:
                    layers[step.digest] = step
                    size = sum(layer.total for layer in layers.values())
                    watch(size)
                    bar.update(sum(layer.completed for layer in layers.values()), size)


def find(tag: str, listing: list[Listed]) -> Listed | None:
    return next(iter(_rows_of(tag, listing)), None)


def _rows_of(tag: str, listing: list[Listed]) -> list[Listed]:
    return [listed for listed in listing if listed.name.lower() in (tag.lower(), f"{tag.lower()}:latest")]


def described(model: Model, rows: list[Listed], digest: str | None = None) -> Model:
    """`model` with the files of the row that has `digest`, or else of the first."""
    row = next((row for row in rows if row.digest == digest), rows[0])
    details = row.details or _Details()
    return replace(
        model,
        confirmed=True,
        digest=row.digest or None,
        other_digests=tuple(other.digest for other in rows if other.digest and other is not row),
        engine=details.runner or None,
        size_bytes=row.size,
        quantisation=details.quantization_level or None,
        parameters=details.parameter_size or None,
    )


def _as_loaded(model: Model, rows: list[Listed], resident: Listed | None) -> Model:
    """With the digest that will answer."""
    loaded = described(model, rows, resident.digest if resident else model.digest)
    if loaded.digest != model.digest and loaded.is_repack_of(model):
        note(f"Ollama has repacked {model.name} for llama.cpp. It has a new digest, and counts as the same model.")
    return loaded


@contextlib.contextmanager
def models_at(provider: Provider) -> Iterator[OllamaModels]:
    """Those of the Ollama that a provider names."""
    with contextlib.closing(Endpoint(provider, base_url(provider))) as endpoint:
        yield OllamaModels(endpoint, endpoint.url)


def installed_chat_models() -> list[str]:
    """The chat models on the Ollama at OLLAMA_HOST, smallest first. Links to cloud models are not among them."""
    with models_at(Provider(type="ollama", model="any")) as models:
        own = sorted((m for m in models.installed() if not m.remote_host), key=lambda m: (m.size or 0, m.name))
        names = dict.fromkeys(listed.name for listed in own)
        return [name for name in names if "completion" in (models.show(name).abilities or ["completion"])]
