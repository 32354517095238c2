"""A GGUF on a llama-server that merlin starts when the model takes its seat, and stops when it leaves it."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from merlin_site.config.server_options import stored_options
from merlin_site.config.settings import Provider
from merlin_site.errors import RunError
from merlin_site.providers import gguf_files
from merlin_site.providers.client import Client
from merlin_site.providers.endpoint import Endpoint
from merlin_site.providers.faults import RequestError, TransientError, UnavailableError
from merlin_site.providers.kind import Connection, Facts, Reply
from merlin_site.providers.openai import OpenAI
from merlin_site.providers.probe import llama_facts
from merlin_site.providers.protocol import Json, Request
from merlin_site.results.records import Model, Settings
from merlin_site.servers import llama
from merlin_site.servers.process import HOST, Server
from merlin_site.system.gpu import find_gpus

_LONGER_CONTEXT_FLAGS = ("rope", "yarn", "override-kv")


@dataclass(frozen=True)
class _Launch:
    build: llama.Build
    arguments: list[str]
    files: list[Path]
    """The model's, and those that its flags name, such as a projector or a draft model."""
    facts: Facts


@dataclass(frozen=True)
class _Loaded:
    server: Server
    context_tokens: int | None
    model: Model


class _Llama(OpenAI):
    vendor_url = f"http://{HOST}"
    how_to_start = "run merlin again"
    chooses_context = True

    @contextlib.contextmanager
    def connect(self, provider: Provider, root: Path, *, pull: bool) -> Iterator[Client]:
        try:
            launch = _launch(provider, root)
        except (RunError, OSError) as error:
            raise UnavailableError(_without_home(error)) from error
        with contextlib.closing(Endpoint(provider, self.vendor_url)) as endpoint:
            client = _LlamaClient(provider, endpoint, launch)
            try:
                yield client
            finally:
                client.unload(wait=True)

    def settings(self, provider: Provider, facts: Facts | None) -> Settings:
        return replace(super().settings(provider, facts), server_options=stored_options(provider.server_options))

    def body(self, model: str, request: Request, settings: Settings) -> Json:
        """llama-server would ignore `think`, so it goes to the chat template."""
        body = super().body(model, request, settings)
        if "think" in body:
            told = {"enable_thinking": bool(body.pop("think"))}
            body["chat_template_kwargs"] = told | body.get("chat_template_kwargs", {})
        return body

    def is_prepared(self, provider: Provider, root: Path) -> bool:
        has_server = bool(provider.server) or not llama.needs_installing()
        return has_server and not gguf_files.needs_download(provider.model_path, root)

    def forewarning(self, provider: Provider) -> str | None:
        return _unused_gpu("conda-forge's llama-server") if not provider.server and llama.needs_installing() else None


KIND = _Llama()


def _launch(provider: Provider, root: Path) -> _Launch:
    """All that can be known, and checked, without loading the model."""
    parts = gguf_files.find_files(provider.model_path, root)
    header = gguf_files.read_header(parts[0])
    build, options = llama.find_build(provider.server, root), provider.server_options
    # A bare word, such as "f16", is a value even where a file has that name.
    texts = {flag: text for flag, text in options.items() if isinstance(text, str) and ("." in text or "/" in text)}
    paths = {flag: root / os.path.expanduser(text) for flag, text in texts.items()}
    named = {flag: path for flag, path in sorted(paths.items()) if os.path.isfile(path)}
    arguments = [*build.arguments(options | named), "--model", str(parts[0]), "--parallel", str(provider.concurrency)]
    files = [*parts, *named.values()]
    is_stretched = any(flag.replace("_", "-").startswith(_LONGER_CONTEXT_FLAGS) for flag in options)
    model = Model(
        name=provider.model,
        requested=provider.model,
        confirmed=True,
        digest=gguf_files.digest(files),
        quantisation=header.quantisation,
        size_bytes=sum(part.stat().st_size for part in parts),
        longest_context=None if is_stretched else header.longest_context,
    )
    thinks = "<think>" in header.chat_template and options.get("reasoning") not in ("off", False)
    warning = None if build.backends else _unused_gpu(f"this build of {llama.PROGRAM}")
    facts = Facts(model=model, hosted=False, server=build.name, thinks=thinks, warning=warning)
    return _Launch(build, arguments, files, facts)


def _unused_gpu(build: str) -> str | None:
    gpus = find_gpus()
    return f"{build} cannot use the {gpus.name}; build llama.cpp for CUDA, and name it in server" if gpus else None


def _without_home(error: Exception) -> str:
    """Errors are stored and published."""
    return str(error).replace(f"{Path.home()}/", "~/")


class _LlamaClient(Client):
    def __init__(self, provider: Provider, endpoint: Endpoint, launch: _Launch) -> None:
        super().__init__(KIND, provider, endpoint, provider.model, launch.facts)
        self.place = llama.PROGRAM  # Each has a port of its own, but they must still take turns.
        self._launch, self._starting, self._running = launch, threading.Lock(), contextlib.ExitStack()
        self._loaded: _Loaded | None = None

    def shares_load_with(self, other: Connection) -> bool:
        return other is self

    def load(self) -> None:
        self.model = replace(self._serve(self.settings).model, bytes_at=self.model.bytes_at)
        super().load()

    def make_room(self, context_tokens: int | None) -> None:
        with contextlib.suppress(RequestError):  # The first test will meet the same fault, and record it.
            self._serve(self.settings_for(context_tokens))

    def unload(self, *, wait: bool) -> None:
        self._loaded = None
        self._running.close()
        self.sent.forget()

    def chat(self, request: Request) -> Reply:
        server = self._serve(self.settings_for(request.context_tokens)).server
        logged = server.log_size
        try:
            return super().chat(request)
        except TransientError as error:
            # The request is told only "Compute error", or nothing.
            if lack := llama.lack_of_memory(server.log(logged), None):
                raise RequestError(lack) from error
            raise

    def _serve(self, settings: Settings) -> _Loaded:
        """Starts the server, unless it is running with that context. One that has crashed is started again."""
        with self._starting:
            loaded = self._loaded
            if not loaded or loaded.context_tokens != settings.context_tokens or loaded.server.has_ended:
                self.unload(wait=True)
                loaded = self._loaded = self._start(settings.context_tokens)
            return loaded

    def _start(self, context_tokens: int | None) -> _Loaded:
        launch, model = self._launch, self._launch.facts.model
        # The slots divide the server's context among them.
        context = min(filter(None, (context_tokens, model.longest_context)), default=0) * self.provider.concurrency
        try:
            if gguf_files.digest(launch.files) != model.digest:  # Its turn can come hours after the run began.
                raise RunError("its file was replaced after the run began; start a new run")
            before, started = self.vram_in_use(), time.perf_counter()
            arguments = [*launch.arguments, "--ctx-size", str(context)]
            server = self._running.enter_context(llama.running(launch.build, arguments, self.provider.timeout_s))
        except (RunError, OSError) as error:
            raise RequestError(_without_home(error)) from error
        load_ms = round((time.perf_counter() - started) * 1000, 1)
        self.url = self._endpoint.url = f"{server.url}/v1"
        told = llama_facts(self.provider, self._endpoint, server.url)
        self.facts = replace(self.facts, tools=told.tools, why_no_tools=told.why_no_tools, sees=told.sees)
        model = replace(model, load_ms=load_ms, tools=told.tools, parameters=told.model.parameters)
        if memory := llama.memory_by_device(server.log(), sum(file.stat().st_size for file in launch.files)):
            vram = sum(size for device, size in memory.items() if device != llama.RAM)
            vram = vram and max(vram, self.vram_taken_since(before))
            model = replace(model, vram_bytes=vram, spill_bytes=self._spill(memory, server), bytes_by_device=memory)
        return _Loaded(server, context_tokens, model)

    def _spill(self, memory: dict[str, int], server: Server) -> int:
        """A model that is wholly on the GPU still keeps its input layer in system memory, which is no spill."""
        is_whole = len(memory) > 1 and llama.is_all_on_gpu(server.log(), self.provider.server_options)
        return 0 if is_whole else memory.get(llama.RAM, 0)
