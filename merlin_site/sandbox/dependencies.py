"""Lends a command the packages that are installed for a project, without any installed copy of the project itself."""

import glob
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from merlin_site.sandbox import toolchains
from merlin_site.system.trees import Tree

KINDS = "a virtual environment, node_modules, Cargo's registry or git folder, or Go's module cache"
CARGO_HOME = "/tmp/.cargo"
# The workspace's own code comes before any that is installed. Cargo's usual build would soon fill the sandbox's disk.
_USUAL = 'PYTHONPATH="$PWD/src:$PWD" CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0 GOPROXY=off GOTOOLCHAIN=local'


class Loan(NamedTuple):
    folders: tuple[tuple[Path, str], ...] = ()
    """Each is read-only, with its place in the sandbox."""
    copies: tuple[Path, ...] = ()
    """The installed copies of the project inside those, which hold the answer to its tasks."""
    preface: str = ""
    """What the shell runs first."""

    def arguments(self) -> Iterator[str]:
        """For bubblewrap."""
        for folder, place in self.folders:
            if place.startswith(CARGO_HOME):  # Cargo writes its locks there.
                yield from ("--perms", "1777", "--dir", CARGO_HOME)
            yield from ("--dir", str(Path(place).parent), "--ro-bind", str(folder), place)
            for copy in (copy for copy in self.copies if copy.is_relative_to(folder)):
                cover = ("--tmpfs",) if copy.is_dir() else ("--ro-bind", "/dev/null")
                yield from (*cover, str(place / copy.relative_to(folder)))


def loan(folders: Iterable[Path], files: Tree) -> Loan:
    """Raises ValueError for a folder of any other kind, so that a suite cannot show a model whatever it likes."""
    lent, copies, settings = list[tuple[Path, str]](), list[Path](), [_USUAL]
    for folder in folders:
        place = str(folder)
        if (folder / "pyvenv.cfg").is_file():
            lent += [(python, str(python)) for python in toolchains.pythons_of(folder)]
            settings.append(f'PATH={shlex.quote(f"{folder}/bin")}:"$PATH"')
            modules = {found[1] for path in files if (found := re.match(r"(?:src/)?(\w+)(?:/__init__)?\.py$", path))}
            shapes = ("{}", "{}.py", "__pycache__/{}.*")
            own = [f"lib/*/site-packages/{shape.format(module)}" for module in modules for shape in shapes]
        elif folder.name == "node_modules" and folder.is_dir():
            place = "/node_modules"  # Node looks in each folder above the workspace.
            settings.append('PATH="/node_modules/.bin:$PATH"')
            own = _names(files, "package.json", r'"name"\s*:\s*"([\w@][\w./-]*)"')[:1]
        elif folder.name in ("registry", "git") and any((folder / sign).is_dir() for sign in ("index", "checkouts")):
            place = f"{CARGO_HOME}/{folder.name}"
            crates = _names(files, "Cargo.toml", r'\[package\][^\[]*?\bname\s*=\s*"([\w-]+)"')
            own = [f"{part}/*/{crate}-[0-9]*" for crate in crates for part in ("src", "cache")]
        elif (folder / "cache/download").is_dir():
            settings.append(f"GOMODCACHE={shlex.quote(place)}")
            modules = {re.sub("[A-Z]", r"!\g<0>", name).lower() for name in _names(files, "go.mod", r"module (\w\S*)")}
            own = [shape.format(module) for module in modules for shape in ("{}@*", "cache/download/{}/@v/*.zip")]
        else:
            raise ValueError(f"{folder} is not {KINDS}")
        lent.append((folder, place))
        found_copies = (folder / path for pattern in own for path in glob.glob(pattern, root_dir=folder))
        copies += sorted({copy.resolve() for copy in found_copies if copy.resolve().is_relative_to(folder)})
    return Loan(tuple(lent), tuple(copies), "".join(f"export {setting}; " for setting in settings))


def _names(files: Tree, manifest: str, pattern: str) -> list[str]:
    """What the project's packages are called, from the top one down."""
    paths = sorted((path for path in files if path.rpartition("/")[2] == manifest), key=len)
    return [found[1] for path in paths if (found := re.search(pattern, files[path].text or ""))]
