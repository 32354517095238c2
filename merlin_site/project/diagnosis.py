"""Looks at everything that a run needs, without running one."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from merlin_site import sandbox
from merlin_site.checks.code_runner import Sandbox
from merlin_site.checks.commands import Command
from merlin_site.config.settings import FILE, Config, Provider
from merlin_site.errors import UserError
from merlin_site.providers.client import connect
from merlin_site.providers.faults import UnavailableError
from merlin_site.providers.kind import kind_of
from merlin_site.providers.ollama_models import installed_chat_models
from merlin_site.runner.selection import configured
from merlin_site.sandbox import commands
from merlin_site.suites.catalog import load_suites
from merlin_site.suites.records import Suite
from merlin_site.system.gpu import find_gpus
from merlin_site.text import units


class Diagnosis(Struct, frozen=True):
    subject: str
    state: Literal["ready", "not ready", "optional"]
    """`optional` is not ready either, but a plain run does without it."""
    detail: str


def diagnose(config: Config, names: tuple[str, ...]) -> list[Diagnosis]:
    providers = configured(config, names or config.providers)
    found = [_provider(config, name, p, needed=p.default or bool(names)) for name, p in providers.items()]
    loaded, suites = _suites(config)
    named = {name for provider in providers.values() if provider.default or names for name in provider.suites or ()}
    usual = [suite for suite in suites if suite.default or suite.name in named]
    return [loaded, _sandbox(), *_commands(suites, usual), _gpu(), *(found or [_unconfigured()])]


def _suites(config: Config) -> tuple[Diagnosis, list[Suite]]:
    try:
        suites = list(load_suites(config).values())
    except UserError as error:
        return Diagnosis("suites", "not ready", str(error)), []
    return Diagnosis("suites", "ready", units.plural(len(suites), "suite")), suites


def _commands(suites: list[Suite], usual: list[Suite]) -> Iterator[Diagnosis]:
    """Bubblewrap, and each toolchain that a suite needs. A plain run asks only the `usual` suites."""
    wanted, needed = _programs(suites), _programs(usual)
    if reason := commands.unavailable_reason():
        detail = f"{reason}; until then, command checks stay ungraded and workspaces run no command"
        yield Diagnosis("commands", "not ready" if needed else "optional", detail)
    else:
        yield Diagnosis("commands", "ready", "compilers and shells run confined, by bubblewrap")
    for name in sorted(wanted - {"sh"}):
        if fault := commands.toolchain_fault(name):
            yield Diagnosis(name, "not ready" if name in needed else "optional", fault)
        else:
            yield Diagnosis(name, "ready", "it is installed" if reason else "it works in the sandbox")


def _programs(suites: list[Suite]) -> set[str]:
    checks = (check for suite in suites for test in suite.tests for check in test.all_checks)
    return {name for check in checks if isinstance(check, Command) for name in ("sh", *check.programs)}


def _sandbox() -> Diagnosis:
    if reason := sandbox.unavailable_reason():
        return Diagnosis("sandbox", "not ready", f"{reason}; code stays ungraded unless you pass --unsafe-exec")
    return Diagnosis("sandbox", "ready", "model-written code runs confined")


def _gpu() -> Diagnosis:
    if gpus := find_gpus():
        return Diagnosis("GPU", "ready", f"{gpus.name}, {units.size(gpus.vram_bytes)}")
    return Diagnosis("GPU", "optional", "none answers NVML; install NVIDIA's driver to record peak VRAM and energy")


def _provider(config: Config, name: str, provider: Provider, *, needed: bool) -> Diagnosis:
    kind = kind_of(provider)
    if not kind.is_prepared(provider, config.root):
        unprepared = f'{provider.model} is not prepared yet; "merlin bench" does that by itself'
        return Diagnosis(name, "optional", "; ".join(filter(None, [unprepared, kind.forewarning(provider)])))
    try:
        with connect(provider, config.root) as client:
            facts, model = client.facts, client.model
    except UnavailableError as error:
        return Diagnosis(name, "not ready" if needed else "optional", str(error))
    if client.has_own_tools:
        if fault := Sandbox().hiding_fault():
            return Diagnosis(name, "not ready" if needed else "optional", fault)
        return Diagnosis(name, "ready", f"{model.name}: {client.place} is installed, and was not started")
    if facts.once_loaded:
        return Diagnosis(name, "ready", f"{model.name} is listed by the router at {client.place}, and was not loaded")
    if not facts.server:
        return Diagnosis(name, "ready", f"{model.name} at {client.place}; the first request will try its name and key")
    traits = [model.name, model.quantisation, units.size(model.size_bytes) if model.size_bytes else None]
    traits += ["thinks" if facts.thinks else None, "no tool calling" if facts.tools is False else None]
    warning = f"; {facts.warning}" if facts.warning else ""
    return Diagnosis(name, "ready", f"{', '.join(filter(None, traits))} on {facts.server}{warning}")


def _unconfigured() -> Diagnosis:
    try:
        count = len(installed_chat_models())
    except UserError as error:
        return Diagnosis("providers", "not ready", f"none in {FILE}, and {error}")
    if not count:
        return Diagnosis("providers", "not ready", f'none in {FILE}, and Ollama holds no chat model; "ollama pull" one')
    held = units.plural(count, "chat model")
    return Diagnosis("providers", "ready", f'Ollama holds {held}: "merlin bench --installed"')
