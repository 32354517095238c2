"""Runs Python in a confined process, and says how it ended."""

import functools
import marshal
import math
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from types import CodeType
from typing import IO

from merlin_site.sandbox import limits, policy, supervisor
from merlin_site.sandbox.supervisor import Outcome, closing, scratch_file

_CHILD = Path(__file__).with_name("child.py")


@functools.cache
def unavailable_reason() -> str | None:
    """Why code cannot be confined here, found by trying."""
    outcome = run_python("")
    return None if outcome.ending == "finished" else outcome.detail


def run_python(
    source: str | CodeType,
    *,
    variables: Mapping[str, object] | None = None,
    stdin: str = "",
    cpu_s: float = 10.0,
    confined: bool = True,
) -> Outcome:
    """Runs `source` with these global `variables`."""
    if os.name != "posix":
        return supervisor.NOT_POSIX
    try:
        with ExitStack() as stack:
            return _run(source, dict(variables or {}), stdin, cpu_s, confined, stack)
    except (policy.UnavailableError, OSError) as error:
        return supervisor.not_run(error)


def _run(
    source: str | CodeType, variables: object, stdin: str, cpu_s: float, confined: bool, stack: ExitStack
) -> Outcome:
    folder = supervisor.scratch_folder(stack)
    ruleset = policy.file_rules(folder) if confined else None
    inherited = [] if ruleset is None else [closing(stack, ruleset)]
    reader, writer = os.pipe()
    closing(stack, reader)
    token = os.urandom(16).hex().encode()
    output, errors = scratch_file(stack), scratch_file(stack)
    with ExitStack() as handed_over:
        inherited.append(closing(handed_over, writer))
        job = {"source": source, "variables": variables, "cpu_s": cpu_s, "report": writer, "token": token}
        orders = scratch_file(handed_over, marshal.dumps(job | _confinement(ruleset, cpu_s)))
        process = subprocess.Popen(
            # As -I, except that our own PYTHONHASHSEED is read.
            [os.path.realpath(sys.executable), "-PSsBXutf8", _CHILD, str(orders.fileno())],
            stdin=scratch_file(handed_over, stdin.encode(errors="replace")),
            stdout=output,
            stderr=errors,
            cwd=folder,
            env=_environment(),
            pass_fds=[*inherited, orders.fileno()],
            process_group=0,
        )
        stack.callback(_stop, process)
        _lower_priority(process.pid)
    measure = functools.partial(limits.python_usage, process.pid, folder, output)
    stopped, report = supervisor.watch(process, reader, cpu_s, measure)
    outcome = stopped or _conclude(report.split(token)[1:], process.returncode, cpu_s, errors)
    return outcome._replace(output=_contents(output))


def _confinement(ruleset: int | None, cpu_s: float) -> dict[str, object]:
    kernel_limits = {
        "RLIMIT_AS": limits.MEMORY_BYTES,
        "RLIMIT_CPU": math.ceil(cpu_s) + 3,  # Holds even if the parent is stopped.
        "RLIMIT_FSIZE": limits.FILE_BYTES,
        "RLIMIT_NOFILE": limits.OPEN_FILES,
        "RLIMIT_CORE": 0,
    }
    call_filter = b"" if ruleset is None else policy.call_filter()
    return {"ruleset": ruleset, "call_filter": call_filter, "parent": os.getpid(), "limits": kernel_limits}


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


def _conclude(reports: list[bytes], status: int, cpu_s: float, errors: IO[bytes]) -> Outcome:
    """The child reports once when it is confined, and again when the program has ended."""
    if not reports:
        cause = _contents(errors).strip().rpartition("\n")[2] or f"status {status}"
        return Outcome("unavailable" if status > 0 else "interrupted", f"the process did not start: {cause}")
    ending = reports[1].decode(errors="replace") if len(reports) > 1 else ""
    word, _, detail = ending.partition(" ")
    if word == "finished":
        return Outcome("finished")
    if word == "raised":
        return Outcome("raised", detail)
    if word == "memory":
        return Outcome("limit", limits.TOO_MUCH_MEMORY)
    if status in (-signal.SIGPROF, -signal.SIGXCPU):
        return supervisor.out_of_cpu_time(cpu_s)
    return Outcome("exited", str(status)) if status >= 0 else Outcome("crashed", signal.strsignal(-status) or "")


def _contents(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(limits.OUTPUT_BYTES).decode(errors="replace")


def _stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        supervisor.kill_group(process)
        process.wait()
