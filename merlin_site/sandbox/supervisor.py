"""Watches running code, whichever way it is confined, and stops it at its limits."""

import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import IO, Literal, NamedTuple

from merlin_site.sandbox import limits, policy

Ending = Literal["finished", "raised", "exited", "crashed", "limit", "unavailable", "interrupted"]

_WATCH_INTERVAL_S = 0.02
_LONGEST_COUNTED_GAP_S = 0.25  # A longer one means that merlin itself was suspended.


class Outcome(NamedTuple):
    ending: Ending
    """`unavailable` and `interrupted` are the machine's doing, and say nothing about the program."""
    detail: str = ""
    """The exception, exit status, signal, limit or cause."""
    output: str = ""


NOT_POSIX = Outcome("unavailable", "running code needs Linux or macOS; on Windows, use WSL2")


def watch(
    process: subprocess.Popen[bytes], pipe: int, cpu_s: float, measure: Callable[[], limits.Usage]
) -> tuple[Outcome | None, bytes]:
    """Until the process ends or must be stopped. Gives any outcome that is not its own doing, and what `pipe` gave.

    Waiting for a core is not sleeping, so a busy machine fails nobody.
    """
    received, asleep_s = bytearray(), 0.0
    started = checked = time.monotonic()
    while _receive(process, pipe, received):
        if len(received) > limits.OUTPUT_BYTES:
            return Outcome("limit", limits.TOO_MUCH_OUTPUT), bytes(received[: limits.OUTPUT_BYTES])
        if (gap_s := time.monotonic() - checked) < _WATCH_INTERVAL_S:
            continue
        checked += gap_s
        usage = measure()
        if usage.asleep:
            asleep_s += min(gap_s, _LONGEST_COUNTED_GAP_S)
        if stopped := _past_a_limit(usage, cpu_s, asleep_s, checked - started):
            return stopped, bytes(received)
    if excess := measure().excess:
        return Outcome("limit", excess), bytes(received)
    if -process.returncode in (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP):
        return Outcome("interrupted", "something outside the sandbox ended the process"), bytes(received)
    return None, bytes(received)


def _receive(process: subprocess.Popen[bytes], pipe: int, received: bytearray) -> bool:
    """Waits a moment for more, and says whether any may follow."""
    with selectors.PollSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        ended = process.poll() is not None
        chunk = os.read(pipe, 2**16) if selector.select(0 if ended else _WATCH_INTERVAL_S) else None
    received += chunk or b""
    if chunk == b"":
        with suppress(subprocess.TimeoutExpired):
            process.wait(_WATCH_INTERVAL_S)
    return bool(chunk) or not ended


def _past_a_limit(usage: limits.Usage, cpu_s: float, asleep_s: float, elapsed_s: float) -> Outcome | None:
    if usage.excess:
        return Outcome("limit", usage.excess)
    if usage.cpu_s > cpu_s:
        return out_of_cpu_time(cpu_s)
    if asleep_s > (allowed_s := 2 * cpu_s + 1):
        return Outcome("limit", f"timed out after sleeping or waiting for {allowed_s:g} s")
    if elapsed_s > 60 * cpu_s + 60:
        return Outcome("interrupted", "the machine was too busy to run it")
    return None


def out_of_cpu_time(cpu_s: float) -> Outcome:
    return Outcome("limit", f"timed out after {cpu_s:g} s of CPU time")


def not_run(error: policy.UnavailableError | OSError) -> Outcome:
    if isinstance(error, OSError):
        return Outcome("interrupted", f"the process could not be run: {error.strerror}")
    return Outcome("unavailable", str(error))


def kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def closing(stack: ExitStack, descriptor: int) -> int:
    stack.callback(os.close, descriptor)
    return descriptor


def scratch_file(stack: ExitStack, data: bytes = b"") -> IO[bytes]:
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file


def scratch_folder(stack: ExitStack) -> str:
    folder = tempfile.mkdtemp(prefix="merlin-sandbox-")
    stack.callback(_remove, folder)
    return folder


def _remove(folder: str) -> None:
    try:
        os.rmdir(folder)
    except OSError:  # shutil.rmtree recurses, so deep nesting would defeat it.
        subprocess.run(["rm", "-rf", "--", folder], env={"PATH": os.defpath}, capture_output=True, check=False)
