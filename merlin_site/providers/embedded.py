"""A private Ollama for one model from Hugging Face or a folder, with nothing installed beforehand."""

import contextlib
import functools
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from filelock import FileLock
from msgspec.structs import replace

from merlin_site.config import Provider
from merlin_site.errors import RunError
from merlin_site.files import cache_dir, slug
from merlin_site.messages import Message
from merlin_site.providers import conda
from merlin_site.providers.chat_template import ChatTemplate
from merlin_site.providers.client import Client, client_at
from merlin_site.providers.conversion import TAG, VERBATIM_TAG, convert, finished_conversion
from merlin_site.providers.faults import DiskFullError, UnavailableError, is_disk_full
from merlin_site.providers.ollama import Ollama
from merlin_site.providers.protocol import Json, Request
from merlin_site.results.records import Settings
from merlin_site.terminal import note

# From 0.30, Ollama may put a model's own template around the prompt that we have rendered, and from 0.34.1 it makes no
# GGUF from safetensors. So an Ollama that the user has installed is never used here.
_OLLAMA = "ollama ==0.24.0 cpu*"
_START_S = 60
_MODEL_FILES = ["config.json", "generation_config.json", "*token*.json", "tokenizer.model", "*.jinja", "*.safetensors"]
# The watcher's input is a pipe from merlin. It closes however merlin ends, kill -9 included.
_SERVE_WHILE_WATCHED = 'exec 3<&0; (read _ <&3; kill -s KILL 0) & exec "$0" serve'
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
            url = stack.enter_context(running_ollama(store))
            if not finished_conversion(store):
                source = folder if folder.is_dir() else _download(model, store / "download")
                convert(model, source, store, functools.partial(_run_ollama, model, store, url))
                shutil.rmtree(store / "download", ignore_errors=True)
        _serving[store] = url
        stack.callback(_serving.pop, store)
        yield url


class _Embedded(Ollama):
    how_to_start = "run merlin again"

    @contextlib.contextmanager
    def connect(self, provider: Provider, root: Path, *, pull: bool) -> Iterator[Client]:
        store = _store(provider.model, root)
        with serve(provider.model, root) as url:
            conversion = finished_conversion(store)
            kind = (
                _Rendering(conversion.template, conversion.added_start) if conversion and conversion.template else None
            )
            with client_at(url, provider, VERBATIM_TAG if kind else TAG, pull=False, kind=kind) as client:
                client.place = "the embedded models"  # Each has a port of its own, but they must still take turns.
                yield client

    def key_variable(self, provider: Provider) -> str | None:
        return provider.api_key_env

    def is_prepared(self, provider: Provider, root: Path) -> bool:
        return is_cached(provider.model, root)


class _Rendering(_Embedded):
    """Sends the prompt that the makers' template gives. Ollama would use a similar template of its own, or none."""

    def __init__(self, template: ChatTemplate, added_start: str) -> None:
        self._template, self._added_start = template, added_start

    def body(self, model: str, request: Request, settings: Settings) -> Json:  # type: ignore[override]
        think = settings.options.get("think")
        prompt = self._template.render(request.messages, request.tools, None if think is None else bool(think))
        whole = Message(role="user", content=prompt.removeprefix(self._added_start))
        return super().body(model, replace(request, messages=[whole]), settings)


KIND = _Embedded()


def is_cached(model: str, root: Path) -> bool:
    return finished_conversion(_store(model, root)) is not None


def ollama_program() -> str:
    try:
        return str(conda.install(_OLLAMA, "ollama"))
    except RunError as error:
        raise UnavailableError(str(error)) from error


@contextlib.contextmanager
def running_ollama(store: Path) -> Iterator[str]:
    """An Ollama on a free loopback port, which keeps its models in `store`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    store.mkdir(parents=True, exist_ok=True)
    command = ["sh", "-c", _SERVE_WHILE_WATCHED, ollama_program()]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            command, env=_environment(store, url), stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
        ) as server,
    ):
        try:
            if not _listens(server, port):
                log.seek(0)
                raise UnavailableError(f"the private Ollama did not start ({_last_line(log.read())})")
            yield url
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def _store(model: str, root: Path) -> Path:
    """A folder's model is converted again when one of its files changes."""
    folder = root / os.path.expanduser(model)
    files = sorted(path for path in folder.iterdir() if path.is_file()) if folder.is_dir() else []
    identity = repr([model, *((str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files)])
    return cache_dir() / "models" / f"{slug(model)}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"


def _environment(store: Path, url: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OLLAMA_")}
    ours = {"OLLAMA_HOST": url, "OLLAMA_MODELS": str(store / "models"), "HOME": str(store)}
    return inherited | ours | {"OLLAMA_NO_CLOUD": "1", "OLLAMA_NOPRUNE": "1"}


def _listens(server: subprocess.Popen[bytes], port: int) -> bool:
    deadline = time.monotonic() + _START_S
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
            return True
        time.sleep(0.02)
    return False


def _download(repository: str, into: Path) -> Path:
    import huggingface_hub

    note(f"Downloading {repository} from Hugging Face (once)...")
    try:
        # snapshot_download lists the files by commit, which a mirror that holds only the main branch may not answer.
        for name in huggingface_hub.list_repo_files(repository):
            if "/" not in name and any(fnmatch(name, pattern) for pattern in _MODEL_FILES):
                huggingface_hub.hf_hub_download(repository, name, local_dir=into)
    except Exception as error:  # The hub's errors come from several libraries.
        reason = str(error).strip().partition("\n")[0]
        fix = "check that model names a Hugging Face repository or a folder, and the network"
        raise _failure(f'cannot download "{repository}"', reason, fix) from error
    return into


def _run_ollama(model: str, store: Path, url: str, *arguments: str) -> str:
    command = [ollama_program(), *arguments]
    done = subprocess.run(command, env=_environment(store, url), capture_output=True, text=True, errors="replace")
    if done.returncode:
        fix = "give a model with safetensors weights, of an architecture that Ollama knows"
        raise _failure(f'Ollama cannot convert "{model}"', _last_line(done.stderr), fix)
    return done.stdout


def _failure(what: str, reason: str, fix: str) -> UnavailableError:
    if is_disk_full(reason):
        return DiskFullError(f"{what}, because the disk is full; free some space for {cache_dir()}")
    return UnavailableError(f"{what} ({reason}); {fix}")


def _last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2].rpartition("Error: ")[2][:300] or "it gave no reason"
