"""Finds compilers and interpreters on this machine, and the least that must be visible for each to work."""

import functools
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

TRIALS = {
    "rustc": "echo 'fn main() {}' | rustc -o trial - && ./trial",
    "cargo": "cargo init -q --vcs none --name trial && cargo run -q",
    "node": "node -e 0",
    "python": "python -c 'import unittest'",
    "python3": "python3 -c 'import unittest'",
}
"""The programs that need no configuration, each with a command that shows whether it works."""
FIXES = dict.fromkeys(("rustc", "cargo"), "install Rust with cargo, and a C compiler for its linker") | {
    "node": "install Node.js"
}
_SIGNS_OF_A_PROJECT = (".git", ".env", "fledge.toml")


class Toolchain(NamedTuple):
    program: Path
    needs: tuple[Path, ...]
    """What is made visible for it, read-only."""


@functools.cache
def find(name: str) -> Toolchain | None:
    if name in ("python", "python3"):
        return _python()
    if not (found := shutil.which(name)):
        return None
    program = Path(found).resolve()
    # The one on PATH may be rustup's stand-in, which lies beside Cargo's credentials.
    is_rusts = name in ("rustc", "cargo", "rustdoc") or program.name == "rustup"
    if is_rusts and (root := _ask("rustc", "--print", "sysroot")) and (real := Path(root, "bin", name)).exists():
        return Toolchain(real, (real, *(Path(root, part) for part in ("lib", "lib64", "libexec"))))
    if name == "node" and not program.is_relative_to("/usr"):  # A version manager's stand-in, perhaps.
        program = Path(_ask("node", "-p", "process.execPath") or program)
    folder = _installation(program)
    return Toolchain(program, (folder, *pythons_of(folder)) if (folder / "pyvenv.cfg").exists() else (folder,))


def pythons_of(environment: Path) -> list[Path]:
    """A virtual environment links to a Python that lies elsewhere, and perhaps by way of a linked folder."""
    links = [path.readlink() for path in environment.glob("bin/python*") if path.is_symlink()]
    programs = [(environment / "bin/python").resolve(), *(link for link in links if link.is_absolute())]
    # The system's own is visible already.
    return sorted({_installation(path) for path in programs if path.exists() and not path.is_relative_to("/usr")})


def _python() -> Toolchain:
    """The one that runs merlin, outside any virtual environment."""
    program = Path(os.path.realpath(getattr(sys, "_base_executable", sys.executable)))
    prefixes = {os.path.realpath(prefix) for prefix in (sys.base_prefix, sys.base_exec_prefix)}
    return Toolchain(program, (program, *(Path(prefix, sys.platlibdir) for prefix in sorted(prefixes))))


def python_packages() -> Path:
    return Path(sysconfig.get_path("purelib", "posix_prefix", {"base": os.path.realpath(sys.base_prefix)}))


def _installation(program: Path) -> Path:
    """The folder above the program's `bin`. Where that may hold the user's own files, it is only the program."""
    folder, home = program.parent.parent, Path.home().resolve()
    is_shared = home.is_relative_to(folder) or folder in map(Path, ("/usr", "/usr/local", "/opt", "/tmp"))
    is_settings = folder.name.startswith(".") and not (folder / "pyvenv.cfg").exists()  # Such as ~/.local.
    is_project = any(os.path.lexists(folder / sign) for sign in _SIGNS_OF_A_PROJECT)
    return program if program.parent.name != "bin" or is_shared or is_settings or is_project else folder


@functools.cache
def _ask(*command: str) -> str | None:
    """From the root folder, where no project's file can make rustup download a toolchain."""
    try:
        done = subprocess.run(command, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout).strip()
