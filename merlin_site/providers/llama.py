"""A GGUF on a llama-server that merlin starts when the model takes its seat, and stops when it leaves it."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from merlin_site.config.server_options import stored_options
from merlin_site.config.settings import Provider
from merlin_site.errors import RunError
from merlin_site.providers import gguf_files
from merlin_site.providers.client import Client
from merlin_site.providers.endpoint import Endpoint
from merlin_site.providers.faults import RequestError, TransientError
from merlin_site.providers.kind import OWN_SERVER, Connection, Facts, Reply, template_thinks
from merlin_site.providers.openai import OpenAI
from merlin_site.providers.probe import llama_facts
from merlin_site.providers.protocol import Json, Request
from merlin_site.results.records import Model, Settings
from merlin_site.servers import llama
from merlin_site.servers.process import Server
from merlin_site.system.gpu import find_gpus

_LONGER_CONTEXT_FLAGS = ("rope", "yarn", "override-kv")


class _Llama(OpenAI):
    vendor_url = OWN_SERVER
    how_to_start = "run merlin again"
    chooses_context = True

    @contextlib.contextmanager
    def connect(self, provider: Provider, root: Path, *, pull: bool) -> Iterator[Client]:
        with contextlib.closing(Endpoint(provider, OWN_SERVER)) as endpoint, contextlib.ExitStack() as running:
            yield _LlamaClient(provider, root, endpoint, running)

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
        return not llama.needs_installing(provider.server) and not gguf_files.needs_download(provider.model_path, root)

    def forewarning(self, provider: Provider) -> str | None:
        return _unused_gpu("conda-forge's llama-server") if llama.needs_installing(provider.server) else None


KIND = _Llama()


def _unused_gpu(build: str) -> str | None:
    gpus = find_gpus()
    return f"{build} cannot use the {gpus.name}; build llama.cpp for CUDA, and name it in server" if gpus else None


def _named_files(options: Json, root: Path) -> dict[str, Path]:
    """By flag. A bare word, such as "f16", is a value even where a file has that name."""
    texts = {flag: text for flag, text in options.items() if isinstance(text, str) and ("." in text or "/" in text)}
    paths = {flag: root / os.path.expanduser(texts[flag]) for flag in sorted(texts)}
    return {flag: path for flag, path in paths.items() if os.path.isfile(path)}


class _LlamaClient(Client):
    def __init__(self, provider: Provider, root: Path, endpoint: Endpoint, running: contextlib.ExitStack) -> None:
        """Finds and checks all that it can without loading the model. Closing `running` stops the server."""
        options, parts = provider.server_options, gguf_files.find_files(provider.model_path, root)
        header, named = gguf_files.read_header(parts[0]), _named_files(options, root)
        self._build = build = llama.find_build(provider.server, root)
        self._arguments = [*build.arguments(options | named), "--model", str(parts[0])]
        self._files = [*parts, *named.values()]
        """The model's, and those that its flags name, such as a projector or a draft model."""
        is_stretched = any(flag.replace("_", "-").startswith(_LONGER_CONTEXT_FLAGS) for flag in options)
        model = Model(
            name=provider.model,
            requested=provider.model,
            confirmed=True,
            digest=gguf_files.digest(self._files),
            quantisation=header.quantisation,
            size_bytes=sum(part.stat().st_size for part in parts),
            longest_context=None if is_stretched else header.longest_context,
        )
        thinks = template_thinks(header.chat_template) and options.get("reasoning") not in ("off", False)
        warning = None if build.backends else _unused_gpu(f"this build of {llama.PROGRAM}")
        facts = Facts(model=model, hosted=False, server=build.name, thinks=thinks, warning=warning)
        super().__init__(KIND, provider, endpoint, provider.model, facts)
        self.place = llama.PROGRAM  # Each has a port of its own, but they must still take turns.
        self._running, self._starting = running, threading.Lock()
        self._server: Server | None = None
        self._context_tokens: int | None = None
        self._as_loaded = model

    def shares_load_with(self, other: Connection) -> bool:
        return other is self

    def load(self) -> None:
        self._serve(self.settings.context_tokens)
        self.model = replace(self._as_loaded, bytes_at=self.model.bytes_at)
        super().load()

    def make_room(self, context_tokens: int | None) -> None:
        with contextlib.suppress(RequestError):  # The first test will meet the same fault, and record it.
            self._serve(self.settings_for(context_tokens).context_tokens)

    def unload(self, *, wait: bool) -> None:
        self._server = None
        self._running.close()
        self.sent.forget()

    def chat(self, request: Request) -> Reply:
        server = self._serve(self.settings_for(request.context_tokens).context_tokens)
        logged = server.log_size
        try:
            return super().chat(request)
        except TransientError as error:
            # The request is told only "Compute error", or nothing.
            if lack := llama.lack_of_memory(server.log(logged), None):
                raise RequestError(lack) from error
            raise

    def _serve(self, context_tokens: int | None) -> Server:
        """Starts the server, unless it is running with that context. One that has crashed is started again."""
        with self._starting:
            server = self._server
            if not server or server.has_ended or self._context_tokens != context_tokens:
                self.unload(wait=True)
                server = self._start(context_tokens)
                self._server, self._context_tokens = server, context_tokens
            return server

    def _start(self, context_tokens: int | None) -> Server:
        model, slots = self.facts.model, self.provider.concurrency
        # The slots divide the server's context among them.
        context = min(filter(None, (context_tokens, model.longest_context)), default=0) * slots
        arguments = [*self._arguments, "--parallel", str(slots), "--ctx-size", str(context)]
        try:
            if gguf_files.digest(self._files) != model.digest:  # Its turn can come hours after the run began.
                raise RunError("its file was replaced after the run began; start a new run")
            before, started = self.vram_in_use(), time.perf_counter()
            server = self._running.enter_context(llama.running(self._build, arguments, self.provider.timeout_s))
        except (RunError, OSError) as error:
            raise RequestError(str(error)) from error
        load_ms = round((time.perf_counter() - started) * 1000, 1)
        self.url = self._endpoint.url = f"{server.url}/v1"
        told = llama_facts(self.provider, self._endpoint, server.url)
        self.facts = replace(self.facts, tools=told.tools, why_no_tools=told.why_no_tools, sees=told.sees)
        model = replace(model, load_ms=load_ms, tools=told.tools, parameters=told.model.parameters)
        self._as_loaded = self._with_memory(model, server.log(), self.vram_taken_since(before))
        return server

    def _with_memory(self, model: Model, log: str, vram_taken: int) -> Model:
        if not (memory := llama.memory_by_device(log, sum(file.stat().st_size for file in self._files))):
            return model
        vram = sum(size for device, size in memory.items() if device != llama.RAM)
        # A model that is wholly on the GPU still keeps its input layer in system memory, which is no spill.
        is_whole = vram and llama.is_all_on_gpu(log, self.provider.server_options)
        spill = 0 if is_whole else memory.get(llama.RAM, 0)
        vram = max(vram, vram_taken) if vram else 0
        return replace(model, vram_bytes=vram, spill_bytes=spill, bytes_by_device=memory)
