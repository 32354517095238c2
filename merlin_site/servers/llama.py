"""llama.cpp's server: which build there is, how it is started, and what its log says."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from merlin_site.errors import RunError, nearest
from merlin_site.servers import conda, process
from merlin_site.system.files import cache_dir

PROGRAM = "llama-server"
RAM = "CPU"
"""The device that stands for system memory."""
_PINNED = "llama.cpp ==9222 cpu*"
_ASK_S = 120
_BUFFER = re.compile(r"(\S+) +(model|KV|RS|compute|output|LoRA) buffer size = +([\d.]+) MiB")
_ERROR = re.compile(r"^(?:[\d.]+ E | *(?=error|what\(\)|\S+: error))(.+)", re.M)
_NO_MEMORY = re.compile(r"out.?of.?(device.?)?memory|insufficient memory|(failed|unable) to allocate|bad_alloc", re.I)


@dataclass(frozen=True)
class Build:
    program: str
    version: str
    backends: tuple[str, ...]
    """The kinds of GPU that it finds, such as CUDA."""
    flags: Mapping[str, str]
    """Each long flag that it has, with how its help shows the value."""
    code: str
    """A hash of the program and its libraries, if it was built without git and so does not know its version."""

    @property
    def name(self) -> str:
        return f"{PROGRAM} {self.version} {'+'.join(self.backends) or 'CPU'} {self.code}".strip()

    def arguments(self, options: Mapping[str, object]) -> Iterator[str]:
        """`false` turns off what is on by default, and otherwise leaves the flag out. Raises RunError."""
        for written, value in options.items():
            if (flag := written.replace("_", "-")) not in self.flags:
                fix = f'did you mean "{meant}"?' if (meant := nearest(flag, self.flags)) else "see its --help"
                raise RunError(f'server_options: {PROGRAM} {self.version} has no flag "{written}"; {fix}')
            if not isinstance(value, bool):
                yield from (f"--{flag}", str(value))
            elif self.flags[flag].startswith("[on|off"):
                yield from (f"--{flag}", "on" if value else "off")
            elif value or f"no-{flag}" in self.flags:
                yield f"--{flag}" if value else f"--no-{flag}"


def needs_installing(server: str | None) -> bool:
    return not server and not shutil.which(PROGRAM) and not conda.is_installed(_PINNED)


def find_build(server: str | None, root: Path) -> Build:
    """That of `server`, else the one on PATH, else conda-forge's. Raises RunError."""
    if server is None:
        return _build(shutil.which(PROGRAM) or str(conda.install(_PINNED, PROGRAM)))
    if program := shutil.which(root / os.path.expanduser(server)) or shutil.which(server):
        return _build(program)
    raise RunError(f'"{server}" is not a program; set server to the path of {PROGRAM}, or remove it')


@functools.cache
def _build(program: str) -> Build:
    said = _ask(program, "--version")
    if not (version := re.search(r"(?:version: |build )(\d+)(?: \(|, commit )(\w+)", said)):
        raise RunError(f"{program} does not run as {PROGRAM} ({process.last_line(said)}); set server to one that does")
    devices = re.findall(r"^ +([A-Za-z]+)\d*: .*\([1-9]\d* MiB", _ask(program, "--list-devices"), re.M)
    lines = re.findall(r"^((?:-[\w.-]+,? *)+)(\S*)", _ask(program, "--help"), re.M)
    flags = {flag: value for names, value in lines for flag in re.findall(r"--([\w.-]+)", names)}
    code = _hash_of(Path(program).resolve()) if version[2] == "unknown" else ""
    return Build(program, f"b{version[1]}-{version[2]}", tuple(sorted(set(devices) - {RAM})), flags, code)


def _hash_of(program: Path) -> str:
    files = [program, *(program.with_name(f"lib{name}.so") for name in ("llama", "llama-common", "ggml-base"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files if file.is_file())).hexdigest()[:7]


def _ask(program: str, flag: str) -> str:
    try:
        done = subprocess.run(
            [program, flag], env=_environment(), stdin=subprocess.DEVNULL, capture_output=True, timeout=_ASK_S
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RunError(f"cannot run {program} ({error}); set server to the path of {PROGRAM}") from error
    return (done.stdout + done.stderr).decode(errors="replace")


def _environment() -> dict[str, str]:
    """No variable or config.ini of the user's sets a flag, and the server moves nothing to suit the free memory."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
    return inherited | {"XDG_CONFIG_HOME": str(cache_dir() / "no-config"), "LLAMA_ARG_FIT": "off"}


@contextlib.contextmanager
def running(build: Build, arguments: Sequence[str], wait_s: float) -> Iterator[process.Server]:
    """A server that has loaded its model. Raises RunError with the cause."""
    port = process.free_port()
    # The buffers' sizes are logged from a verbosity of 4.
    command = [build.program, *arguments, "--verbosity", "4", "--host", process.HOST, "--port", str(port)]
    try:
        with process.running(command, port, env=_environment(), ready_path="/health", wait_s=wait_s) as server:
            yield server
    except process.StartError as error:
        if error.status is None:
            raise RunError(f"{error}; raise timeout_s if the disk is just slow") from error
        errors = _ERROR.findall(error.log)
        cause = next((line for line in errors if "error" in line), errors[0] if errors else error.log)
        failed = f"{PROGRAM} failed ({process.last_line(cause)}); check the model's file and server_options"
        raise RunError(lack_of_memory(error.log, error.status) or failed) from error


def lack_of_memory(log: str, status: int | None) -> str | None:
    """What to tell the user, if the log or the exit status shows that the memory ran out."""
    killed = f"the system killed {PROGRAM}" if status == -signal.SIGKILL else None
    if cause := next(filter(_NO_MEMORY.search, _ERROR.findall(log)), killed):
        fix = "lower max_context_tokens, take a smaller file, or set n-cpu-moe or n-gpu-layers in server_options"
        return f"out of memory ({process.last_line(cause)}); {fix}"
    return None


def memory_by_device(log: str, file_bytes: int) -> dict[str, int]:
    """The bytes in the buffers that the server has made. `file_bytes` is the size of all that it loaded."""
    weights, working = Counter[str](), Counter[str]()
    for buffer, use, mib in _BUFFER.findall(log):
        is_ram = buffer.startswith(("CPU", "AMX")) or buffer.endswith("_Host")
        (weights if use == "model" else working)[RAM if is_ram else buffer.split("_")[0]] += round(float(mib) * 2**20)
    # A file is mapped whole, also where its tensors were then repacked or copied to a GPU.
    weights[RAM] = max(0, min(weights[RAM], file_bytes - (weights.total() - weights[RAM])))
    return dict(weights + working)


def is_all_on_gpu(log: str, options: Mapping[str, object]) -> bool:
    """The log counts a layer as offloaded even where a flag has kept most of it in system memory."""
    kept = (f"no-{flag}" if value in (0, "off") else flag for flag, value in options.items())
    is_split = any(re.fullmatch(r"(n.)?cpu.(moe|ffn)|override.tensor|no.kv.offload|fit", flag) for flag in kept)
    return not is_split and re.search(r"offloaded (\d+)/\1 layers", log) is not None
