"""The project as a base revision had it: its configuration and the gate's suites, read through git."""

import os
import re
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import tomli
from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config.decoding import read_toml
from merlin_site.config.loading import MAX_BYTES, parse_config
from merlin_site.config.project_files import project_text
from merlin_site.config.settings import FILE, LOCAL_FILE, Config
from merlin_site.errors import UserError
from merlin_site.gate.reasons import quoted
from merlin_site.gate.scope import gate_suite_names
from merlin_site.results.layout import RUN_FOLDER
from merlin_site.suites.catalog import load_suites, suite_folders, suite_paths
from merlin_site.suites.records import Suite
from merlin_site.system.git import GitError
from merlin_site.system.revisions import Revision

_DATASET = re.compile(rb"""\b(?:dataset|generator)\s*=\s*["']([^"'\n\0]+)""")
_NAMES_FILES = re.compile(rb"""(?:file|workspace)\s*[=(]|generator\s*=\s*["'][^"'\n]+\.py""")


class Base(Struct, frozen=True, kw_only=True):
    revision: Revision
    config: Config
    configured: bool
    """Whether it had settings that a change could loosen: readable `[merlin]` tables, or an archive."""
    archive: dict[str, str]
    """The ids of the files in its archive, by path from that folder."""
    suites: dict[str, Suite]
    notices: tuple[str, ...]


def read_base(config: Config, ref: str) -> Base:
    try:
        revision = Revision(config.root, ref)
    except GitError as error:
        raise UserError(f"--base: {error}; run this in a git checkout, or leave --base out") from error
    root, notices = config.root.resolve(), []
    try:
        documents = _documents(revision, root)
        before = parse_config(root, documents, partial(_text, revision))
    except (UserError, ValueError, RecursionError) as error:
        notices.append(f"Settings were not compared, since the base's cannot be read: {quoted(str(error))}")
        before, documents = Config(root=root, bench=config.bench), {}
    archive = {path: blob for path, blob in revision.tree(before.results_dir.resolve()).items() if _is_record(path)}
    configured = not notices and ("merlin" in documents.get(FILE, {}) or bool(archive))
    suites = _suites(revision, before, notices)
    return Base(
        revision=revision, config=before, configured=configured, archive=archive, suites=suites, notices=tuple(notices)
    )


def _is_record(path: str) -> bool:
    return "/" in path and "/." not in path and path.endswith(".json") and RUN_FOLDER.match(path) is not None


def _documents(revision: Revision, root: Path) -> dict[str, dict[str, Any]]:
    """A local file that git does not track is no part of the change, so it applies to both sides."""
    contents = {name: revision.content((root / name).resolve()) for name in (FILE, LOCAL_FILE)}
    documents = {name: tomli.loads(data.decode("utf-8-sig")) for name, data in contents.items() if data is not None}
    if (root / LOCAL_FILE).exists() and not revision.is_tracked(root / LOCAL_FILE):
        documents.setdefault(LOCAL_FILE, read_toml(root / LOCAL_FILE, MAX_BYTES))
    return documents


def _text(revision: Revision, path: Path, root: Path, max_bytes: int) -> str:
    """A file that the base lacks is one that git does not track, so it applies to both sides."""
    data = revision.content(path.resolve())
    return project_text(path, root, max_bytes) if data is None else data.decode("utf-8-sig").replace("\r\n", "\n")


def _suites(revision: Revision, config: Config, notices: list[str]) -> dict[str, Suite]:
    suites: dict[str, Suite] = {}
    with tempfile.TemporaryDirectory(prefix="merlin-base-") as temporary:
        copy = _copy_suites(revision, config, Path(temporary))
        names, paths = gate_suite_names(copy), suite_paths(copy)
        # A row or a generator can choose any of the project's files, so a suite that names one gets them all.
        if any(_NAMES_FILES.search(paths[name].read_bytes()) for name in names):
            revision.export(config.root, copy.root, without=config.results_dir.resolve())
        for name in names:
            try:
                suites |= load_suites(copy, [name])
            except UserError:
                notices.append(f"The base's suite {quoted(name)} cannot be read, so its tests count as new")
    return suites


def _copy_suites(revision: Revision, config: Config, temporary: Path) -> Config:
    """Writes the revision's suites and their datasets out, and returns the configuration that finds them."""

    def moved(path: Path) -> Path:
        return temporary / path.relative_to(revision.top) if revision.holds(path) else path

    own, older, *builtin = (folder.resolve() for folder in suite_folders(config))
    listed = revision.files(own) | revision.files(older)
    files = revision.read({path: blob for path, blob in listed.items() if path.suffix.lower() == ".toml"})
    named = {(path.parent / os.fsdecode(name)).resolve() for path in files for name in _DATASET.findall(files[path])}
    files |= {path: data for path in named if (data := revision.content(path)) is not None}
    for path, data in files.items():
        if moved(path).resolve().is_relative_to(temporary.resolve()):
            moved(path).parent.mkdir(parents=True, exist_ok=True)
            moved(path).write_bytes(data)
    # In merlin's own checkout the built-in suites are the working tree's files, so the base must not load them.
    bench = replace(config.bench, suites_dir=str(moved(own)), builtin_suites=builtin not in ([], [own]))
    return replace(config, root=moved(config.root), bench=bench)
