"""The project as a base revision had it: its configuration and the gate's suites, read through git."""

import tempfile
from contextlib import suppress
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
from merlin_site.gate.scope import gate_suite_names, load_gate_suites
from merlin_site.results.layout import is_in_run
from merlin_site.suites.catalog import load_suites, suite_folders, suite_paths
from merlin_site.suites.records import MAX_DATASET_BYTES, Suite
from merlin_site.system.files import write_atomically
from merlin_site.system.git import GitError
from merlin_site.system.revisions import Revision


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
    with tempfile.TemporaryDirectory(prefix="merlin-base-") as temporary:
        suites = _suites(revision, before, Path(temporary), notices)
    return Base(
        revision=revision, config=before, configured=configured, archive=archive, suites=suites, notices=tuple(notices)
    )


def _is_record(path: str) -> bool:
    return is_in_run(path) and "/." not in path and path.endswith(".json")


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


def _suites(revision: Revision, config: Config, temporary: Path, notices: list[str]) -> dict[str, Suite]:
    """Loads them from a copy in `temporary`. A project may be large, so all of it is copied only if that is needed."""

    def moved(path: Path) -> Path:
        return temporary / path.relative_to(revision.top) if revision.holds(path) else path

    own, older, *builtin = (folder.resolve() for folder in suite_folders(config))
    # In merlin's own checkout the built-in suites are the working tree's files, so the base must not load them.
    bench = replace(config.bench, suites_dir=str(moved(own)), builtin_suites=builtin not in ([], [own]))
    copy = replace(config, root=moved(config.root), bench=bench)
    for folder in (own, older):
        revision.export(folder, temporary, MAX_DATASET_BYTES)
    with suppress(UserError, OSError):
        return load_gate_suites(copy)
    revision.export(config.root, temporary, MAX_DATASET_BYTES, without=config.results_dir.resolve())
    for path in suite_paths(copy).values():
        if path.is_relative_to(temporary) and not path.exists():  # A link that leads out of the copy.
            write_atomically(path, b"")
    suites: dict[str, Suite] = {}
    for name in gate_suite_names(copy):
        try:
            suites |= load_suites(copy, [name])
        except UserError:
            notices.append(f"The base's suite {quoted(name)} cannot be read, so its tests count as new")
    return suites
