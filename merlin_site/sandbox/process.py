"""Starts the confined process, watches it, and says how it ended."""

import functools
import marshal
import math
import os
import selectors
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Literal, NamedTuple

from merlin_site.sandbox import limits, policy

Ending = Literal["finished", "raised", "exited", "crashed", "limit", "unavailable", "interrupted"]

WATCH_INTERVAL_S = 0.02
_REPORT_BYTES = 2**16
_TIMED_OUT = "timed out after {:g} s of CPU time"


class Outcome(NamedTuple):
    ending: Ending
    """`unavailable` and `interrupted` are the machine's doing, and say nothing about the program."""
    detail: str = ""
    """The exception, exit status, signal, limit or cause."""
    output: str = ""


class Stopwatch:
    """Holds running code to its time. Waiting for a core is not sleeping, so a busy machine fails nobody."""

    def __init__(self, cpu_s: float) -> None:
        self._cpu_s, self._asleep_s = cpu_s, 0.0
        self._started = self._checked = time.monotonic()

    def is_due(self) -> bool:
        return time.monotonic() - self._checked >= WATCH_INTERVAL_S

    def overtime(self, used_cpu_s: float, *, asleep: bool) -> Outcome | None:
        elapsed = time.monotonic() - self._checked
        self._checked += elapsed
        self._asleep_s += min(elapsed, 0.25) if asleep else 0.0
        if used_cpu_s > self._cpu_s:
            return Outcome("limit", _TIMED_OUT.format(self._cpu_s))
        if self._asleep_s > (allowed_s := 2 * self._cpu_s + 1):
            return Outcome("limit", f"timed out after sleeping or waiting for {allowed_s:g} s")
        if self._checked - self._started > 60 * self._cpu_s + 60:
            return Outcome("interrupted", "the machine was too busy to run it")
        return None


class _Job(NamedTuple):
    source: str
    variables: dict[str, object]
    stdin: str
    cpu_s: float


@functools.cache
def unavailable_reason() -> str | None:
    """Why code cannot be confined here, found by trying."""
    outcome = run_python("")
    return None if outcome.ending == "finished" else outcome.detail


def run_python(
    source: str,
    *,
    variables: Mapping[str, object] | None = None,
    stdin: str = "",
    cpu_s: float = 10.0,
    unsafe_exec: bool = False,
) -> Outcome:
    """Runs `source` with these global `variables`. `unsafe_exec` matters only where it cannot be confined."""
    if os.name != "posix":
        return Outcome("unavailable", "running code needs Linux or macOS; on Windows, use WSL2")
    job = _Job(source, dict(variables or {}), stdin, cpu_s)
    outcome = _attempt(job, confined=True)
    return _attempt(job, confined=False) if outcome.ending == "unavailable" and unsafe_exec else outcome


def _attempt(job: _Job, *, confined: bool) -> Outcome:
    try:
        with ExitStack() as stack:
            return _run(job, confined, stack)
    except policy.UnavailableError as error:
        return Outcome("unavailable", str(error))
    except OSError as error:
        return Outcome("interrupted", f"the process could not be run: {error.strerror}")


def _run(job: _Job, confined: bool, stack: ExitStack) -> Outcome:
    folder = tempfile.mkdtemp(prefix="merlin-sandbox-")
    stack.callback(remove_folder, folder)
    ruleset = policy.file_rules(folder) if confined else None
    inherited = [] if ruleset is None else [_closing(stack, ruleset)]
    reader, writer = os.pipe()
    _closing(stack, reader)
    token = os.urandom(16).hex().encode()
    output, errors = scratch_file(stack, b""), scratch_file(stack, b"")
    with ExitStack() as handed_over:
        inherited.append(_closing(handed_over, writer))
        orders = scratch_file(handed_over, _orders(job, ruleset, writer, token))
        process = subprocess.Popen(
            # As -I, except that our own PYTHONHASHSEED is read.
            [
                os.path.realpath(sys.executable),
                "-PSsBXutf8",
                Path(__file__).with_name("child.py"),
                str(orders.fileno()),
            ],
            stdin=scratch_file(handed_over, job.stdin.encode(errors="replace")),
            stdout=output,
            stderr=errors,
            cwd=folder,
            env=_environment(),
            pass_fds=[*inherited, orders.fileno()],
            process_group=0,
        )
        stack.callback(_stop, process)
        _lower_priority(process.pid)
    report = bytearray()
    stopped = _watch(process, reader, report, job.cpu_s, functools.partial(_excess, process.pid, folder, output))
    outcome = stopped or _conclude(bytes(report).split(token)[1:], process.returncode, job.cpu_s, errors)
    return outcome._replace(output=_contents(output))


def _orders(job: _Job, ruleset: int | None, report: int, token: bytes) -> bytes:
    kernel_limits = {
        "RLIMIT_AS": limits.MEMORY_BYTES,
        "RLIMIT_CPU": math.ceil(job.cpu_s) + 3,  # Holds even if the parent is stopped.
        "RLIMIT_FSIZE": limits.FILE_BYTES,
        "RLIMIT_NOFILE": limits.OPEN_FILES,
        "RLIMIT_CORE": 0,
    }
    confinement = {"ruleset": ruleset, "call_filter": b"" if ruleset is None else policy.call_filter()}
    process = {"parent": os.getpid(), "limits": kernel_limits}
    return marshal.dumps({**job._asdict(), **confinement, **process, "report": report, "token": token})


def _lower_priority(pid: int) -> None:
    """From here, so that even the interpreter's start gives way to the threads that time requests."""
    with suppress(ProcessLookupError):
        os.setpriority(os.PRIO_PROCESS, pid, os.getpriority(os.PRIO_PROCESS, 0) + limits.NICENESS)


def _environment() -> dict[str, str]:
    """What the interpreter needs to start; the child empties it before the program runs."""
    # A fixed seed makes the order of sets, and so the verdict, repeatable.
    # With an arena for each thread, malloc would use up the address space.
    settings = {"PYTHONHASHSEED": "0", "MALLOC_ARENA_MAX": "1", "TZ": "UTC"}
    return settings | {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}


def _watch(
    process: subprocess.Popen[bytes], reader: int, report: bytearray, cpu_s: float, excess: Callable[[], str | None]
) -> Outcome | None:
    """Collects the report until the process ends, or returns why it must be stopped."""
    stopwatch = Stopwatch(cpu_s)
    while _is_running(process, reader, report):
        if not stopwatch.is_due():
            continue
        states = limits.thread_states(process.pid)
        if len(states) > limits.THREADS:
            return Outcome("limit", f"started more than {limits.THREADS} threads")
        # The child's own timer comes a second sooner, unless the program has stopped it.
        if late := stopwatch.overtime(limits.cpu_seconds(process.pid) - 1, asleep=set(states) <= {"S"}):
            return late
        if limit := excess():
            return Outcome("limit", limit)
    return Outcome("limit", limit) if (limit := excess()) else None


def _is_running(process: subprocess.Popen[bytes], reader: int, report: bytearray) -> bool:
    """Waits a moment for more of the report."""
    with selectors.PollSelector() as selector:
        selector.register(reader, selectors.EVENT_READ)
        ended = process.poll() is not None
        chunk = os.read(reader, _REPORT_BYTES) if selector.select(0 if ended else WATCH_INTERVAL_S) else None
    report += (chunk or b"")[: _REPORT_BYTES - len(report)]
    if chunk == b"":
        with suppress(subprocess.TimeoutExpired):
            process.wait(WATCH_INTERVAL_S)
    return not ended


def _excess(pid: int, folder: str, output: IO[bytes]) -> str | None:
    if os.fstat(output.fileno()).st_size > limits.OUTPUT_BYTES:
        return limits.TOO_MUCH_OUTPUT
    if limits.exceeds_disk(pid, folder):
        return f"wrote more than {limits.DISK_BYTES // limits.MIB} MiB or {limits.FILES:,} files to disk"
    return None


def _conclude(reports: list[bytes], status: int, cpu_s: float, errors: IO[bytes]) -> Outcome:
    """The child reports once when it is confined, and again when the program has ended."""
    if not reports:
        cause = _contents(errors).strip().rpartition("\n")[2] or f"status {status}"
        return Outcome("unavailable" if status > 0 else "interrupted", f"the process did not start: {cause}")
    word, _, detail = reports[1].decode(errors="replace").partition(" ") if len(reports) > 1 else ("", "", "")
    if word == "finished":
        return Outcome("finished")
    if word == "raised":
        return Outcome("raised", detail)
    if word == "memory":
        return Outcome("limit", limits.TOO_MUCH_MEMORY)
    if status in (-signal.SIGPROF, -signal.SIGXCPU):
        return Outcome("limit", _TIMED_OUT.format(cpu_s))
    if status in (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP):
        return Outcome("interrupted", "something outside the sandbox ended the process")
    return Outcome("exited", str(status)) if status >= 0 else Outcome("crashed", signal.strsignal(-status) or "")


def scratch_file(stack: ExitStack, data: bytes) -> IO[bytes]:
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file


def _contents(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(limits.OUTPUT_BYTES).decode(errors="replace")


def _closing(stack: ExitStack, descriptor: int) -> int:
    stack.callback(os.close, descriptor)
    return descriptor


def _stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def remove_folder(folder: str) -> None:
    try:
        os.rmdir(folder)
    except OSError:  # shutil.rmtree recurses, so deep nesting would defeat it.
        subprocess.run(["rm", "-rf", "--", folder], env={"PATH": os.defpath}, capture_output=True, check=False)
