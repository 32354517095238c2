"""What confined code may use, and the readings that enforce what the kernel cannot."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO, NamedTuple

MIB = 2**20
MEMORY_BYTES = 1024 * MIB
OUTPUT_BYTES = 8 * MIB
FILE_BYTES = 16 * MIB
DISK_BYTES = 64 * MIB
FILES = 1000
OPEN_FILES = 64
THREADS = 200
NICENESS = 10
# A command may start processes, and a compiler needs more room than a script.
PROCESSES = 256
COMMAND_DISK_BYTES = 256 * MIB
COMMAND_FILES = 10_000

TOO_MUCH_MEMORY = f"used more than {MEMORY_BYTES // MIB:,} MiB of memory"
TOO_MUCH_OUTPUT = f"printed more than {OUTPUT_BYTES // MIB} MiB of output"
_RUNNING = {"R", "D"}  # On a core, waiting for one, or waiting for the disk. A stopped thread is asleep.
_MEMORY_KIB = re.compile(r"(?m)^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)")


class Usage(NamedTuple):
    cpu_s: float = 0.0
    asleep: bool = True
    excess: str | None = None
    """Which limit on memory, threads, disk or output it has passed."""


def command_usage(proc: Path, disks: Iterable[Path]) -> Usage:
    """Of all its processes. `proc` is the /proc of its namespace, and `disks` are the file systems of its own."""
    cpu_s, memory_kib, states = 0.0, 0, []
    for pid in filter(str.isdigit, os.listdir(proc)):
        cpu_s += _cpu_seconds(f"{proc}/{pid}")
        memory_kib += sum(map(int, _MEMORY_KIB.findall(read(f"{proc}/{pid}/status"))))
        states += _thread_states(f"{proc}/{pid}")
    filled = [os.statvfs(disk) for disk in disks]
    disk_bytes = sum((disk.f_blocks - disk.f_bfree) * disk.f_frsize for disk in filled)
    files = sum(disk.f_files - disk.f_ffree for disk in filled)
    excess = None
    if memory_kib * 1024 > MEMORY_BYTES:
        excess = TOO_MUCH_MEMORY
    elif len(states) > PROCESSES:
        excess = f"started more than {PROCESSES} processes and threads"
    elif disk_bytes > COMMAND_DISK_BYTES or files > COMMAND_FILES:
        excess = _too_much_disk(COMMAND_DISK_BYTES, COMMAND_FILES)
    return Usage(cpu_s, _RUNNING.isdisjoint(states), excess)


def python_usage(pid: int, folder: str, output: IO[bytes]) -> Usage:
    states, excess = _thread_states(f"/proc/{pid}"), None
    if len(states) > THREADS:
        excess = f"started more than {THREADS} threads"
    elif os.fstat(output.fileno()).st_size > OUTPUT_BYTES:
        excess = TOO_MUCH_OUTPUT
    elif _bytes_written(pid) > DISK_BYTES or _is_overfull(folder):
        excess = _too_much_disk(DISK_BYTES, FILES)
    # A second is left out, so that the child's own timer comes first unless the program has stopped it.
    return Usage(_cpu_seconds(f"/proc/{pid}") - 1, _RUNNING.isdisjoint(states), excess)


def _too_much_disk(size: int, files: int) -> str:
    return f"wrote more than {size // MIB} MiB or {files:,} files to disk"


def _thread_states(process: str) -> list[str]:
    """The kernel's letter for each thread, as far as just past the limits. Empty where there is no /proc."""
    try:
        threads = os.listdir(f"{process}/task")[: max(THREADS, PROCESSES) + 1]
    except OSError:
        return []
    return [fields[0] for thread in threads if (fields := _stat_fields(f"{process}/task/{thread}"))]


def _cpu_seconds(process: str) -> float:
    """Its own, and those of its ended children."""
    return sum(map(int, _stat_fields(process)[11:15])) / os.sysconf("SC_CLK_TCK")


def _stat_fields(process: str) -> list[str]:
    """Those after its name, which begin with its state. Empty if it has gone."""
    return read(f"{process}/stat").rpartition(") ")[2].split()


def _bytes_written(pid: int) -> int:
    """Unlike the folder's size, this counts files that were deleted but are still open."""
    counters = dict(line.split(": ") for line in read(f"/proc/{pid}/io").splitlines())
    return int(counters.get("wchar", 0))


def _is_overfull(folder: str) -> bool:
    files, size, waiting = 0, 0, [folder]
    while waiting:
        try:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    files, size = files + 1, size + entry.stat(follow_symlinks=False).st_size
                    if files > FILES or size > DISK_BYTES:
                        return True
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:  # Nested too deeply to be measured.
            return True
    return False


def read(path: str) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""
