"""What a confined command sees and may do, as bubblewrap's arguments."""

import errno
import functools
import glob
import os
import shutil
import socket
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from merlin_site.sandbox import limits, policy, toolchains
from merlin_site.sandbox.dependencies import Loan

WORKSPACE = "/workspace"
WRITABLE = (WORKSPACE, "/tmp", "/dev/shm")
ENVIRONMENT = {
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "NO_COLOR": "1",
    "CARGO_NET_OFFLINE": "true",
    # Every build starts afresh and none is debugged, so these two would only double its time.
    "CARGO_INCREMENTAL": "0",
    "CARGO_PROFILE_DEV_DEBUG": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
}

_PROGRAMS = "/toolchains"
PATH = f"{_PROGRAMS}:/usr/local/bin:/usr/bin:/bin"
_USUAL = (*toolchains.TRIALS, "rustdoc")
# Not all of /usr, since /usr/src and /usr/local/etc hold people's projects and settings.
_SYSTEM = (
    *(f"{top}/{part}" for top in ("", "/usr", "/usr/local") for part in ("bin", "sbin", "lib", "lib32", "lib64")),
    *(f"{top}/{part}" for top in ("/usr", "/usr/local") for part in ("libexec", "include", "share")),
    *("/nix/store", "/etc/alternatives", "/etc/ld.so.cache", *glob.glob("/etc/java*")),
)
_REFUSED_CALLS = (
    *("unshare", "setns"),  # In a namespace of its own, it could mount a disk of any size.
    *("memfd_create", "memfd_secret", "shmget", "msgget", "semget"),  # These hold memory that no process shows.
    *("add_key", "keyctl", "request_key"),  # The user's keyring is inherited.
    *("ptrace", "process_vm_writev", "io_uring_setup", "bpf", "perf_event_open", "userfaultfd"),
)
_CLONE_NEWUSER = 0x10000000
_FIRST_SPARE_USER = 2**30


def program() -> str:
    if not (bwrap := shutil.which("bwrap")):
        raise policy.UnavailableError("bubblewrap is missing; install the package bubblewrap")
    return bwrap


def refusal(said: bytes) -> str:
    """The message for a bubblewrap that printed this and did not start."""
    cause = said.decode(errors="replace").strip().removeprefix("bwrap: ")[:80]
    return (
        f"bubblewrap did not start ({cause}); it needs version 0.8 or later, and user namespaces, "
        'which Ubuntu allows after "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"'
    )


def stand_in_user() -> int | None:
    """Whom root's commands run as. Root itself ignores the limit on processes, and owns the devices in /dev.

    Each thread has its own, so that one command cannot use up the processes of another.
    """
    is_root = os.geteuid() == 0 and limits.read("/proc/self/uid_map").split() == ["0", "0", str(2**32 - 1)]
    return _FIRST_SPARE_USER + threading.get_native_id() if is_root else None


def arguments(programs: Iterable[str], loan: Loan, user: int | None, *, info: int, call_filter: int) -> list[str]:
    """They end where the command begins. `info` and `call_filter` are descriptors."""
    line = [program(), "--die-with-parent", "--new-session", "--as-pid-1", "--cap-drop", "ALL"]
    line += ["--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try"]
    line += ["--unshare-user"] if user is None else ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
    line += ["--hostname", "sandbox", "--info-fd", str(info), "--seccomp", str(call_filter)]
    line += ["--proc", "/proc", "--dev", "/dev"]
    for folder in WRITABLE:  # A little over the limit, so that a reading can show that it was passed.
        line += ["--perms", "1777", "--size", str(limits.COMMAND_DISK_BYTES + limits.MIB), "--tmpfs", folder]
    line += [*_read_only(programs, loan), "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORKSPACE]
    # This shell is the first process. It keeps its user, or the kernel would not end it when merlin ends.
    line += ["--", "sh", "-c", '"$@"; exit', "sh"]
    if user is not None:
        line += ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", "--inh-caps=-all"]
    # merlin enforces the stated limits by watching. These, at twice as much, hold between two of its readings.
    line += ["prlimit", f"--nproc={2 * limits.PROCESSES}", f"--data={2 * limits.MEMORY_BYTES}", "--core=0"]
    return [*line, "--nofile=1024", "nice", "-n", str(limits.NICENESS)]


def _read_only(programs: Iterable[str], loan: Loan) -> Iterator[str]:
    found = {name: chain for name in (*_USUAL, *programs) if (chain := toolchains.find(name))}
    visible: list[Path] = []
    for path in (*map(Path, _SYSTEM), *sorted({path for chain in found.values() for path in chain.needs})):
        if path.exists() and not any(map(path.is_relative_to, visible)):
            visible.append(path)
            yield from ("--dir", str(path.parent), "--ro-bind", str(path), str(path))
    yield from loan.arguments()
    visible += [folder for folder, _ in loan.folders]
    for name, chain in found.items():
        yield from ("--dir", _PROGRAMS, "--symlink", str(chain.program), f"{_PROGRAMS}/{name}")
    # An installed merlin holds the built-in suites, with their hidden files.
    merlin = Path(__file__).resolve().parents[1]
    # Python's packages differ from one machine to the next, so they show only as part of a toolchain that was named.
    packages = toolchains.python_packages()
    is_named = any(packages.is_relative_to(path) for name in found.keys() - _USUAL for path in found[name].needs)
    is_lent = any(packages.is_relative_to(folder) for folder, _ in loan.folders)
    for path in (merlin,) if is_named or is_lent else (merlin, packages):
        if path.exists() and any(map(path.is_relative_to, visible)):
            yield from ("--tmpfs", str(path), "--remount-ro", str(path))


@functools.cache
def call_filter() -> bytes:
    """A seccomp program that refuses what namespaces leave open."""
    if sys.platform != "linux":
        raise policy.UnavailableError("confinement needs Linux")
    seccomp = policy.libseccomp()
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    # Told that a call does not exist, a program falls back to an older one. A filter cannot read clone3's flags.
    for name in (*_REFUSED_CALLS, "clone3"):
        if seccomp.resolve_syscall(seccomp.system_arch(), name) >= 0:
            rules.add_rule(seccomp.ERRNO(errno.ENOSYS), name)
    refused = seccomp.ERRNO(errno.EPERM)
    rules.add_rule(refused, "clone", seccomp.Arg(policy.CLONE_FLAGS, seccomp.MASKED_EQ, _CLONE_NEWUSER, _CLONE_NEWUSER))
    # A virtual machine's sockets to its host belong to no network namespace.
    rules.add_rule(refused, "socket", seccomp.Arg(0, seccomp.MASKED_EQ, 2**32 - 1, socket.AF_VSOCK))
    return policy.compiled(rules)
