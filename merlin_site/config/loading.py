"""Finds, merges and checks a project's `fledge.toml` and `fledge.local.toml`."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from merlin_site.config.decoding import Place, RecordError, convert, read_toml
from merlin_site.config.misplaced_settings import misplaced
from merlin_site.config.ollama_options import mistyped_option
from merlin_site.config.project_files import project_text
from merlin_site.config.server_options import stored_path
from merlin_site.config.settings import (
    FILE,
    LOCAL_FILE,
    Bench,
    Campaign,
    Config,
    Gate,
    OutsideProvider,
    Provider,
    Role,
    Site,
    Team,
)
from merlin_site.config.stored_secrets import secret_places
from merlin_site.config.sweeps import variant_tables
from merlin_site.errors import UserError, nearest, suggest
from merlin_site.system.files import shown

MAX_BYTES = 2**20
_GROUPS = {"providers": Provider, "campaigns": Campaign, "roster": Role}
"""Each of these holds any number of tables, which the user names."""
_RECORDS = {"bench": Bench, **_GROUPS, "team": Team, "gate": Gate, "site": Site}
_KEYS = {table: record.__struct_fields__ for table, record in _RECORDS.items()}
Toml = dict[str, Any]
Read = Callable[[Path, Path, int], str]
T = TypeVar("T")


def project_root(project: Path | None = None) -> Path:
    """`project`, else the current folder or the nearest one above it that has the file."""
    here = Path.cwd()
    found = (folder for folder in (here, *here.parents) if (folder / FILE).exists())
    return project.resolve() if project else next(found, here)


def load_config(project: Path | None = None) -> Config:
    root = project_root(project)
    for path in root.glob("*[lL]"):
        meant = nearest(path.name, (FILE, LOCAL_FILE), 0.92)
        if meant and path.name != meant and not (root / meant).exists():
            raise UserError(f"{shown(path)}: merlin does not read this file; rename it to {meant}")
    paths = [path for path in (root / FILE, root / LOCAL_FILE) if path.exists()]
    return parse_config(root, {shown(path): read_toml(path, MAX_BYTES) for path in paths})


def parse_config(root: Path, documents: dict[str, Toml], read: Read = project_text) -> Config:
    """Parsed TOML files by name, each merged over those before it. `read` gives the text of a file that they name."""
    merged: Toml = {}
    for name, document in documents.items():
        if problem := next(misplaced(document, _KEYS), None):
            raise UserError(f"{name}: {problem}")
        merged = _merge(merged, document)
    try:
        bench = _table(merged, Bench, "bench")
        providers, parents = _providers(merged, root, read)
        config = Config(
            root=root,
            bench=bench,
            providers={name: bench.priced(provider) for name, provider in providers.items()},
            parents=parents,
            campaigns={name: _table(merged, Campaign, "campaigns", name) for name in _names(merged, "campaigns")},
            roster={name: _table(merged, Role, "roster", name) for name in _names(merged, "roster")},
            team=_table(merged, Team, "team"),
            gate=_table(merged, Gate, "gate"),
            site=replace(_table(merged, Site, "site"), hide_providers=_hidden(documents.values())),
        )
        campaigns = {name: replace(c, providers=config.expanded(c.providers)) for name, c in config.campaigns.items()}
        team = replace(config.team, candidates=config.expanded(config.team.candidates))
        config = replace(config, campaigns=campaigns, team=team)
        _check_names(config)
    except RecordError as error:
        depths = {name: _depth(document, ("merlin", *error.place)) for name, document in reversed(documents.items())}
        raise UserError(f"{max(depths, key=depths.__getitem__)}: {_header(error.place)}: {error}") from error
    return config


@contextlib.contextmanager
def _inside(*table: str) -> Iterator[None]:
    """Puts the way to a table before the place of a fault in it."""
    try:
        yield
    except RecordError as error:
        raise RecordError((*table, *error.place), error.problem) from error


def _header(place: Place) -> str:
    table = map(str, place[:2] if place and place[0] in _GROUPS else place[:1])
    keys = [key if re.fullmatch(r"[\w-]+", key) else f'"{key}"' for key in table]
    return f"[{'.'.join(['merlin', *keys])}]"


def _keys(document: Toml, *table: str) -> Toml:
    value = _keys(document, *table[:-1]).get(table[-1], {}) if table else document.get("merlin", {})
    if not isinstance(value, dict):
        raise RecordError(table, "must be a table; write this header in single brackets, with its keys below it")
    return value


def _table(document: Toml, record: type[T], *table: str) -> T:
    keys = _keys(document, *table)
    with _inside(*table):
        found = convert(keys, record)
        if isinstance(found, Gate | Site | Campaign):
            _refuse_secrets(found, "keep it out of this file")
        return found


def _names(document: Toml, group: str) -> Iterator[str]:
    for name in _keys(document, group):
        if not name or name != name.strip() or "," in name or not name.isprintable():
            raise RecordError((group, name), "a name cannot be empty, or hold commas or outer spaces; rename it")
        keys = _keys(document, group, name)
        if keys and all(isinstance(value, dict) for value in keys.values()) and not keys.keys() & {"options", "sweep"}:
            raise RecordError((group, name), f'a dot splits this name; quote it: "{name}.{next(iter(keys))}"')
        yield name


def _providers(document: Toml, root: Path, read: Read) -> tuple[dict[str, Provider], dict[str, str]]:
    """The providers, with each sweep's variants in its place, and the parent of each variant."""
    written = {name: _keys(document, "providers", name) for name in _names(document, "providers")}
    providers: dict[str, Provider] = {}
    parents: dict[str, str] = {}
    for name, keys in written.items():
        with _inside("providers", name):
            if "sweep" not in keys:
                providers[name] = _provider(keys, root, read)
                continue
            for variant, its_keys in variant_tables(name, keys).items():
                if variant in written or variant in providers:
                    raise RecordError((), f'its variant "{variant}" has the name of another provider; rename one')
                providers[variant], parents[variant] = _provider(its_keys, root, read), name
    return providers, parents


def _provider(keys: Toml, root: Path, read: Read) -> Provider:
    if "max_context_tokens" in keys:  # It may be all that fits in memory, so it grows only if the user says so.
        keys = {"grow_context": False} | keys
    provider = convert(keys, Provider)
    # Space at either end is dropped, so that an editor's last line break does not make a new set-up.
    provider = replace(provider, system=_system(provider, root, read).strip())
    _refuse_secrets(provider, 'name that in "api_key_env"')
    if problem := mistyped_option(provider):
        raise RecordError(("options",), problem)
    if provider.type == "llama" and (model := stored_path(provider.model)) != provider.model:
        return OutsideProvider(**asdict(replace(provider, model=model)), path=provider.model)
    return provider


def _system(provider: Provider, root: Path, read: Read) -> str:
    if not provider.system_file:
        return provider.system
    if provider.system:
        raise RecordError(("system_file",), 'it has both "system" and "system_file"; remove one')
    try:
        return read(root / provider.system_file, root, MAX_BYTES)
    except UserError as error:
        raise RecordError(("system_file",), f'"system_file": {error}') from error


def _hidden(documents: Iterable[Toml]) -> tuple[str, ...]:
    """A later file only adds to the list, so that it cannot publish what an earlier one hides."""
    sites = [_table(document, Site, "site") for document in documents]
    return tuple(dict.fromkeys(name for site in sites for name in site.hide_providers))


def _refuse_secrets(record: Provider | Gate | Site | Campaign, fix: str) -> None:
    for place in secret_places(asdict(record)):
        problem = f'"{".".join(map(str, place))}" holds a key or a password, which would be stored and published'
        raise RecordError(place, f"{problem}; put it in an environment variable, and {fix}")


def _check_names(config: Config) -> None:
    uses = [(("campaigns", name, "providers"), p) for name, c in config.campaigns.items() for p in c.providers]
    uses += [(("roster", name, "provider"), role.provider) for name, role in config.roster.items()]
    for place, provider in uses:
        if provider not in config.providers:
            unknown = f'unknown provider "{provider}"; {suggest(provider, config.providers)}'
            raise RecordError(place, config.ambiguity(provider) or unknown)
    for provider in config.gate.required_providers:  # An unknown name is no mistake, since the archive may hold it.
        if problem := config.ambiguity(provider):
            raise RecordError(("gate", "required_providers"), problem)
    for role in config.team.together:
        if role not in config.roster:
            raise RecordError(("team", "together"), f'unknown role "{role}"; {suggest(role, config.roster)}')
    for name in config.team.candidates:
        if name not in config.providers and not re.fullmatch(r"\w[\w./:@-]*", name):
            problem = f'"{name}" is neither a provider nor an Ollama tag; write it like ["qwen3:4b", "gemma3:4b"]'
            raise RecordError(("team", "candidates"), problem)


def _merge(base: Toml, over: Toml) -> Toml:
    tables = [key for key in over if isinstance(over[key], dict) and isinstance(base.get(key), dict)]
    return base | over | {key: _merge(base[key], over[key]) for key in tables}


def _depth(value: object, place: Place) -> int:
    """How much of `place` a file holds: the one that holds most of it is where the fault is."""
    return 1 + _depth(value[place[0]], place[1:]) if place and isinstance(value, dict) and place[0] in value else 0
