"""Finds out what stands behind a provider's address, before any test is asked."""

import contextlib
import time
from typing import Any
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config.ollama_options import unknown_options
from merlin_site.config.settings import Provider
from merlin_site.providers.address import is_ollama_cloud
from merlin_site.providers.endpoint import Endpoint
from merlin_site.providers.faults import RequestError, TransientError, UnavailableError, UnreachableError
from merlin_site.providers.kind import Facts, template_thinks
from merlin_site.providers.loaders import LlamaSwap, LmStudio, Router
from merlin_site.providers.ollama_models import OllamaModels, described
from merlin_site.results.records import Count, Model
from merlin_site.system.hosts import is_private
from merlin_site.text.units import listed


class _Meta(Struct):
    size: Count | None = None
    n_params: Count | None = None
    n_ctx: Count | None = None


class _Served(Struct):
    id: str
    aliases: list[str] | None = None
    owned_by: str | None = None
    meta: _Meta | None = None


class _ServedList(Struct):
    data: list[_Served]


class _Props(Struct):
    role: str = ""
    build_info: str = ""
    chat_template: str = ""
    chat_template_caps: dict[str, Any] | None = None
    modalities: dict[str, bool] = {}


def configured_model(provider: Provider) -> Model:
    size = round(provider.size_gb * 1e9) if provider.size_gb else None
    return Model(name=provider.model, requested=provider.model, size_bytes=size)


def probe_any_server(provider: Provider, endpoint: Endpoint, tag: str, *, pull: bool) -> Facts:
    """`tag` is the model's name on the server. Raises RequestError if the provider cannot be used."""
    if not is_private(endpoint.url):
        return Facts(model=configured_model(provider), hosted=True, ignores_format=is_ollama_cloud(endpoint.url))
    root = endpoint.url.removesuffix("/v1")
    served = _served(provider, endpoint, root)
    owners = {model.owned_by for model in served}
    if "llamacpp" in owners:
        props = endpoint.try_ask(f"{root}/props", _Props) or _Props()
        if props.role == "router":
            return _behind_router(provider, endpoint, root, served)
        ours = served[0] if len(served) == 1 else next((m for m in served if m.id == provider.model), None)
        return _llama_server(provider, ours, props)
    if "llama-swap" in owners:
        swap = LlamaSwap(endpoint, root, tag)
        return Facts(model=configured_model(provider), hosted=False, server="llama-swap", loader=swap)
    # Ollama gives a model's namespace as its owner.
    has_namespaces = "library" in owners or any(f"{model.owned_by}/" in model.id for model in served)
    if has_namespaces and OllamaModels(endpoint, root).version:
        return probe_ollama(provider, endpoint, tag, pull=pull, url=root)
    if "vllm" in owners:
        return Facts(model=configured_model(provider), hosted=False, server="vLLM")
    studio = LmStudio(endpoint, root, tag)
    with contextlib.suppress(RequestError):
        if served and studio.instances() is not None:
            return Facts(model=configured_model(provider), hosted=False, server="LM Studio", loader=studio)
    return Facts(model=configured_model(provider), hosted=endpoint.key is not None)


def probe_ollama(provider: Provider, endpoint: Endpoint, tag: str, *, pull: bool, url: str) -> Facts:
    models = OllamaModels(endpoint, url)
    model = configured_model(provider)
    if endpoint.key and (not is_private(url) or models.resident() is None):
        # The cloud also serves names that it does not list, and its digests are not those of fixed weights.
        hosted, in_cloud = True, is_ollama_cloud(url) or is_private(url)
    else:
        rows = models.require(tag, pull=pull)
        hosted = in_cloud = bool(rows[0].remote_host)
        if not hosted:
            model = replace(described(model, rows), name=rows[0].name if tag == provider.model else provider.model)
    shown = models.show(tag)
    capabilities = shown.abilities
    return Facts(
        model=replace(model, longest_context=shown.longest_context),
        hosted=hosted,
        server=None if hosted else f"Ollama {models.version}".strip(),
        tools="tools" in capabilities if capabilities else None,
        sees="vision" in capabilities if capabilities else None,
        thinks="thinking" in (capabilities or ()),
        ollama=None if hosted else models,
        ignores_format=in_cloud,
        warning=". ".join(unknown_options(provider)) or None,
    )


def _served(provider: Provider, endpoint: Endpoint, root: str) -> list[_Served]:
    """The server's list of models, once it has finished loading; empty if it keeps none."""
    deadline = time.monotonic() + provider.stall_timeout_s
    while True:
        try:
            return endpoint.ask(f"{root}/v1/models", _ServedList).data
        except UnreachableError:
            raise
        except RequestError as error:
            loading = isinstance(error, TransientError) and "Loading model" in str(error)
            if not loading or time.monotonic() > deadline:
                return []
        time.sleep(0.5)


def llama_facts(provider: Provider, endpoint: Endpoint, root: str, routed: str = "") -> Facts:
    """What a llama-server says of the model that it has loaded. `routed` is the model's name on a router."""
    ours = next((model for model in _served(provider, endpoint, root) if routed in ("", model.id)), None)
    query = f"?model={quote(routed, safe='')}" if routed else ""
    return _llama_server(provider, ours, endpoint.try_ask(f"{root}/props{query}", _Props) or _Props())


def _behind_router(provider: Provider, endpoint: Endpoint, root: str, served: list[_Served]) -> Facts:
    """A router describes a model only while it is loaded, and the set-up must be known before a run is planned."""
    name = next((model.id for model in served if provider.model in (model.id, *(model.aliases or ()))), None)
    if name is None:
        held = listed((model.id for model in served), 20)
        raise UnavailableError(
            f'the router has no "{provider.model}" (installed: {held}); set model to one that it has'
        )
    router = Router(endpoint, root, name)

    def once_loaded() -> Facts:
        was_loaded = router.load() is None
        try:
            return replace(llama_facts(provider, endpoint, root, name), loader=router)
        finally:
            if not was_loaded:
                router.unload(wait=True)

    return Facts(model=configured_model(provider), hosted=False, server="llama-server", once_loaded=once_loaded)


def _llama_server(provider: Provider, ours: _Served | None, props: _Props) -> Facts:
    """It answers to any name with the one model that it has, and drops tools that its template lacks."""
    caps = props.chat_template_caps or {}
    lack = next((cap for cap in ("supports_tools", "supports_tool_calls") if caps.get(cap) is False), None)
    meta = ours.meta if ours and ours.meta else _Meta()
    return Facts(
        model=Model(
            name=ours.id if ours else provider.model,
            requested=provider.model,
            confirmed=ours is not None,
            size_bytes=meta.size,
            parameters=f"{meta.n_params / 1e9:.2f}B" if meta.n_params else None,
            longest_context=meta.n_ctx,
        ),
        hosted=False,
        server=f"llama-server {props.build_info}".strip(),
        tools=False if lack else caps.get("supports_tools"),
        why_no_tools=f"the model's chat template has no tool calling, since llama-server gives {lack} as false",
        sees=props.modalities.get("vision"),
        thinks=template_thinks(props.chat_template),
        context_tokens=meta.n_ctx,
    )
