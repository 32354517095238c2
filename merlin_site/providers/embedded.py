"""A private Ollama for one model from Hugging Face or a folder, with nothing installed beforehand."""

import contextlib
import functools
import hashlib
import os
import shutil
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from filelock import FileLock
from msgspec.structs import replace

from merlin_site.chat.messages import Message
from merlin_site.config.settings import Provider
from merlin_site.errors import RunError
from merlin_site.providers import hub
from merlin_site.providers.chat_template import ChatTemplate
from merlin_site.providers.client import Client
from merlin_site.providers.conversion import TAG, VERBATIM_TAG, convert, finished_conversion
from merlin_site.providers.faults import NoImagesError
from merlin_site.providers.kind import OWN_SERVER
from merlin_site.providers.ollama import Ollama
from merlin_site.providers.protocol import Json, Request
from merlin_site.results.records import Settings
from merlin_site.servers import ollama
from merlin_site.system.files import cache_dir, slug

_MODEL_FILES = ["config.json", "generation_config.json", "*token*.json", "tokenizer.model", "*.jinja", "*.safetensors"]
_serving: dict[Path, str] = {}
"""The address of each server that is running, by its store."""


@contextlib.contextmanager
def serve(model: str, root: Path) -> Iterator[str]:
    """The address of a server that holds `model` as TAG. Only the first use downloads and converts it."""
    folder = root / os.path.expanduser(model)
    store = _store(model, root)
    if store in _serving:  # Two providers on one model share its server, and so its load.
        yield _serving[store]
        return
    store.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        with FileLock(f"{store}.lock"):
            url = stack.enter_context(ollama.running(store))
            if not finished_conversion(store):
                source = folder if folder.is_dir() else hub.download(model, store / "download", _model_files)
                convert(model, source, store, functools.partial(_run_ollama, model, store, url))
                shutil.rmtree(store / "download", ignore_errors=True)
        _serving[store] = url
        stack.callback(_serving.pop, store)
        yield url


class _Embedded(Ollama):
    vendor_url = OWN_SERVER
    how_to_start = "run merlin again"

    @contextlib.contextmanager
    def connect(self, provider: Provider, root: Path, *, pull: bool) -> Iterator[Client]:
        store = _store(provider.model, root)
        with serve(provider.model, root) as url:
            conversion = finished_conversion(store)
            kind, tag = self, TAG
            if conversion and conversion.template:
                kind, tag = _Rendering(conversion.template, conversion.added_start), VERBATIM_TAG
            with kind.connect_at(url, provider, tag, pull=False) as client:
                client.place = "the embedded models"  # Each has a port of its own, but they must still take turns.
                yield client

    def is_prepared(self, provider: Provider, root: Path) -> bool:
        return finished_conversion(_store(provider.model, root)) is not None


class _Rendering(_Embedded):
    """Sends the prompt that the makers' template gives. Ollama would use a similar template of its own, or none."""

    def __init__(self, template: ChatTemplate, added_start: str) -> None:
        self._template, self._added_start = template, added_start

    def body(self, model: str, request: Request, settings: Settings) -> Json:
        if request.has_images:
            raise NoImagesError('type = "embedded" sends only text')
        think = settings.options.get("think")
        prompt = self._template.render(request.messages, request.tools, None if think is None else bool(think))
        whole = Message(role="user", content=prompt.removeprefix(self._added_start))
        return super().body(model, replace(request, messages=[whole]), settings)


KIND = _Embedded()


def _store(model: str, root: Path) -> Path:
    """A folder's model is converted again when one of its files changes."""
    folder = root / os.path.expanduser(model)
    files = sorted(path for path in folder.iterdir() if path.is_file()) if folder.is_dir() else []
    identity = repr([model, *((str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files)])
    return cache_dir() / "models" / f"{slug(model)}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"


def _model_files(names: list[str]) -> list[str]:
    return [name for name in names if "/" not in name and any(fnmatch(name, pattern) for pattern in _MODEL_FILES)]


def _run_ollama(model: str, store: Path, url: str, *arguments: str) -> str:
    try:
        return ollama.run(store, url, *arguments)
    except RunError as error:
        fix = "give a model with safetensors weights, of an architecture that Ollama knows"
        raise hub.failure(f'Ollama cannot convert "{model}"', str(error), fix) from error
