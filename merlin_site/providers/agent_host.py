"""The script that runs the user's agent, and ends everything that the agent started.

Its arguments are the files for the agent's three streams, and then the command. Its own input is a pipe from merlin,
which closes when merlin wants the agent stopped or has itself ended. It prints the exit status and the seconds taken.
"""

import contextlib
import ctypes
import glob
import os
import signal
import subprocess
import sys
import threading
import time

_PR_SET_CHILD_SUBREAPER = 36


def _stop(group: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def _stop_when_told(group: int) -> None:
    os.read(0, 1)
    _stop(group)


def _children() -> list[int]:
    found = []
    for path in glob.glob("/proc/[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError), open(path, "rb") as file:
            if int(file.read().rpartition(b") ")[2].split()[1]) == os.getpid():
                found.append(int(path.split("/")[2]))
    return found


def _end_orphans() -> None:
    """A process that left the agent's group becomes this one's child when its parent ends."""
    with contextlib.suppress(PermissionError):  # One that became another user cannot be ended.
        while orphans := _children():
            for pid in orphans:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def main(prompt: str, reply: str, log: str, *command: str) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    with open(prompt, "rb") as stdin, open(reply, "ab") as stdout, open(log, "ab") as stderr:
        started = time.perf_counter()
        agent = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True)
    threading.Thread(target=_stop_when_told, args=[agent.pid], daemon=True).start()
    status, seconds = agent.wait(), time.perf_counter() - started
    _stop(agent.pid)
    _end_orphans()
    print(status, seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
