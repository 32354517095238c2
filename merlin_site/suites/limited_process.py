"""Does work whose cost a user's file decides in a child process, with limits on its time and memory.

A template or a spreadsheet has too many ways to grow for a check of each. The kernel's limits hold for them all.
"""

import contextlib
import gc
import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NoReturn, TypeVar

T = TypeVar("T")

# Each item earns this much processor time for those after it, so work that is slow at every item ends too.
_EARNED_S = 0.005


class TooCostlyError(Exception):
    """The work went past a limit, which the message names."""


def bounded(work: Callable[[], Iterable[T]], *, cpu_s: float, memory_mib: int) -> Iterator[T]:
    """What `work` yields or raises. No item may take more than `cpu_s`, and a run of slow ones shares that time."""
    if sys.platform == "win32":
        yield from work()
        return
    reading, writing = os.pipe()
    with warnings.catch_warnings(action="ignore"):  # Python warns that other threads may hold locks. It takes none.
        child = os.fork()
    if child == 0:
        os.close(reading)
        _serve(work, writing, cpu_s, memory_mib)
    os.close(writing)
    try:
        with open(reading, "rb") as pipe:
            while (message := _received(pipe)) and message[0] == "item":
                yield message[1]
    finally:
        os.kill(child, signal.SIGKILL)
        ending = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if ending == -signal.SIGPROF and not message:
        raise TooCostlyError(f"takes longer than the limit of {cpu_s:g} s")
    if not message or isinstance(message[1], MemoryError):
        raise TooCostlyError(f"needs more memory than the limit of {memory_mib:,} MiB")
    if message[0] == "error":
        raise message[1]


def _received(pipe: BinaryIO) -> tuple[str, Any] | None:
    try:
        message: tuple[str, Any] = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return None
    return message


def _serve(work: Callable[[], Iterable[object]], writing: int, cpu_s: float, memory_mib: int) -> NoReturn:
    try:
        with open(writing, "wb") as pipe:
            try:
                _confine(cpu_s, memory_mib)
                for item in work():
                    pipe.write(pickle.dumps(("item", item)))
                    pipe.flush()
                    left_s = signal.getitimer(signal.ITIMER_PROF)[0]
                    signal.setitimer(signal.ITIMER_PROF, min(cpu_s, left_s + _EARNED_S))
                pipe.write(pickle.dumps(("end", None)))
            except Exception as error:
                pipe.write(pickle.dumps(("error", error.with_traceback(None))))
    finally:
        os._exit(0)


def _confine(cpu_s: float, memory_mib: int) -> None:
    import resource

    gc.freeze()  # Collecting the parent's objects would be charged to the work.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # A library that runs out of memory prints its own last words.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError, ValueError):  # Only Linux has this file, and a lower limit may be set already.
        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + memory_mib * 2**20,) * 2)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, cpu_s)
