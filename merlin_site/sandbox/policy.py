"""The files and system calls that confined code may use. They are compiled here, and the child applies them."""

import ctypes
import errno
import functools
import mmap
import os
import platform
import socket
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

_SYSTEM_FILES = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/nix/store", "/usr/share/zoneinfo"),
    *("/etc/ld.so.cache", "/dev/urandom"),
)
# Every architecture's names; those that this one lacks are passed over.
_CALLS = """
    read readv pread64 write writev pwrite64 lseek _llseek close dup dup2 dup3 pipe pipe2 fsync fdatasync
    stat stat64 lstat lstat64 fstat fstat64 newfstatat fstatat64 statx access faccessat faccessat2
    getdents getdents64 getcwd chdir fchdir readlink readlinkat
    unlink unlinkat rmdir rename renameat renameat2 ftruncate ftruncate64
    brk munmap mremap mprotect madvise membarrier
    futex futex_time64 set_robust_list set_tid_address rseq sched_yield sched_getaffinity
    rt_sigaction rt_sigprocmask rt_sigreturn sigreturn sigaltstack restart_syscall pause alarm getitimer setitimer
    clock_gettime clock_gettime64 clock_getres clock_getres_time64 gettimeofday time times getrusage getrlimit
    nanosleep clock_nanosleep clock_nanosleep_time64
    poll ppoll ppoll_time64 select _newselect pselect6 pselect6_time64
    epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
    send sendto recv recvfrom getsockname getpeername getsockopt shutdown
    getpid getppid gettid getuid geteuid getgid getegid getuid32 geteuid32 getgid32 getegid32
    getrandom uname sysinfo exit exit_group
"""
CLONE_FLAGS = 1 if platform.machine().startswith("s390") else 0
"""Which of clone's arguments holds its flags."""
_CLONE_THREAD = 0x10000
_SOCKET_TYPE_MASK = 0xF

# Which argument, which of its bits, and what they must be.
_Condition = tuple[int, int, int]
_ALL_BITS = 2**64 - 1
_INT_BITS = 2**32 - 1


class UnavailableError(Exception):
    """This machine cannot confine code. The message says why."""


def file_rules(folder: str) -> int:
    """A Landlock ruleset, as a descriptor that the caller closes."""
    if sys.platform != "linux":
        raise UnavailableError("confinement needs Linux")
    from landlock import FSAccess, Ruleset

    ctypes.set_errno(0)  # The binding takes any leftover errno for a failure.
    try:
        ruleset = Ruleset()
    except (OSError, ValueError) as error:
        raise UnavailableError("the kernel has no Landlock; it needs Linux 5.13+ with Landlock enabled") from error
    descriptor: int = ruleset._fd
    refused = FSAccess.EXECUTE | FSAccess.MAKE_CHAR | FSAccess.MAKE_BLOCK | FSAccess.MAKE_SOCK | FSAccess.MAKE_SYM
    # The base installation's libraries, since the child runs outside any virtual environment.
    python = {os.path.join(prefix, sys.platlibdir) for prefix in (sys.base_prefix, sys.base_exec_prefix)}
    try:
        for path in filter(os.path.exists, (*python, *_SYSTEM_FILES)):
            ruleset.allow(path, rules=FSAccess.READ_FILE | (FSAccess.READ_DIR if os.path.isdir(path) else 0))
        ruleset.allow(os.devnull, rules=FSAccess.READ_FILE | FSAccess.WRITE_FILE)
        ruleset.allow(folder, rules=FSAccess.all() & ~refused)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def libseccomp() -> Any:
    try:
        import pyseccomp
    except (ImportError, OSError, RuntimeError, AttributeError) as error:
        raise UnavailableError("libseccomp is missing; install it (the package libseccomp2 or libseccomp)") from error
    return pyseccomp


@functools.cache
def call_filter() -> bytes:
    """A seccomp program that fails every call outside the allow-list with EPERM."""
    seccomp = libseccomp()
    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    for name, conditions in _allowed_calls():
        if seccomp.resolve_syscall(seccomp.system_arch(), name) >= 0:
            arguments = (seccomp.Arg(index, seccomp.MASKED_EQ, mask, value) for index, mask, value in conditions)
            rules.add_rule(seccomp.ALLOW, name, *arguments)
    # A filter cannot read clone3's flags. Told that it does not exist, libc falls back to clone.
    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")
    return compiled(rules)


def compiled(rules: Any) -> bytes:
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()


def _allowed_calls() -> Iterator[tuple[str, list[_Condition]]]:
    import fcntl
    import resource
    import termios

    yield from ((name, []) for name in _CALLS.split())
    yield "clone", [(CLONE_FLAGS, _CLONE_THREAD, _CLONE_THREAD)]
    # asyncio needs a pair. A datagram pair could send to any socket on the machine.
    yield "socketpair", [(0, _INT_BITS, socket.AF_UNIX), (1, _SOCKET_TYPE_MASK, socket.SOCK_STREAM)]
    # A shared mapping can hold memory and disk that no limit counts.
    yield from ((name, [(3, mmap.MAP_SHARED, 0)]) for name in ("mmap", "mmap2"))
    # Before ABI 3, Landlock lets a file that is opened for reading be truncated.
    for name, flags in (("open", 1), ("openat", 2)):
        yield name, [(flags, os.O_TRUNC, 0)]
        yield from ((name, [(flags, os.O_ACCMODE, mode)]) for mode in (os.O_WRONLY, os.O_RDWR))
    # The parent must be able to measure and remove every folder.
    yield from ((name, [(mode, 0o700, 0o700)]) for name, mode in (("mkdir", 1), ("mkdirat", 2)))
    # Limits can be read; only that of the stack can be set.
    yield "prlimit64", [(0, _INT_BITS, 0), (2, _ALL_BITS, 0)]
    yield "prlimit64", [(0, _INT_BITS, 0), (1, _INT_BITS, resource.RLIMIT_STACK)]
    # Not F_SETOWN or FIOSETOWN, which send signals to other processes.
    for command in ("DUPFD", "DUPFD_CLOEXEC", "GETFD", "SETFD", "GETFL", "SETFL", "GETLK", "SETLK", "SETLKW"):
        yield from ((name, [(1, _INT_BITS, getattr(fcntl, f"F_{command}"))]) for name in ("fcntl", "fcntl64"))
    for request in (termios.FIONBIO, termios.FIONREAD, termios.FIOCLEX, termios.FIONCLEX, termios.TCGETS):
        yield "ioctl", [(1, _INT_BITS, request)]
