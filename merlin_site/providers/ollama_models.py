"""The models that an Ollama server holds: listing, pulling, loading and unloading them."""

import contextlib
import re
import time

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config import Provider
from merlin_site.progress import progress_bar
from merlin_site.providers.address import base_url
from merlin_site.providers.endpoint import Endpoint
from merlin_site.providers.faults import RequestError, UnavailableError
from merlin_site.providers.protocol import Json, json_lines
from merlin_site.results.records import Count, Model

_UNLOAD_S = 10


class _Details(Struct, frozen=True):
    parameter_size: str | None = None
    quantization_level: str | None = None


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

    def version(self) -> str | None:
        answer = self._endpoint.try_ask(f"{self._api}/version", _Version)
        return answer.version if answer else None

    def installed(self) -> list[Listed]:
        return self._endpoint.ask(f"{self._api}/tags", _Listing).models or []

    def resident(self) -> list[Listed] | None:
        """None where the server does not load models for us, as in Ollama's cloud."""
        listing = self._endpoint.try_ask(f"{self._api}/ps", _Listing)
        return (listing.models or []) if listing else None

    def capabilities(self, tag: str) -> list[str] | None:
        return self.show(tag).abilities

    def show(self, tag: str) -> _Shown:
        return self._endpoint.try_ask(f"{self._api}/show", _Shown, {"model": tag}) or _Shown()

    def require(self, tag: str, *, pull: bool) -> Listed:
        installed = self.installed()
        if pull and not find(tag, installed):
            self._pull(tag)
            installed = self.installed()
        if listed := find(tag, installed):
            return listed
        names = [listed.name for listed in installed]
        family = [name for name in names if name.partition(":")[0] == tag.partition(":")[0]]
        held = ", ".join((family or names)[:20]) or "none"
        raise UnavailableError(f'"{tag}" is not installed (installed: {held}); add --pull, or run "ollama pull {tag}"')

    def load(self, body: Json, model: Model) -> Model:
        """`model` with its load time, and where in memory it went."""
        listed = find(body["model"], self.installed())
        if listed and model.digest not in (None, listed.digest):  # Its turn can come hours after the run began.
            raise UnavailableError("it was replaced after the run began; start a new run")
        before = find(body["model"], self.resident() or [])
        started = time.perf_counter()
        with self._endpoint.stream(f"{self._api}/chat", body, wait_s=self._endpoint.timeout_s) as (response, _):
            response.read()
        load_ms = round((time.perf_counter() - started) * 1000, 1)
        residents = self.resident() or []
        ours = find(body["model"], residents)
        model = replace(model, other_residents=tuple(other.name for other in residents if other is not ours))
        if ours and ours.size is not None and ours.size_vram is not None:
            model = replace(model, vram_bytes=ours.size_vram, spill_bytes=max(0, ours.size - ours.size_vram))
        was_loaded = before and ours and before.context_length and before.context_length == ours.context_length
        return replace(model, load_ms=None if was_loaded else load_ms)

    def unload(self, tag: str, *, wait: bool) -> None:
        """Ollama answers before the memory is free, and the next model would be fitted into what is left."""
        with contextlib.suppress(RequestError):
            body = {"model": tag, "messages": [], "stream": False, "keep_alive": 0}
            with self._endpoint.stream(f"{self._api}/chat", body, wait_s=_UNLOAD_S if wait else 1) as (response, _):
                response.read()
            deadline = time.monotonic() + _UNLOAD_S
            while wait and find(tag, self.resident() or []) and time.monotonic() < deadline:
                time.sleep(0.02)

    def _pull(self, tag: str) -> None:
        layers: dict[str, _Pulling] = {}
        stream = self._endpoint.stream(f"{self._api}/pull", {"model": tag, "stream": True}, endless=True)
        with progress_bar(f"Pulling {tag}", in_bytes=True) as bar, stream as (response, _):
            for line in json_lines(response):
                step = msgspec.json.decode(line, type=_Pulling)
                if step.error:
                    raise UnavailableError(f'cannot pull "{tag}" ({step.error}); check the tag and the network')
                if step.total:
                    layers[step.digest] = step
                    bar.update(sum(s.completed for s in layers.values()), sum(s.total for s in layers.values()))


def find(tag: str, listing: list[Listed]) -> Listed | None:
    return next((listed for listed in listing if listed.name.lower() in (tag.lower(), f"{tag.lower()}:latest")), None)


def installed_chat_models() -> list[str]:
    """The chat models on the Ollama at OLLAMA_HOST, smallest first. Links to cloud models are not among them."""
    provider = Provider(type="ollama", model="any")
    with contextlib.closing(Endpoint(provider, base_url(provider))) as endpoint:
        models = OllamaModels(endpoint, endpoint.url)
        own = sorted((m for m in models.installed() if not m.remote_host), key=lambda m: (m.size or 0, m.name))
        return [m.name for m in own if "completion" in (models.capabilities(m.name) or ["completion"])]
