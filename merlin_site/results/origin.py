"""Which machine and which commit a record comes from."""

import os
import platform
import re
from pathlib import Path

from merlin_site import __version__
from merlin_site.errors import UserError
from merlin_site.results.records import Machine, Tool
from merlin_site.system.git import Git


def machine_name() -> str:
    return os.environ.get("MERLIN_MACHINE", "").strip() or platform.node()


def this_machine() -> Machine:
    """Without the GPU and the server, which only a run knows."""
    cpuinfo = Path("/proc/cpuinfo")
    cpu = re.search(r"(?m)^model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return Machine(
        name=machine_name(),
        os=f"{platform.system()} {platform.machine()}",
        cpu=cpu[1] if cpu else None,
        cores=os.cpu_count(),
        memory_bytes=os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else None,
    )


def this_tool(root: Path) -> Tool:
    try:
        return Tool(version=__version__, commit=Git(root).run("rev-parse", "HEAD"))
    except (OSError, UserError):
        return Tool(version=__version__)
