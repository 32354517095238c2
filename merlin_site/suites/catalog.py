"""Finds the suites of a project by name."""

from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from merlin_site.config.settings import Config
from merlin_site.errors import UserError, suggest
from merlin_site.suites.loading import load_suite
from merlin_site.suites.records import Fetch, Suite
from merlin_site.system.files import bundled, shown


def suite_folders(config: Config) -> list[Path]:
    """Where suites are looked for. The first of a name wins."""
    own = [config.root / config.bench.suites_dir, config.root / "benchmarks" / "suites"]
    return [*own, bundled("suites")] if config.bench.builtin_suites else own


def suite_paths(config: Config) -> dict[str, Path]:
    """Each suite's file, in order of name. Nothing is opened."""
    found = {path.stem: path for path in reversed(_files(config)) if path.suffix.lower() == ".toml"}
    return dict(sorted(found.items()))


def own_suites(config: Config) -> list[str]:
    """The names of the suites in the project's folders, as opposed to those that come with merlin."""
    return list(suite_paths(replace(config, bench=replace(config.bench, builtin_suites=False))))


def load_suites(
    config: Config,
    names: Iterable[str] | None = None,
    fetch: Fetch | None = None,
    *,
    generate: bool = False,
    further: Collection[str] = (),
) -> dict[str, Suite]:
    """The named suites, or all, each as `load_suite` reads it."""
    paths = select_paths(config, names)
    load = partial(load_suite, fetch=fetch, generate=generate, further=further, root=config.root)
    return {name: load(path) for name, path in paths.items()}


def maybe_private_suites(config: Config, names: Collection[str]) -> dict[str, Suite]:
    """Those of `names` that could be private. They are found by a text search, so the rest are not parsed."""
    paths = suite_paths(config)
    return load_suites(config, [name for name in names if name in paths and b"private" in paths[name].read_bytes()])


def select_paths(config: Config, names: Iterable[str] | None) -> dict[str, Path]:
    paths = suite_paths(config)
    wanted = list(paths if names is None else names)
    for name in wanted:
        if name not in paths:
            raise UserError(unknown_suite(config, name))
    return {name: paths[name] for name in wanted}


def unknown_suite(config: Config, name: str) -> str:
    """The message for a name that no suite has."""
    for path in _files(config):
        if path.name.lower() == f"{name}.toml.txt".lower():  # What Notepad and TextEdit make of "NAME.toml".
            return f'unknown suite "{name}"; rename {shown(path)} so that it ends in .toml'
    return f'unknown suite "{name}"; {suggest(name, suite_paths(config))}'


def _files(config: Config) -> list[Path]:
    listed = (path for folder in suite_folders(config) if folder.is_dir() for path in sorted(folder.iterdir()))
    return [path for path in listed if not path.name.startswith(".") and not path.is_dir()]
