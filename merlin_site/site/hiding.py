"""Keeps hidden providers, and what else a machine holds, out of the published site."""

import json
import re
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from merlin_site.config.settings import FILE, Config
from merlin_site.config.sweeps import is_variant
from merlin_site.errors import UserError, nearest
from merlin_site.results.archive import Archive, Observation
from merlin_site.results.layout import provider_folder
from merlin_site.suites.records import Suite
from merlin_site.text.units import listed

HIDDEN = "(hidden)"
_RESIDENTS = re.compile(rb'"other_residents":\s*\[\s*"')


def with_variants_hidden(config: Config, whole: Archive) -> Config:
    """A sweep among the hidden names stands for every variant that it has, or has had."""
    if not config.site.hide_providers:
        return config
    known = _known(config, whole)
    hidden = []
    for name in config.site.hide_providers:
        variants = sorted(other for other in known if is_variant(other, name))
        hidden += variants if variants and name not in known else [name, *variants]
    return replace(config, site=replace(config.site, hide_providers=tuple(hidden)))


def check_hidden(config: Config, whole: Archive) -> None:
    """Refuses a name that hides nothing, since the provider that it was meant for would be published."""
    hidden = config.site.hide_providers
    known = _known(config, whole) if hidden else set()
    if unknown := [name for name in hidden if name not in known]:
        name, others = unknown[0], sorted(known - set(hidden))
        where = f'{FILE}: [merlin.site]: "hide_providers": no provider is named "{name}"'
        if near := _near(name, others, config):
            raise UserError(f'{where}, so "{near}" would be published; write "{near}" there, or remove "{name}"')
        shown = listed(others, 10) or "none"
        raise UserError(f"{where}; give the provider's whole name, or remove it (not hidden: {shown})")


def check_judges(config: Config, suites: Iterable[Suite], shown: Iterable[Observation]) -> None:
    """Refuses to hide a judge, since every verdict and every copy of its test names it."""
    if not config.site.hide_providers:
        return
    judges = {name for suite in suites for test in suite.tests for name in test.judges}
    judges |= {name for seen in shown if seen.row.judged for name in seen.row.judged.setups}
    if hidden := [name for name in config.site.hide_providers if name in judges]:
        problem = f'"{hidden[0]}" is a judge, and the site names the judge of every verdict'
        raise UserError(f'{FILE}: [merlin.site]: "hide_providers": {problem}; remove it from that list')


def _known(config: Config, whole: Archive) -> set[str]:
    planned = (name for plan in whole.plans() for name in plan.providers)
    return {*config.providers, *(entry.provider for entry in whole.entries if entry.provider), *planned}


def _near(name: str, shown: Collection[str], config: Config) -> str | None:
    """The provider whose name, family, model or label is most like `name`."""
    aliases = {}
    for provider in shown:
        configured = config.providers.get(provider)
        for alias in (provider, configured.model, configured.label) if configured else (provider,):
            aliases[alias.casefold()] = aliases[alias.casefold().partition(":")[0]] = provider
    parts = (alias for alias in aliases if name and name.casefold() in alias)
    meant = nearest(name, aliases, 0.8) or next(parts, None)
    return aliases[meant] if meant else None


def without_hidden(text: str, config: Config) -> str:
    """One of merlin's own sentences, without the name, folder or model of any hidden provider."""
    hidden = config.site.hide_providers
    models = {provider.model for name, provider in config.providers.items() if name in hidden}
    models -= {provider.model for name, provider in config.providers.items() if name not in hidden}
    for name in sorted({*hidden, *map(provider_folder, hidden), *models}, key=len, reverse=True):
        text = re.sub(rf"(?<![\w.:-]){re.escape(name)}(?![\w-]|[.:]\w)", HIDDEN, text)
    return text


def public_file(stored: bytes) -> bytes:
    """A file of the archive, without the other models that the server had loaded."""
    if not _RESIDENTS.search(stored):
        return stored
    record = json.loads(stored, object_hook=_without_residents)
    return json.dumps(record, indent=1).encode()


def _without_residents(table: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in table.items() if key != "other_residents"}
