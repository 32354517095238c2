"""What confined code may use, and the readings that enforce what the kernel cannot."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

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


class Usage(NamedTuple):
    """Of all a command's processes together."""

    cpu_s: float = 0.0
    memory_bytes: int = 0
    threads: int = 0
    asleep: bool = True
    disk_bytes: int = 0
    files: int = 0


def usage(proc: Path, disks: Iterable[Path]) -> Usage:
    """`proc` is the /proc of the command's namespace, and `disks` are the file systems that only it writes to."""
    ticks, memory_kib, states = 0, 0, []
    for pid in map(int, filter(str.isdigit, os.listdir(proc))):
        ticks += sum(map(int, stat_fields(f"{proc}/{pid}")[11:15]))  # Its own, and those of its ended children.
        memory_kib += sum(
            map(int, re.findall(r"(?m)^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", read(f"{proc}/{pid}/status")))
        )
        states += thread_states(pid, str(proc), PROCESSES)
    filled = [os.statvfs(disk) for disk in disks]
    return Usage(
        cpu_s=ticks / os.sysconf("SC_CLK_TCK"),
        memory_bytes=memory_kib * 1024,
        threads=len(states),
        asleep={"R", "D"}.isdisjoint(states),
        disk_bytes=sum((disk.f_blocks - disk.f_bfree) * disk.f_frsize for disk in filled),
        files=sum(disk.f_files - disk.f_ffree for disk in filled),
    )


def exceeds_disk(pid: int, folder: str) -> bool:
    return _bytes_written(pid) > DISK_BYTES or _is_overfull(folder)


def thread_states(pid: int, proc: str = "/proc", limit: int = THREADS) -> list[str]:
    """The kernel's letter for each thread, such as S for asleep. Empty where there is no /proc."""
    try:
        threads = os.listdir(f"{proc}/{pid}/task")[: limit + 1]
    except OSError:
        return []
    return ["".join(stat_fields(f"{proc}/{pid}/task/{thread}")[:1]) for thread in threads]


def stat_fields(process: str) -> list[str]:
    """Those after its name, which begin with its state. Empty if it has gone."""
    return read(f"{process}/stat").rpartition(") ")[2].split()


def cpu_seconds(pid: int) -> float:
    user_and_system = stat_fields(f"/proc/{pid}")[11:13]
    return sum(map(int, user_and_system)) / os.sysconf("SC_CLK_TCK")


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
