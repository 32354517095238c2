"""merlin's own Ollama, which shares no program, port or model with the user's."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from merlin_site.errors import RunError
from merlin_site.servers import conda, process

# From 0.30, Ollama may put a model's own template around the prompt that we have rendered, and from 0.34.1 it makes no
# GGUF from safetensors. So an Ollama that the user has installed is never used here.
_PINNED = "ollama ==0.24.0 cpu*"


@contextlib.contextmanager
def running(store: Path) -> Iterator[str]:
    """The address of an Ollama that keeps its models in `store`. Raises RunError."""
    store.mkdir(parents=True, exist_ok=True)
    program, port = _program(), process.free_port()
    with process.running([program, "serve"], port, env=_environment(store, f"{process.HOST}:{port}")) as server:
        yield server.url


def run(store: Path, url: str, *arguments: str) -> str:
    """The output of one of Ollama's commands. Raises RunError with Ollama's reason."""
    command = [_program(), *arguments]
    done = subprocess.run(command, env=_environment(store, url), capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RunError(process.last_line(done.stderr))
    return done.stdout


def _program() -> str:
    return str(conda.install(_PINNED, "ollama"))


def _environment(store: Path, address: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OLLAMA_")}
    ours = {"OLLAMA_HOST": address, "OLLAMA_MODELS": str(store / "models"), "HOME": str(store)}
    return inherited | ours | {"OLLAMA_NO_CLOUD": "1", "OLLAMA_NOPRUNE": "1"}
