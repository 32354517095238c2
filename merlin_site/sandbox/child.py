"""The script that confines its own process, runs one program and reports how it ended.

It runs without site-packages, and imports little so that it starts quickly.
"""

import _thread
import builtins
import marshal
import os
import resource
import signal
import sys
import types

_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 22, 38
_SECCOMP_MODE_FILTER = 2
_CAPABILITY_VERSION_3 = 0x20080522
_LANDLOCK_RESTRICT_SELF = 446  # The same on every architecture but Alpha and MIPS.
_THREAD_STACK_BYTES = 4 * 2**20


def _confine(ruleset: int | None, call_filter: bytes, parent: int) -> None:
    """Without a ruleset, only ties this process's life to its parent's."""
    import ctypes

    class Program(ctypes.Structure):
        _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))

    libc = ctypes.CDLL(None, use_errno=True)

    def call(name: str, *arguments: object) -> None:
        if libc[name](*(ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)) != 0:
            raise OSError(f"{name} failed: {os.strerror(ctypes.get_errno())}")

    call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    if os.getppid() != parent:
        raise OSError("the parent has ended")
    if ruleset is None:
        return
    call("capset", (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)())
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("syscall", _LANDLOCK_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    program = Program(len(call_filter) // 8, call_filter)
    call("prctl", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.byref(program), 0, 0)


def _limit(limits: dict[str, int]) -> None:
    for name, wanted in limits.items():
        if name == "RLIMIT_AS" and sys.platform == "darwin":  # macOS refuses to set it.
            continue
        ceiling = resource.getrlimit(getattr(resource, name))[1]
        value = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
        resource.setrlimit(getattr(resource, name), (value, value))
    os.umask(0o077)
    _thread.stack_size(_THREAD_STACK_BYTES)


def _run(source: str | types.CodeType, variables: dict[str, object], cpu_s: float) -> bytes:
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, cpu_s)
    try:
        exec(source, {"__name__": "__main__", **variables})
    except MemoryError:
        return b"memory "
    except BaseException as error:
        return f"raised {type(error).__name__}: {str(error)[:1000]}".encode(errors="replace")
    return b"finished "


def main() -> None:
    with open(int(sys.argv[1]), "rb") as file:
        job = marshal.load(file)
    _limit(job["limits"])
    if sys.platform == "linux":
        _confine(job["ruleset"], job["call_filter"], job["parent"])
    os.environ.clear()
    sys.argv[:] = ["main.py"]
    vars(builtins).update(exit=sys.exit, quit=sys.exit)  # The site module would have added these.

    # The program is not given the token, so nothing that it prints or writes passes for this report.
    write, leave, report, token = os.write, os._exit, job["report"], job["token"]
    write(report, token)
    ending = _run(job["source"], job["variables"], job["cpu_s"])
    try:
        sys.stdout.flush()
    finally:
        write(report, token + ending)
        leave(0)


if __name__ == "__main__":
    main()
