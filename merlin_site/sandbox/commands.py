"""Runs a shell command on a tree of files under bubblewrap, and reads back what it left."""

import functools
import json
import os
import signal
import subprocess
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, NamedTuple

from merlin_site.sandbox import bubblewrap, limits, policy, supervisor, toolchains
from merlin_site.sandbox.dependencies import Loan
from merlin_site.sandbox.supervisor import Outcome, scratch_file
from merlin_site.system.trees import Reading, TooLargeError, Tree, read_tree, write_tree

SHELL_NAME = "shell"
"""What the command's own shell calls itself in an error, as no script that it starts does."""

_READY = b"ready\n"
# Authors and models write for bash, and a score should not depend on what `sh` is.
_RUN = f'exec "$(command -v bash || echo sh)" -c "$1" {SHELL_NAME} </dev/null'
# It waits while merlin fills the folder. If the machine runs out of memory, the kernel is to end this first.
_WAIT_THEN_RUN = f"echo 1000 >/proc/self/oom_score_adj; echo ready; read _ && {_RUN}"


class Ran(NamedTuple):
    outcome: Outcome
    """A command that ends with status 0 has `finished`. Its output holds both streams."""
    left: Reading | None = None
    """The folder afterwards, if that was asked for and the command kept within its limits."""


class _Started(NamedTuple):
    output: IO[bytes]
    process: subprocess.Popen[bytes]
    folder: Path
    usage: Callable[[], limits.Usage]
    stop: Callable[[], None]


@functools.cache
def unavailable_reason() -> str | None:
    """Why commands cannot be confined here, found by trying."""
    outcome = run_command("true", {}).outcome
    return None if outcome.ending == "finished" else outcome.detail


@functools.cache
def toolchain_fault(name: str, *, confined: bool = True) -> str | None:
    """Why a program cannot be used, with the fix. Where commands cannot run at all, only its absence shows."""
    fix = toolchains.FIXES.get(name, "install it, and put the folder of the program itself on PATH")
    if not toolchains.find(name):
        return f"{name} is missing; {fix}"
    # Not every program knows --version. The statuses 126 and 127 mean that it, or what it stands for, cannot start.
    trial = toolchains.TRIALS.get(name, f"{name} --version; case $? in 126|127) exit 1; esac")
    outcome = run_command(trial, {}, programs=[name], confined=confined).outcome
    if outcome.ending in ("exited", "limit"):
        cause = outcome.output.strip().partition("\n")[0][:100] or outcome.detail
        return f"{name} does not work in the sandbox ({cause}); {fix}"
    return None


def run_command(
    command: str,
    files: Tree,
    *,
    cpu_s: float = 30.0,
    programs: Collection[str] = (),
    loan: Loan | None = None,
    read_back: bool = False,
    confined: bool = True,
) -> Ran:
    """`programs` names further toolchains."""
    if os.name != "posix":
        return Ran(supervisor.NOT_POSIX)
    loan = loan or Loan()
    command = loan.preface + command
    try:
        with ExitStack() as stack:
            if confined:
                started = _start_confined(command, files, programs, loan, stack)
            else:
                started = _start_unconfined(command, files, stack)
            stopped, output = supervisor.watch(started.process, started.output.fileno(), cpu_s, started.usage)
            started.stop()
            status = started.process.returncode
            outcome = stopped or (Outcome("exited", str(status)) if status else Outcome("finished"))
            outcome = outcome._replace(output=output.decode(errors="replace"))
            return _with_files(outcome, started.folder) if read_back else Ran(outcome)
    except (policy.UnavailableError, OSError) as error:
        return Ran(supervisor.not_run(error))


def _start_confined(command: str, files: Tree, programs: Collection[str], loan: Loan, stack: ExitStack) -> _Started:
    call_filter, info = scratch_file(stack, bubblewrap.call_filter()), scratch_file(stack)
    user = bubblewrap.stand_in_user()
    line = bubblewrap.arguments(programs, loan, user, info=info.fileno(), call_filter=call_filter.fileno())
    process = subprocess.Popen(
        [*line, "sh", "-c", _WAIT_THEN_RUN, "sh", command],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd="/",
        env=bubblewrap.ENVIRONMENT | {"HOME": "/tmp", "PATH": bubblewrap.PATH},
        pass_fds=[info.fileno(), call_filter.fileno()],
        process_group=0,
    )
    stack.enter_context(process)
    stack.callback(process.kill)
    assert process.stdin
    assert process.stdout
    if (greeting := process.stdout.readline()) != _READY:
        raise policy.UnavailableError(bubblewrap.refusal(greeting))
    first = json.loads(os.pread(info.fileno(), 4096, 0))["child-pid"]
    # A descriptor keeps a folder readable when the command has ended, and the folder is mounted nowhere.
    proc, *disks = (_held(f"/proc/{first}/root{path}", stack) for path in ("/proc", *bubblewrap.WRITABLE))
    write_tree(files, disks[0], user)
    if user is not None:  # Or it could not open /dev/stdout.
        os.fchown(process.stdout.fileno(), user, user)

    def stop() -> None:
        """bubblewrap ends after its first process, and the kernel lets that end only after all the others."""
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(first, signal.SIGKILL)
            process.wait()

    process.stdin.write(b"\n")
    return _Started(process.stdout, process, disks[0], functools.partial(limits.command_usage, proc, disks), stop)


def _start_unconfined(command: str, files: Tree, stack: ExitStack) -> _Started:
    """Only time and output are limited, and all the time counts as waiting."""
    folder = supervisor.scratch_folder(stack)
    write_tree(files, Path(folder))
    found = filter(None, map(toolchains.find, toolchains.TRIALS))
    path = os.pathsep.join([*(str(chain.program.parent) for chain in found), *os.get_exec_path()])
    process = subprocess.Popen(
        ["sh", "-c", _RUN, "sh", command],
        bufsize=0,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=folder,
        env=bubblewrap.ENVIRONMENT | {"PATH": path, "HOME": str(Path.home())},
        start_new_session=True,
    )
    stop = functools.partial(supervisor.kill_group, process)
    stack.enter_context(process)
    stack.callback(stop)
    assert process.stdout
    return _Started(process.stdout, process, Path(folder), limits.Usage, stop)


def _held(folder: str, stack: ExitStack) -> Path:
    descriptor = supervisor.closing(stack, os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
    return Path(f"/proc/self/fd/{descriptor}")


def _with_files(outcome: Outcome, folder: Path) -> Ran:
    if outcome.ending not in ("finished", "exited"):
        return Ran(outcome)
    try:
        return Ran(outcome, read_tree(folder, max_bytes=limits.COMMAND_DISK_BYTES, max_files=limits.COMMAND_FILES))
    except TooLargeError as error:
        return Ran(Outcome("limit", f"left {error}", outcome.output))
    except PermissionError:
        return Ran(Outcome("limit", "left files that cannot be read", outcome.output))
